"""SIGKILL during an import, a training run and an archiving. Only the command's first process is killed."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import Popen

from benchmarks.faults import processes
from benchmarks.faults.audit import audit, faults, in_log
from benchmarks.faults.load import Load, new_event
from benchmarks.faults.rig import QUICK_TRAINING, Outcome, Rig, Service
from polyrec.commands.train import GATE_FAILED
from polyrec.core.bundle import verify
from polyrec.core.home import Home
from polyrec.core.log.manifest import read_manifest
from polyrec.core.registry import Registry
from polyrec.training.workspace import Workspace
from tests.support.server import free_port, polyrec
from tests.support.shops import write_table

IMPORTED_EVENTS = 20_000
ROUNDS = 6
GRACE_SECONDS = 10  # for a killed command's other processes to end

Moment = Callable[[], object]


def run(rig: Rig) -> Iterator[Outcome]:
    for case in (_importing, _training, _archiving):
        with rig.service() as service:
            with Load(rig.shop, [service.url]) as load:
                load.wait_until_healthy()
                name, figures, promises = case(rig, service, load)
                load.wait_until_healthy()
            audited, durable = audit(service.home, load.acknowledged())
            errors = service.errors()
            promises |= durable | {"the service logs no error": not errors}
            yield Outcome(name, figures | load.figures() | audited | {"errors": errors}, promises)


def _importing(rig: Rig, service: Service, load: Load) -> Outcome:
    home, sent, files, committed, strays = service.home, [], [], [], 0
    for number in range(ROUNDS):
        events = [new_event(item, f"imported-{n % 2000}") for n, item in enumerate(rig.shop.items(IMPORTED_EVENTS))]
        files.append(write_table(home.path.with_name(f"events-{number}.csv"), events))
        moment = (_random_moment(rig), _new_file(home), _commit(home, IMPORTED_EVENTS))[number % 3]
        strays += _interrupt(processes.start(home, "import", "--home", home.path, "--events", files[-1]), moment)
        committed.append(sum(in_log(home, events)))
        sent += events
    polyrec("import", "--home", home.path, "--events", *files)
    return Outcome(
        "import",
        {"kills": ROUNDS, "events_committed": committed, "strays": strays},
        {
            "an import is whole or absent": set(committed) <= {0, IMPORTED_EVENTS},
            "repeating it adds each event once": not any(faults(home, sent).values()),
            "no process is left": not strays,
            "no request fails": load.statuses() == {200},
        },
    )


def _training(rig: Rig, service: Service, load: Load) -> Outcome:
    home, registry, strays = service.home, Registry(service.home), {}
    work, live = Workspace(home.models_dir / ".work"), registry.live()
    stages = {
        "reading": (work.catalogue, []),
        "fitting": (work.fold(0), []),
        "indexing": (work.encoder_shape, []),
        "scheduled": (work.plan, ["--every", "1s"]),
        "torchrun": (work.plan, [f"--torchrun=--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free_port()}"]),
    }
    for stage, (sign, flags) in stages.items():
        command = processes.start(home, "train", "--home", home.path, *flags, *(() if flags else QUICK_TRAINING))
        strays[stage] = _interrupt(command, _written(sign, after_seconds=3 if flags else 0))
    unchanged = registry.live() == live
    finished = polyrec("train", "--home", home.path, *QUICK_TRAINING, check=False)
    for version in registry.versions():
        verify(registry.path(version))
    return Outcome(
        "training",
        {"kills": len(stages), "strays": strays},
        {
            "the live model stays": unchanged,
            "the next run ends and cleans up": finished.returncode in (0, GATE_FAILED) and not work.path.exists(),
            "no process is left": not any(strays.values()),
            "no request fails": load.statuses() == {200},
        },
    )


def _archiving(rig: Rig, service: Service, load: Load) -> Outcome:
    """The kills fall as a segment is written, and between its commit and the emptying of the outbox."""
    home, strays = service.home, 0
    for number in range(ROUNDS):
        load.wait_until_healthy()
        strays += _interrupt(service.process, _new_file(home) if number % 2 else _commit(home, rows=1))
        service.start()
    return Outcome("archiving", {"kills": ROUNDS, "strays": strays}, {"no process is left": not strays})


def _interrupt(command: Popen[bytes], moment: Moment) -> int:
    """Kills the command at that moment, and counts the processes that outlive it."""
    deadline = time.monotonic() + 600
    try:
        while not moment() and command.poll() is None:
            assert time.monotonic() < deadline, "the moment for the kill never came"
            time.sleep(0.0005)
        assert not command.poll(), f"{command.args!r} failed before it was killed"
    finally:
        family = processes.family(command.pid) if command.poll() is None else []
        command.kill()
        command.wait()
        processes.kill(strays := processes.survivors(family, GRACE_SECONDS))
    return len(strays)


def _random_moment(rig: Rig) -> Moment:
    at = time.monotonic() + rig.random.uniform(0.3, 1.5)
    return lambda: time.monotonic() > at


def _written(path: Path, after_seconds: float) -> Moment:
    """A killed run's file does not count."""
    began = time.time()

    def has_come() -> bool:
        try:
            return began < path.stat().st_mtime < time.time() - after_seconds
        except FileNotFoundError:
            return False

    return has_come


def _new_file(home: Home) -> Moment:
    before = set(home.log_dir.glob("*.parquet"))
    return lambda: set(home.log_dir.glob("*.parquet")) - before


def _commit(home: Home, rows: int) -> Moment:
    before = read_manifest(home.log_dir)
    return lambda: any(new.rows >= rows and new.last > before.last for new in read_manifest(home.log_dir).segments)
