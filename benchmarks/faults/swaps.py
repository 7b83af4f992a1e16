"""Promotions and rollbacks between two different models, on two workers."""

import functools
import json
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.faults.load import Answer, Load, send
from benchmarks.faults.rig import QUICK_TRAINING, Outcome, Rig, Service
from polyrec.core.home import Home
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.pipeline.bundle.following import Follower
from polyrec.pipeline.output.reply import reply_for
from polyrec.pipeline.query import Query
from polyrec.pipeline.recommender import Recommender
from tests.support.server import polyrec

BATCH = 200  # long enough to run in several slices
SETTLE_SECONDS = 1.5


def run(rig: Rig) -> Iterator[Outcome]:
    with rig.home() as home:
        registry = Registry(home)
        first = registry.path_or_live().name
        polyrec("train", "--home", home.path, "--encoder", "comirec-dr", "--seed", 1, *QUICK_TRAINING, check=False)
        registry.promote(first)
        versions, batches = (first, registry.versions()[-1]), []
        # Nothing is written, so each version has one right list for a user.
        with Service(home, workers=2) as service:
            with Load(rig.shop, [service.url], writing=False) as load:
                for number in range(rig.flags.rounds):
                    _swap(service, versions[1], number)
                    until = time.monotonic() + rig.random.uniform(0.5, 1.5)
                    while time.monotonic() < until:
                        users = [rig.shop.user() for _ in range(BATCH)]
                        body = {"requests": [{"user_id": user} for user in users]}
                        batches.append(send(service.api, "/recommend/batch", users, json=body))
                        rig.pause(0, 0.2)
                time.sleep(SETTLE_SECONDS)
                settled = time.monotonic()
                time.sleep(0.5)
            errors = service.errors()
        figures = _compare(home, versions, load.lists, batches)
        last = {answer.body["model_version"] for answer in load.lists if answer.began > settled}
        yield Outcome(
            "two workers",
            {"swaps": rig.flags.rounds, **load.figures(), "batches": len(batches), **figures, "errors": errors},
            {
                "no request fails": load.statuses() | {batch.status for batch in batches} == {200} and not errors,
                "each list is its version's": not figures["lists_unlike_their_version"],
                "a batch has one version": not figures["mixed_batches"],
                "the models differ, and both served": figures["share_differing"] > 0.5 and min(figures["served"]) > 0,
                "the workers end on the live version": last == {registry.live()},
            },
        )


def _swap(service: Service, version: str, number: int) -> None:
    """A promotion and its rollback through the API, then both through the command line."""
    promoting = number % 2 == 0
    if number % 4 >= 2:
        polyrec("models", *(["promote", version] if promoting else ["rollback"]), "--home", service.home.path)
    else:
        service.api.post(f"/models/promote?version={version}" if promoting else "/models/rollback").raise_for_status()


def _compare(home: Home, versions: tuple[str, str], lists: list[Answer], batches: list[Answer]) -> dict[str, Any]:
    models = {version: Recommender(Registry(home).path(version)) for version in versions}
    batches = [batch for batch in batches if batch.status == 200]
    replies = [(answer.asked, answer.body) for answer in lists if answer.status == 200]
    replies += [pair for batch in batches for pair in zip(batch.asked, batch.body["results"], strict=True)]
    with open_store(home, Settings()) as store:
        for model in models.values():
            Follower(model.model, home, store).catch_up()

        @functools.cache
        def expected(version: str, user: str) -> list[str]:
            (result,) = models[version].run([Query()], store.read([user])[0])
            return _ids(json.loads(reply_for(models[version].model, result).items_json))

        differing = sum(expected(versions[0], user) != expected(versions[1], user) for user, _ in replies)
        unlike = sum(_ids(reply["items"]) != expected(reply["model_version"], user) for user, reply in replies)
    return {
        "served": [sum(reply["model_version"] == version for _, reply in replies) for version in versions],
        "share_differing": round(differing / len(replies), 3),
        "lists_unlike_their_version": unlike,
        "mixed_batches": sum(len({one["model_version"] for one in batch.body["results"]}) > 1 for batch in batches),
    }


def _ids(items: list[dict[str, Any]]) -> list[str]:
    return [item["item_id"] for item in items]
