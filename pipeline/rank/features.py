"""The ranker's inputs, in the columns of layout.py. Its training examples come from here too."""

import math
from typing import NamedTuple

import numpy as np

from polyrec.core.bundle import WIDTH
from polyrec.core.schema.values import LAST_SECOND
from polyrec.pipeline.bundle.model import Scratch, Tables
from polyrec.pipeline.candidates.pool import Candidates
from polyrec.pipeline.catalogue.catalogue import CatalogueArrays
from polyrec.pipeline.kernel import inner, kernel, prefetch
from polyrec.pipeline.rank.layout import (
    CANDIDATE_COLUMNS,
    CATEGORY,
    DECAYS,
    FACTORS,
    LIKE_LAST,
    LINKED,
    LINKS,
    MAX_CLUSTERS,
    NEAREST_INTEREST,
    NEWCOMER_CHOICE,
    OWN,
    PRODUCT,
    RETRIEVAL,
    SEGMENT_LIFT,
    STAT_CLUSTER,
    STAT_FAVOURITE,
    STAT_NEWCOMERS,
    STAT_RARITY,
    USER_BREADTH,
    USER_COLUMNS,
    USER_FACTORS,
)
from polyrec.pipeline.rank.novelty import UNKNOWN_BREADTH, user_breadth
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests

REACH = 100  # how many recent events speak for categories and neighbours
_DECAY_COUNT, _LINK_COUNT = len(DECAYS), len(LINKS)


class Features(NamedTuple):
    candidates: np.ndarray
    owners: np.ndarray  # each candidate's user
    users: np.ndarray


