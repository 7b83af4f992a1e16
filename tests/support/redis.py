"""Real Redis servers on free loopback ports, for tests and benchmarks."""

import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
import redis

from tests.support.server import free_port

SLOTS = 16_384


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class RedisServer:
    """Durable as compose configures it. After `kill`, `start` brings it back on the same port with the same files."""

    def __init__(self, folder, *flags):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, protocol=2)
        self._command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--dir", folder, "--save", ""]
        self._command += ["--appendonly", "yes", "--appendfsync", "always", *flags]

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _answers(self):
        assert self.process.poll() is None, "redis-server did not start"
        with suppress(redis.ConnectionError):
            return self.client.ping()


@contextmanager
def running_redis(*flags):
    with tempfile.TemporaryDirectory() as folder:
        server = RedisServer(folder, *flags)
        try:
            server.start()
            yield server
        finally:
            server.kill()


@contextmanager
def running_cluster():
    """Three masters. Any one's `url` reaches the cluster."""
    with ExitStack() as stack:
        nodes = []
        for number in range(3):
            bus = free_port()
            node = stack.enter_context(running_redis("--cluster-enabled", "yes", "--cluster-port", str(bus)))
            node.client.execute_command("CLUSTER ADDSLOTSRANGE", SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1)
            for earlier in nodes:
                earlier.client.execute_command("CLUSTER MEET", "127.0.0.1", node.port, bus)
            nodes.append(node)
        wait_until(lambda: all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in nodes))
        yield nodes


@pytest.fixture(scope="session")
def redis_server():
    """Homes do not share keys, so tests with homes of their own can share it."""
    with running_redis() as server:
        yield server


@pytest.fixture(scope="session")
def redis_cluster():
    with running_cluster() as nodes:
        yield nodes
