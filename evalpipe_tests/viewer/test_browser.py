"""The viewer in Chromium: every view, by keyboard, on a phone, in the dark, and with hostile text."""

import json

import pytest
from playwright.sync_api import expect

from evalpipe.labels.run import notes
from evalpipe_tests import drafter
from evalpipe_tests.browser import NARROW, WIDE
from evalpipe_tests.reporting import decide

pytestmark = pytest.mark.outside

HOSTILE = (
    "</textarea></title></script></style><body>\"'><img src=x onerror=alert(1)><script>alert(2)</script>"
    "[click](javascript:alert(3)) ![seen](/beacon.png) {{ 7 * 7 }} " + "w" * 200
)
HOSTILE_APP = f"""
HOSTILE = {HOSTILE!r}

def first(item):
    return "good " + HOSTILE

def second(item):
    if item.input.endswith("1"):
        raise ValueError(HOSTILE)
    calls = [{{"name": HOSTILE, "arguments": {{HOSTILE: HOSTILE}}}}]
    return {{"output": "bad " + HOSTILE, "context": [HOSTILE], "tool_calls": calls, "cost_usd": 0.01}}

def label(item, output, dimension):
    return {{"label": "held" if output.startswith("good") else "broken", "reason": HOSTILE}}
"""


def each_view(page):
    """Go to each view by its link, and yield its name."""
    views = page.get_by_role("navigation", name="Views")
    for name, inner in (("History", None), ("Verdicts", "report"), ("Items", "item"), ("Choose", None)):
        views.get_by_role("link", name=name).click()
        expect(views.locator("[aria-current]")).to_have_text(name)
        page.wait_for_load_state()
        yield name
        if inner:
            with page.expect_navigation():
                page.locator(".stop").first.click()
            yield inner


def press(page, key):
    """Press a key that leads to another page, and wait for that."""
    with page.expect_navigation():
        page.keyboard.press(key)


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("(element) => element === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {target}")


def brightness(page, name):
    colour = page.evaluate(f"getComputedStyle(document.body).{name}")
    return sum(map(int, colour.strip("rgb()").split(","))) / 3


def test_every_view_fits_a_desk_and_a_phone_in_light_and_dark_and_has_an_address(past, serve, visit):
    _, link = serve(past, "--token")
    for viewport, scheme in ((WIDE, "light"), (NARROW, "dark")):
        seen = visit(link, viewport=viewport, color_scheme=scheme)
        page, addresses = seen.page, set()
        expect(page.get_by_role("heading", level=1)).to_have_text("5 attempts")
        # The first request is refused, since it does not carry the token yet.
        assert len(seen.errors) == 1
        assert "#" not in page.url
        for name in each_view(page):
            assert not seen.scrolls_sideways, name
            is_dark = brightness(page, "backgroundColor") < 40 and brightness(page, "color") > 200
            assert is_dark == (scheme == "dark"), name
            addresses.add(page.url)
            before = page.locator("main").inner_text()
            page.reload()
            assert page.locator("main").inner_text() == before, name
        assert (len(addresses), len(seen.errors)) == (6, 1)
        assert all(request.startswith(link.partition("#")[0]) for request in seen.requests)
    expect(visit(link.partition("#")[0]).page.get_by_role("heading")).to_have_text("This viewer needs its link")


def test_the_keyboard_alone_goes_from_a_blocked_attempt_to_a_note_and_a_pin(project, serve, visit):
    seen = visit(serve(project, "--rater", "ana")[1])
    page, keys = seen.page, seen.page.keyboard
    keys.type("jjj")
    expect(page.locator(":focus")).to_have_text("bot #2")
    press(page, "Enter")
    tab_to(page, page.get_by_role("link", name="Fell"))
    press(page, "Enter")
    keys.type("/question")
    press(page, "Enter")
    table, asked = page.url, page.locator(".stop").all_inner_texts()
    assert "show=fell" in table
    assert page.locator("td.fell").count() == len(asked) > 10

    keys.press("j")
    press(page, "Enter")
    press(page, "j")
    expect(page.locator(".asked")).to_contain_text(asked[1])
    expect(page.locator(".given h2").first).to_have_text("bot #2")
    tab_to(page, page.get_by_text("Leave a note").first)
    for key in ("Enter", "Tab"):
        keys.press(key)
    keys.type("just too curt")
    for key in ("Tab", "ArrowDown", "ArrowDown", "Tab"):
        keys.press(key)
    press(page, "Enter")
    expect(page.locator(".note")).to_have_text("ana bad just too curt")

    tab_to(page, page.get_by_text("Pin this item"))
    for key in ("Enter", "Tab"):
        keys.press(key)
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("It is pinned")
    case = json.loads((project.root / "cases.jsonl").read_text(encoding="utf-8").splitlines()[-1])
    assert (case["input"], case["pinned"]) == (asked[1], True)
    press(page, "u")
    assert page.locator(".stop").all_inner_texts() == asked

    page.locator(".stop").first.click()
    page.get_by_text("Leave a note").first.click()
    page.get_by_label("Note on bot #2").fill("Once.")
    page.get_by_role("button", name="Save the note").first.dblclick()
    expect(page.locator(".note")).to_have_text("ana Once.")
    assert [note.note for note in notes.load(project.project)] == ["just too curt", "Once."]
    assert not seen.errors


def test_hostile_text_stays_text_in_every_view(folder, serve, visit):
    rows = [
        row
        | {"input": f"{HOSTILE} {row['input']}", "context": HOSTILE, "language": '"><img/src=x>', "id": f"<b>{number}"}
        for number, row in enumerate(drafter.requests(60))
    ]
    drafter.write(folder, rows, task_set={"size": 20, "strata": ["language"], "min_per_group": 5})
    folder.write("app.py", HOSTILE_APP)
    for version, baseline in (("first", "logged"), ("second", "previous")):
        folder.write("prompt.txt", f"{version} <img src=x onerror=alert(1)>")
        folder.configure(systems={"bot": {"python": f"app:{version}", "version": version, "prompt": "prompt.txt"}})
        if version == "first":
            folder.json("freeze")
        decide(folder, "bot", baseline)
    seen = visit(link := serve(folder)[1], viewport=NARROW)
    page, with_the_text = seen.page, set()
    for name in each_view(page):
        if name == "Items":
            page.get_by_label("Search").fill(HOSTILE)
            press(page, "Enter")
            expect(page.get_by_label("Search")).to_have_value(HOSTILE)
        if name == "item":
            page.get_by_text("Leave a note").first.click()
            page.get_by_label("Note on bot #2").fill(HOSTILE)
            with page.expect_navigation():
                page.get_by_role("button", name="Save the note").first.click()
            expect(page.locator(".note")).to_contain_text(HOSTILE)
        page.evaluate("document.querySelectorAll('details').forEach((folded) => (folded.open = true))")
        with_the_text |= {name} if "<img src=x onerror=alert(1)>" in page.locator("body").inner_text() else set()
        assert page.locator("img, main script, [onerror], [href^=javascript]").count() == 0, name
        assert not seen.scrolls_sideways, name
    assert with_the_text >= {"History", "Items", "item"}
    assert (seen.dialogs, seen.errors) == ([], [])
    assert all(request.startswith(link) and "/beacon" not in request.partition("?")[0] for request in seen.requests)
