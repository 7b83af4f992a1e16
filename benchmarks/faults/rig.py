"""What every scenario starts from: copies of a trained home, and a service on one of them."""

import random
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import httpx

from benchmarks.faults import processes
from benchmarks.routes import Shop
from polyrec.commands.demo_shop import write_demo_shop
from polyrec.core.home import Home
from tests.support.redis import RedisServer, running_redis, wait_until
from tests.support.server import START_SECONDS, free_port, polyrec

QUICK_TRAINING = ("--max-epochs", "1", "--no-ranker")


class Outcome(NamedTuple):
    case: str
    figures: dict[str, Any]
    promises: dict[str, bool]  # and whether each was kept


def trained_shop(folder: Path) -> Path:
    write_demo_shop(folder, users=600)
    polyrec("train", "--home", folder / "home", *(f"--{t}={folder / t}.csv" for t in ("events", "items", "users")))
    return folder / "home"


def local_client(url: str) -> httpx.Client:
    return httpx.Client(base_url=url, timeout=30, trust_env=False)


class Service:
    """`polyrec serve`, which keeps its port from one start to the next."""

    def __init__(self, home: Home, workers: int = 1) -> None:
        port = free_port()
        self.home, self.url = home, f"http://127.0.0.1:{port}"
        self.api = local_client(self.url)
        self._words = ("serve", "--home", home.path, "--port", port, "--workers", workers)
        self._worker_count = workers
        self._log = home.path.with_name(f"serve-{port}.log")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.api.close()

    def start(self) -> None:
        with self._log.open("a") as log:
            self.process = processes.start(self.home, *self._words, stderr=log)
        try:
            self.wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            assert self.process.poll() is None, f"the service ended:\n{self._log.read_text()}"
            try:
                return len(self.workers()) == self._worker_count and not self.api.get("/ready").json()["degraded"]
            except httpx.TransportError:
                return False

        wait_until(is_ready, START_SECONDS)

    def kill(self) -> None:
        if self.process.poll() is None:
            processes.kill(processes.family(self.process.pid))
            self.process.wait()

    def workers(self) -> list[int]:
        """Those that have said that they serve."""
        log = self._log.read_text()
        return [pid for pid in processes.family(self.process.pid) if f'"pid":{pid},"message":"Serving on' in log]

    def errors(self) -> list[str]:
        """What it has logged of failures that it did not foresee."""
        lines = self._log.read_text().splitlines()
        return [line for line in lines if '"level":"error"' in line or "traceback" in line.lower()]


class Rig:
    def __init__(self, trained: Path, folder: Path, flags: Namespace) -> None:
        self.trained, self.folder, self.flags = trained, folder, flags
        self.shop = Shop(trained)
        self.random = random.Random(flags.seed)

    def pause(self, least: float, most: float) -> None:
        time.sleep(self.random.uniform(least, most))

    @contextmanager
    def home(self, store: RedisServer | None = None) -> Iterator[Home]:
        """A copy without the original's settings, which could name a store that is in real use."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            left_out = shutil.ignore_patterns("polyrec.toml", "experiments.json", "impressions", ".*")
            home = Home.open(shutil.copytree(self.trained, Path(folder, "home"), ignore=left_out))
            home.impressions_dir.mkdir()
            if store:
                (home.path / "polyrec.toml").write_text(f'store_url = "{store.url}"')
            yield home

    @contextmanager
    def service(self, store: RedisServer | None = None, workers: int = 1) -> Iterator[Service]:
        with self.home(store) as home, Service(home, workers) as service:
            yield service


def each_store() -> Iterator[tuple[str, RedisServer | None]]:
    yield "sqlite", None
    with running_redis() as redis:
        yield "redis", redis
