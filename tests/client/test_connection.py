import http.server
import threading
import time

import pytest

from rewardboard import connection
from rewardboard.errors import Unavailable


@pytest.fixture
def slow_site():
    """Some other web server, which takes its time to answer with a page."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(1)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html>")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as site:
        threading.Thread(target=site.handle_request, daemon=True).start()
        yield f"127.0.0.1:{site.server_port}"


def test_an_answer_may_take_longer_than_connecting_may(slow_site, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.5)
    assert connection.Connection(slow_site, None).request("GET", "me") == b"<html>"


def test_another_kind_of_server_is_recognised(slow_site):
    with pytest.raises(Unavailable, match="did not answer as a Rewardboard server"):
        connection.Connection(slow_site, None).get("me", dict)


def test_the_homes_token_is_not_offered_to_another_machine(tmp_path):
    home = connection.Home(tmp_path)
    home.create()
    token = home.ensure_token()

    assert connection.Address(home, "http://127.0.0.1:1", None).connect().token == token
    assert connection.Address(home, "http://lab.test", None).connect().token is None