@kernel
def compute_features(
    users: Users,
    interests: Interests,
    pool: Candidates,
    tables: Tables,
    catalogue: CatalogueArrays,
    scratch: Scratch,
    cutoff: int,
    horizon: int,
    clusters: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fields of Features."""
    rows, owners = np.zeros((len(pool.products), CANDIDATE_COLUMNS), np.float32), np.empty(len(pool.products), np.int64)
    user_rows = np.zeros((len(pool.starts) - 1, USER_COLUMNS), np.float32)
    for user in range(len(user_rows)):
        start, end, past = pool.starts[user], pool.starts[user + 1], slice(users.starts[user], users.starts[user + 1])
        history, times, weights = users.products[past], users.times[past], users.weights[past]
        own_rows, products = rows[start:end], pool.products[start:end]
        prefetch(tables.stats, products)
        prefetch(tables.stats, history[-REACH:])
        for at in range(len(products)):
            scratch.slots[products[at]], owners[start + at] = at + 1, user
        means, shares = _behaviour_means(interests.behaviour[user], interests.present[user]), _recency_shares(weights)
        _add_similarity(own_rows, pool, start, interests.vectors[user], means, tables)
        _add_links(own_rows, history, shares, tables, scratch.slots)
        _add_categories(own_rows, pool.items[start:end], history, shares, catalogue, scratch.affinity)
        _add_segments(own_rows, products, users.attributes[user], len(history) == 0, tables)
        _add_own(own_rows, history, times, weights, scratch.slots, cutoff, horizon)
        _describe_user(user_rows[user], history, times, weights, shares, means, tables, cutoff, clusters)
        for product in products:
            scratch.slots[product] = 0
    return rows, owners, user_rows


@kernel
def _behaviour_means(behaviour: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The last vector, then the mean at each decay, all without the bias."""
    means, totals = np.zeros((1 + _DECAY_COUNT, WIDTH), np.float32), np.zeros(1 + _DECAY_COUNT, np.float32)
    for step in range(len(behaviour)):
        if present[step]:
            for row in range(1 + _DECAY_COUNT):
                decay = np.float32(DECAYS[row - 1] if row else 0)
                totals[row] = totals[row] * decay + 1
                for column in range(WIDTH):
                    means[row, column] = means[row, column] * decay + behaviour[step, column]
    for row in range(len(means)):
        for column in range(WIDTH):
            means[row, column] /= max(totals[row], np.float32(1))
        means[row, WIDTH - 1] = 0
    return means


@kernel
def _recency_shares(weights: np.ndarray) -> np.ndarray:
    """[steps back, decay]: each recent event's share of the history."""
    shares = np.empty((min(len(weights), REACH), _DECAY_COUNT), np.float32)
    for column in range(_DECAY_COUNT):
        fade, total = 1.0, 0.0
        for back in range(len(shares)):
            shares[back, column] = fade * math.sqrt(weights[len(weights) - 1 - back])
            total += shares[back, column]
            fade = max(fade * DECAYS[column], 1e-9)  # smaller products would be slow subnormals
        for back in range(len(shares)):
            shares[back, column] /= total
    return shares


@kernel
def _add_similarity(
    rows: np.ndarray, pool: Candidates, start: int, interests: np.ndarray, means: np.ndarray, tables: Tables
) -> None:
    products, scores, nearest, vectors, stats = pool.products, pool.scores, pool.nearest, tables.vectors, tables.stats
    best = np.float32(-np.inf)
    for at in range(len(rows)):
        best = max(best, scores[start + at])
    for at in range(len(rows)):
        product, interest = products[start + at], nearest[start + at]
        rows[at, RETRIEVAL] = scores[start + at] - best
        bias = interests[interest, WIDTH - 1] * vectors[product, WIDTH - 1]
        rows[at, NEAREST_INTEREST] = inner(interests, interest, vectors, product) - bias
        for row in range(1 + _DECAY_COUNT):
            rows[at, LIKE_LAST + row] = inner(means, row, vectors, product)
        for column in range(STAT_RARITY + 1):
            rows[at, PRODUCT + column] = stats[product, column]


@kernel
def _add_links(rows: np.ndarray, history: np.ndarray, shares: np.ndarray, tables: Tables, slots: np.ndarray) -> None:
    link_ends, linked, link_weights = tables.link_ends, tables.linked, tables.link_weights
    firsts = np.empty(len(shares), np.int64)
    for back in range(len(shares)):
        firsts[back] = link_ends[history[len(history) - 1 - back], 0]
    prefetch(linked, firsts)
    for back in range(len(shares)):
        product = history[len(history) - 1 - back]
        for link in range(link_ends[product, 0], link_ends[product, 1]):
            at = slots[linked[link]] - 1
            if at >= 0:
                for kind in range(_LINK_COUNT):
                    for decay in range(_DECAY_COUNT):
                        rows[at, LINKED + kind * _DECAY_COUNT + decay] += link_weights[link, kind] * shares[back, decay]
    for at in range(len(rows)):
        for column in range(LINKED, LINKED + _LINK_COUNT * _DECAY_COUNT):
            rows[at, column] = math.sqrt(rows[at, column])


@kernel
def _add_categories(
    rows: np.ndarray,
    items: np.ndarray,
    history: np.ndarray,
    shares: np.ndarray,
    catalogue: CatalogueArrays,
    affinity: np.ndarray,
) -> None:
    category, first_variant = catalogue.category, catalogue.first_variant
    past = np.empty(len(shares), np.int32)
    for back in range(len(shares)):
        past[back] = category[first_variant[history[len(history) - 1 - back]]]
        if past[back] >= 0:
            for decay in range(_DECAY_COUNT):
                affinity[past[back], decay] += shares[back, decay]
    for at in range(len(rows)):
        if category[items[at]] >= 0:
            for decay in range(_DECAY_COUNT):
                rows[at, CATEGORY + decay] = math.sqrt(affinity[category[items[at]], decay])
    for code in past:
        if code >= 0:
            affinity[code] = 0


@kernel
def _add_segments(rows: np.ndarray, products: np.ndarray, tokens: np.ndarray, cold: bool, tables: Tables) -> None:
    stats, lifts = tables.stats, tables.segment_lifts
    for token in tokens:
        for at in range(len(rows) if token else 0):
            favourite = int(stats[products[at], STAT_FAVOURITE])
            if favourite >= 0:
                rows[at, SEGMENT_LIFT] += lifts[token, favourite]
    for at in range(len(rows) if cold else 0):
        rows[at, NEWCOMER_CHOICE] = stats[products[at], STAT_NEWCOMERS] + rows[at, SEGMENT_LIFT]


@kernel
def _add_own(
    rows: np.ndarray,
    history: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    cutoff: int,
    horizon: int,
) -> None:
    """The user's own past events with each candidate: how many, how recent in time and in order, how strong."""
    for step in range(len(history)):
        at = slots[history[step]] - 1
        if at >= 0:
            age = max(cutoff - times[step], 0) / horizon
            rows[at, OWN] = math.log(math.exp(rows[at, OWN]) + 1)
            rows[at, OWN + 1] = math.log(math.exp(rows[at, OWN + 1]) + 1 / (1 + age) ** 2)
            rows[at, OWN + 2] = math.log(math.exp(rows[at, OWN + 2]) + 1 / (1 + age / 6) ** 2)
            rows[at, OWN + 3] = 1 / math.sqrt(len(history) - step)
            rows[at, OWN + 4] = max(rows[at, OWN + 4], math.log(1 + weights[step]))


@kernel
def _log_pause(earlier: int, later: int) -> float:
    return math.log(1 + later - earlier) / 10 if 0 < earlier < later < LAST_SECOND else 0.0


@kernel
def _describe_user(
    row: np.ndarray,
    history: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    means: np.ndarray,
    tables: Tables,
    cutoff: int,
    clusters: int,
) -> None:
    stats, basis, slowest = tables.stats, tables.basis, _DECAY_COUNT
    for column in range(WIDTH):
        for factor in range(FACTORS):
            row[USER_FACTORS + factor] += means[slowest, column] * basis[column, factor]
    if not len(history):
        row[0], row[USER_BREADTH] = 1, UNKNOWN_BREADTH
        return
    touched, clusters_touched, mainstream = np.zeros(MAX_CLUSTERS, np.bool_), 0, 0.0
    for back in range(len(shares)):
        product = history[len(history) - 1 - back]
        mainstream += shares[back, 1] * stats[product, 0]
        cluster = int(stats[product, STAT_CLUSTER])
        if cluster >= 0 and not touched[cluster]:
            touched[cluster], clusters_touched = True, clusters_touched + 1
    first, before_last, last = np.int64(times[0]), np.int64(times[max(len(times) - 2, 0)]), np.int64(times[-1])
    row[1] = math.log(len(history))
    row[2], row[3], row[4] = _log_pause(last, cutoff), _log_pause(before_last, last), _log_pause(first, last)
    row[5], row[6], row[7] = mainstream, inner(means, slowest, means, slowest), math.log(weights[-1])
    row[USER_BREADTH] = user_breadth(len(history), clusters_touched, clusters)
