"""Shares the users out among processes, each with the same model version."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from polyrec.commands.processes import end_with_parent
from polyrec.core.cores import usable_cores
from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home
from polyrec.core.progress import tracked
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from polyrec.core.store.store import open_store
from polyrec.core.user_ids import canonical_user_id
from polyrec.pipeline.batch import Result
from polyrec.pipeline.bundle.following import Follower
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender

_PASS_USERS = 32  # more would not stay in the processor's cache
_MOST_SHARE_USERS = 2048
_USERS_WORTH_A_PROCESS = 10_000  # whose lists take about as long as a process takes to start

Answer = TypeVar("Answer")


class LiveModel:
    """A model version that is level with the store and the log, as a server's is."""

    def __init__(self, home: Home, settings: Settings, folder: Path, closing: ExitStack) -> None:
        self.recommender, self._store = Recommender(folder), closing.enter_context(open_store(home, settings))
        Follower(self.recommender.model, home, self._store).catch_up()

    def results(self, query: Query, user_ids: Sequence[str]) -> Iterator[Result]:
        for first in range(0, len(user_ids), _PASS_USERS):
            states, _ = self._store.read(list(map(canonical_user_id, user_ids[first : first + _PASS_USERS])))
            yield from self.recommender.run([query] * len(states), states)


# Once in each process, a job is given the model, and returns the function that answers for a share of the users.
Job = Callable[[LiveModel], Callable[[list[str]], Answer]]


def answers(
    home: Home, settings: Settings, job: Job[Answer], users: list[str], processes: int | None
) -> Iterator[Answer]:
    """One for each share of the users, in their order, and one even for no users."""
    cores = usable_cores()
    processes = processes or min(cores, 1 + len(users) // _USERS_WORTH_A_PROCESS)
    size = min(_MOST_SHARE_USERS, 1 + len(users) // processes)
    shares = [users[first : first + size] for first in range(0, len(users), size)] or [[]]
    worker = _Worker(home, settings, Registry(home).path_or_live(), job)
    found = map(worker.answer, shares) if processes == 1 else _in_processes(worker, shares, processes)
    with worker.closing:
        for _, answer in zip(tracked(shares), found, strict=True):
            yield answer


@dataclass
class _Worker(Generic[Answer]):
    home: Home
    settings: Settings
    folder: Path
    job: Job[Answer]

    def __post_init__(self) -> None:
        self.closing = ExitStack()
        self._answer: Callable[[list[str]], Answer] | None = None

    def answer(self, users: list[str]) -> Answer:
        """The model loads with the first share, since a pool hides why its initializer failed."""
        self._answer = self._answer or self.job(LiveModel(self.home, self.settings, self.folder, self.closing))
        return self._answer(users)


def _in_processes(worker: _Worker[Answer], shares: list[list[str]], processes: int) -> Iterator[Answer]:
    # Native libraries' threads and open databases would not survive a fork.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_process, (worker,))
    pending: deque[Future[Answer]] = deque()
    try:
        for share in shares:
            pending.append(pool.submit(_answer_in_process, share))
            if len(pending) > 2 * processes:  # or answers would pile up in memory while the disk is slow
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    except BrokenExecutor:
        raise PolyrecError("A process was killed, probably for lack of memory. Pass fewer --processes.") from None
    finally:
        pool.shutdown(cancel_futures=True)


_own_worker: _Worker[Any]


def _start_process(worker: _Worker[Any]) -> None:
    global _own_worker
    _own_worker = worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    end_with_parent()


def _answer_in_process(users: list[str]) -> Any:
    return _own_worker.answer(users)
