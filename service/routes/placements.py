"""Saved placements."""

import asyncio
import time
from typing import Annotated

import numpy as np
import orjson
from fastapi import APIRouter, Query, Response

from polyrec.core.placements_file import (
    EditConflictError,
    UnknownPlacementError,
    read_placements,
    remove_placement,
    save_placement,
)
from polyrec.core.schema.lists import Filter, Pin
from polyrec.core.schema.placements import Placement, PlacementsReply, RemovedReply, SavedPlacement
from polyrec.core.schema.values import Name
from polyrec.service.http.call import ThisCall
from polyrec.service.http.direct import direct
from polyrec.service.http.errors import RequestError
from polyrec.service.http.field_checks import check_saved
from polyrec.service.runtime.served_model import ServedModel

router = APIRouter(tags=["Placements"])


@router.get("/placements", response_model=PlacementsReply)
def list_placements(call: ThisCall) -> Response:
    """Every saved placement, in the form that PUT takes."""
    placements = [placement.as_json() for placement in read_placements(call.worker.home)]
    return Response(orjson.dumps({"placements": placements}), media_type="application/json")


@router.put("/placements", response_model=SavedPlacement)
@direct
async def put_placement(call: ThisCall, body: Placement) -> bytes:
    """Saves a placement, in place of any of that name. It holds on this worker at once, and on all within a second."""
    worker, model = call.worker, call.worker.models.loaded.live
    await worker.current_state(model)
    warnings = await _check_against_catalogue(model, body)
    try:
        saved = await worker.writes.run(save_placement, worker.home, body)
    except EditConflictError as error:
        raise RequestError(409, str(error), "revision") from None
    await worker.follow_placements()
    return orjson.dumps(saved.as_json() | ({"warnings": warnings} if warnings else {}))


@router.delete("/placements")
async def delete_placement(
    call: ThisCall,
    name: Annotated[Name, Query()],
    revision: Annotated[int | None, Query(description="Refuse if the placement has changed since")] = None,
) -> RemovedReply:
    """Removes a placement. Its name goes on working as a label, with no defaults or rules of its own."""
    try:
        await call.worker.writes.run(remove_placement, call.worker.home, name, revision)
    except UnknownPlacementError as error:
        raise RequestError(404, str(error), "name") from None
    except EditConflictError as error:
        raise RequestError(409, str(error), "revision") from None
    await call.worker.follow_placements()
    return RemovedReply(removed=name)


async def _check_against_catalogue(model: ServedModel, placement: Placement) -> list[str]:
    """Refuses what can only be a mistake, and warns of what has no effect today."""
    now, defaults, rules = int(time.time()), placement.defaults, placement.rules
    warnings = check_saved(model.catalogue.field_names, defaults, "defaults.", rules)

    filters: dict[str, Filter] = {"The filter": defaults.filter}
    filters |= {f"Boost {number + 1}": boost.filter for number, boost in enumerate(defaults.boost)}
    pins: dict[str, Pin] = {f"defaults.pin[{number}]": pin for number, pin in enumerate(defaults.pin)}
    for number, rule in enumerate(rules):
        if rule.end is not None and rule.end <= now:
            warnings.append(f"Rule {rule.name!r} has ended.")
        elif rule.pin and rule.is_in_force(now):
            pins[f"rules[{number}].pin"] = rule.pin
        elif rule.pin and model.catalogue.row_of(rule.pin.item_id) < 0:
            warnings.append(f"No item has the id {rule.pin.item_id} yet, which rule {rule.name!r} will pin.")
        elif conditions := rule.hide or (rule.boost and rule.boost.filter):
            filters[f"Rule {rule.name!r}"] = conditions

    hides = [rule for rule in rules if rule.hide and rule.is_in_force(now)]
    pinned = np.array([_pinned_row(model, path, pin) for path, pin in pins.items()], np.int64)
    unlisted = np.array([not model.is_listed(row) for row in pinned], np.bool_)
    for label, conditions in filters.items():
        if conditions:
            matching = model.catalogue.matching(conditions, now)
            if not matching.any():
                warnings.append(f"{label} matches no item.")
            if any(rule.hide is conditions for rule in hides):
                unlisted |= matching[pinned]
            await asyncio.sleep(0)  # each takes a scan of the catalogue
    absent = [pin.item_id for pin, is_out in zip(pins.values(), unlisted, strict=True) if is_out]
    return warnings + [f"The pinned item {item_id} is unavailable or hidden." for item_id in absent]


def _pinned_row(model: ServedModel, path: str, pin: Pin) -> int:
    if (row := model.catalogue.row_of(pin.item_id)) < 0:
        raise RequestError(422, f"No item has the id {pin.item_id}. Find it with /items/search.", f"{path}.item_id")
    return row
