"""Splits events into folds. Each shows a model more than the last; the first is asked about events it has not seen."""

from typing import Literal, NamedTuple

import numpy as np

from polyrec.training.data.cases import (
    IN_A_VISIT,
    MUCH_LATER,
    NO_CASES,
    Cases,
    cases_at,
    cases_in_window,
    cases_of_users,
    moments_of,
)
from polyrec.training.data.events import Histories, places_in_runs, spans
from polyrec.training.data.pace import HORIZON_SHARE, Pace, pace_of

SplitKind = Literal["users", "time", "none"]

LEAST_USERS, LEAST_EVENTS = 10, 50
_EVENTS_ABOVE_WORDS = 5000
MOST_TEST_CASES, _MOST_GATE_CASES, _MOST_GATE_CASES_EACH = 4000, 2500, 2
_TEST_SHARE = 0.25  # of the users who are asked
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.3, 12_000
_HELD_OUT_CASES, _MOST_CUTS, _MOST_VALIDATION_CUTS = 16_000, 16, 6
_REPLAYED_SHARE, _MOST_REPLAYED, _REPLAYED_CASES = 0.5, 2_000_000, 40_000
_LEAST_REPLAYED_USERS = 50
_PASSING_PRODUCTS = 10  # a person, on average: a visit or two
_VALIDATION_TARGETS = 10
_WINDOWS = 24


class Fold(NamedTuple):
    ends: np.ndarray  # the model sees user u's events up to ends[u]
    read: int  # and this many events in order of time; all of them in a split by user
    cutoff: int  # the time of the last


class Split(NamedTuple):
    kind: SplitKind
    pace: Pace
    folds: list[Fold]  # the last shows everything
    validation: Cases = NO_CASES  # stops the encoder's training
    examples: Cases = NO_CASES  # teach the ranker
    test: Cases = NO_CASES
    late_examples: Cases = NO_CASES  # from the test's users, which only the final ranker learns from
    gate: Cases = NO_CASES  # for the fold before the last and the live model; only unread events are their targets


def has_enough(events: Histories, described_products: int) -> bool:
    """To learn from. A catalogue's words do better than events that reach few of its products."""
    usable = events.lengths[events.lengths >= 2]
    return len(usable) >= LEAST_USERS and usable.sum() >= np.clip(described_products, LEAST_EVENTS, _EVENTS_ABOVE_WORDS)


def no_split(events: Histories) -> Split:
    return Split("none", pace_of(events), [_fold_of_first(events, len(events.times))])


def split_events(
    events: Histories, gains: np.ndarray, pace: Pace, repeats: bool, unread: np.ndarray | None, rng: np.random.Generator
) -> Split:
    """By time where the moment decides: people come back to items, favourites change, or most only pass through.

    Long histories of steady tastes are split by user, as ComiRec does, which asks about more kinds of people.

    `unread` marks the events that the live model never read.
    """
    usable, everything = np.flatnonzero(events.lengths >= 2), _fold_of_first(events, len(events.times))
    passing = events.counted[: len(events.users)].sum() < _PASSING_PRODUCTS * events.user_count
    if pace.timed and (repeats or pace.drifts or passing) and (split := _by_time(events, gains, pace, unread, rng)):
        return split
    return _by_user(events, gains, usable, pace, everything, rng)


def split_new_events(events: Histories, whole: Split, unread: np.ndarray, rng: np.random.Generator) -> Split:
    """For a run that continues from the live model: the latest of the new events are kept back for the gate."""
    first = int(np.quantile(events.ranks[unread], 1 - _TEST_SHARE))
    kept_back = unread & (events.ranks >= first)
    fold = _fold_of_first(events, first)._replace(ends=events.ends_where(~kept_back))
    gate = unread_moments(events, kept_back, whole.pace, rng)
    return Split(whole.kind, whole.pace, [fold, whole.folds[-1]], gate=gate)


def unread_moments(events: Histories, unread: np.ndarray, pace: Pace, rng: np.random.Generator) -> Cases:
    """Cases at a sample of the marked events. One person's cases go together, so each has only a few."""
    cuts = rng.permutation(np.flatnonzero(unread[: len(events.users)]))
    cuts = cuts[np.argsort(events.users[cuts], kind="stable")]
    cuts = cuts[places_in_runs(events.users[cuts]) < _MOST_GATE_CASES_EACH]
    return cases_at(events, rng.permutation(cuts)[:_MOST_GATE_CASES], pace)


