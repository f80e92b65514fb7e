import psutil
import pytest

from tests.support.server import clean_environment, run_cli


def test_the_server_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("flags", "home", "cause"),
    [
        ("--port {port}", "home", "is in use"),
        ("--port 0", "file/home", "REWARDBOARD_HOME"),
        ("--public-url lab", "home", "https://host"),
    ],
)
def test_a_server_that_cannot_start_says_why_in_one_line(server, tmp_path, flags, home, cause):
    (tmp_path / "file").touch()
    env = clean_environment(REWARDBOARD_HOME=tmp_path / home)

    result = run_cli("serve", *flags.format(port=server.port).split(), env=env)

    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert cause in result.stderr
