"""Chromium under Playwright, for tests marked `outside`. conftest.py offers its fixtures `chromium` and `visit`."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import pytest

WIDE = {"width": 1280, "height": 900}
NARROW = {"width": 390, "height": 844}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@dataclass
class Visit:
    """A page in a profile of its own, and all that it has done."""

    page: Any
    requests: list[str] = field(default_factory=list)
    """Every URL that it asked for, its own first."""
    errors: list[str] = field(default_factory=list)
    """Uncaught exceptions, and errors on the console."""
    dialogs: list[str] = field(default_factory=list)

    @property
    def scrolls_sideways(self):
        return self.page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "chromium is not on PATH. On Debian: apt-get install chromium"
    # Chromium will not start in its sandbox as root. Playwright passes --no-sandbox unless it is told otherwise.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS, chromium_sandbox=not is_root)


@contextmanager
def visiting(browser, url, *, viewport=WIDE, color_scheme="light", **options):
    """`options` are those of Playwright's `new_context`."""
    with browser.new_context(viewport=viewport, color_scheme=color_scheme, **options) as context:
        seen = Visit(page := context.new_page())
        page.on("request", lambda request: seen.requests.append(request.url))
        page.on("pageerror", lambda error: seen.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and seen.errors.append(message.text))
        page.on("dialog", lambda dialog: (seen.dialogs.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        yield seen


# Playwright keeps an event loop running, under which another test's asyncio.run would fail.
@pytest.fixture
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def visit(chromium):
    """visit(url, viewport=NARROW, color_scheme="dark") gives a Visit."""
    with ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(visiting(chromium, url, **options))
