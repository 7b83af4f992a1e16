"""Helps `polyrec train --every` run for months."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from polyrec.commands.processes import end_with_parent
from polyrec.core.bundle import MANIFEST
from polyrec.core.home import Home
from polyrec.core.registry import Registry


def seconds_until_due(home_path: Path, interval: float) -> float:
    if not Home.exists(home_path):
        return 0
    registry = Registry(Home.open(home_path))
    made = [(registry.path(version) / MANIFEST).stat().st_mtime for version in registry.versions()]
    return min(max(max(made, default=0) + interval - time.time(), 0), interval)


def in_own_process(work: Callable[..., None], *arguments: object) -> None:
    """All of a run's memory goes back when it ends, and its crash does not end the schedule."""
    # An orderly exit ends daemon processes too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(work, *arguments), daemon=True)
    process.start()
    process.join()


def _run(work: Callable[..., None], *arguments: object) -> None:
    end_with_parent()
    work(*arguments)
