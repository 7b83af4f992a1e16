"""Against a real server with a trained model."""

import json
import re
import time
from pathlib import Path

import httpx

from tests.support.server import serving

DASHBOARD = Path(__file__).parents[3] / "grafana/polyrec.json"
USERS = [f"u{number}" for number in range(1, 31)]


def eventually(check):
    for _ in range(600):
        if check():
            return
        time.sleep(0.1)
    raise AssertionError(f"{check} never held")


def test_an_experiment_from_start_to_erasure(home_copy):
    with serving(home_copy, "--workers", "2") as server:
        # A new connection for each request spreads them over the workers.
        http = httpx.Client(base_url=server.url, trust_env=False, headers={"connection": "close"}, timeout=60)
        live = http.get("/models").json()["live"]
        variants = [{"name": "plain", "lambda": 0, "model_version": live}, {"name": "varied", "lambda": 2}]
        http.post("/experiments", json={"name": "test", "variants": variants}).raise_for_status()

        def lists(**body):
            return [http.post("/recommend", params={"user_id": user}, json=body).json() for user in USERS]

        def counted(field):
            return sum(result[field] for result in http.get("/experiments").json()["experiments"][0]["results"])

        def total(field):
            return http.get("/stats").json()["totals"][0][field]

        eventually(lambda: all(reply.get("variant") for reply in lists(preview=True)))
        first, second = lists(), lists()
        assert [reply["variant"] for reply in first] == [reply["variant"] for reply in second]
        assert {(reply["variant"], reply["lambda"]) for reply in first} == {("plain", 0), ("varied", 2)}
        anonymous = http.post("/recommend").json()
        assert not anonymous.get("variant")

        events = [
            {"user_id": USERS[0], "item_id": first[0]["items"][0]["item_id"], "request_id": first[0]["request_id"]},
            {"user_id": USERS[1], "item_id": second[1]["items"][3]["item_id"], "type": "purchase"},
        ]
        http.post("/events", json={"events": events}).raise_for_status()
        eventually(lambda: total("clicks") == 2)
        assert (total("requests"), total("purchases"), counted("users"), counted("lists")) == (61, 1, 30, 60)
        shown = {item["item_id"] for reply in (*first, *second, anonymous) for item in reply["items"]}
        assert total("distinct_items") == len(shown)

        http.delete("/users", params={"user_id": USERS[0]}).raise_for_status()
        assert (total("requests"), counted("users")) == (61, 29)

        exported = set(re.findall(r"^polyrec_\w+", http.get("/metrics").text, re.MULTILINE))
        panels = json.loads(DASHBOARD.read_text())["panels"]
        plotted = {
            name for panel in panels for one in panel["targets"] for name in re.findall(r"polyrec_\w+", one["expr"])
        }
        assert len(plotted) >= 8
        assert plotted <= exported
