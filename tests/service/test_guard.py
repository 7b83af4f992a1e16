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


def test_a_head_request_needs_the_key_of_its_get_and_an_unlisted_route_the_admin_key():
    assert outcome(KEYS, "HEAD", "/static/js/app.js") is Role.NONE
    assert outcome(KEYS, "HEAD", "/users", authorization="Bearer w") == 403
    assert outcome(KEYS, "GET", "/not-in-the-table", authorization="Bearer w") == 403


def test_the_public_key_must_be_no_secret():
    for secret in ("admin_key", "read_key", "token_secret"):
        with pytest.raises(ValueError, match=secret):
            Settings(public_key="same", **{secret: "same "})


def test_without_keys_the_public_key_opens_no_other_origin():
    guard = Guard(Settings())
    assert guard.admit("POST", "/events", {}, b"key=any") is Role.PUBLIC
    with pytest.raises(RequestError, match="POLYREC_PUBLIC_KEY"):
        guard.admit("POST", "/events", {b"origin": b"https://other.example"}, b"key=any")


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
