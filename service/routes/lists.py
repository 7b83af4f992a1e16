"""The routes that give one list."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AfterValidator, BaseModel, Field

from polyrec.core.schema.batch import Lambda, ListBody, OptionalCount, OptionalKind
from polyrec.core.schema.lists import ListReply
from polyrec.core.schema.values import MAX_ID_LENGTH
from polyrec.core.user_ids import canonical_user_id
from polyrec.service.http.call import Call, ThisCall
from polyrec.service.http.direct import direct
from polyrec.service.http.errors import RequestError
from polyrec.service.runtime.listing import ListRequest, deliver, plan_list

router = APIRouter(tags=["Lists"])

NO_BODY = ListBody()

QueryId = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]


class UserQuery(BaseModel):
    user_id: Annotated[str, Field(max_length=MAX_ID_LENGTH), AfterValidator(canonical_user_id)] = Field(
        "", description="Empty for an anonymous visitor"
    )


class RankQuery(UserQuery):
    diversity: Lambda = None


class ListQuery(RankQuery):
    n: OptionalCount = None


class SimilarQuery(ListQuery):
    item_id: str = Field("", max_length=MAX_ID_LENGTH, description="Or give a basket as `item_ids` in the body")
    kind: OptionalKind = None


@router.post("/recommend", response_model=ListReply)
@direct
async def recommend(call: ThisCall, query: Annotated[ListQuery, Query()], body: ListBody = NO_BODY) -> bytes:
    """A list for a user: from their history, else their attributes, else what is popular."""
    return await _serve_list(call, ListRequest("recommend", body, query.user_id, query.n, query.diversity))


@router.post("/similar", response_model=ListReply)
@direct
async def similar(call: ThisCall, query: Annotated[SimilarQuery, Query()], body: ListBody = NO_BODY) -> bytes:
    """Items that go with an item or a basket, which are themselves left out."""
    if not query.item_id and "item_ids" not in body.model_fields_set:
        raise RequestError(422, "item_id is missing. Add ?item_id=, or a basket as item_ids in the body.", "item_id")
    request = ListRequest("similar", body, query.user_id, query.n, query.diversity, query.item_id, query.kind)
    return await _serve_list(call, request)


@router.post("/trending", response_model=ListReply)
@direct
async def trending(call: ThisCall, query: Annotated[ListQuery, Query()], body: ListBody = NO_BODY) -> bytes:
    """What people have been choosing lately, filled up with the model's popular items."""
    return await _serve_list(call, ListRequest("trending", body, query.user_id, query.n, query.diversity))


@router.post("/rank", response_model=ListReply)
@direct
async def rank(call: ThisCall, query: Annotated[RankQuery, Query()], body: ListBody) -> bytes:
    """Orders the body's `item_ids` for a user."""
    if "item_ids" not in body.model_fields_set:
        raise RequestError(422, "item_ids is missing. Give the items to order in the body.", "item_ids")
    return await _serve_list(call, ListRequest("rank", body, query.user_id, None, query.diversity))


async def _serve_list(call: Call, request: ListRequest) -> bytes:
    call.worker.batcher.admit()
    plan = plan_list(call, call.worker.models.loaded, request)
    answer = await plan.submit(call)
    plan.check_fields()
    return deliver(call, call.request_id, plan, answer, request.body.preview)
