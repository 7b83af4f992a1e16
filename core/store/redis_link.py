"""The connection to one Redis server or to a cluster. While it is broken, callers fail at once instead of waiting."""

import copy
import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.exceptions import (
    ClusterDownError,
    ClusterError,
    NoPermissionError,
    RedisClusterException,
)

from polyrec.core.errors import PolyrecError, StoreFullError, StoreUnavailableError, UnsafeStoreError
from polyrec.core.store.redis_servers import (
    QUICK_SECONDS,
    Cluster,
    Command,
    SingleServer,
    connection_options,
    is_from_replica,
)
from polyrec.core.store.redis_setup import ACL, check_server

_RECONNECT_SECONDS = 0.05
_FAILURES = (redis.RedisError, RedisClusterException, OSError)


class RedisLink:
    def __init__(self, url: str, users_expire: bool) -> None:
        self._url, self._users_expire = url, users_expire
        self._node_urls: list[str] = []  # a cluster may go on without the node that the URL names
        try:
            self._quick = redis.ConnectionPool.from_url(url, **connection_options(QUICK_SECONDS))
        except ValueError:
            raise PolyrecError(
                "POLYREC_STORE_URL must look like redis://[:password@]host:port, or rediss://… for TLS. "
                "Unset it to use SQLite."
            ) from None
        place = self._quick.connection_kwargs
        server = place.get("path") or f"{place.get('host', 'localhost')}:{place.get('port', 6379)}"
        self.address = f"Redis at {server}/{place.get('db', 0)}"
        self._server: SingleServer | Cluster | None = None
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
    def _watched(self) -> Iterator[SingleServer | Cluster]:
        server = self._connected()
        try:
            yield server
        except _FAILURES as error:
            raise self._failed(error, server) from error

    def _connected(self) -> SingleServer | Cluster:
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

    def _connect(self, url: str) -> SingleServer | Cluster:
        with redis.Redis.from_url(url, **connection_options(QUICK_SECONDS)) as probe:
            info: Any = probe.info()
        if not info.get("cluster_enabled"):
            if info.get("role") == "slave":
                raise redis.ConnectionError("the server is a read-only replica")
            check_server(info, self._users_expire)
            return SingleServer(self._url, self._quick)
        cluster = Cluster(url)
        self._node_urls = cluster.node_urls
        for node in cluster.client.get_primaries():
            check_server(cluster.client.get_redis_connection(node).info(), self._users_expire)
        return cluster

    def _failed(self, error: Exception, server: SingleServer | Cluster) -> StoreUnavailableError:
        # A server that refuses a write, say for lack of memory or while a slot moves, may still answer reads.
        is_refusal = isinstance(error, redis.ResponseError | ClusterError) and not isinstance(error, ClusterDownError)
        if not is_refusal or is_from_replica(error):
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
