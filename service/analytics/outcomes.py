"""What the people in an experiment did after they entered it, whether or not a list led to it.

A person is a user together with the visitors merged into them. They count once, in the variant that they met first:
nothing that a variant does can sway that choice, so the variants stay comparable.
"""

import math
import sqlite3
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import orjson

from polyrec.core.experiment_file import read_experiments
from polyrec.core.home import Home
from polyrec.core.impressions.experiment_users import MERGES, PURCHASES, SHARDS, TALLIES
from polyrec.core.impressions.runs import RunTable, looked_up, places_in
from polyrec.core.impressions.tombstones import erased_rows, read_tombstones
from polyrec.core.schema.analytics import Experiment
from polyrec.service.analytics.arms import is_final
from polyrec.service.analytics.assignment import arms_in
from polyrec.service.analytics.logged_events import LogSlice
from polyrec.service.analytics.moments import Moments, Sums, moments_of


def open_experiments(home: Home, database: sqlite3.Connection) -> list[Experiment]:
    """Those whose results are not final."""
    return [experiment for experiment in read_experiments(home) if not is_final(database, arms_in(experiment)[0])]


def add_outcomes(home: Home, database: sqlite3.Connection, logged: LogSlice, read_at_ms: int) -> None:
    if not (experiments := open_experiments(home, database)):
        return
    bought = logged.events.take(logged.events.purchases)
    # A user may have been erased since the log was read.
    tombstones = read_tombstones(home.impressions_dir)
    purchases, merges = (
        np.delete(rows, erased_rows(tombstones, rows["key"], np.full(len(rows), read_at_ms)))
        for rows in (PURCHASES.rows(bought.users, time=bought.times, value=bought.revenue), logged.merges)
    )
    for experiment in experiments:
        since_start = purchases["time"] >= experiment.started_at.timestamp() * 1000 - 1
        PURCHASES.add(database, _subject(experiment), purchases[since_start])
        MERGES.add(database, _subject(experiment), merges)


def read_moments(database: sqlite3.Connection, experiment: Experiment) -> list[Moments]:
    """One for each variant."""
    arms = arms_in(experiment)
    if not is_final(database, arms[0]):
        return _count_moments(database, experiment)
    stored = [database.execute("SELECT moments FROM final_moments WHERE arm = ?", (arm,)).fetchone()[0] for arm in arms]
    return [
        Moments(**fields | {"sums": {name: Sums(*sums) for name, sums in fields["sums"].items()}})
        for fields in map(orjson.loads, stored)
    ]


def finalize(database: sqlite3.Connection, experiment: Experiment) -> None:
    """Keeps the results as they are now, and forgets the users."""
    for arm, moments in zip(arms_in(experiment), read_moments(database, experiment), strict=True):
        stored = orjson.dumps(moments._asdict(), default=tuple)
        database.execute("INSERT OR IGNORE INTO final_moments VALUES (?, ?)", (arm, stored))
        TALLIES.remove_subject(database, arm)
    for table in (PURCHASES, MERGES):
        table.remove_subject(database, _subject(experiment))


def _subject(experiment: Experiment) -> str:
    return arms_in(experiment)[0]


def _count_moments(database: sqlite3.Connection, experiment: Experiment) -> list[Moments]:
    by_person = partial(_by_person, database, _owners(MERGES.read(database, _subject(experiment))))
    tallies = [by_person(TALLIES, arm) for arm in arms_in(experiment)]
    # Times in whole seconds were moved to the end of their second.
    until = experiment.stopped_at.timestamp() * 1000 + 1000 if experiment.stopped_at else math.inf
    shards = [
        _shard_moments(arms, purchases[purchases["time"] < until])
        for purchases, *arms in zip(by_person(PURCHASES, _subject(experiment)), *tallies, strict=True)
    ]
    return [Moments.of_all(parts) for parts in zip(*shards, strict=True)]


def _shard_moments(arms: list[np.ndarray], purchases: np.ndarray) -> list[Moments]:
    people = TALLIES.joined(arms)
    people = people[people["lists"] > 0]
    in_arms = [looked_up(arm, people["key"]) for arm in arms]
    met = np.array([arm["lists"] > 0 for arm in in_arms])
    first_met = np.where(met, [arm["entered"] for arm in in_arms], np.inf).argmin(axis=0)

    buyers = places_in(people["key"], purchases["key"])
    counts = (buyers >= 0) & (purchases["time"] >= np.append(people["entered"], 0)[buyers])
    bought = np.bincount(buyers[counts], minlength=len(people))
    revenue = np.bincount(buyers[counts], purchases["value"][counts], len(people))
    return [
        moments_of(people[own], bought[own], revenue[own])._replace(
            lists=int(arm["lists"].sum()), crossed=int((met[:, own].sum(axis=0) > 1).sum())
        )
        for number, arm in enumerate(arms)
        for own in [first_met == number]
    ]


def _owners(merges: np.ndarray) -> np.ndarray:
    """For each visitor, in order of key: the first user that they became, or whoever that user became later."""
    merges = merges[np.argsort(merges["position"])]
    owners = merges[np.unique(merges["key"], return_index=True)[1]]
    merged_at = owners["position"].copy()
    while True:
        onward = places_in(owners["key"], owners["target"])
        moving = (onward >= 0) & (merged_at[onward] > owners["position"])
        if not moving.any():
            return owners
        for field in ("target", "position"):
            owners[field][moving] = owners[field][onward[moving]]


def _by_person(database: sqlite3.Connection, owners: np.ndarray, table: RunTable, subject: str) -> Iterator[np.ndarray]:
    """Each shard's rows, with those of merged visitors moved to their users. One shard is in memory at a time."""
    read: Callable[[int], np.ndarray] = partial(table.read, database, subject)
    shards = map(read, range(SHARDS) if len(owners) else ())
    moved = table.joined(rows[places_in(owners["key"], rows["key"]) >= 0] for rows in shards).copy()
    moved["key"] = looked_up(owners, moved["key"])["target"]
    for shard in range(SHARDS):
        rows = read(shard)
        if len(moved):
            rows = table.joined(
                [rows[places_in(owners["key"], rows["key"]) < 0], moved[moved["key"] % SHARDS == shard]]
            )
        yield rows
