"""A list from the request to the reply's bytes: placement, experiment, pipeline, impression and JSON."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from polyrec.core.schema.batch import ListBody
from polyrec.core.schema.lists import Kind, Route
from polyrec.pipeline.query import Query, Ranked
from polyrec.service.analytics.facade import Assignment
from polyrec.service.http.access import Role
from polyrec.service.http.call import Call
from polyrec.service.http.field_checks import check_request
from polyrec.service.runtime.batching import Answer
from polyrec.service.runtime.loaded_models import Loaded
from polyrec.service.runtime.served_model import ServedModel

REPLY = (
    b'{"request_id":"%b","model_version":%b,"lambda":%b,"strategy":"%b","degraded":%b,"next_cursor":%b,%b"items":%b}'
)
NO_LIST = Ranked(item_keys=b"", items_json=b"[]", strategy="popular", diversity=0.0, next_cursor=None)
UNUSED_BASKET = "item_ids has no effect on this route. Send it to /similar or /rank."


@dataclass(slots=True)
class ListRequest:
    """What a caller asked for. None leaves a value to the variant and the placement."""

    route: Route
    body: ListBody
    user_id: str | None
    n: int | None = None
    diversity: float | None = None
    item_id: str | None = None
    kind: Kind | None = None
    path: str = ""  # where in a batch's body it stands


@dataclass(slots=True)
class ListPlan:
    """One list to make, with the defaults and rules filled in."""

    request: ListRequest
    user_id: str
    placement: str
    model: ServedModel
    query: Query
    assignment: Assignment | None
    item_fields: frozenset[str]
    warnings: Sequence[str] = ()

    def submit(self, call: Call) -> "asyncio.Future[Answer]":
        if self.assignment is None or not self.assignment.holdout:
            return call.worker.batcher.submit(self.model, self.user_id, self.query)
        answer = asyncio.get_running_loop().create_future()
        answer.set_result((NO_LIST, False))
        return answer

    def check_fields(self) -> None:
        """Once the catalogue is level with the store, since another worker may just have added the field."""
        if not self.item_fields <= (known := self.model.catalogue.field_names):
            complaints = check_request(known, self.query.options, self.request.body, self.request.path)
            self.warnings = [*self.warnings, *complaints]


def plan_list(call: Call, loaded: Loaded, request: ListRequest) -> ListPlan:
    worker, model, route, body, user_id = call.worker, loaded.live, request.route, request.body, request.user_id or ""
    placement = body.placement or route
    assignment = worker.analytics.assign(user_id, placement)
    if assignment is not None and assignment.model_version is not None:
        if assignment.model_version in loaded.by_version:
            model = loaded.by_version[assignment.model_version]
        else:  # still loading, or refused: the live model's list must not count for the variant
            assignment = None
    n, diversity, kind, options, schedule, item_fields = worker.placements[placement].resolve(body, assignment)

    warnings: Sequence[str] = ()
    query = Query(request.n or n, diversity, options, route, call.role is Role.ADMIN)
    if schedule.rules:
        query.rules = schedule.in_force(time.time())
    if request.diversity is not None:
        query.diversity = request.diversity
    if route == "similar":
        query.kind = request.kind or kind
        if request.item_id:
            query.options = options.model_copy(update={"item_ids": [*options.item_ids, request.item_id]})
    elif route == "rank":
        query.n = max(len(options.item_ids), 1)
    elif options.item_ids:
        warnings = [UNUSED_BASKET]
    if assignment is not None:
        query.bestsellers = assignment.bestsellers
        assignment = assignment.under_request(request.diversity is not None, body.model_fields_set)
    return ListPlan(request, user_id, placement, model, query, assignment, item_fields, warnings)


def deliver(call: Call, request_id: str, plan: ListPlan, answer: Answer, preview: bool | None) -> bytes:
    """Counts the list, records its impression, and gives its JSON."""
    worker, model, assignment, (ranked, degraded) = call.worker, plan.model, plan.assignment, answer
    if ranked is not NO_LIST:
        worker.metrics.count_list(ranked.strategy, degraded)
    if not preview:
        worker.analytics.record(
            request_id,
            plan.user_id,
            plan.placement,
            model.version,
            ranked.strategy,
            degraded,
            time.perf_counter() - call.started,
            ranked.item_keys,
            assignment,
        )
    return REPLY % (
        request_id.encode(),
        model.version_json,
        orjson.dumps(ranked.diversity),
        ranked.strategy.encode(),
        b"true" if degraded else b"false",
        orjson.dumps(ranked.next_cursor),
        _optional_fields(call, plan, ranked) if assignment or plan.warnings or ranked.warnings else b"",
        ranked.items_json,
    )


def _optional_fields(call: Call, plan: ListPlan, ranked: Ranked) -> bytes:
    fields: dict[str, object] = {}
    if plan.assignment is not None:
        fields |= {"experiment": plan.assignment.experiment, "variant": plan.assignment.variant}
    if ranked is NO_LIST:
        fields["holdout"] = True
    # Warnings name rules, fields and hidden items, which are not for the public.
    if call.role is not Role.PUBLIC and (warnings := [*plan.warnings, *ranked.warnings]):
        fields["warnings"] = warnings
    return orjson.dumps(fields)[1:-1] + b"," if fields else b""
