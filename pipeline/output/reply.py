"""The reply stage: lists as the reply gives them."""

from collections.abc import Iterator, Sequence

from polyrec.pipeline.batch import Outcome, Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.output.cursor import next_cursor
from polyrec.pipeline.output.extras import extras_for
from polyrec.pipeline.output.rendering import render
from polyrec.pipeline.output.warnings import warnings_for
from polyrec.pipeline.query import Ranked

_KEY_BYTES = 8


def replies_for(model: Model, results: Sequence[Result]) -> list[Ranked]:
    outcomes = {id(outcome): outcome for outcome, _ in results}
    replies = {key: list(_replies(model, outcome)) for key, outcome in outcomes.items()}
    return [replies[id(outcome)][user] for outcome, user in results]


def _replies(model: Model, outcome: Outcome) -> Iterator[Ranked]:
    (batch, interests, candidates, scores, lists), arrays = outcome, model.catalogue.arrays
    listed = lists.starts, lists.places, candidates.items, scores, candidates.nearest, interests.shown_as
    pieces = arrays.json_bytes, arrays.json_start, arrays.json_length, arrays.item_keys
    out, ends, keys = render(*listed, *pieces, *extras_for(model, outcome))
    text, text_ends, all_keys = out.tobytes(), ends.tolist(), keys.tobytes()
    starts, pool_starts, lambdas = lists.starts.tolist(), candidates.starts.tolist(), batch.lambdas.tolist()
    may_warn = batch.rules.asked_pins or batch.all_muted
    for user, query in enumerate(batch.queries):
        size, own_keys = (
            starts[user + 1] - starts[user],
            all_keys[_KEY_BYTES * starts[user] : _KEY_BYTES * starts[user + 1]],
        )
        # Caps apply per page, so a page that they kept short is not the last.
        more = size == query.n or size < pool_starts[user + 1] - pool_starts[user]
        yield Ranked(
            own_keys,
            text[text_ends[user] : text_ends[user + 1]],
            batch.strategies[user],
            lambdas[user],
            next_cursor(query.options.cursor, own_keys) if more and query.route != "rank" else None,
            warnings_for(model, Result(outcome, user)) if may_warn or query.options.interests else (),
        )
