"""Splits events into folds. Each shows a model more than the last, and asks it about events that it has not seen."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from polyrec.core.errors import PolyrecError
from polyrec.training.data.events import Events, places_in_runs

DAY = 86_400
NEWCOMER_EVENTS = 20
LEAST_USERS, LEAST_EVENTS = 10, 50

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.3, 12_000
_TEST_SHARE = 0.25  # of the held-out users
_TARGET_SHARE = 0.2  # of a held-out user's events
MOST_TEST_CASES = 4000
_RANKER_CASES = 16_000
_MOST_CUTS, _MOST_VALIDATION_CUTS = 16, 6  # per user
_WINDOW_SHARE = 0.06  # of all events, in each window of a split by time
_WINDOWS, _WINDOW_STEP, _WINDOWS_PER_FIT = 15, 0.43, 4
_MANY_EVENTS = 3_000_000  # beyond this, two windows give the ranker enough
_LEAST_WINDOW_USERS = 50
_DRIFT = 3.0


class Cases(NamedTuple):
    """Questions for a model: the user's events before `cuts` are the history, and cuts..ends the targets."""

    users: np.ndarray
    cuts: np.ndarray
    ends: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Cases":
        return Cases(*(array[which] for array in self))

    def sample(self, most: int, rng: np.random.Generator) -> "Cases":
        return self.take(rng.permutation(len(self.users))[:most])

    def joined(self, other: "Cases") -> "Cases":
        return Cases(*map(np.concatenate, zip(self, other, strict=True)))


NO_CASES = Cases(*np.zeros((3, 0), np.int64))


class Fold(NamedTuple):
    ends: np.ndarray  # the model sees user u's events up to ends[u]
    cutoff: int
    lessons: Cases  # for the ranker; those without history are cold
    refits: bool = True  # else it keeps the encoder of the fold before


class Split(NamedTuple):
    kind: Literal["users", "time"]
    horizon: int
    folds: list[Fold]  # the last shows everything, and the one before it is tested
    validation: Cases  # of the first fold
    tuning: Cases  # of the tested fold, apart from the test
    test: Cases
    late_lessons: Cases  # from the test's users or window, which only the final ranker learns from


def split_events(events: Events, repeats: bool, rng: np.random.Generator) -> Split:
    """By time where the moment decides what people choose, and otherwise by user, as ComiRec does."""
    usable = np.flatnonzero(events.lengths >= 2)
    if len(usable) < LEAST_USERS or events.lengths[usable].sum() < LEAST_EVENTS:
        raise PolyrecError(
            f"Too few events to train: {len(usable)} users have two or more, with {events.lengths[usable].sum()} "
            f"between them. Import at least {LEAST_EVENTS} events of at least {LEAST_USERS} such users."
        )
    everything = Fold(events.starts[1:], int(events.times.max()), NO_CASES)
    horizon = _horizon(events.times)
    if horizon and (repeats or _drifts(events)) and (split := _by_time(events, horizon, everything, rng)):
        return split
    return _by_user(events, usable, horizon or 7 * DAY, everything, rng)


def without_late_pauses(events: Events) -> Events:
    """Moves the newest events back to close any long silence before them, so that they do not age an old export."""
    known = events.times[events.times > 0]
    if not len(known):
        return events
    edges = np.quantile(known, np.arange(1, 0, -_WINDOW_SHARE), method="lower").astype(np.int64)
    moments = np.unique(known[known >= edges[2]]).astype(np.int64)
    pauses, usual_window = np.diff(moments, prepend=moments[0]), np.median(-np.diff(edges))
    silences = np.cumsum(np.where(pauses > max(usual_window, 2 * DAY), pauses - min(usual_window, DAY), 0))
    shifts = np.append(0, silences)[np.searchsorted(moments, events.times, side="right")]
    return replace(events, times=(events.times - shifts).astype(np.uint32))


def ends_where(events: Events, before: np.ndarray) -> np.ndarray:
    """Where each user's events end, counting as many as `before` marks."""
    return events.starts[:-1] + np.bincount(events.users[before[: len(events.users)]], minlength=events.user_count)


def cases_between(events: Events, cuts: np.ndarray, ends: np.ndarray) -> Cases:
    """A case for each user with events from cuts[u] to ends[u]. A newcomer is asked only about their first ones."""
    users = np.flatnonzero(ends > cuts)
    last = np.where(cuts == events.starts[:-1], np.minimum(ends, cuts + NEWCOMER_EVENTS), ends)
    return Cases(users, cuts[users], last[users])


def _horizon(times: np.ndarray) -> int:
    """The length of a window, in whole weeks or days where it is that long; 0 without a usable clock."""
    if (times > 0).mean() < 0.9:
        return 0
    seconds = float(times.max() - np.quantile(times, 1 - _WINDOW_SHARE, method="lower"))
    unit = 7 * DAY if seconds >= 4 * DAY else DAY if seconds >= DAY / 2 else 1
    return round(seconds / unit) * unit


