"""Prometheus metrics that add up across workers.

Each worker counts in a mapped file of its own, from its event loop only, so that a count is one addition with no lock.
A scrape sums the files, those of workers that have died included.
"""

import mmap
import uuid
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from polyrec.core.schema.lists import Strategy

COUNTERS = {
    "requests": ("Requests answered", ["route", "status"]),
    "lists": ("Lists served", ["strategy"]),
    "degraded": ("Lists served without the store's current state", []),
    "events": ("New events accepted", []),
}
HISTOGRAMS = {
    "request_seconds": ("Time to answer a request", ["route"]),
    "stage_seconds": ("Time of a stage in one micro-batch, which waiting requests share", ["stage"]),
}
BUCKETS = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SUM = len(BUCKETS) + 1

# A counter uses the first cell. A histogram has a cell for each bucket, one for what lies above them, and the sum.
SERIES = np.dtype([("named", "<u8"), ("name", "S88"), ("cells", "<f8", SUM + 1)])
MAX_SERIES = 2048


class SeriesFile(dict[tuple[str | int, ...], "memoryview[float]"]):
    """The cells of each series, by family and labels. A series takes its place in the file at first use."""

    def __init__(self, folder: Path) -> None:
        staging = folder / uuid.uuid4().hex
        staging.write_bytes(bytes(MAX_SERIES * SERIES.itemsize))
        with staging.open("r+b") as file:
            self._series = np.frombuffer(mmap.mmap(file.fileno(), 0), SERIES)
        staging.rename(staging.with_suffix(".series"))

    def __missing__(self, key: tuple[str | int, ...]) -> "memoryview[float]":
        row = len(self)
        self._series["name"][row] = "\t".join(map(str, key))
        self._series["named"][row] = True
        return self.setdefault(key, self._series["cells"][row].data)


class Metrics:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._series = SeriesFile(folder)
        self._degraded, self._events = self._series["degraded",], self._series["events",]
        self._lists = {strategy: self._series["lists", strategy] for strategy in get_args(Strategy)}

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._series["requests", route, status][0] += 1
        _observe(self._series["request_seconds", route], seconds)

    def time_stages(self, stage_seconds: Mapping[str, float]) -> None:
        for stage, seconds in stage_seconds.items():
            _observe(self._series["stage_seconds", stage], seconds)

    def count_list(self, strategy: str, degraded: bool) -> None:
        self._lists[strategy][0] += 1
        if degraded:
            self._degraded[0] += 1

    def count_events(self, count: int) -> None:
        self._events[0] += count

    def render(self, model_age: float, archive_lag: float) -> bytes:
        totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(SUM + 1))
        for path in self._folder.glob("*.series"):
            series = np.fromfile(path, SERIES)
            for _, name, cells in series[series["named"] != 0]:
                totals[name.decode()] += cells
        return generate_latest(Scrape(totals, model_age, archive_lag))


def _observe(cells: "memoryview[float]", seconds: float) -> None:
    cells[bisect_left(BUCKETS, seconds)] += 1
    cells[SUM] += seconds


@dataclass
class Scrape:
    totals: Mapping[str, np.ndarray]
    model_age: float
    archive_lag: float

    def collect(self) -> Iterator[Metric]:
        for family, (summary, labels) in COUNTERS.items():
            counter = CounterMetricFamily(f"polyrec_{family}", summary, labels=labels)
            for values, cells in self._series_of(family):
                counter.add_metric(values, cells[0])
            yield counter
        bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
        for family, (summary, labels) in HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"polyrec_{family}", summary, labels=labels)
            for values, cells in self._series_of(family):
                histogram.add_metric(values, list(zip(bounds, cells[:SUM].cumsum(), strict=True)), cells[SUM])
            yield histogram
        yield GaugeMetricFamily("polyrec_model_age_seconds", "Age of the model being served", self.model_age)
        yield GaugeMetricFamily("polyrec_archive_lag_seconds", "Time that changes wait for the log", self.archive_lag)

    def _series_of(self, family: str) -> Iterator[tuple[list[str], np.ndarray]]:
        for name in sorted(self.totals):
            first, *values = name.split("\t")
            if first == family:
                yield values, self.totals[name]
