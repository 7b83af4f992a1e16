"""A list from the caller's wishes to the reply's bytes: experiment, pass, impression and JSON."""

import asyncio
from dataclasses import dataclass
from time import perf_counter

import orjson

from polyrec.core.schema.lists import ListOptions
from polyrec.pipeline.query import Query, Ranked, Route
from polyrec.service.analytics.facade import Assignment
from polyrec.service.http.access import Role
from polyrec.service.http.call import Call
from polyrec.service.runtime.batching import Answer
from polyrec.service.runtime.loaded_models import Loaded
from polyrec.service.runtime.served_model import ServedModel

REPLY = (
    b'{"request_id":"%b","model_version":%b,"lambda":%b,"strategy":"%b","degraded":%b,"next_cursor":%b,%b"items":%b}'
)


@dataclass(slots=True)
class Order:
    """One list to make, with the defaults of the user's experiment filled in."""

    user_id: str
    placement: str
    model: ServedModel
    query: Query
    assignment: Assignment | None

    def submit(self, call: Call) -> "asyncio.Future[Answer]":
        return call.worker.passes.submit(self.model, self.user_id, self.query)


def place_order(
    call: Call, loaded: Loaded, route: Route, user_id: str | None, n: int, diversity: float | None, options: ListOptions
) -> Order:
    placement, model = options.placement or route, loaded.live
    assignment = call.worker.analytics.assign(user_id, placement) if user_id else None
    if assignment is not None and assignment.model_version is not None:
        if assignment.model_version in loaded.by_version:
            model = loaded.by_version[assignment.model_version]
        else:  # still loading, or refused: the live model's list must not count for the variant
            assignment = None
    if assignment is not None:
        diversity = assignment.diversity if diversity is None else diversity
        if assignment.options:
            unset = assignment.options.keys() - options.model_fields_set
            options = options.model_copy(update={name: assignment.options[name] for name in unset})
    query = Query(n, diversity, options, route, call.role is Role.ADMIN)
    return Order(user_id or "", placement, model, query, assignment)


def deliver(call: Call, request_id: str, order: Order, ranked: Ranked, degraded: bool, preview: bool | None) -> bytes:
    """Counts the list, records its impression, and gives its JSON."""
    worker, model, assignment = call.worker, order.model, order.assignment
    worker.metrics.count_list(ranked.strategy, degraded)
    if not preview:
        worker.analytics.record(
            request_id,
            order.user_id,
            order.placement,
            model.version,
            ranked.strategy,
            degraded,
            perf_counter() - call.started,
            ranked.item_keys,
            assignment,
        )
    experiment = b""
    if assignment is not None:
        experiment = orjson.dumps({"experiment": assignment.experiment, "variant": assignment.variant})[1:-1] + b","
    return REPLY % (
        request_id.encode(),
        model.version_json,
        orjson.dumps(ranked.diversity),
        ranked.strategy.encode(),
        b"true" if degraded else b"false",
        orjson.dumps(ranked.next_cursor),
        experiment,
        ranked.items_json,
    )
