"""Tells the user how long work is going: a bar with the time left on a terminal, and plain lines elsewhere.

A command opens stages. The code that it calls reports how far it is, which does nothing while no stage is open.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import rich.progress

HEARTBEAT_SECONDS = 8.0
_TICK_SECONDS = 0.2
_RELAY_VARIABLE, _RELAY_MARK = "POLYREC_RELAY_PROGRESS", "polyrec-progress "

Step = TypeVar("Step")


@dataclass(eq=False)
class _Stage:
    message: str
    started: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)
    share: float = 0.0  # 0 until the work says how far it is

    def status(self) -> str:
        elapsed, share = time.monotonic() - self.started, self.share
        if not 0 < share < 1:
            return f"{timedelta(seconds=round(elapsed))} so far"
        return f"{share:.0%}, about {timedelta(seconds=round(elapsed * (1 - share) / share))} left"


_open: list[_Stage] = []
_drawing = threading.Lock()
_last_line_at = time.monotonic()


def say(message: str) -> None:
    global _last_line_at
    _last_line_at = time.monotonic()
    sys.stderr.write(message + "\n")
    sys.stderr.flush()


@contextmanager
def stage(message: str, log: Callable[[str], None] | None = None) -> Iterator[None]:
    """Shows that the block is running. A quick one leaves no trace. With `log`, lines go there and no bar is drawn.

    A thread does the showing, so native code that runs for seconds must release the interpreter lock.
    """
    current = _Stage(message)
    if log is None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        shower = threading.Thread(target=_draw_bar, args=(current,), daemon=True)
    else:
        shower = threading.Thread(target=_write_lines, args=(current, log or say), daemon=True)
    _open.append(current)
    shower.start()
    try:
        yield
    finally:
        current.ended.set()
        shower.join()
        _open.remove(current)


def report_progress(done: float, total: float) -> None:
    """How far the innermost stage is, or that of the process which started this one with `run_relayed`."""
    share = done / total if total else 0.0
    if _open:
        _open[-1].share = share
    elif _RELAY_VARIABLE in os.environ:
        say(f"{_RELAY_MARK}{share}")


def tracked(steps: Collection[Step]) -> Iterator[Step]:
    """Reports progress after each step."""
    for done, step in enumerate(steps, 1):
        yield step
        report_progress(done, len(steps))


def run_relayed(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Runs a child whose messages and progress show as this process's, and returns its status.

    Its standard input is a pipe that closes when this process ends, however that happens.
    """
    variables = {**variables, _RELAY_VARIABLE: "1"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=variables, stdin=pipe, stderr=pipe, errors="replace") as child:
        for line in child.stderr or ():
            if line.startswith(_RELAY_MARK):
                report_progress(float(line.removeprefix(_RELAY_MARK)), 1)
            else:
                say(line.removesuffix("\n"))
        return child.wait()


class Progress:
    """Announces each stage of a training run, and keeps its time."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str, message: str) -> Iterator[None]:
        say(message)
        start = time.perf_counter()
        with stage(message):
            yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 1)


def _write_lines(current: _Stage, write: Callable[[str], None]) -> None:
    """The innermost stage speaks when nothing else has for a while."""
    global _last_line_at
    while not current.ended.wait(_TICK_SECONDS):
        running = [other for other in _open if time.monotonic() - other.started >= _TICK_SECONDS]
        if running[-1:] == [current] and time.monotonic() - _last_line_at >= HEARTBEAT_SECONDS:
            _last_line_at = time.monotonic()
            write(f"{current.message}: {current.status()}")


def _draw_bar(current: _Stage) -> None:
    if current.ended.wait(_TICK_SECONDS):
        return
    with _drawing:
        bars = _bars()
        row = bars.add_task(current.message, total=None, status=current.status())
        bars.start()
    while not current.ended.wait(_TICK_SECONDS):
        total = 1 if current.share else None  # without one, the bar pulses
        bars.update(row, total=total, completed=current.share, status=current.status(), refresh=True)
    with _drawing:
        bars.remove_task(row)
        if not bars.tasks:
            bars.stop()


@cache
def _bars() -> "rich.progress.Progress":
    """A row for each open stage. Whatever else is written to the terminal meanwhile appears above them."""
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[status]}"),
        console=console.Console(stderr=True, soft_wrap=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
