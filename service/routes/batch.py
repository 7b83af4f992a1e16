"""The route that gives several lists: a whole page, or many users' lists."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import groupby
from time import perf_counter

from fastapi import APIRouter

from polyrec.core.schema.batch import BatchBody, BatchEntry, BatchReply
from polyrec.pipeline.query import Query
from polyrec.service.http.access import Role
from polyrec.service.http.call import Call, ThisCall, new_request_id
from polyrec.service.http.direct import direct
from polyrec.service.http.errors import RequestError
from polyrec.service.runtime.batching import Answer
from polyrec.service.runtime.listing import ListPlan, ListRequest, deliver, plan_list

router = APIRouter(tags=["Lists"])

MAX_BATCH_ITEMS = 100_000
MAX_REPLY_BYTES = 32 * 2**20
SLICE_WORK = 16  # in plain lists
LONG_SLICE_SECONDS = 0.01
PAUSE_SECONDS = 0.002


@router.post("/recommend/batch", response_model=BatchReply)
@direct
async def recommend_batch(call: ThisCall, body: BatchBody) -> bytes:
    """Several lists of any list routes, in the order asked.

    A page's lists (with `distinct` or the public key) record impressions; others do so only with `preview` false.
    """
    with call.worker.batches:
        plans = await _plan(call, body.requests)
        answers = await _answer(call, plans, body.distinct)
    is_page = body.distinct or call.role is Role.PUBLIC
    results = [
        deliver(call, new_request_id(), plan, answer, not is_page if entry.preview is None else entry.preview)
        for entry, plan, answer in zip(body.requests, plans, answers, strict=True)
    ]
    return b'{"results":[%b]}' % b",".join(results)


async def _plan(call: Call, entries: Sequence[BatchEntry]) -> list[ListPlan]:
    """All before any is run, since placements have a say in how many items the batch asks for."""
    loaded, plans, resumed = call.worker.models.loaded, [], perf_counter()
    for number, entry in enumerate(entries):
        asked = entry.user_id, entry.n, entry.diversity, entry.item_id, entry.kind
        plans.append(plan_list(call, loaded, ListRequest(entry.route, entry, *asked, f"requests[{number}].")))
        if await _pause_if_long(resumed):
            resumed = perf_counter()
    if sum(plan.query.n for plan in plans) > MAX_BATCH_ITEMS:
        raise RequestError(422, f"requests ask for over {MAX_BATCH_ITEMS:,} items in all. Split the batch.", "requests")
    return plans


async def _answer(call: Call, plans: Sequence[ListPlan], distinct: bool) -> list[Answer]:
    answers: list[Answer] = []
    size = 0
    for part in ([plan] for plan in plans) if distinct else _slices(plans):
        if distinct:
            part[0].query.left_out = b"".join(ranked.item_keys for ranked, _ in answers)
        # One slice of one batch is in the queue at a time, so that single requests wait for no more than that.
        async with call.worker.batch_turn:
            started = perf_counter()
            answers += await asyncio.gather(*(plan.submit(call) for plan in part))
            for plan in part:
                plan.check_fields()
            await _pause_if_long(started)
        size += sum(len(ranked.items_json) for ranked, _ in answers[-len(part) :])
        if size > MAX_REPLY_BYTES:
            message = f"The reply would be over {MAX_REPLY_BYTES >> 20} MiB. Ask for fewer fields, or split the batch."
            raise RequestError(422, message, "requests")
    return answers


def _slices(plans: Sequence[ListPlan]) -> Iterator[list[ListPlan]]:
    """New conditions may take scans of the catalogue, so only lists with the same ones share a slice."""
    for _, alike in groupby(
        plans, lambda plan: (plan.query.options.filter, plan.query.options.boost, plan.query.rules)
    ):
        part: list[ListPlan] = []
        total = 0
        for plan in alike:
            work = _work(plan.query)
            if part and total + work > SLICE_WORK:
                yield part
                part, total = [], 0
            part.append(plan)
            total += work
        yield part


def _work(query: Query) -> int:
    """Roughly, in plain lists."""
    options = query.options
    per_item = 4 if options.fields or options.explain else 1
    ids = len(options.history) + len(options.exclude) + len(options.item_ids)
    return 1 + 3 * len(options.max_per) + 4 * (query.route == "rank") + (query.n * per_item + ids) // 100


async def _pause_if_long(started: float) -> bool:
    """Long enough for requests that arrived meanwhile to be read and answered, before the next slice."""
    if is_long := perf_counter() - started > LONG_SLICE_SECONDS:
        await asyncio.sleep(PAUSE_SECONDS)
    return is_long
