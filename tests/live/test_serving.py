"""What running servers make of events that came after training."""

from contextlib import contextmanager

import httpx
import numpy as np

from polyrec.core.home import Home
from polyrec.core.registry import Registry
from tests.live.conftest import HOURS, STORIES, reading, story
from tests.service.calls import item_ids, ok
from tests.support.redis import wait_until
from tests.support.server import polyrec, serving
from tests.support.shops import ask, live_report, train

LEAD, SEQUEL, OLD = story(HOURS, 0), story(HOURS, STORIES // 2), story(3, 1)
NEW = f"h{HOURS}-", f"h{HOURS + 1}-"


@contextmanager
def client_of(home):
    with serving(home) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


def send(client, events):
    ok(client.post("/events", json={"events": events}))


def live_hour(start, hour):
    events = reading(hour, start, np.random.default_rng(hour))
    return [{"context": {"device": event.pop("device")}} | event for event in events]


def lists(client):
    """For a newcomer, a reader of the lead story, and a reader of an old one; then what is trending."""
    bodies = [{"context": {"device": "app"}}, {"history": [LEAD]}, {"history": [story(HOURS - 1, 0)]}]
    replies = [client.post("/recommend?lambda=0", json=body | {"explore": 0}) for body in bodies]
    return list(map(item_ids, [*replies, client.post("/trending?lambda=0")]))


def attacks(now):
    return [
        *({"user_id": "fan", "item_id": OLD, "timestamp": now - 5000 + second} for second in range(5000)),
        *({"item_id": OLD, "timestamp": now} for _ in range(300)),
    ]


def test_new_stories_lead_on_every_worker_and_after_a_restart_and_no_one_id_moves_them(home, start):
    flood = attacks(start + 3600 * (HOURS + 2))
    with client_of(home) as one, client_of(home) as other:
        send(one, [flood[0], flood[-1], *live_hour(start, HOURS), *live_hour(start, HOURS + 1)[:60]])
        wait_until(lambda: LEAD in lists(one)[3] and lists(one) == lists(other))
        before = lists(one)
        assert (
            before[0][0].startswith(NEW) and SEQUEL in before[1][:3] and all(OLD not in found[:3] for found in before)
        )
        send(other, flood[1:-1])
    # A server counts the whole log before it is ready. Each flood has done no more than its first event did.
    with client_of(home) as restarted:
        assert lists(restarted) == before


def test_retraining_continues_from_the_live_model_and_no_one_id_shapes_it(home, start):
    before, bodies = live_report(home), [{"explore": 0}, {"history": [story(HOURS - 1, 0)], "explore": 0}]
    now = start + 3600 * HOURS
    crawl = [{"user_id": "crawler", "item_id": story(hour, 0), "timestamp": now} for hour in range(HOURS)] * 5
    flood = [{"user_id": "", "device": "web"} | event for event in attacks(now) + crawl]
    done = train(
        home,
        "--context-columns",
        "device",
        "--max-epochs",
        6,
        events=flood + reading(HOURS, start, np.random.default_rng(1)),
        check=False,
    )
    # The gate has too few cases here to be sure of, and is not what this is about.
    polyrec("models", "promote", Registry(Home.open(home)).versions()[-1], "--home", home)
    after = live_report(home)
    assert (
        "Continuing" in done.stderr and after["version"] > before["version"] and before["version"] in after["notes"][-1]
    )
    assert (after["split"], after["repeats"]) == (before["split"], before["repeats"])
    assert all(
        OLD not in found[:3] and found[0].startswith((f"h{HOURS}", f"h{HOURS - 1}")) for found in ask(home, bodies)
    )
