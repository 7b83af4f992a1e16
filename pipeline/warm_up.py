"""Loads every kernel and graph, also those that few requests need, so that no request waits for one."""

from collections.abc import Callable, Sequence

import numpy as np

from polyrec.core.records import UserState
from polyrec.core.schema.lists import ListOptions, Pin
from polyrec.pipeline.batch import Result
from polyrec.pipeline.bundle.model import Model
from polyrec.pipeline.candidates.exploring import to_try_out
from polyrec.pipeline.candidates.search import walk
from polyrec.pipeline.diversify.arranging import variants
from polyrec.pipeline.diversify.refilling import under_caps
from polyrec.pipeline.live.counting import LiveEvents
from polyrec.pipeline.output.reply import replies_for
from polyrec.pipeline.query import Query


def warm_up(model: Model, run: Callable[[Sequence[Query], Sequence[UserState]], list[Result]]) -> None:
    item_id = model.catalogue.item_id(0)
    pin, caps = [Pin(item_id=item_id, position=0)], {"category": 500}
    ruled = ListOptions(history=[item_id], pin=pin, max_per=caps, explore=1, explain=True)
    together = Query(options=ListOptions(item_ids=[item_id]), route="similar", kind="together")
    results = run([Query(options=ruled), together, Query()], 3 * [UserState()])
    replies_for(model, results)

    batch, interests, candidates, *_ = results[0].outcome
    to_try_out(model, batch, interests, np.zeros(1, np.int32))
    walk(model, batch, batch.rules.selection, batch.sizes)
    variants(candidates.starts, candidates.items, batch.rules.eligibility)
    under_caps(model, batch, interests, results[0].items[:1])
    people, products, times = (np.zeros(0, kind) for kind in (np.uint64, np.int32, np.uint32))
    model.count(LiveEvents(people, products, times, np.zeros((0, 1), np.int64)))
