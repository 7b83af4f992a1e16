import resource

import httpx

from tests.service.calls import item_ids, metric, ok
from tests.support.redis import running_redis, wait_until
from tests.support.server import serving


def add_event(api):
    return api.post("/events", json={"events": [{"user_id": "u1", "item_id": "p0001"}]})


def is_degraded(api):
    return ok(api.post("/recommend?user_id=u1"))["degraded"]


def test_a_frozen_or_stopped_redis_gives_degraded_lists_then_recovery(home_copy):
    def check_outage():
        body = {"history": ["p0001"], "pin": [{"item_id": "p0002"}]}
        response = api.post("/recommend?user_id=u1", json=body)
        assert (ok(response)["degraded"], ok(response)["strategy"], len(item_ids(response))) == (True, "history", 10)
        assert "p0002" not in item_ids(response)
        for refused in (add_event(api), api.get("/users?user_id=u1"), api.delete("/items?item_id=p0003")):
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert ok(api.get("/ready"))["degraded"]

    def check_recovery():
        wait_until(lambda: not is_degraded(api) and add_event(api).status_code == 200)

    with (
        running_redis() as redis,
        serving(home_copy, env={"POLYREC_STORE_URL": redis.url}) as server,
        httpx.Client(base_url=server.url, timeout=60) as api,
    ):
        check_recovery()
        ok(api.delete("/items?item_id=p0002"))
        wait_until(lambda: not is_degraded(api))
        with redis.frozen():
            check_outage()
        check_recovery()
        redis.kill()
        check_outage()
        assert metric(api, "polyrec_degraded_total") >= 2
        redis.start()
        check_recovery()


def test_a_full_disk_refuses_writes_and_still_gives_lists(home_copy):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22))

    with serving(home_copy, preexec_fn=limit_file_size) as server, httpx.Client(base_url=server.url, timeout=60) as api:
        users = [{"user_id": f"big{number}", "note": "x" * 100_000} for number in range(50)]
        assert api.put("/users", json={"users": users}).status_code == 503
        assert api.get("/users?user_id=big0").status_code == 404
        assert not is_degraded(api)
