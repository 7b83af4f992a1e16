from ipaddress import ip_network

import pytest

from polyrec.service.http.client_address import client_address
from polyrec.service.runtime import rate_limit
from polyrec.service.runtime.rate_limit import RateLimit


def address(peer, *forwarded, trusted=("10.0.0.0/8",)):
    scope = {"client": (peer, 1), "headers": [(b"x-forwarded-for", line.encode()) for line in forwarded]}
    return client_address(scope, list(map(ip_network, trusted)))


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", ["192.0.2.2"], "192.0.2.1"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["192.0.2.9, 192.0.2.2, 10.0.0.2"], "192.0.2.2"),
        ("::ffff:10.0.0.1", ["192.0.2.9", "192.0.2.2:5000"], "192.0.2.2"),
        ("10.0.0.1", ["[2001:db8::1]:5000"], "2001:db8::2"),
    ],
)
def test_the_client_is_the_nearest_hop_that_is_not_trusted(peer, forwarded, client):
    assert address(peer, *forwarded) == address(client, trusted=()) != address("192.0.2.9")


def test_workers_share_an_allowance_that_comes_back_with_time(tmp_path, monkeypatch):
    monkeypatch.setattr(rate_limit, "monotonic", lambda: now)
    now, one, other = 1000.0, RateLimit(tmp_path, 60), RateLimit(tmp_path, 60)
    assert [one.take("a", 40), other.take("a", 25), other.take("a", 20), one.take("a", 1)] == [0, 5, 0, 1]
    now += 10
    assert [one.take("a", 10), one.take("a", 1)] == [0, 1]
