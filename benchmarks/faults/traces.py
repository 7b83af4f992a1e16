"""Gives a user a record everywhere that one is kept, and finds what is left of it."""

from collections.abc import Sequence

import numpy as np

from benchmarks.faults.load import new_event
from benchmarks.faults.rig import Rig, Service
from polyrec.core.home import Home
from polyrec.core.impressions import files as impression_files
from polyrec.core.impressions.keys import user_keys
from polyrec.core.log import open_log
from tests.support.redis import wait_until

EVERYWHERE = {"store", "log", "impressions"}


def leave_traces(rig: Rig, services: Sequence[Service], user: str) -> None:
    for service in services:
        events = [new_event(item, user) for item in rig.shop.items(5)]
        service.api.post("/events", json={"events": events}).raise_for_status()
        service.api.put("/users", json={"users": [{"user_id": user, "area": "city"}]}).raise_for_status()
        service.api.post("/recommend", params={"user_id": user}).raise_for_status()
    wait_until(lambda: traces(services, user) == EVERYWHERE and _lists_of(services[0].home, user) == len(services))


def traces(services: Sequence[Service], user: str) -> set[str]:
    home = services[0].home
    with open_log(home) as log:
        logged = log.execute("FROM log_rows WHERE user_id = ?", [user]).fetchall()
    stored = any(service.api.get("/users", params={"user_id": user}).status_code != 404 for service in services)
    found = {"store": stored, "log": logged, "impressions": _lists_of(home, user)}
    return {place for place in found if found[place]}


def _lists_of(home: Home, user: str) -> int:
    (fingerprint,) = user_keys(home, [user])
    with home.lock(impression_files.LOCK):
        return sum(
            np.count_nonzero(impression_files.read_lists(file.path)["user"].to_numpy() == fingerprint)
            for folder in (impression_files.INCOMING, impression_files.KEPT)
            for file in impression_files.list_files(home, folder)
        )
