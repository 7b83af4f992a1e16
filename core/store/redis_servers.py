"""How commands are sent to one Redis server, and to a cluster."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import PipelineCommand
from redis.exceptions import (
    AskError,
    TryAgainError,
)
from redis.retry import Retry

from polyrec.core.store.backend import PARTITIONS

Command = Sequence[Any]

QUICK_SECONDS = 0.1  # a request must still get its degraded list within 250 ms
_PATIENT_SECONDS = 2.0


def connection_options(timeout: float) -> dict[str, Any]:
    retry = Retry(NoBackoff(), 0)
    return {"socket_timeout": timeout, "socket_connect_timeout": timeout, "retry": retry, "protocol": 2}


class SingleServer:
    partitions = 1

    def __init__(self, url: str, quick: redis.ConnectionPool) -> None:
        self.client: Any = redis.Redis.from_url(url, **connection_options(_PATIENT_SECONDS))
        self._quick = quick
        self._idle: deque[redis.Connection] = deque()

    def run(self, commands: Sequence[Command]) -> list[Any]:
        try:
            return self._pipelined(commands)
        except redis.ResponseError as error:
            if not is_from_replica(error):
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


class Cluster:
    partitions = PARTITIONS

    def __init__(self, url: str) -> None:
        self.client: Any = redis.RedisCluster.from_url(url, **connection_options(_PATIENT_SECONDS))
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
        return self._readers.submit(self.run, commands).result(QUICK_SECONDS)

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


def is_from_replica(error: Exception) -> bool:
    return "read only replica" in str(error)  # by its text, since Redis 6 wraps the errors of a script
