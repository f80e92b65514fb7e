"""A real Chromium that reaches only this machine, and pages that report what goes wrong in them."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import (
    Browser,
    ConsoleMessage,
    Locator,
    Page,
    Request,
    expect,
    sync_playwright,
)

TIMEOUT_MS = 60_000
AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"

LAB_HOST = "lab-server.test"
"""A name for the loopback address. Unlike localhost, browsers treat it as an insecure origin."""


@contextmanager
def chromium() -> Iterator[Browser]:
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not on PATH. Install it with: apt-get install chromium")
    expect.set_options(timeout=TIMEOUT_MS)
    rules = f"MAP {LAB_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    arguments = [
        "--disable-background-networking",
        "--disable-gpu",
        "--no-proxy-server",
        f"--host-resolver-rules={rules}",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=arguments)
        yield browser
        browser.close()


class Visits:
    """Opens pages, and notes every script error and every request that leaves their server."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._problems: list[str] = []
        self._expected: list[str] = []

    def __call__(
        self, server: Any, path: str = "", *, token: str | None = None, **context: Any
    ) -> Page:
        """`path` of a server, signed in through its login link, by default with its admin token.

        `server` has a `url` and a `token`. `context` is for Playwright's `new_context`.
        """
        page = self.blank(server.url, **context)
        query = {"token": token or server.token, "next": f"{urlsplit(server.url).path}/{path}"}
        page.goto(f"{server.url}/login?{urlencode(query)}")
        return page

    def blank(self, url: str, **context: Any) -> Page:
        """A page that has not signed in, and may ask only for addresses under `url`."""
        defaults = {"viewport": {"width": 1360, "height": 900}, "base_url": f"{url}/"}
        page = self._browser.new_context(**defaults | context).new_page()
        page.set_default_timeout(TIMEOUT_MS)

        def on_request(request: Request) -> None:
            if not request.url.startswith((f"{url}/", "blob:", "data:")):
                self._problems.append(f"A request left {url}: {request.url}")

        def on_console(message: ConsoleMessage) -> None:
            if message.type == "error":
                self._problems.append(f"{message.text} ({message.location['url']})")

        page.context.on("request", on_request)
        page.on("console", on_console)
        page.on("pageerror", lambda error: self._problems.append(error.stack or error.message))
        return page

    def allow(self, pattern: str) -> None:
        """Expect console errors that match, such as 'status of 400' where a test provokes one."""
        self._expected.append(pattern)

    def close(self) -> list[str]:
        """Close the pages, and return the problems that no one expected."""
        problems = [
            problem
            for problem in self._problems
            if not any(re.search(pattern, problem) for pattern in self._expected)
        ]
        for context in self._browser.contexts:
            context.close()
        return problems


def serious_findings(page: Page) -> list[str]:
    """What axe-core rates as serious or critical in the page as it now stands."""
    if not AXE.exists():
        pytest.skip("axe-core is not installed. Install it with: npm ci")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    report = page.evaluate("axe.run({resultTypes: ['violations']})")
    return [
        f"{violation['id']}: {node['html'][:160]} {node['failureSummary']}"
        for violation in report["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


def drop(zone: Locator, *paths: Path) -> None:
    """Drag files or folders from the disk onto an element, as the desktop would."""
    zone.scroll_into_view_if_needed()
    box = zone.bounding_box()
    assert box
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    session = zone.page.context.new_cdp_session(zone.page)
    for stage in ("dragEnter", "dragOver", "drop"):
        event = {"type": stage, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        session.send("Input.dispatchDragEvent", event)


def overflows_sideways(page: Page) -> bool:
    return bool(
        page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
    )
