"""Accuracy on held-out users, over the full catalogue.

python -m benchmarks.accuracy.frozen DATA [NAME ...] [--lambdas 0 0.1]

A fifth of the users are held out whole, and the first 80% of each one's events predicts the rest. Where customers buy
again, the last seven days are held out instead. Cold users give only their attributes, and are scored on their first
20 events. datasets.py lists the files in DATA.
"""

import hashlib
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.accuracy.datasets import READERS, Dataset, Row
from benchmarks.accuracy.harness import ask, parser_for, score, train_once, with_error
from benchmarks.shop import report
from tests.support.server import serving

HELD_OUT_USERS, HISTORY_SHARE, HELD_OUT_SECONDS = 0.2, 0.8, 7 * 86_400
COLD_TARGETS, MOST_CASES = 20, 5000


class Case(NamedTuple):
    user_id: str
    history: list[Row]  # what the request must bring, since training did not see it
    later: list[Row]


def lot(user_id: str, salt: int) -> float:
    """A user's draw from 0 to 1, the same on every machine."""
    return int(hashlib.sha256(f"{salt}:{user_id}".encode()).hexdigest()[:8], 16) / 16**8


def split(data: Dataset) -> tuple[list[Row], dict[str, list[Case]]]:
    """The events to train on, and the warm and the cold cases."""
    events = sorted(data.events, key=lambda event: event.get("timestamp", 0))
    training, held_out = [], defaultdict(list)
    for event in events:
        if data.bought_again:
            is_held = event["timestamp"] > events[-1]["timestamp"] - HELD_OUT_SECONDS
        else:
            is_held = lot(event["user_id"], 0) < HELD_OUT_USERS
        (held_out[event["user_id"]] if is_held else training).append(event)
    trained, warm, cold = {event["user_id"] for event in training}, [], []
    for user in sorted(held_out, key=lambda user: lot(user, 1)):
        own = held_out[user]
        if user in trained:
            warm.append(Case(user, [], own))
            continue
        cold.append(Case(user, [], own[:COLD_TARGETS]))
        if not data.bought_again:
            cut = int(len(own) * HISTORY_SHARE)
            warm.append(Case(user, own[:cut], own[cut:]))
    return training, {"warm": warm[:MOST_CASES]} | ({"cold": cold[:MOST_CASES]} if data.users else {})


def without_user(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "user_id"}


def tables_of(data: Dataset, events: list[Row]) -> dict[str, list[Row]]:
    """To train on. Users without these events stay unknown."""
    trained = {event["user_id"] for event in events}
    return {"events": events, "items": data.items, "users": [user for user in data.users if user["user_id"] in trained]}


def measure(name: str, data: Dataset, case_sets: dict[str, list[Case]], home: Path, lambdas: list[float]) -> None:
    attributes = {user["user_id"]: without_user(user) for user in data.users}

    def body(case: Case) -> Row:
        return {"attributes": attributes.get(case.user_id, {}), "history": list(map(without_user, case.history))}

    with serving(home) as server, httpx.Client(base_url=server.url, timeout=60, trust_env=False) as api:
        for kind, cases in case_sets.items():
            targets = [{event["item_id"] for event in case.later} for case in cases]
            for weight in lambdas:
                lists = [ask(api, case.user_id, body(case), weight) for case in cases]
                figures = {metric: with_error(values) for metric, values in score(lists, targets, data.items).items()}
                report(data=name, users=f"{len(cases)} {kind}", **{"lambda": weight}, **figures)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--lambdas", type=float, nargs="+", default=[0.0])
    args = parser.parse_args()
    for name in args.names or READERS:
        with tempfile.TemporaryDirectory() as folder:
            data, home = READERS[name](args.data / name), (args.homes or Path(folder)) / name
            events, case_sets = split(data)
            report(data=name, training=train_once(home, Path(folder), args.train, **tables_of(data, events)))
            measure(name, data, case_sets, home, args.lambdas)


if __name__ == "__main__":
    main()
