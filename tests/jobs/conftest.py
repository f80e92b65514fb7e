import pytest

from tests.support.server import Server


@pytest.fixture(scope="package")
def queue(tmp_path_factory):
    """A server to which these tests bring their own workers, one module's at a time."""
    with Server(tmp_path_factory.mktemp("queue")) as running:
        yield running


@pytest.fixture(scope="package")
def impatient(tmp_path_factory):
    """A server with a short lease. Tests may kill it, if they start it again."""
    home = tmp_path_factory.mktemp("impatient")
    with Server(home, env={"REWARDBOARD_LEASE_SECONDS": 8}) as running:
        yield running
