"""Says what in a request had no effect on its list."""

from collections.abc import Iterator
from itertools import islice

from polyrec.pipeline.batch import Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.output.obstacles import why_ruled_out, why_unlisted

_MOST_PINS = 5


def warnings_for(model: Model, result: Result) -> list[str]:
    batch, interests = result.outcome.batch, result.outcome.interests
    warnings, count = list(islice(_idle_pins(model, result), _MOST_PINS)), interests.offsets.shape[1]
    if batch.all_muted:
        warnings.append("Every interest is muted, so the list has popular items that belong to none of them.")
    elif unknown := [number for number in batch.queries[result.user].options.interests if number >= count]:
        warnings.append(f"The weight for interest {unknown[0]} had no effect: the user has no such interest.")
    return warnings


def _idle_pins(model: Model, result: Result) -> Iterator[str]:
    """On a later page, a pin is expected to be idle."""
    catalogue, rules, query = model.catalogue, result.outcome.batch.rules, result.outcome.batch.queries[result.user]
    listed, now = set(result.items.tolist()), rules.eligibility.now
    for pin, row in zip(rules.asked_pins, rules.pins[:, 0].tolist(), strict=True):
        if (row not in listed or pin.position >= query.n) and not query.options.cursor:
            problem = why_unlisted(catalogue, row, now) or why_ruled_out(catalogue, query, row, now)
            if not problem and pin.position >= query.n:
                problem = f"Its position is {pin.position}, and the list holds {query.n}."
            yield f"The pin of {pin.item_id} had no effect. {problem or 'It is not eligible for this list.'}"
