"""Stage 3: eligible candidates, from a search per interest, neighbours, the user's own items and popular ones."""

from collections.abc import Collection

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.bundle.model import Model, Scratch, Tables
from polyrec.pipeline.candidates.eligibility import Shelf
from polyrec.pipeline.candidates.pool import Candidates, Taste, keep_best
from polyrec.pipeline.candidates.pooling import POOLINGS
from polyrec.pipeline.candidates.popular import Popular
from polyrec.pipeline.candidates.sources import LONGEST_WALK, SCAN_CHUNK, neighbours, other_categories, scan, take
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.users.history import Users
from polyrec.pipeline.users.interests import Interests

NO_PRODUCTS = np.zeros(0, np.int32)
_SPARE_CANDIDATES = 130  # at an effort of 1
_MOST_OWN = 100
_DEPTH_STEP = 16  # requests of about one depth share a search
_DEEPER = 6  # times as deep and as wide, for a user whose first search fell short
_MOST_SEEN_ALLOWANCE = 1000
_PENALTY_AT_FULL_EFFORT = 20  # lambda times n


def shortlist_size(n: int, diversity: float, effort: float) -> int:
    """How many candidates the interests supply for a list of n. A larger lambda needs more to choose from."""
    return n + int(_SPARE_CANDIDATES * max(effort, min(1, diversity * n / _PENALTY_AT_FULL_EFFORT)))


class Retriever:
    def __init__(self, model: Model) -> None:
        self._model, manifest = model, model.manifest
        self._habits = POOLINGS.index(manifest.pooling), manifest.interests_per_level, manifest.follows_time

    def retrieve(self, batch: Batch, interests: Interests, guests: np.ndarray = NO_PRODUCTS) -> Candidates:
        """`guests` become candidates of every request for which they are eligible."""
        model, selection = self._model, batch.selection
        request = batch.sizes, batch.shortlists, batch.lambdas, batch.users, interests, guests
        known = selection.shelf(batch.now), batch.popular, model.tables, model.scratch, *self._habits

        def gather(hits: np.ndarray, reserve: np.ndarray) -> tuple[Candidates, list[int]]:
            *arrays, lacking = _gather(*request, *known, hits, reserve, selection.narrow)
            return Candidates(*arrays), lacking.tolist()

        hits = self._search(batch, interests)
        candidates, lacking = gather(hits, selection.few_products)
        if lacking and hits.size:
            candidates, lacking = gather(hits := self._search(batch, interests, lacking), NO_PRODUCTS)
        if lacking:
            candidates, _ = gather(hits, selection.products())
        return candidates

    def _search(self, batch: Batch, interests: Interests, deeper: Collection[int] = ()) -> np.ndarray:
        """A row of products for each user, padded with -1."""
        (count, per_user, width), selection = interests.vectors.shape, batch.selection
        if not per_user or selection.narrow:
            return np.empty((count, 0), np.int32)
        shards, blocked = self._model.shards, batch.users.blocked_starts.tolist()
        # A large catalogue's interests seldom overlap, so each needs to bring only a part of the shortlist.
        parts = 1 if shards.exact else min(per_user, 2)
        groups: dict[tuple[int, int], list[int]] = {}
        for user, shortlist in enumerate(batch.shortlists.tolist()):
            factor = _DEEPER if user in deeper else 1
            depth = factor * (shortlist + min(blocked[user + 1] - blocked[user], _MOST_SEEN_ALLOWANCE)) // parts
            groups.setdefault((max(1, round(depth / _DEPTH_STEP)) * _DEPTH_STEP, factor), []).append(user)
        hits = np.full((count, per_user * max(groups)[0]), -1, np.int32)
        for (depth, factor), group in groups.items():
            members = slice(None) if len(group) == count else group
            queries = interests.vectors[members].reshape(-1, width)
            found = shards.search(queries, depth, selection.bitmap, factor * selection.rarity)
            hits[members, : per_user * depth] = found.reshape(len(group), -1)
        return hits


@kernel
def _gather(
    sizes: np.ndarray,
    shortlists: np.ndarray,
    lambdas: np.ndarray,
    users: Users,
    interests: Interests,
    guests: np.ndarray,
    shelf: Shelf,
    popular: Popular,
    tables: Tables,
    scratch: Scratch,
    pooling: int,
    per_level: int,
    follows_time: bool,
    hits: np.ndarray,
    reserve: np.ndarray,
    only_reserve: bool,
) -> tuple[np.ndarray, ...]:
    """The fields of Candidates, and the users whom `hits` left short of a list. `reserve` is scanned for them."""
    room = hits.shape[1] + SCAN_CHUNK
    for shortlist in shortlists:
        room += 6 * shortlist + _MOST_OWN + _SPARE_CANDIDATES + len(guests) + 50
    starts, taken, end = np.zeros(len(sizes) + 1, np.int64), scratch.taken, 0
    lacking, lacking_count = np.empty(len(sizes), np.int64), 0
    products, items, nearest = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    scores, shifts = np.empty(room, np.float32), np.empty(room, np.float32)
    pool = Candidates(starts, products, items, scores, shifts, nearest)
    for user in range(len(sizes)):
        start, n, shortlist = end, sizes[user], shortlists[user]
        blocked = users.blocked[users.blocked_starts[user] : users.blocked_starts[user + 1]]
        history = users.products[users.starts[user] : users.starts[user + 1]]
        vectors, offsets, steering = interests.vectors[user], interests.offsets[user], interests.steering[user]
        taste = Taste(vectors, offsets, steering, pooling, per_level, tables.vectors, popular.scores)
        for product in blocked:
            taken[product] = True

        if len(vectors):
            end = take(hits[user], len(hits[user]), pool, end, shelf, taste, taken)
        elif not only_reserve:
            end = take(popular.leaders, shortlist, pool, end, shelf, taste, taken)
            end = take(popular.order, shortlist - (end - start), pool, end, shelf, taste, taken)
        end = keep_best(pool, start, end, shortlist, taken)
        if end - start < n:
            lacking[lacking_count], lacking_count = user, lacking_count + (not only_reserve)
            end = scan(reserve, shortlist, pool, start, end, shelf, taste, taken)
        if len(vectors):
            extras = max(1, (shortlist - n) // 3)
            favourites = 3 * extras if follows_time else 1 + extras // 2
            if not len(history):  # attributes say little, so the popular items could fill the list
                favourites = n + _SPARE_CANDIDATES
            end = take(history[::-1].copy(), np.int64(_MOST_OWN), pool, end, shelf, taste, taken)
            end = take(neighbours(history, extras, tables, scratch), extras, pool, end, shelf, taste, taken)
            end = take(popular.leaders[:LONGEST_WALK], favourites, pool, end, shelf, taste, taken)
        end = other_categories(popular.spread, n, lambdas[user], pool, start, end, shelf, taste, scratch)
        end = take(guests, len(guests), pool, end, shelf, taste, taken)

        for product in blocked:
            taken[product] = False
        for product in products[start:end]:
            taken[product] = False
        starts[user + 1] = end
    return starts, products[:end], items[:end], scores[:end], shifts[:end], nearest[:end], lacking[:lacking_count]
