import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from polyrec.core.home import Home
from polyrec.core.registry import Registry
from tests.service.calls import item_ids, ok, refusal
from tests.support.redis import wait_until
from tests.support.server import free_port, polyrec, serving
from tests.support.versions import add_version


@pytest.fixture
def registry(home_copy):
    return Registry(Home.open(home_copy))


def damage(registry, version):
    next(registry.path(version).glob("*.onnx")).write_bytes(b"damaged")


def served_version(api):
    return ok(api.post("/recommend"))["model_version"]


def test_swaps_fail_no_request_mix_no_versions_and_keep_live_changes(home_copy, registry):
    first, second = registry.live(), add_version(registry, suggested_lambda=7)
    done, seen = threading.Event(), set()

    def keep_asking():
        while not done.is_set():
            results = ok(api.post("/recommend/batch", json={"requests": [{"user_id": "u1", "n": 1}] * 70}))["results"]
            (only,) = {(result["model_version"], result["lambda"] == 7, result["degraded"]) for result in results}
            seen.add(only)

    with serving(home_copy) as server, httpx.Client(base_url=server.url, timeout=60) as api:
        assert refusal(api.post("/models/rollback")) == (409, None)
        withdrawn = item_ids(api.post("/recommend?user_id=u1"))[0]
        ok(api.delete("/items", params={"item_id": withdrawn}))
        with ThreadPoolExecutor() as threads:
            asking = threads.submit(keep_asking)
            try:
                wait_until(lambda: seen)
                assert ok(api.post("/models/promote", params={"version": second}))["live"] == second
                assert served_version(api) == second
                assert withdrawn not in item_ids(api.post("/recommend?user_id=u1"))
                wait_until(lambda: len(seen) == 2)
                assert ok(api.post("/models/rollback"))["live"] == first
                assert served_version(api) == first
                registry.promote(second)
                wait_until(lambda: served_version(api) == second)
            finally:
                done.set()
        asking.result()
        assert seen == {(first, False, False), (second, True, False)}
        models = ok(api.get("/models"))
        assert (models["live"], models["previous"], len(models["models"])) == (second, first, 2)
        assert "<html" in api.get("/models/report").text

        variants = [{"name": name, "model_version": first} for name in "ab"]
        api.post("/experiments", json={"name": "old", "variants": variants}).raise_for_status()
        wait_until(lambda: "variant" in ok(api.post("/recommend?user_id=u1")))
        assert (ok(api.post("/recommend?user_id=u1"))["model_version"], served_version(api)) == (first, second)


def test_a_damaged_model_is_refused_while_the_old_one_serves(home_copy, registry, tmp_path):
    good, broken, later = registry.live(), add_version(registry), add_version(registry)
    registry.promote(broken)
    damage(registry, broken)
    damage(registry, later)
    log = tmp_path / "log"
    with log.open("w") as stderr, serving(home_copy, stderr=stderr) as server, httpx.Client(base_url=server.url) as api:
        assert served_version(api) == good
        assert refusal(api.post("/models/promote", params={"version": later})) == (409, None)
        (home_copy / "models/live.json").write_text(f'{{"live": "{later}"}}')
        wait_until(lambda: f"Model {later} is damaged" in log.read_text())
        assert served_version(api) == good


def test_a_home_whose_only_model_is_damaged_gets_one_message(home_copy, registry):
    damage(registry, registry.live())
    done = polyrec("serve", "--home", home_copy, "--port", free_port(), check=False)
    assert done.returncode == 1
    assert "is damaged" in done.stderr and done.stderr.count("\n") == 1
