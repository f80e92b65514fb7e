import http.server
import threading
import time

import pytest

from rewardboard import connection
from rewardboard.errors import LimitExceeded, Unavailable


@pytest.fixture
def site():
    """Some other web server. A path ends with the status to answer, or asks it to be slow."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if "slow" in self.path:
                time.sleep(1)
            self.send_response(int(self.path[-3:]))
            self.end_headers()
            self.wfile.write(b"<html>")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as site:
        threading.Thread(target=site.handle_request, daemon=True).start()
        yield connection.Connection(f"127.0.0.1:{site.server_port}", None)


def test_an_answer_may_take_longer_than_connecting_may(site, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.5)
    assert site.request("GET", "slow/200") == b"<html>"


@pytest.mark.parametrize(
    ("status", "error", "text"),
    [
        ("200", Unavailable, "did not answer as a Rewardboard server"),
        ("400", Unavailable, "Check REWARDBOARD_URL"),
        ("413", LimitExceeded, "proxy's limit"),
    ],
)
def test_another_kind_of_server_is_recognised(site, status, error, text):
    with pytest.raises(error, match=text):
        site.get(status, dict)


def test_the_homes_token_is_not_offered_to_another_machine(tmp_path):
    home = connection.Home(tmp_path)
    home.create()
    token = home.ensure_token()

    assert connection.Address(home, "http://127.0.0.1:1", None).connect().token == token
    assert connection.Address(home, "http://lab.test", None).connect().token is None
