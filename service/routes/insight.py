"""The routes that show why a list is what it is."""

from typing import Annotated

from fastapi import APIRouter, Query

from polyrec.core.schema.lists import DEFAULT_N, Explanation, InterestsReply, ListOptions
from polyrec.pipeline.output.explain import describe_interests, explain_item
from polyrec.pipeline.query import NO_OPTIONS
from polyrec.service.http.call import ThisCall
from polyrec.service.routes.lists import ListQuery, QueryId, UserQuery
from polyrec.service.runtime.listing import place_order

router = APIRouter(tags=["Interests and reasons"])


class ExplainQuery(ListQuery):
    item_id: QueryId


@router.get("/interests")
async def interests(call: ThisCall, query: Annotated[UserQuery, Query()]) -> InterestsReply:
    """Each of a user's interests, with its label, share and items. Stored source items need the admin key."""
    return await interests_with_options(call, query)


@router.post("/interests")
async def interests_with_options(
    call: ThisCall, query: Annotated[UserQuery, Query()], body: ListOptions = NO_OPTIONS
) -> InterestsReply:
    """The same with a list's body, such as a visitor's `history`."""
    order = place_order(call, call.worker.models.loaded, "recommend", query.user_id, DEFAULT_N, None, body)
    state = await call.worker.current_state(order.model, query.user_id)
    return describe_interests(order.model.recommender, state, order.query.options, order.query.reveal_history)


@router.post("/explain")
async def explain(
    call: ThisCall, query: Annotated[ExplainQuery, Query()], body: ListOptions = NO_OPTIONS
) -> Explanation:
    """Why an item is or is not in the list that /recommend gives for the same query and body, stage by stage."""
    order = place_order(call, call.worker.models.loaded, "recommend", query.user_id, query.n, query.diversity, body)
    state = await call.worker.current_state(order.model, query.user_id)
    return explain_item(order.model.recommender, order.query, state, query.item_id)
