import signal
import socket
from urllib.parse import urlsplit

import pytest

from polyrec.core.home import Home
from tests.support.redis import wait_until
from tests.support.server import is_ready, polyrec, serving


def only_message(*words):
    done = polyrec("serve", *words, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


@pytest.mark.parametrize("exists", [False, True])
def test_an_untrained_home(tmp_path, exists):
    if exists:
        Home.create(tmp_path / "home")
    assert "polyrec train" in only_message("--home", tmp_path / "home")
    assert (tmp_path / "home").exists() == exists


def test_a_busy_port(trained_home):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        assert "--port" in only_message("--home", trained_home, "--port", holder.getsockname()[1])


def test_an_open_address_needs_a_key_or_a_guard(trained_home):
    # The port is held, so that nothing is exposed even if the refusal is broken.
    with socket.create_server(("127.0.0.1", 0)) as holder:
        words = ["--home", trained_home, "--host", "0.0.0.0", "--port", holder.getsockname()[1]]
        assert "POLYREC_ADMIN_KEY" in only_message(*words)
        assert "in use" in only_message(*words, "--guarded")


def test_sigterm_finishes_the_requests_in_flight(home_copy):
    body = b'{"events": [{"user_id": "late", "item_id": "p0001"}]}'
    head = b"POST /events HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
    with serving(home_copy) as server, socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as caller:
        caller.sendall(head)
        assert b"100 Continue" in caller.recv(1000)
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not is_ready(server.url))
        caller.sendall(body)
        assert caller.makefile("rb").read().endswith(b'{"accepted":1,"duplicates":0}')
        assert server.process.wait(60) == 0
