"""Items as a browser lays them out: a real agent's transcripts, and text that runs from right to left."""

import json

import pytest

from evalpipe.display import html
from evalpipe.tasksets.output import Output
from evalpipe_tests.browser import NARROW, WIDE
from evalpipe_tests.reporting import decide, page_of

pytestmark = pytest.mark.outside


def test_the_report_and_the_labelling_page_show_a_turns_tool_call_beside_its_text(folder, shared_data, visit):
    def has_both(turn):
        return turn.get("tool_calls") and turn["content"]

    lines = (shared_data / "tau_airline/conversations.jsonl").read_text(encoding="utf-8").splitlines()
    whole = [conversation["messages"] for conversation in map(json.loads, lines)]
    steps = [turns[: place + 2] for turns in whole for place, turn in enumerate(turns) if has_both(turn)]
    folder.write("logs.jsonl", [{"id": f"r{n}", "input": turns, "output": "Done."} for n, turns in enumerate(steps)])
    folder.write("app.py", "def reply(item): return '**Booked.**'\ndef label(item, output, dimension): return 'yes'")
    folder.configure(
        logs={"path": "logs.jsonl"},
        task_set={"size": len(steps), "sealed_fraction": 0},
        rubric={"helps": {"question": "Does it help?", "anchors": {"no": "It does not.", "yes": "It does."}}},
        systems={"new": {"python": "app:reply", "version": "1"}},
        judges={"j1": {"python": "app:label"}},
    )
    folder.json("freeze")
    decide(folder, "new")
    tools = {turns[-2]["tool_calls"][0]["function"]["name"] for turns in steps}
    with folder.start("label", "--port", "0", "--json", "--rater", "ana", "--system", "new") as server:
        try:
            link = json.loads(server.stdout.readline())["links"]["ana"]
            for options in ({"viewport": WIDE}, {"viewport": NARROW, "color_scheme": "dark"}):
                report, labelling = visit(page_of(folder).as_uri(), **options), visit(link, **options)
                report.page.get_by_role("button", name="All items").press("Enter")
                labelling.page.locator(".judged-output").wait_for()
                output, pane = (labelling.page.locator(part).bounding_box() for part in (".judged-output", "#parts"))
                assert output["y"] + output["height"] <= pane["y"] + pane["height"]
                for seen, shown in ((report, report.page.locator("article").first), (labelling, labelling.page)):
                    last = shown.locator(".case > .turn").last
                    assert last.locator("> .text, > .formatted").inner_text()
                    assert last.locator(".call > .title code").inner_text() in tools
                    assert shown.locator(".answer strong").inner_text() == "Booked."
                    assert not (policy := shown.get_by_text("Airline Agent Policy")).is_visible()
                    shown.get_by_text("earlier turns").press("Enter")
                    assert policy.is_visible()
                    assert (seen.errors, seen.scrolls_sideways) == ([], False)
        finally:
            server.kill()


def test_each_paragraph_runs_in_the_direction_of_its_own_script(visit):
    page = visit("about:blank", viewport=NARROW).page
    starts = """(box) => ["مرحبا", "Hello"].map((word) => {
        const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT), range = new Range();
        while (!walker.nextNode().data.includes(word));
        const at = walker.currentNode.data.indexOf(word);
        range.setStart(walker.currentNode, at);
        range.setEnd(walker.currentNode, at + 1);
        return range.getBoundingClientRect().x;
    })"""
    for text in ("مرحبا!\n\nHello!", "Hello!\n\nمرحبا!", "Hello **you**!\n\nمرحبا!"):
        page.set_content(f"<style>{html.STYLESHEET.read_text(encoding='utf-8')}</style>{html.output(Output(text))}")
        arabic, english = page.locator(".answer").evaluate(starts)
        assert english < NARROW["width"] / 4 < NARROW["width"] * 3 / 4 < arabic, text
