"""A log with real times, cut into what is known at each checkpoint and what is asked then.

A stream is a folder in DATA/streams with three files:

events.parquet   user_id, item_id, timestamp in seconds, maybe type; any other column is context
items.parquet    item_id, published_at in seconds, and attributes
stream.json      `start`, when the model is trained; `checkpoints`, how many follow; `step`, the seconds between them;
                 `window`, for how many seconds after each the events are asked about
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.accuracy.datasets import Row

VISIT_GAP_SECONDS, MOST_CASES = 1800, 1000
EVENT_FIELDS = ("user_id", "item_id", "timestamp", "type")


class Case(NamedTuple):
    event: Row  # its item is the one target
    earlier: list[Row]  # the user's events before it
    visit: list[str]  # the items of the present visit, which are no recommendation

    @property
    def moment(self) -> str:
        return "in a visit" if self.visit else "returning" if self.earlier else "first click"


class Stream:
    def __init__(self, folder: Path) -> None:
        plan = json.loads((folder / "stream.json").read_text())
        self._events = pq.read_table(folder / "events.parquet").sort_by("timestamp")
        self._items, self._window = pq.read_table(folder / "items.parquet"), plan["window"]
        self.start: int = plan["start"]
        self.checkpoints = [self.start + plan["step"] * (number + 1) for number in range(plan["checkpoints"])]
        self.context = [name for name in self._events.column_names if name not in EVENT_FIELDS]

    def events(self, until: int, after: int = -1) -> list[Row]:
        return self._events.filter((pc.field("timestamp") > after) & (pc.field("timestamp") <= until)).to_pylist()

    def items(self, until: int, after: int = -1) -> list[Row]:
        return self._items.filter((pc.field("published_at") > after) & (pc.field("published_at") <= until)).to_pylist()

    def cases(self, checkpoint: int) -> list[Case]:
        """An even sample of the window's events whose items were published by the checkpoint."""
        end, published = checkpoint + self._window, {item["item_id"] for item in self.items(checkpoint)}
        active = list({event["user_id"] for event in self.events(end, after=checkpoint)})
        theirs = self._events.filter(pc.field("user_id").isin(active) & (pc.field("timestamp") <= end))
        histories, cases = defaultdict(list), []
        for event in theirs.to_pylist():
            histories[event["user_id"]].append(event)
        for history in histories.values():
            visit: dict[str, None] = {}
            for place, event in enumerate(history):
                if event["timestamp"] - history[place - 1]["timestamp"] > VISIT_GAP_SECONDS:
                    visit = {}
                if event["timestamp"] > checkpoint and event["item_id"] in published and event["item_id"] not in visit:
                    cases.append(Case(event, history[:place], list(visit)))
                visit[event["item_id"]] = None
        count = min(len(cases), MOST_CASES)
        return [cases[number * len(cases) // count] for number in range(count)]
