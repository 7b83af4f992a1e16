"""The routes that give lists."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from polyrec.core.schema.batch import BatchBody, BatchReply, Count, Lambda
from polyrec.core.schema.lists import DEFAULT_N, MAX_IDS, ListOptions, ListReply
from polyrec.core.schema.values import MAX_ID_LENGTH
from polyrec.pipeline.query import NO_OPTIONS, Route
from polyrec.service.http.call import Call, ThisCall, new_request_id
from polyrec.service.http.errors import RequestError
from polyrec.service.runtime.listing import deliver, place_order

router = APIRouter(tags=["Lists"])

BATCH_SLICE = 16
MAX_BATCH_ITEMS = 100_000

QueryId = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]


class UserQuery(BaseModel):
    user_id: str = Field("", max_length=MAX_ID_LENGTH, description="Empty for an anonymous visitor")


class RankQuery(UserQuery):
    diversity: Lambda = None


class ListQuery(RankQuery):
    n: Count = DEFAULT_N


class SimilarQuery(ListQuery):
    item_id: str = Field("", max_length=MAX_ID_LENGTH, description="Or give a basket as `item_ids` in the body")


@router.post("/recommend", response_model=ListReply)
async def recommend(call: ThisCall, query: Annotated[ListQuery, Query()], body: ListOptions = NO_OPTIONS) -> bytes:
    """A list for a user: from their history, else their attributes, else what is popular."""
    return await _serve_list(call, "recommend", query, query.n, body)


@router.post("/similar", response_model=ListReply)
async def similar(call: ThisCall, query: Annotated[SimilarQuery, Query()], body: ListOptions = NO_OPTIONS) -> bytes:
    """Items that go with an item or a basket, which are themselves left out."""
    if query.item_id:
        body = body.model_copy(update={"item_ids": [*body.item_ids[: MAX_IDS - 1], query.item_id]})
    elif "item_ids" not in body.model_fields_set:
        raise RequestError(422, "item_id is missing. Add ?item_id=, or a basket as item_ids in the body.", "item_id")
    return await _serve_list(call, "similar", query, query.n, body)


@router.post("/trending", response_model=ListReply)
async def trending(call: ThisCall, query: Annotated[ListQuery, Query()], body: ListOptions = NO_OPTIONS) -> bytes:
    """What people have been choosing lately, filled up with the model's popular items."""
    return await _serve_list(call, "trending", query, query.n, body)


@router.post("/rank", response_model=ListReply)
async def rank(call: ThisCall, query: Annotated[RankQuery, Query()], body: ListOptions) -> bytes:
    """Orders the body's `item_ids` for a user."""
    if "item_ids" not in body.model_fields_set:
        raise RequestError(422, "item_ids is missing. Give the items to order in the body.", "item_ids")
    return await _serve_list(call, "rank", query, max(len(body.item_ids), 1), body)


@router.post("/recommend/batch", response_model=BatchReply)
async def recommend_batch(call: ThisCall, body: BatchBody) -> bytes:
    """Several lists, in the order asked. They record no impression unless they set `preview` to false."""
    if sum(entry.n or DEFAULT_N for entry in body.requests) > MAX_BATCH_ITEMS:
        message = f"requests ask for over {MAX_BATCH_ITEMS:,} items in all. Split the batch."
        raise RequestError(422, message, "requests")
    worker, loaded, results = call.worker, call.worker.models.loaded, []
    with worker.batches:
        for start in range(0, len(body.requests), BATCH_SLICE):
            entries = body.requests[start : start + BATCH_SLICE]
            # One slice of one batch is in the queue at a time, so that single requests wait for no more than that.
            async with worker.batch_turn:
                orders = [
                    place_order(call, loaded, "recommend", entry.user_id, entry.n or DEFAULT_N, entry.diversity, entry)
                    for entry in entries
                ]
                answers = await asyncio.gather(*(order.submit(call) for order in orders))
            for entry, order, (ranked, degraded) in zip(entries, orders, answers, strict=True):
                results.append(deliver(call, new_request_id(), order, ranked, degraded, entry.preview is not False))
    return b'{"results":[%b]}' % b",".join(results)


async def _serve_list(call: Call, route: Route, query: RankQuery, n: int, options: ListOptions) -> bytes:
    call.worker.passes.admit()
    order = place_order(call, call.worker.models.loaded, route, query.user_id, n, query.diversity, options)
    ranked, degraded = await order.submit(call)
    return deliver(call, call.request_id, order, ranked, degraded, options.preview)
