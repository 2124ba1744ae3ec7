"""The report on a large set: how soon it is written, and how soon its worst item is on the screen."""

import time

from evalpipe_tests import reporting
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scaled, scratch
from evalpipe_tests.browser import launched, visiting

DIMENSIONS = 4
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def seconds_in_the_browser(file):
    """From asking for the page to its worst item being painted, and then from a search to its result."""
    with launched() as browser, visiting(browser, "about:blank") as seen:
        page, started = seen.page, time.perf_counter()
        page.goto(file.as_uri())
        page.locator(".reasons button").first.click()
        page.locator("article").first.get_by_text(reporting.CURT).wait_for()
        page.evaluate(PAINTED)
        usable = time.perf_counter() - started

        page.locator("select[name=group]").select_option("")
        started = time.perf_counter()
        page.get_by_label("Search").fill("no such words")
        page.locator("article").first.wait_for(state="detached")
        page.evaluate(PAINTED)
        return usable, time.perf_counter() - started


def measure():
    count = scaled(5000)
    with scratch() as folder:
        with reporting.judge() as endpoint:
            reporting.write(folder, endpoint, count, intents=10, languages=6, dimensions=DIMENSIONS)
            evalpipe(folder, "freeze")
            evalpipe(folder, "gate", "v2", statuses=(1,))
        written, file = evalpipe(folder, "report"), folder.root / "report.html"
        usable, searched = seconds_in_the_browser(file)
        return [
            Figure(f"`report` on {count:,} items, 60 strata and {DIMENSIONS} dimensions", written.seconds, "s", 3),
            Figure("Its CPU time", written.cpu_seconds, "s"),
            Figure("Its file", file.stat().st_size / 1e6, "MB"),
            Figure("From opening it in Chromium to reading the worst item", usable, "s", 2),
            Figure("The first search of every item", searched, "s"),
        ]
