"""Generated events with a planted answer, and the means to train on them and ask."""

import csv
import json

import numpy as np

from polyrec.core.records import UserState
from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender
from tests.support.server import polyrec

GROUPS, GROUP_SIZE = 20, 30
START = 1_700_000_000


def item(group, place):
    return f"{group}-{place}"


def group_of(item_id):
    return int(item_id.partition("-")[0])


def tasteful_history(rng, groups, each=6):
    """Items of the groups, in no order."""
    return rng.permutation([item(g, p) for g in groups for p in rng.permutation(GROUP_SIZE)[:each]]).tolist()


def tasteful_events(rng, users, tastes=3):
    histories = ((user, tasteful_history(rng, rng.permutation(GROUPS)[:tastes])) for user in users)
    return [{"user_id": user, "item_id": item_id} for user, history in histories for item_id in history]


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def train(home, *flags, check=True, **tables):
    files = [
        f"--{name}={write_table(home.with_name(f'{home.name}-{name}.csv'), rows)}" for name, rows in tables.items()
    ]
    return polyrec("train", "--home", home, *files, *flags, check=check)


def live_folder(home):
    return home / "models" / json.loads((home / "models/live.json").read_text())["live"]


def live_report(home):
    return json.loads((live_folder(home) / "report.json").read_text())


def ask_scores(home, bodies, n=10):
    """For each request body, the scores of a list at lambda 0, by item id."""
    queries = [Query(n, 0.0, ListOptions(**body)) for body in bodies]
    lists = Recommender(live_folder(home)).recommend(queries, [UserState()] * len(queries))
    return [{entry["item_id"]: entry["score"] for entry in json.loads(ranked.items_json)} for ranked in lists]


def ask(home, bodies, n=10):
    return list(map(list, ask_scores(home, bodies, n)))


def seeded(seed=0):
    return np.random.default_rng(seed)
