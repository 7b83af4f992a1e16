"""Starts polyrec's commands, and finds, measures and kills the processes that they start."""

import os
import signal
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from polyrec.core.home import Home
from tests.support.server import POLYREC, environment


def start(home: Home, *words: object, stderr: Any = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
    """Its temporary files lie beside the home, since a killed process cannot remove them."""
    variables = environment({"TMPDIR": str(home.path.parent), "GLOO_SOCKET_IFNAME": "lo"})
    return subprocess.Popen([*POLYREC, *map(str, words)], env=variables, stdout=subprocess.DEVNULL, stderr=stderr)


def family(pid: int) -> list[int]:
    """The process and its descendants."""
    children: list[str] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                children += (thread / "children").read_text().split()
    return [pid, *(descendant for child in children for descendant in family(int(child)))]


def is_running(pid: int) -> bool:
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def survivors(pids: list[int], seconds: float) -> list[int]:
    deadline = time.monotonic() + seconds
    while (pids := list(filter(is_running, pids))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return pids


def kill(pids: Iterable[int]) -> None:
    pids = list(pids)
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    survivors(pids, seconds=30)


def megabytes(pid: int, *fields: str) -> float:
    rows = (line.split() for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return round(sum(int(row[1]) for row in rows if row[0].rstrip(":") in fields) * 1024 / 1e6, 1)


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
