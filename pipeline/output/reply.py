"""The reply stage: one user's list as the reply gives it."""

import orjson

from polyrec.pipeline.batch import Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.output.cursor import next_cursor
from polyrec.pipeline.output.reasons import Reasons
from polyrec.pipeline.output.rendering import render
from polyrec.pipeline.query import Ranked


def reply_for(model: Model, result: Result) -> Ranked:
    outcome, user = result
    batch, candidates, chosen, arrays = outcome.batch, outcome.candidates, result.chosen, model.catalogue.arrays
    query = batch.queries[user]
    pieces = arrays.json_bytes, arrays.json_start, arrays.json_length, arrays.item_keys
    shown_as = outcome.interests.shown_as[user]
    text, keys = render(chosen, candidates.items, outcome.scores, candidates.nearest, shown_as, *pieces)
    items_json = text.tobytes()
    if query.options.fields or query.options.explain:
        items_json = _with_extras(items_json, model, result)
    # Caps apply per page, so a page that they kept short is not the last.
    more = len(chosen) == query.n or len(chosen) < candidates.starts[user + 1] - candidates.starts[user]
    cursor = next_cursor(query.options.cursor, keys) if more and query.route != "rank" else None
    return Ranked(keys.tobytes(), items_json, batch.strategies[user], batch.lambdas.item(user), cursor)


def _with_extras(items_json: bytes, model: Model, result: Result) -> bytes:
    outcome, user = result
    options, entries = outcome.batch.queries[user].options, orjson.loads(items_json)
    reasons = Reasons(model, outcome, user) if options.explain else None
    for entry, place in zip(entries, result.chosen.tolist(), strict=True):
        if options.fields:
            record = model.catalogue.record(outcome.candidates.items[place])
            entry.update({name: record.get(name) for name in options.fields if name not in entry})
        if reasons:
            entry["reason"] = reasons.for_candidate(place)
    return orjson.dumps(entries)
