"""Accuracy as a site meets it: the model is trained once, and then ages while items and events arrive.

python -m benchmarks.accuracy.replay DATA [NAME ...]

At each checkpoint the server's clock moves on, it is sent all that has happened, and it is asked for the next item of
people who are about to act. stream.py describes the files. Needs Debian's `faketime`.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np

from benchmarks.accuracy.datasets import Row
from benchmarks.accuracy.harness import ask, parser_for, score, train_once, with_error
from benchmarks.accuracy.stream import EVENT_FIELDS, Case, Stream
from benchmarks.shop import report
from tests.support.server import serving

ROWS_PER_WRITE, CLOCK_READ_SECONDS = 2000, 1


def set_clock(file: Path, moment: int) -> None:
    """Sets the date for the processes that this one starts or has started. Their timers stay true."""
    file.with_suffix(".next").write_text(f"{round(moment - time.time()):+}\n")
    file.with_suffix(".next").replace(file)
    os.environ |= {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(file),
        "FAKETIME_CACHE_DURATION": str(CLOCK_READ_SECONDS),
        "DONT_FAKE_MONOTONIC": "1",
    }
    time.sleep(2 * CLOCK_READ_SECONDS + 0.1)


def send(api: httpx.Client, method: str, table: str, rows: list[Row]) -> None:
    for first in range(0, len(rows), ROWS_PER_WRITE):
        api.request(method, f"/{table}", json={table: rows[first : first + ROWS_PER_WRITE]}).raise_for_status()


def context_of(event: Row) -> Row:
    return {name: value for name, value in event.items() if name not in EVENT_FIELDS}


def fields_of(event: Row, names: tuple[str, ...] = EVENT_FIELDS) -> Row:
    return {name: event[name] for name in names if name in event}


def body_of(case: Case, now: int) -> Row:
    """The user's events since the checkpoint come along, dated as long ago as they were for that user."""
    ahead = case.event["timestamp"] - now
    unsent = [event for event in case.earlier if event["timestamp"] > now]
    history = [fields_of(event, ("item_id", "type")) | {"timestamp": event["timestamp"] - ahead} for event in unsent]
    return {"history": history, "exclude": case.visit, "context": context_of(case.event), "preview": True}


def replay(stream: Stream, home: Path, clock: Path, settle: float) -> Iterator[tuple[int, Case, list[str]]]:
    with serving(home) as server, httpx.Client(base_url=server.url, timeout=60, trust_env=False) as api:
        for before, now in zip([stream.start, *stream.checkpoints], stream.checkpoints, strict=False):
            set_clock(clock, now)
            events = [fields_of(event) | {"context": context_of(event)} for event in stream.events(now, before)]
            send(api, "PUT", "items", stream.items(now, before))
            send(api, "POST", "events", events)
            time.sleep(settle)
            yield from ((now, case, ask(api, case.event["user_id"], body_of(case, now))) for case in stream.cases(now))


def measure(stream: Stream, home: Path, scratch: Path, flags: list[str], settle: float) -> Row:
    set_clock(scratch / "clock", stream.start)
    flags = [*flags, *(f"--context-columns={name}" for name in stream.context)]
    past = stream.events(stream.start)
    cost = train_once(home, scratch, flags, events=past, items=stream.items(stream.start))
    served = shutil.copytree(home, scratch / "served")
    moments, cases, lists = zip(*replay(stream, served, scratch / "clock", settle), strict=True)

    targets, trained = [case.event["item_id"] for case in cases], {event["item_id"] for event in past}
    figures = score(lists, [[target] for target in targets], stream.items(stream.checkpoints[-1]))
    ndcg = figures["ndcg@10"]

    def ndcg_by(labels: list[object]) -> dict[str, float]:
        return {str(label): round(ndcg[np.array(labels) == label].mean(), 4) for label in sorted(set(labels))}

    return {metric: with_error(figures[metric]) for metric in ("ndcg@10", "recall@50")} | {
        "cases": len(cases),
        "by_moment": ndcg_by([case.moment for case in cases]),
        "by_target": ndcg_by(["trained" if target in trained else "new" for target in targets]),
        "by_checkpoint": list(ndcg_by(list(moments)).values()),
        "training": cost,
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--settle", type=float, default=5, help="seconds between sending and asking (default: 5)")
    args = parser.parse_args()
    for name in args.names or sorted(os.listdir(args.data / "streams")):
        with tempfile.TemporaryDirectory() as folder:
            stream, scratch = Stream(args.data / "streams" / name), Path(folder)
            report(stream=name, **measure(stream, (args.homes or scratch) / name, scratch, args.train, args.settle))


if __name__ == "__main__":
    main()
