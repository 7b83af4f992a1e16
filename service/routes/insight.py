"""The routes that show why a list is what it is."""

from typing import Annotated

from fastapi import APIRouter, Query

from polyrec.core.records import UserState
from polyrec.core.schema.batch import ListBody
from polyrec.core.schema.lists import Explanation, InterestsReply
from polyrec.pipeline.output.explain import describe_interests, explain_item
from polyrec.service.http.call import Call, ThisCall
from polyrec.service.http.direct import direct
from polyrec.service.routes.lists import NO_BODY, ListQuery, QueryId, UserQuery
from polyrec.service.runtime.listing import ListPlan, ListRequest, plan_list

router = APIRouter(tags=["Interests and reasons"])


class ExplainQuery(ListQuery):
    item_id: QueryId


@router.get("/interests")
async def interests(call: ThisCall, query: Annotated[UserQuery, Query()]) -> InterestsReply:
    """Each of a user's interests, with its label, share and items. Stored source items need the admin key."""
    return await interests_with_options(call, query)


@router.post("/interests")
@direct
async def interests_with_options(
    call: ThisCall, query: Annotated[UserQuery, Query()], body: ListBody = NO_BODY
) -> InterestsReply:
    """The same with a list's body, such as a visitor's `history`."""
    plan, state = await _prepare(call, ListRequest("recommend", body, query.user_id))
    return describe_interests(plan.model.recommender, plan.query, state)


@router.post("/explain")
@direct
async def explain(call: ThisCall, query: Annotated[ExplainQuery, Query()], body: ListBody = NO_BODY) -> Explanation:
    """Why an item is or is not in the list that /recommend gives for the same query and body, stage by stage."""
    plan, state = await _prepare(call, ListRequest("recommend", body, query.user_id, query.n, query.diversity))
    return explain_item(plan.model.recommender, plan.query, state, query.item_id)


async def _prepare(call: Call, request: ListRequest) -> tuple[ListPlan, UserState]:
    plan = plan_list(call, call.worker.models.loaded, request)
    state = await call.worker.current_state(plan.model, request.user_id)
    plan.check_fields()
    return plan, state
