import httpx

from tests.support.server import serving

BODIES = [
    {},
    {"max_per": {"brand": 1}},
    {"filter": {"price": {"lte": 5}}},
    {"boost": [{"filter": {"category": "Yoga"}, "by": -1}], "pin": [{"item_id": "p0001", "position": 0}]},
    {"explain": True, "novelty": 0.5, "interests": {"0": 0}, "exclude": ["p0001"], "context": {"device": "phone"}},
]
REQUESTS = [
    ("POST", "/events", {"events": [{"user_id": "new", "item_id": item} for item in ("p0001", "unknown")]}),
    ("PUT", "/items", {"items": [{"item_id": "new", "title": "Jug", "category": "Coffee", "group_id": "jugs"}]}),
    *(("POST", f"/recommend?user_id={user}&lambda=5", body) for user in ("u1", "new", "") for body in BODIES),
    ("POST", "/recommend", {"attributes": {"area": "city"}}),
    ("POST", "/similar?item_id=p0001", {}),
    ("POST", "/trending", {}),
    ("POST", "/rank?user_id=u1", {"item_ids": ["p0001", "p0002"]}),
    ("POST", "/interests?user_id=u1", {}),
    ("POST", "/explain?user_id=u1&item_id=p0001", {}),
    ("GET", "/items/search?q=mat", None),
]


def test_no_request_waits_for_a_kernel(home_copy, tmp_path):
    """Numba compiles on the event loop, so after an upgrade that would hold up every request for seconds."""
    trace, variables = tmp_path / "kernels.txt", {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    with trace.open("w") as out, serving(home_copy, env=variables, stdout=out) as server:
        at_start = trace.read_text()
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as api:
            for method, path, body in REQUESTS:
                api.request(method, path, json=body).raise_for_status()
    assert "[cache]" in at_start
    assert trace.read_text().removeprefix(at_start) == ""
