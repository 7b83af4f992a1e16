"""Questions for a model, cut from the users' histories."""

from typing import NamedTuple

import numpy as np

from polyrec.core.schema.values import LAST_SECOND
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.live.counting import VISIT_SECONDS
from polyrec.training.data.events import Histories, places_in_runs
from polyrec.training.data.pace import Pace

NEWCOMER_EVENTS = 20
FIRST_CLICK, RETURNING, IN_A_VISIT = range(3)
MUCH_LATER = LAST_SECOND - 1
_TARGET_SHARE = 0.2  # of a held-out user's events
_NEXT_EVENTS, _NEXT_FADING = 3, 0.4  # inside a visit
_VISIT_EVENTS, _VISIT_FADING = 20, 0.8  # from a visit's start


class Cases(NamedTuple):
    """The user's events before `cuts` are the history, and cuts..ends the targets."""

    users: np.ndarray
    cuts: np.ndarray
    ends: np.ndarray
    ranks: np.ndarray  # how many of all the events, in order of time, the model may know when each is asked
    times: np.ndarray
    fadings: np.ndarray  # how much less each further target counts in training

    def take(self, which: np.ndarray | slice) -> "Cases":
        return Cases(*(array[which] for array in self))

    def sample(self, most: int, rng: np.random.Generator) -> "Cases":
        return self.take(rng.permutation(len(self.users))[:most])

    def joined(self, other: "Cases") -> "Cases":
        return Cases(*map(np.concatenate, zip(self, other, strict=True)))


NO_CASES = Cases._make(np.zeros((len(Cases._fields), 0), np.int64))


def moments_of(events: Histories, cuts: np.ndarray, times: np.ndarray) -> np.ndarray:
    """FIRST_CLICK, RETURNING or IN_A_VISIT, for users who are asked at these times before these events."""
    last = events.times[cuts - 1].astype(np.int64)
    later = np.where((last > 0) & (times - last <= VISIT_SECONDS), IN_A_VISIT, RETURNING)
    return np.where(cuts == events.starts[events.users[cuts]], FIRST_CLICK, later)


def cases_at(events: Histories, cuts: np.ndarray, pace: Pace) -> Cases:
    """As a site asks, just before each of these events.

    Inside a visit the targets are the next few events. At its start they are the visit and what follows soon.
    """
    users, times = events.users[cuts].astype(np.int64), events.times[cuts].astype(np.int64)
    inside = moments_of(events, cuts, times) == IN_A_VISIT
    limits = np.minimum(events.starts[users + 1], cuts + np.where(inside, _NEXT_EVENTS, _VISIT_EVENTS))
    soon = times + np.where(inside, 0, int(pace.half_life * pace.seconds_per_event))
    ends = _target_ends(events.times, cuts, limits, soon)
    return Cases(users, cuts, ends, events.ranks[cuts], times, np.where(inside, _NEXT_FADING, _VISIT_FADING))


@kernel
def _target_ends(times: np.ndarray, cuts: np.ndarray, limits: np.ndarray, soon: np.ndarray) -> np.ndarray:
    ends = cuts + 1
    for case in range(len(ends)):
        while ends[case] < limits[case] and times[ends[case]] <= max(soon[case], times[ends[case] - 1] + VISIT_SECONDS):
            ends[case] += 1
    return ends


def cases_between(events: Histories, cuts: np.ndarray, ends: np.ndarray) -> Cases:
    """A case for each user with events from cuts[u] to ends[u]. A newcomer is asked only about their first ones."""
    users = np.flatnonzero(ends > cuts)
    last = np.where(cuts == events.starts[:-1], np.minimum(ends, cuts + NEWCOMER_EVENTS), ends)
    return _asked_later(events, users, cuts[users], last[users])


def cases_in_window(events: Histories, first: int, size: int) -> Cases:
    """As a site that sends no live events asks: about all that each user does in this stretch of the log."""
    at = np.sort(events.in_time_order[first : first + size])
    at = at[at < len(events.users)]
    users, places, counts = np.unique(events.users[at], return_index=True, return_counts=True)
    cases = _asked_later(events, users.astype(np.int64), at[places].astype(np.int64), at[places] + counts)
    return cases._replace(ranks=np.full(len(users), first))


def cases_of_users(events: Histories, users: np.ndarray, most_cuts: int) -> Cases:
    """Each user as a newcomer, and at cuts from four fifths of the history back to a third."""
    cuts_each = np.minimum(events.lengths[users] // 2, most_cuts)
    owners = np.repeat(np.arange(len(users)), cuts_each)
    shares = 1 - _TARGET_SHARE - 0.5 * places_in_runs(owners) / cuts_each[owners]
    starts, lengths = events.starts[users[owners]], events.lengths[users[owners]]
    cuts = starts + np.maximum(1, (lengths * shares + 1e-9).astype(np.int64))
    ends = np.minimum(cuts + np.ceil(lengths * _TARGET_SHARE).astype(np.int64), starts + lengths)
    firsts = events.starts[users]
    newcomers = _asked_later(events, users, firsts, np.minimum(firsts + NEWCOMER_EVENTS, events.starts[users + 1]))
    return _asked_later(events, users[owners], cuts, ends).joined(newcomers)


def _asked_later(events: Histories, users: np.ndarray, cuts: np.ndarray, ends: np.ndarray) -> Cases:
    return Cases(users, cuts, ends, events.ranks[cuts], np.full(len(users), MUCH_LATER), np.ones(len(users)))
