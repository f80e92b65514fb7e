from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser

from tests.support.browser import Visits, chromium


# Playwright occupies the main thread's event loop, so it must not outlast the module that uses it.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser: Browser) -> Iterator[Visits]:
    """`visit(server, path)` gives a signed-in page. Script errors and stray requests then fail."""
    visits = Visits(browser)
    yield visits
    assert visits.close() == []
