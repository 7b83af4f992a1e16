"""The live catalogue."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query

from polyrec.core.errors import StoreUnavailableError
from polyrec.core.records import MARKS
from polyrec.core.schema.batch import Count
from polyrec.core.schema.catalogue import FieldsReply
from polyrec.core.schema.values import MAX_ID_LENGTH, Name
from polyrec.core.schema.writes import Item, ItemsBody, ItemsReply, UpdatedReply, WithdrawnReply
from polyrec.service.http.call import ThisCall
from polyrec.service.http.direct import direct
from polyrec.service.http.errors import RequestError
from polyrec.service.routes.lists import QueryId
from polyrec.service.runtime.served_model import ServedModel

router = APIRouter(tags=["Items"])

_ITEMS_PER_WRITE = 100


@router.put("/items")
@direct
async def put_items(call: ThisCall, body: ItemsBody) -> UpdatedReply:
    """Creates items, or updates the fields given. Null removes a field. After a failure, send all of them again."""
    worker = call.worker
    _check_embeddings(body, worker.models.loaded.live)
    for at in range(0, len(body.items), _ITEMS_PER_WRITE):
        patches = [_unmarked(item.changes()) for item in body.items[at : at + _ITEMS_PER_WRITE]]
        await worker.writes.run(worker.store.put_items, patches)
        # Lists wait until the catalogue is level with the store, so a feed must not run far ahead of it.
        with suppress(StoreUnavailableError):
            await worker.current_state(worker.models.loaded.live)
    return UpdatedReply(updated=len(body.items))


@router.get("/items")
async def get_item(call: ThisCall, item_id: QueryId) -> Item:
    """An item's record, and whether it is listed now."""
    worker, model = call.worker, call.worker.models.loaded.live
    if (record := await worker.reads.run(worker.store.get_item, item_id)) is None:
        raise _unknown_item()
    await worker.current_state(model)
    return _item(model, _unmarked(record), model.catalogue.row_of(item_id))


@router.delete("/items")
async def withdraw_item(call: ThisCall, item_id: QueryId) -> WithdrawnReply:
    """Takes an item out of every list from the next request on. A PUT with `available` true brings it back."""
    if not await call.worker.writes.run(call.worker.store.withdraw_item, item_id):
        raise _unknown_item()
    return WithdrawnReply(withdrawn=item_id)


@router.get("/items/search")
async def search_items(
    call: ThisCall, q: Annotated[str, Query(max_length=MAX_ID_LENGTH)] = "", n: Count = 20
) -> ItemsReply:
    """Finds items, listed or not, by id or by words of the title or category. Best first."""
    model = call.worker.models.loaded.live
    await call.worker.current_state(model)
    for best_so_far in model.catalogue.search(q, n):
        rows = best_so_far
        await asyncio.sleep(0)  # a large catalogue takes a while, and other requests go on meanwhile
    return ItemsReply(items=[_item(model, model.catalogue.record(row), row) for row in rows])


@router.get("/items/fields")
async def item_fields(
    call: ThisCall,
    field: Annotated[Name | None, Query(description="Only this field")] = None,
    q: Annotated[str, Query(max_length=MAX_ID_LENGTH, description="Only values that contain these words")] = "",
    n: Count = 20,
) -> FieldsReply:
    """The fields that filters, boosts and caps can name, each with its kind, range and `n` most common values."""
    model = call.worker.models.loaded.live
    await call.worker.current_state(model)
    return FieldsReply(items=model.catalogue.item_count, fields=model.catalogue.describe_fields(field, q, n))


def _check_embeddings(body: ItemsBody, model: ServedModel) -> None:
    """The model would read past an embedding of another length, and nobody would notice."""
    given = {at: len(item.embedding) for at, item in enumerate(body.items) if item.embedding}
    if given:
        expected = model.catalogue.embedding_length() or next(iter(given.values()))
        for at, length in given.items():
            if length != expected:
                message = f"This has {length} numbers, and the other embeddings have {expected}. To change their "
                raise RequestError(422, f"{message}length, import them all anew and train.", f"items[{at}].embedding")


def _item(model: ServedModel, record: dict[str, Any], row: int) -> Item:
    return Item.model_validate(record | {"listed": row >= 0 and bool(model.is_listed(row))})


def _unmarked(record: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in MARKS}


def _unknown_item() -> RequestError:
    return RequestError(404, "No item has this item_id. Find it with /items/search, or PUT it.", "item_id")
