"""The connection to one Redis server or to a cluster. While it is broken, callers fail at once instead of waiting."""

import itertools
import logging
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
from redis.exceptions import AskError, RedisClusterException, TryAgainError
from redis.retry import Retry

from polyrec.core.errors import PolyrecError, StoreUnavailableError
from polyrec.core.store.backend import PARTITIONS

Command = Sequence[Any]

_QUICK_SECONDS = 0.1  # a request must still get its degraded list within 250 ms
_PATIENT_SECONDS = 2.0
_RECONNECT_SECONDS = 0.05
_FAILURES = (redis.RedisError, RedisClusterException, OSError)

logger = logging.getLogger(__name__)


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
        pipeline = self.client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return pipeline.execute()

    def run_quickly(self, commands: Sequence[Command]) -> list[Any]:
        """On a bare connection, since the client's own bookkeeping takes longer than the round trip."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._quick.connection_class(**self._quick.connection_kwargs)
        (command,) = commands
        connection.send_command(*command, check_health=False)
        reply = connection.read_response()
        self._idle.append(connection)
        return [reply]

    def close(self) -> None:
        self.client.close()
        for connection in list(self._idle):
            connection.disconnect()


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
                replies[number] = self.client.execute_command(*commands[number])
            elif isinstance(reply, Exception):
                raise reply
        return replies

    def run_quickly(self, commands: Sequence[Command]) -> list[Any]:
        """In a thread, since no timeout bounds the client's redirections and reloads of the cluster's layout."""
        return self._readers.submit(self.run, commands).result(_QUICK_SECONDS)

    def close(self) -> None:
        self._readers.shutdown(wait=False)
        self.client.close()


def _on_node(url: str, host: str, port: int) -> str:
    """The same scheme, credentials and options at another address."""
    parts = urlsplit(url)
    credentials, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{credentials}{at}{f'[{host}]' if ':' in host else host}:{port}").geturl()


class RedisLink:
    def __init__(self, url: str) -> None:
        self._url = url
        self._node_urls: list[str] = []  # a cluster may go on without the node that the URL names
        try:
            self._quick = redis.ConnectionPool.from_url(url, **_options(_QUICK_SECONDS))
        except ValueError:
            raise PolyrecError(
                "POLYREC_STORE_URL must look like redis://[:password@]host:port, or rediss://… for TLS. "
                "Unset it to use SQLite."
            ) from None
        self._server: _Single | _Cluster | None = None
        self._failure: str | None = None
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
        """At most one command for each partition."""
        server = self._connected()
        try:
            return server.run_quickly(commands)
        except _FAILURES as error:
            raise self._failed(error, server) from error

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
                except _FAILURES as error:
                    self._start_reconnecting(error)
            if self._server is None:
                raise StoreUnavailableError(self._failure)
            return self._server

    def _connect(self, url: str) -> _Single | _Cluster:
        with redis.Redis.from_url(url, **_options(_QUICK_SECONDS)) as probe:
            info: Any = probe.info()
        if not info.get("aof_enabled", True):
            logger.warning("Redis may lose the last writes if it dies. Set `appendonly yes` and `appendfsync always`.")
        if not info.get("cluster_enabled"):
            return _Single(self._url, self._quick)
        cluster = _Cluster(url)
        self._node_urls = cluster.node_urls
        return cluster

    def _failed(self, error: Exception, server: _Single | _Cluster) -> StoreUnavailableError:
        # A server that refuses a write, say for lack of memory or disk, may still answer reads.
        if not isinstance(error, redis.ResponseError) or isinstance(error, redis.exceptions.ClusterDownError):
            with self._switching:
                if self._server is server:
                    self._server = None
                    self._start_reconnecting(error)
        return StoreUnavailableError(_describe(error))

    def _start_reconnecting(self, error: Exception) -> None:
        self._failure = _describe(error)
        threading.Thread(target=self._reconnect, name="polyrec-redis", daemon=True).start()

    def _reconnect(self) -> None:
        urls = itertools.cycle([self._url, *self._node_urls])
        while not self._closed.is_set():
            started = time.thread_time()
            with suppress(*_FAILURES):
                server = self._connect(next(urls))
                if isinstance(server, _Cluster):
                    server.client.ping(target_nodes=redis.RedisCluster.PRIMARIES)
                self._server = server
                return
            # A cluster's client is costly to make, and the degraded lists need the interpreter meanwhile.
            self._closed.wait(max(_RECONNECT_SECONDS, 10 * (time.thread_time() - started)))


def _describe(error: Exception) -> str:
    # The client puts a failed command, users' data included, before the server's reason.
    cause = str(error).rpartition("caused error: ")[2] or "no reply in time"
    return f"Redis is unavailable ({cause}). Retry, and check that it runs at POLYREC_STORE_URL and has room."
