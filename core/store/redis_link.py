"""The connection to one Redis server or to a cluster. While it is broken, callers fail at once instead of waiting."""

import copy
import itertools
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import PipelineCommand
from redis.exceptions import (
    AskError,
    ClusterDownError,
    ClusterError,
    NoPermissionError,
    RedisClusterException,
    TryAgainError,
)
from redis.retry import Retry

from polyrec.core.errors import PolyrecError, StoreFullError, StoreUnavailableError, UnsafeStoreError
from polyrec.core.store.backend import PARTITIONS
from polyrec.core.store.redis_setup import ACL, check_server

Command = Sequence[Any]

_QUICK_SECONDS = 0.1  # a request must still get its degraded list within 250 ms
_PATIENT_SECONDS = 2.0
_RECONNECT_SECONDS = 0.05
_FAILURES = (redis.RedisError, RedisClusterException, OSError)


def _options(timeout: float) -> dict[str, Any]:
    retry = Retry(NoBackoff(), 0)
    return {"socket_timeout": timeout, "socket_connect_timeout": timeout, "retry": retry, "protocol": 2}


class _Single:
    partitions = 1

    def __init__(self, url: str, quick: redis.ConnectionPool) -> None:
        self.client: Any = redis.Redis.from_url(url, **_options(_PATIENT_SECONDS))
        self._quick = quick
        self._idle: deque[redis.Connection] = deque()

    def run(self, commands: Sequence[Command]) -> list[Any]:
        try:
            return self._pipelined(commands)
        except redis.ResponseError as error:
            if not _is_from_replica(error):
                raise
        # A demoted primary keeps its connections, and only a new one finds its successor.
        self.client.connection_pool.disconnect(inuse_connections=False)
        self._drop_idle()
        return self._pipelined(commands)

    def run_quickly(self, commands: Sequence[Command]) -> list[Any]:
        """On a bare connection, since the client's own bookkeeping takes longer than the round trip."""
        try:
            return self._read(self._idle.pop(), commands)
        except (IndexError, redis.ConnectionError):  # none was idle, or the server has closed it for being so
            return self._read(self._quick.connection_class(**self._quick.connection_kwargs), commands)

    def close(self) -> None:
        self.client.close()
        self._drop_idle()

    def _pipelined(self, commands: Sequence[Command]) -> list[Any]:
        pipeline = self.client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return pipeline.execute()

    def _read(self, connection: Any, commands: Sequence[Command]) -> list[Any]:
        replies = []
        for command in commands:
            connection.send_command(*command, check_health=False)
            replies.append(connection.read_response())
        self._idle.append(connection)
        return replies

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().disconnect()


class _Cluster:
    partitions = PARTITIONS

    def __init__(self, url: str) -> None:
        self.client: Any = redis.RedisCluster.from_url(url, **_options(_PATIENT_SECONDS))
        self._readers = ThreadPoolExecutor(thread_name_prefix="polyrec-redis")
        self.node_urls = [_on_node(url, node.host, node.port) for node in self.client.get_nodes()]

    def run(self, commands: Sequence[Command]) -> list[Any]:
        """The client's own `execute` would send a frozen node each command again, and wait for each in turn."""
        stack = [PipelineCommand(tuple(command), position=number) for number, command in enumerate(commands)]
        replies = self.client.pipeline().send_cluster_commands(stack, raise_on_error=False, allow_redirections=False)
        for number, reply in enumerate(replies):
            if isinstance(reply, AskError | TryAgainError):  # its slot has moved, or is moving
                replies[number] = self._redirected(*commands[number])
            elif isinstance(reply, Exception):
                raise reply
        return replies

    def run_quickly(self, commands: Sequence[Command]) -> list[Any]:
        """In a thread, since no timeout bounds the client's redirections and reloads of the cluster's layout."""
        return self._readers.submit(self.run, commands).result(_QUICK_SECONDS)

    def close(self) -> None:
        self._readers.shutdown(wait=False)
        self.client.close()

    def _redirected(self, name: str, *arguments: Any) -> Any:
        """While a slot moves, each of its keys can be read on one node or the other, but not several at once."""
        if name == "MGET":
            return [self.client.get(key) for key in arguments]
        return self.client.execute_command(name, *arguments)


def _on_node(url: str, host: str, port: int) -> str:
    """The same scheme, credentials and options at another address."""
    parts = urlsplit(url)
    credentials, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{credentials}{at}{f'[{host}]' if ':' in host else host}:{port}").geturl()


