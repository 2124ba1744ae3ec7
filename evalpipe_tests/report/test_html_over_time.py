"""A decision's page after more has happened: later judgments, releases, runs of `monitor`, and shadow evaluation."""

import polars as pl
import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.monitoring.run import monitor
from evalpipe.report.run import report
from evalpipe.shadow.run import shadow
from evalpipe.traffic.run import ingest
from evalpipe_tests import drafter
from evalpipe_tests.browser import NARROW
from evalpipe_tests.releasing import release
from evalpipe_tests.reporting import Page, decide, page_of

NO_GERMAN = """
def no_german(item):
    text = f"{'bad' if item.language == 'de' else 'good'} answer to {item.input}"
    return {"output": text, "context": [] if item.input.endswith("0") and item.language == "de" else ["page"]}
"""


def test_an_old_decisions_page_shows_no_judgment_that_was_stored_after_it(frozen, monkeypatch):
    down = 'return None if item.language == "tr" and __import__("os").environ["EVALPIPE_TEST_DOWN"] else "held" if'
    frozen.write("app.py", drafter.APP.replace('return "held" if', down))
    monkeypatch.setenv("EVALPIPE_TEST_DOWN", "yes")
    assert decide(frozen, "good")["verdict"] == "inconclusive"
    first, before = report.newest(frozen.project, None).decision_id, Page(page_of(frozen))
    assert "Next: supply what is missing" in before.text
    monkeypatch.setenv("EVALPIPE_TEST_DOWN", "")
    assert decide(frozen, "good")["verdict"] == "promote"
    assert Page(page_of(frozen, first)).source == before.source


@pytest.mark.outside
def test_a_releases_page_shows_the_last_run_of_monitor_before_the_next_release(frozen):
    runs = []
    for system, tag in (("good", "r1"), ("also_good", "r2")):
        assert release(frozen.project, system, tag)["verdict"] == "promote"
        for _ in range(2):
            monitor.run(frozen.project)
        runs.append(monitor.newest(frozen.project).monitored_at)
    shown = [report.gather(frozen.project, report.newest(frozen.project, tag))["monitored"] for tag in ("r1", "r2")]
    assert [run.monitored_at for run in shown] == runs


@pytest.fixture(scope="module")
def overruled(frozen_once, tmp_path_factory):
    """The gate has promoted no_german, and then shadow evaluation has blocked it. The project, and that block."""
    folder = frozen_once.copy_to(tmp_path_factory.mktemp("overruled"))
    folder.write("app.py", drafter.APP + NO_GERMAN)
    folder.configure(systems={"no_german": {"python": "app:no_german", "version": "1"}}, shadow={"size": 90})
    assert decide(folder, "no_german")["verdict"] == "promote"
    assert Page(page_of(folder)).text.startswith("Promote")
    later = drafter.requests(955, 1000) + drafter.requests(45, 9000, language="de")
    folder.write("logs/later.jsonl", [row | {"context": ["page"]} for row in later])
    ingest.run(folder.project)
    run = shadow.watch(folder.project, "no_german")
    run.draw()
    result = run.run(CallUsage())
    assert result.verdict == "block"
    return folder, result


@pytest.mark.outside
def test_a_block_in_shadow_heads_the_page_of_the_gates_promote(overruled):
    folder, result = overruled
    [block] = folder.sql("select decision_id from shadow_decisions")
    assert folder.json("report", "no_german")["blocked_in_shadow"]
    assert "block, no_german in shadow" in " ".join(folder.run("report", "no_german").out.split())
    page = Page(folder.root / "report.html")
    assert page.text.startswith("Block: no_german in shadow block")
    assert f"no_german may not ship {result.claim} Next: " in page.text
    assert "may go on to" not in page.text
    assert f"<code>evalpipe report {block['decision_id']}</code>" in page.markup
    assert folder.json("report", block["decision_id"])["verdict"] == "block"


@pytest.mark.outside
@pytest.mark.parametrize("as_release", [(), ("--release", "r1")])
def test_the_gate_does_not_promote_what_shadow_has_blocked_until_it_has_a_new_version(overruled, tmp_path, as_release):
    folder = overruled[0].copy_to(tmp_path / "project")
    [block] = folder.sql("select decision_id from shadow_decisions")
    gated = folder.run("gate", "no_german", *as_release, "--html", "gate.html", "--markdown", "gate.md")
    assert gated.status == 1
    assert (folder.root / "gate.md").read_text(encoding="utf-8").startswith("## BLOCK")
    assert f"evalpipe report {block['decision_id']}" in Page(folder.root / "gate.html").text
    folder.configure(systems={"no_german": {"python": "app:no_german", "version": "2"}})
    assert decide(folder, "no_german")["verdict"] == "promote"


@pytest.mark.outside
def test_a_backfill_changes_neither_the_verdict_before_a_block_in_shadow_nor_the_one_after(overruled, tmp_path):
    folder = overruled[0].copy_to(tmp_path / "project")
    assert decide(folder, "no_german")["verdict"] == "block"
    [judge] = folder.project.config.judges
    assert folder.json("backfill", judge)["changed"] == 0


@pytest.mark.outside
def test_a_shadow_verdict_leads_to_its_items_and_each_cell_lists_the_pairs_that_it_counts(overruled, visit):
    folder, result = overruled
    report.write_shadow(folder.project, result, file := folder.root / "shadow.html")
    seen = visit(file.as_uri(), viewport=NARROW, color_scheme="dark")
    page = seen.page
    page.get_by_role("button", name="See the items").first.press("Enter")
    first = page.locator("article").first
    assert first.locator(".candidate .answer").inner_text().startswith("bad answer to question 90")
    assert "broken It is rude." in first.inner_text()
    page.keyboard.press("Escape")
    assert {cell.dimension for cell in result.cells} == {"tone", "retrieval hit rate"}
    for cell in (cell for cell in result.cells if cell.total):
        its = f'[data-comparison="baseline:{cell.dimension}"][data-group="{cell.group or "overall"}"]'
        page.locator(f".heat button{its}").press("Enter")
        assert page.locator("#found").inner_text().endswith(f" of {cell.total} items."), cell
        page.keyboard.press("Escape")
    assert (seen.errors, seen.requests, seen.scrolls_sideways) == ([], [file.as_uri()], False)


@pytest.mark.outside
def test_a_shadow_verdict_whose_pairs_were_not_kept_says_so_and_lists_its_outputs(overruled, tmp_path):
    folder = overruled[0].copy_to(tmp_path / "project")
    store = folder.project.store
    [file] = store.files("shadow_decisions")
    rows = store.read("shadow_decisions")
    store.rewrite(file, rows.lazy().with_columns(grounds=pl.lit(None, pl.String)))
    store.path("pairs", rows["decision_id"][0]).unlink()
    page = Page(page_of(folder, rows["decision_id"][0]))
    assert "items were not kept" in page.text
    assert len(list(filter(None, page.data["outputs"]["candidate"]))) >= overruled[1].items
