"""Users' attributes and histories."""

import numpy as np
import orjson
from fastapi import APIRouter

from polyrec.core.event_names import DISLIKE
from polyrec.core.records import EVENT, type_code
from polyrec.core.schema.writes import (
    ErasedReply,
    MergeBody,
    MergedReply,
    StoredEvent,
    UpdatedReply,
    User,
    UsersBody,
    iso_time,
)
from polyrec.core.syncing.erasure import erase_user
from polyrec.core.user_ids import canonical_user_id
from polyrec.service.http.call import ThisCall
from polyrec.service.http.direct import direct
from polyrec.service.http.errors import RequestError
from polyrec.service.routes.lists import QueryId
from polyrec.service.runtime.worker import Worker

router = APIRouter(tags=["Users"])


@router.put("/users")
@direct
async def put_users(call: ThisCall, body: UsersBody) -> UpdatedReply:
    """Creates users, or updates the attributes given. Null removes one."""
    await call.worker.writes.run(lambda: call.worker.store.put_users([user.changes() for user in body.users]))
    return UpdatedReply(updated=len(body.users))


@router.get("/users")
async def get_user(call: ThisCall, user_id: QueryId) -> User:
    """A user's attributes and recent history. A type that has no weight in the settings shows as null."""
    return await call.worker.reads.run(_read_user, call.worker, canonical_user_id(user_id))


@router.delete("/users")
async def delete_user(call: ThisCall, user_id: QueryId) -> ErasedReply:
    """Erases a user from the store, the log and the impressions, for good. Later events start a new user."""
    found = await call.worker.erasures.run(erase_user, call.worker.home, call.worker.store, user_id)
    return ErasedReply(erased=user_id, found=found)


@router.post("/users/merge")
@direct
async def merge_users(call: ThisCall, body: MergeBody) -> MergedReply:
    """At login: moves a visitor's history and attributes to the user."""
    await call.worker.writes.run(call.worker.store.merge_users, body.source, body.target)
    return MergedReply(merged=body.source, into=body.target)


def _read_user(worker: Worker, user_id: str) -> User:
    (state,), _ = worker.store.read([user_id])
    if not any(state):
        raise RequestError(404, "Nothing is stored for this user_id. Check it, or send events first.", "user_id")
    events = np.frombuffer(state.events, EVENT)
    events = events[events["time"].argsort(kind="stable")]
    item_ids = worker.store.item_ids(events["item"].tolist())
    types = {type_code(name): name for name in (*worker.settings.event_weights, DISLIKE)}
    history = [
        StoredEvent(item_id=item_id, timestamp=iso_time(seconds) if seconds else None, type=types.get(code))
        for item_id, seconds, code in zip(item_ids, events["time"].tolist(), events["type"].tolist(), strict=True)
        if item_id is not None
    ]
    return User(user_id=user_id, attributes=orjson.loads(state.attributes or b"{}"), history=history)
