"""Stage 3: eligible candidates, from a search per interest, neighbours, the user's own items and popular ones."""

from collections.abc import Sequence

import numpy as np

from polyrec.pipeline.batch import Batch
from polyrec.pipeline.eligibility import Selection, Shelf
from polyrec.pipeline.interests import Interests
from polyrec.pipeline.kernel import kernel
from polyrec.pipeline.model import Model, Scratch, Tables
from polyrec.pipeline.pool import Candidates, Taste, keep_best
from polyrec.pipeline.pooling import POOLINGS
from polyrec.pipeline.popular import Popular
from polyrec.pipeline.query import Query
from polyrec.pipeline.sources import LONGEST_WALK, SCAN_CHUNK, neighbours, other_categories, scan, take
from polyrec.pipeline.users import Users

NO_PRODUCTS = np.zeros(0, np.int32)
_MOST_OWN = 100
_DEPTH_STEP = 16  # requests of about one depth share a search
_MOST_SEEN_ALLOWANCE = 1000


@kernel
def shortlist_size(n: int) -> int:
    """How many candidates the interests supply for a list of n."""
    return n + min(2 * n, 100) + 30


class Retriever:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._habits = (
            POOLINGS.index(model.manifest.pooling),
            model.manifest.interests_per_level,
            model.manifest.follows_time,
        )

    def retrieve(self, batch: Batch, interests: Interests, guests: np.ndarray = NO_PRODUCTS) -> Candidates:
        """`guests` become candidates of every request for which they are eligible."""
        model, selection = self._model, batch.selection
        hits = self._search(batch.queries, batch.users, interests, selection)
        request = batch.sizes, batch.lambdas, batch.users, interests, hits, guests, selection.shelf(batch.now)
        known = batch.popular, model.tables, model.scratch, *self._habits
        reserve = selection.products if selection.narrow else NO_PRODUCTS
        *arrays, enough = _gather(*request, *known, reserve, selection.narrow)
        if not (enough or selection.narrow):
            # The search fell short, so score everything that the filter lets through.
            *arrays, _ = _gather(*request, *known, selection.products, False)
        return Candidates(*arrays)

    def _search(self, queries: Sequence[Query], users: Users, interests: Interests, selection: Selection) -> np.ndarray:
        """A row of products for each user, padded with -1."""
        count, per_user, width = interests.vectors.shape
        if not per_user or selection.narrow:
            return np.empty((count, 0), np.int32)
        shards, blocked = self._model.shards, users.blocked_starts.tolist()
        by_depth: dict[int, list[int]] = {}
        for user, query in enumerate(queries):
            seen = min(blocked[user + 1] - blocked[user], _MOST_SEEN_ALLOWANCE)
            # A large catalogue's interests seldom overlap, so each needs to bring only a part of the shortlist.
            depth = (shortlist_size.py_func(query.n) + seen) // (1 if shards.exact or per_user == 1 else 2)
            by_depth.setdefault(-(-depth // _DEPTH_STEP) * _DEPTH_STEP, []).append(user)
        hits = np.full((count, per_user * max(by_depth)), -1, np.int32)
        for depth, group in by_depth.items():
            members = slice(None) if len(group) == count else group
            found = shards.search(
                interests.vectors[members].reshape(-1, width), depth, selection.bitmap, selection.share
            )
            hits[members, : per_user * depth] = found.reshape(len(group), -1)
        return hits


@kernel
def _gather(
    sizes: np.ndarray,
    lambdas: np.ndarray,
    users: Users,
    interests: Interests,
    hits: np.ndarray,
    guests: np.ndarray,
    shelf: Shelf,
    popular: Popular,
    tables: Tables,
    scratch: Scratch,
    pooling: int,
    per_level: int,
    follows_time: bool,
    reserve: np.ndarray,
    always_scan: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, bool]:
    """The fields of Candidates, and whether every user has enough. `reserve` is scanned for those who lack some."""
    room = len(guests) * len(sizes) + hits.shape[1] + SCAN_CHUNK
    for n in sizes:
        room += 3 * shortlist_size(n) + 2 * n + _MOST_OWN
    starts, taken, end, enough = np.zeros(len(sizes) + 1, np.int64), scratch.taken, 0, True
    products, items, nearest = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    scores, shifts = np.empty(room, np.float32), np.empty(room, np.float32)
    pool = Candidates(starts, products, items, scores, shifts, nearest)
    for user in range(len(sizes)):
        start, n, shortlist = end, sizes[user], shortlist_size(sizes[user])
        blocked = users.blocked[users.blocked_starts[user] : users.blocked_starts[user + 1]]
        history = users.products[users.starts[user] : users.starts[user + 1]]
        vectors, offsets, steering = interests.vectors[user], interests.offsets[user], interests.steering[user]
        taste = Taste(vectors, offsets, steering, pooling, per_level, tables.vectors, popular.scores)
        for product in blocked:
            taken[product] = True

        if len(vectors):
            end = take(hits[user], len(hits[user]), pool, end, shelf, taste, taken)
        elif not always_scan:
            end = take(popular.leaders, shortlist, pool, end, shelf, taste, taken)
            end = take(popular.order, shortlist, pool, end, shelf, taste, taken)
        end = keep_best(pool, start, end, shortlist, taken)
        if always_scan or end - start < n:
            enough = False
            end = scan(reserve, shortlist, pool, start, end, shelf, taste, taken)
        if len(vectors):
            extras = shortlist // 4
            end = take(history[::-1].copy(), np.int64(_MOST_OWN), pool, end, shelf, taste, taken)
            end = take(neighbours(history, extras, tables, scratch), extras, pool, end, shelf, taste, taken)
            end = take(
                popular.leaders[:LONGEST_WALK],
                extras // 2 if len(history) and not follows_time else 3 * extras,
                pool,
                end,
                shelf,
                taste,
                taken,
            )
        end = other_categories(popular.spread, n, lambdas[user], pool, start, end, shelf, taste, scratch)
        end = take(guests, len(guests), pool, end, shelf, taste, taken)

        for product in blocked:
            taken[product] = False
        for product in products[start:end]:
            taken[product] = False
        starts[user + 1] = end
    return starts, products[:end], items[:end], scores[:end], shifts[:end], nearest[:end], enough
