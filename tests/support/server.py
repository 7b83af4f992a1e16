"""Runs polyrec's commands as a user would."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import httpx

POLYREC = [sys.executable, "-m", "polyrec"]
START_SECONDS = 400  # a first start compiles the kernels


class Server(NamedTuple):
    url: str
    process: subprocess.Popen


def environment(extra=None):
    """Without the developer's own settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("POLYREC_")} | (extra or {})


def polyrec(*words, env=None, check=True):
    done = subprocess.run([*POLYREC, *map(str, words)], env=environment(env), capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_ready(url):
    try:
        return httpx.get(f"{url}/ready", trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


@contextmanager
def serving(home, *flags, env=None, launcher=(), command="serve", **options):
    """`launcher` goes before the command, such as taskset; `options` go to Popen."""
    port = free_port()
    words = [*launcher, *POLYREC, command, "--home", str(home), "--port", str(port), *map(str, flags)]
    with subprocess.Popen(words, env=environment(env), **options) as process:
        server, deadline = Server(f"http://127.0.0.1:{port}", process), time.monotonic() + START_SECONDS
        try:
            while not is_ready(server.url):
                assert process.poll() is None and time.monotonic() < deadline, "the server did not become ready"
                time.sleep(0.1)
            yield server
        finally:
            process.terminate()