class RedisLink:
    def __init__(self, url: str, users_expire: bool) -> None:
        self._url, self._users_expire = url, users_expire
        self._node_urls: list[str] = []  # a cluster may go on without the node that the URL names
        try:
            self._quick = redis.ConnectionPool.from_url(url, **_options(_QUICK_SECONDS))
        except ValueError:
            raise PolyrecError(
                "POLYREC_STORE_URL must look like redis://[:password@]host:port, or rediss://… for TLS. "
                "Unset it to use SQLite."
            ) from None
        place = self._quick.connection_kwargs
        server = place.get("path") or f"{place.get('host', 'localhost')}:{place.get('port', 6379)}"
        self.address = f"Redis at {server}/{place.get('db', 0)}"
        self._server: _Single | _Cluster | None = None
        self._failure: StoreUnavailableError | None = None
        self._switching = threading.Lock()
        self._closed = threading.Event()

    @property
    def partitions(self) -> int:
        """One script can write to any keys of a single server, so that needs only one partition."""
        return self._connected().partitions

    def run(self, commands: Sequence[Command]) -> list[Any]:
        with self._watched() as server:
            return server.run(commands)

    def run_quickly(self, commands: Sequence[Command]) -> list[Any]:
        """Only for reads."""
        server = self._connected()
        try:
            return server.run_quickly(commands)
        except _FAILURES as error:
            raise self._failed(error, server) from error

    def refuse_unsafe(self) -> None:
        try:
            self._connected()
        except StoreUnavailableError as error:
            if isinstance(error, UnsafeStoreError):
                raise

    @contextmanager
    def client(self) -> Iterator[Any]:
        with self._watched() as server:
            yield server.client

    def close(self) -> None:
        self._closed.set()
        if self._server:
            self._server.close()

    @contextmanager
    def _watched(self) -> Iterator[_Single | _Cluster]:
        server = self._connected()
        try:
            yield server
        except _FAILURES as error:
            raise self._failed(error, server) from error

    def _connected(self) -> _Single | _Cluster:
        if server := self._server:
            return server
        with self._switching:
            if self._server is None and self._failure is None:
                try:
                    self._server = self._connect(self._url)
                except (*_FAILURES, UnsafeStoreError) as error:
                    self._start_reconnecting(error)
            if self._server is None:
                raise copy.copy(self._failure or StoreUnavailableError())
            return self._server

    def _connect(self, url: str) -> _Single | _Cluster:
        with redis.Redis.from_url(url, **_options(_QUICK_SECONDS)) as probe:
            info: Any = probe.info()
        if not info.get("cluster_enabled"):
            if info.get("role") == "slave":
                raise redis.ConnectionError("the server is a read-only replica")
            check_server(info, self._users_expire)
            return _Single(self._url, self._quick)
        cluster = _Cluster(url)
        self._node_urls = cluster.node_urls
        for node in cluster.client.get_primaries():
            check_server(cluster.client.get_redis_connection(node).info(), self._users_expire)
        return cluster

    def _failed(self, error: Exception, server: _Single | _Cluster) -> StoreUnavailableError:
        # A server that refuses a write, say for lack of memory or while a slot moves, may still answer reads.
        is_refusal = isinstance(error, redis.ResponseError | ClusterError) and not isinstance(error, ClusterDownError)
        if not is_refusal or _is_from_replica(error):
            with self._switching:
                if self._server is server:
                    self._server = None
                    self._start_reconnecting(error)
        return _explained(error)

    def _start_reconnecting(self, error: Exception) -> None:
        self._failure = _explained(error)
        threading.Thread(target=self._reconnect, name="polyrec-redis", daemon=True).start()

    def _reconnect(self) -> None:
        urls = itertools.cycle([self._url, *self._node_urls])
        while not self._closed.is_set():
            started = time.thread_time()
            try:
                self._server = self._connect(next(urls))
                return
            except (*_FAILURES, UnsafeStoreError) as error:
                self._failure = _explained(error)
            # A cluster's client is costly to make, and the degraded lists need the interpreter meanwhile.
            self._closed.wait(max(_RECONNECT_SECONDS, 10 * (time.thread_time() - started)))


def _is_from_replica(error: Exception) -> bool:
    return "read only replica" in str(error)  # by its text, since Redis 6 wraps the errors of a script


def _explained(error: Exception) -> StoreUnavailableError:
    if isinstance(error, UnsafeStoreError):
        return error
    # The client puts a failed command, users' data included, before the server's reason.
    cause = str(error).rpartition("caused error: ")[2] or "no reply in time"
    if isinstance(error, NoPermissionError):
        return UnsafeStoreError(f"Redis refuses a command ({cause}). Give polyrec's user this ACL: {ACL}")
    if "'maxmemory'" in cause:
        return StoreFullError("Redis is full. Raise its maxmemory, or set user_ttl_days so that idle users leave.")
    return StoreUnavailableError(f"Redis is unavailable ({cause}). Retry, and check that it runs at POLYREC_STORE_URL.")