def _drifts(events: Events) -> bool:
    """Whether the newest events have favourites of their own, far from those of the time before."""
    recent = events.times > np.quantile(events.times, 1 - _WINDOW_SHARE)
    some, others = events.products[recent][::2], events.products[recent][1::2]

    def foretold(known: np.ndarray) -> int:
        return int(np.isin(others, np.argsort(-np.bincount(known), kind="stable")[:50]).sum())

    return foretold(some) > _DRIFT * foretold(events.products[~recent]) + 20


def _by_time(events: Events, horizon: int, everything: Fold, rng: np.random.Generator) -> Split | None:
    """The last window is the test. Earlier, overlapping ones show the ranker many rises and falls of popularity."""

    def window(cutoff: int) -> Fold:
        cuts = ends_where(events, events.times <= cutoff)
        return Fold(cuts, cutoff, cases_between(events, cuts, ends_where(events, events.times <= cutoff + horizon)))

    def usable(fold: Fold) -> bool:
        returning = (fold.lessons.cuts > events.starts[fold.lessons.users]).sum()
        return returning >= _LEAST_WINDOW_USERS and (fold.ends - events.starts[:-1]).sum() > len(events.times) / 4

    tested, count = window(everything.cutoff - horizon), _WINDOWS if len(events.times) < _MANY_EVENTS else 2
    cutoffs = (tested.cutoff - horizon - int(back * _WINDOW_STEP * horizon) for back in reversed(range(count)))
    taught = list(filter(usable, map(window, cutoffs)))
    if not (taught and usable(tested)):
        return None

    def sample(cases: Cases) -> Cases:
        """Newcomers apart, since they are few."""
        cold, each = cases.cuts == events.starts[cases.users], 2 * _RANKER_CASES // (len(taught) + 1)
        return cases.take(~cold).sample(each, rng).joined(cases.take(cold).sample(each // 2, rng))

    folds = [
        fold._replace(lessons=sample(fold.lessons), refits=number % _WINDOWS_PER_FIT == 0)
        for number, fold in enumerate(taught)
    ]
    last = tested.lessons.sample(2 * MOST_TEST_CASES, rng)
    folds += [tested._replace(lessons=NO_CASES), everything]
    return Split(
        "time", horizon, folds, taught[0].lessons, last.take(np.s_[::2]), last.take(np.s_[1::2]), sample(tested.lessons)
    )


def _by_user(events: Events, usable: np.ndarray, horizon: int, everything: Fold, rng: np.random.Generator) -> Split:
    held_out = rng.permutation(usable)[: min(round(len(usable) * _HELD_OUT_SHARE), _MOST_HELD_OUT)]
    tested, taught = np.split(held_out, [max(1, round(len(held_out) * _TEST_SHARE))])
    ends = everything.ends.copy()
    ends[held_out] = events.starts[held_out]

    cuts = int(np.clip(_RANKER_CASES // len(held_out), 1, _MOST_CUTS))
    fold = Fold(ends, everything.cutoff, _cases_of(events, taught, cuts))
    validation = _cases_of(events, taught, min(cuts, _MOST_VALIDATION_CUTS))
    tuning = validation.take(validation.cuts > events.starts[validation.users]).sample(MOST_TEST_CASES, rng)
    test, late = _cases_of(events, tested, 1), _cases_of(events, tested, cuts)
    return Split("users", horizon, [fold, everything], validation, tuning, test, late)


def _cases_of(events: Events, users: np.ndarray, most_cuts: int) -> Cases:
    """Each user as a newcomer, and at cuts from the usual one back to a third of the history."""
    cuts_each = np.minimum(events.lengths[users] // 2, most_cuts)
    owners = np.repeat(np.arange(len(users)), cuts_each)
    shares = 1 - _TARGET_SHARE - 0.5 * places_in_runs(owners) / cuts_each[owners]
    return _cut_at(events, users[owners], shares).joined(_as_newcomers(events, users))


def _cut_at(events: Events, users: np.ndarray, share: np.ndarray) -> Cases:
    starts, lengths = events.starts[users], events.lengths[users]
    cuts = starts + np.maximum(1, (lengths * share + 1e-9).astype(np.int64))
    return Cases(users, cuts, np.minimum(cuts + np.ceil(lengths * _TARGET_SHARE).astype(np.int64), starts + lengths))


def _as_newcomers(events: Events, users: np.ndarray) -> Cases:
    starts = events.starts[users]
    return Cases(users, starts, np.minimum(starts + NEWCOMER_EVENTS, events.starts[users + 1]))
