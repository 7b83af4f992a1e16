import pytest

from polyrec.core.settings import Settings
from polyrec.service.http.access import Guard, Role, route_of
from polyrec.service.http.errors import RequestError

KEYS = {"read_key": "r", "write_key": "w", "admin_key": "a"}


def outcome(settings, method, path, **headers):
    headers = {name.encode(): value.encode() for name, value in ({"host": "127.0.0.1:8000"} | headers).items()}
    try:
        return Guard(Settings(**settings)).admit(method, route_of(path), headers)
    except RequestError as error:
        return error.status


@pytest.mark.parametrize(
    ("method", "path", "outcomes"),
    [
        ("GET", "/ready", [Role.NONE, Role.READ, Role.WRITE, Role.ADMIN]),
        ("HEAD", "/static/js/app.js", [Role.NONE, Role.READ, Role.WRITE, Role.ADMIN]),
        ("POST", "/recommend", [401, Role.READ, Role.WRITE, Role.ADMIN]),
        ("GET", "/metrics", [401, Role.READ, Role.WRITE, Role.ADMIN]),
        ("POST", "/events", [401, 403, Role.WRITE, Role.ADMIN]),
        ("PUT", "/users", [401, 403, Role.WRITE, Role.ADMIN]),
        ("HEAD", "/users", [401, 403, 403, Role.ADMIN]),
        ("DELETE", "/users", [401, 403, 403, Role.ADMIN]),
        ("POST", "/experiments", [401, 403, 403, Role.ADMIN]),
        ("GET", "/not-in-the-table", [401, 403, 403, Role.ADMIN]),
    ],
)
def test_each_key_includes_the_one_before(method, path, outcomes):
    assert [outcome(KEYS, method, path, authorization=f"Bearer {key}") for key in "xrwa"] == outcomes


def test_one_key_closes_every_route():
    assert outcome({}, "DELETE", "/users") is Role.ADMIN
    assert outcome({"read_key": "r"}, "DELETE", "/users") == 401
    assert outcome({"read_key": "r"}, "DELETE", "/users", authorization="Bearer r") == 403
    assert outcome({"admin_key": "a"}, "POST", "/recommend") == 401


def test_a_key_used_twice_has_the_stronger_role():
    assert outcome({"read_key": "k", "admin_key": "k"}, "GET", "/users", authorization="bearer k") is Role.ADMIN


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer  ", "Basic a", "a", "Bearer é"])
def test_a_malformed_key_is_a_missing_one(authorization):
    assert outcome(KEYS | {"write_key": " "}, "POST", "/recommend", authorization=authorization) == 401


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("localhost:8000", Role.ADMIN),
        ("[::1]:8000", Role.ADMIN),
        ("Recs.Example.com", Role.ADMIN),
        ("a.internal:80", Role.ADMIN),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("127.0.0.1.other.example", 403),
        ("", 403),
    ],
)
def test_host_names(host, expected):
    assert outcome({"allowed_hosts": "recs.example.com:443,*.internal"}, "GET", "/models", host=host) == expected


def test_probes_and_programs_with_a_key_may_use_any_host_name():
    assert outcome({}, "GET", "/ready", host="api") is Role.ADMIN
    assert outcome(KEYS, "POST", "/recommend", host="api", authorization="Bearer r") is Role.READ
    assert outcome(KEYS, "POST", "/recommend", host="api", authorization="Bearer r", origin="http://api") == 403


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("http://127.0.0.1:8000", Role.ADMIN),
        ("https://board.example", Role.ADMIN),
        ("http://board.example", 403),
        ("http://127.0.0.1:3000", 403),
        ("null", 403),
    ],
)
def test_origins(origin, expected):
    assert outcome({"allowed_origins": "https://board.example/"}, "POST", "/events", origin=origin) == expected