def _sampled_moments(events: Histories, cuts: np.ndarray, pace: Pace, most: int, rng: np.random.Generator) -> Cases:
    """Cases at some of these events. The rarer kinds of moment, such as first clicks, are taken more often."""
    moments = moments_of(events, cuts, events.times[cuts].astype(np.int64))
    keys = rng.exponential(size=len(cuts)) * np.sqrt(np.bincount(moments))[moments]
    return cases_at(events, cuts[np.argsort(keys)[:most]], pace)


def _sampled_windows(events: Histories, first: int, most: int, rng: np.random.Generator) -> Cases:
    """Cases in overlapping windows of the later events. Newcomers are sampled apart, since they are few."""
    total, cases = len(events.times), NO_CASES
    size = min(round(HORIZON_SHARE * total), (total - first) // 3)
    for start in np.linspace(first, total - size, _WINDOWS).astype(int).tolist():
        cases = cases.joined(cases_in_window(events, start, size))
    cold = cases.cuts == events.starts[cases.users]
    return cases.take(~cold).sample(most - most // 4, rng).joined(cases.take(cold).sample(most // 4, rng))


def _fold_of_first(events: Histories, count: int) -> Fold:
    if count == len(events.times):
        return Fold(events.starts[1:], count, int(events.times.max(initial=0)))
    return Fold(events.ends_where(events.ranks < count), count, int(events.times[events.in_time_order[count - 1]]))


def _by_time(
    events: Histories, gains: np.ndarray, pace: Pace, unread: np.ndarray | None, rng: np.random.Generator
) -> Split | None:
    """The later part of the log is replayed to a model of the earlier part. Some of its users are the test."""
    total = len(events.times)
    first = _fold_of_first(events, total - min(round(total * _REPLAYED_SHARE), _MOST_REPLAYED))
    later = spans(first.ends, events.starts[1:])
    later = later[gains[later] > 0]
    asked = np.unique(events.users[later[later > events.starts[events.users[later]]]])
    if len(asked) < _LEAST_REPLAYED_USERS or (first.ends - events.starts[:-1] >= 2).sum() < LEAST_USERS:
        return None
    cases = _sampled_moments(events, later, pace, _REPLAYED_CASES, rng)
    cases = cases.joined(_sampled_windows(events, first.read, len(cases.users) // 3, rng))
    tested = (rng.random(events.user_count) < _TEST_SHARE)[cases.users]
    examples, late = cases.take(~tested), cases.take(tested)
    test = cases_at(events, rng.permutation(later[np.isin(events.users[later], late.users)])[:MOST_TEST_CASES], pace)
    validation = examples.take(examples.times != MUCH_LATER)
    validation = validation._replace(
        ends=np.minimum(validation.cuts + _VALIDATION_TARGETS, events.starts[validation.users + 1])
    )

    # The gate's two models must know the same events, or the older one would win for being fresher than this fold.
    folds, gate = [first, _fold_of_first(events, total)], NO_CASES
    if unread is not None:
        if first.read < (read := total - int(unread.sum())) < total:
            folds.insert(1, _fold_of_first(events, read))
        gate = unread_moments(events, unread & (events.ranks >= folds[-2].read), pace, rng)
    return Split("time", pace, folds, validation, examples, test, late, gate)


def _by_user(
    events: Histories, gains: np.ndarray, usable: np.ndarray, pace: Pace, everything: Fold, rng: np.random.Generator
) -> Split:
    held_out = rng.permutation(usable)[: min(round(len(usable) * _HELD_OUT_SHARE), _MOST_HELD_OUT)]
    tested, taught = np.split(held_out, [max(1, round(len(held_out) * _TEST_SHARE))])
    ends = everything.ends.copy()
    ends[held_out] = events.starts[held_out]

    cuts = int(np.clip(_HELD_OUT_CASES // len(held_out), 1, _MOST_CUTS))
    examples = cases_of_users(events, taught, cuts)
    own = spans(events.starts[taught], events.starts[taught + 1])
    own = own[(gains[own] > 0) & (moments_of(events, own, events.times[own].astype(np.int64)) == IN_A_VISIT)]
    examples = examples.joined(cases_at(events, rng.permutation(own)[: len(examples.users) // 4], pace))
    validation = cases_of_users(events, taught, min(cuts, _MOST_VALIDATION_CUTS))
    test, late = cases_of_users(events, tested, 1), cases_of_users(events, tested, cuts)
    return Split("users", pace, [everything._replace(ends=ends), everything], validation, examples, test, late, test)
