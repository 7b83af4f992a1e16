"""Every route with every key."""

import pytest

from tests.service.calls import ROLES, key, ok

ANYONE = "none public monitor read write admin"
MONITORS, READERS, WRITERS = "monitor read write admin", "read write admin", "write admin"
ADMITTED = {
    **dict.fromkeys(["GET /health", "GET /ready", "GET /key"], ANYONE),
    **dict.fromkeys(["GET /metrics", "GET /stats", "GET /models", "GET /models/report", "GET /experiments"], MONITORS),
    **dict.fromkeys(["POST /recommend", "POST /similar", "POST /trending", "POST /rank"], f"public {READERS}"),
    "POST /recommend/batch": f"public {READERS}",
    **dict.fromkeys(["GET /interests", "POST /interests", "POST /explain", "GET /placements"], READERS),
    **dict.fromkeys(["GET /items", "GET /items/search", "GET /items/fields"], READERS),
    **dict.fromkeys(["POST /events", "POST /users/merge"], f"public {WRITERS}"),
    **dict.fromkeys(["POST /events/segment", "PUT /items", "DELETE /items", "PUT /users"], WRITERS),
    **dict.fromkeys(["PUT /placements", "DELETE /placements"], WRITERS),
    **dict.fromkeys(["GET /users", "DELETE /users", "POST /experiments", "DELETE /experiments"], "admin"),
    **dict.fromkeys(["POST /models/promote", "POST /models/rollback"], "admin"),
}


def test_the_table_has_every_route(production):
    paths = ok(production.get("/openapi.json"))["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == ADMITTED.keys()


@pytest.mark.parametrize("route", ADMITTED)
def test_a_route_admits_these_keys_and_no_other(production, route):
    """A key that is admitted meets the unknown parameter next, so that nothing is changed."""
    (method, path), admitted = route.split(), ADMITTED[route].split()
    statuses = {
        role: production.request(method, f"{path}?unknown=1", headers=key(role)).status_code for role in ANYONE.split()
    }
    passed = 200 if "none" in admitted else 422
    assert statuses == {role: passed if role in admitted else 401 if role == "none" else 403 for role in statuses}


@pytest.mark.parametrize("path", ["/", "/docs", "/openapi.json", "/static/icon.svg"])
def test_pages_need_no_key(production, path):
    assert production.get(path, headers=key("none")).status_code == 200


def test_a_caller_learns_which_key_it_holds_and_which_it_needs(production):
    for role in ("none", *ROLES):
        assert ok(production.get("/key", headers=key(role))) == {"role": role, "open": False}
    missing, weak = production.get("/stats", headers=key("none")), production.put("/items", headers=key("read"))
    assert (missing.json()["error"]["needs"], weak.json()["error"]["needs"]) == ("monitor", "write")
    assert missing.headers["www-authenticate"] == "Bearer"


def test_only_the_public_key_is_taken_from_the_query(production):
    assert ok(production.get("/key?key=public-secret"))["role"] == "public"
    assert production.get("/models?key=admin-secret", headers=key("none")).status_code == 401
