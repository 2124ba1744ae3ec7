import pytest

from evalpipe_tests import drafter, reporting
from evalpipe_tests.browser import NARROW, WIDE
from evalpipe_tests.folders import Folder
from evalpipe_tests.reporting import decide, page_of

pytestmark = pytest.mark.outside

MARKUP = '</script><script>alert(1)</script><img src="x.png" onerror="alert(2)"><!--<script>'


@pytest.fixture(scope="module")
def blocked(tmp_path_factory):
    """The page's URL, and the worst item in the language that fell, as SQL finds it, and the verdict."""
    folder = Folder(tmp_path_factory.mktemp("blocked"))
    with reporting.judge() as endpoint:
        reporting.write(folder, endpoint, 200, intents=5, languages=6, dimensions=8)
        folder.json("freeze")
        answer = decide(folder, "v2")
    assert answer["verdict"] == "block"
    fell = folder.sql("from regressions where dimension = 'd0' and stratum like '%language=l1' order by change")
    return page_of(folder).as_uri(), fell, answer


@pytest.mark.parametrize("viewport", [WIDE, NARROW])
def test_the_worst_item_is_one_click_from_the_verdict(blocked, visit, viewport):
    url, fell, _ = blocked
    seen = visit(url, viewport=viewport)
    assert not seen.scrolls_sideways
    seen.page.get_by_role("button", name="See the items").first.click()

    first = seen.page.locator("article").first
    [shown] = [one for one in fell if one["item_id"] in first.inner_text()]
    assert shown["change"] == fell[0]["change"] == -1
    assert first.locator(".baseline pre").inner_text() == shown["baseline_output"]
    assert first.locator(".candidate pre").inner_text() == shown["output"]
    assert f"broken {reporting.ANCHORS['broken']}" in first.inner_text()
    assert reporting.CURT in first.inner_text()
    assert first.bounding_box()["y"] < viewport["height"] / 2
    assert seen.page.locator("#found").inner_text().startswith(f"{len(fell)} of ")
    assert (seen.requests, seen.errors) == ([url], [])


def test_filters_search_and_paging_list_what_they_say(blocked, visit):
    page = visit(blocked[0]).page
    page.get_by_role("button", name="All items").click()
    assert page.locator("article").count() == 20
    page.get_by_role("button", name="Show more").click()
    assert page.locator("article").count() == 40

    page.get_by_label("Dimension").select_option("baseline:d1")
    for show, sign in (("Better", "▲ d1"), ("Worse", "▼ d1")):
        page.get_by_role("radio", name=show).check()
        titles = page.locator("article h3").all_inner_texts()
        assert titles
        assert all(sign in title for title in titles)
    page.get_by_role("radio", name="Missing").check()
    [pairs] = [cell["total"] for cell in blocked[2]["cells"] if (cell["dimension"], cell["scope"]) == ("d1", "overall")]
    assert page.locator("#found").inner_text() == f"0 of {pairs} items."
    page.get_by_role("radio", name="Different").check()
    assert page.locator("#found").inner_text() == f"{pairs} of {pairs} items."
    page.get_by_label("Dimension").select_option("")
    page.get_by_label("Search").fill(blocked[1][0]["input"].upper())
    assert blocked[1][0]["item_id"] in page.locator("article").inner_text()


def test_the_keyboard_reaches_a_cells_items_and_comes_back(blocked, visit):
    page = visit(blocked[0]).page
    page.locator(".heat button").first.focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    group = page.locator(":focus").get_attribute("data-group")
    page.keyboard.press("Enter")
    assert group.startswith("intent=")
    assert [page.locator(f"[name={name}]").input_value() for name in ("comparison", "group")] == ["baseline:d1", group]
    page.keyboard.press("Escape")
    assert page.locator(":focus").get_attribute("data-group") == group
    page.keyboard.press("Tab")
    assert not page.locator(".heat button:focus").count()


@pytest.mark.parametrize("viewport", [WIDE, NARROW])
def test_each_point_of_the_forest_plot_lies_in_its_row_and_on_its_side_of_zero(blocked, visit, viewport):
    page = visit(blocked[0], viewport=viewport).page
    chart = page.locator("#scores svg:visible")
    dots = sorted((dot.bounding_box() for dot in chart.locator("circle").all()), key=lambda box: box["y"])
    zero = chart.locator(".axis.x .guides .major.line").bounding_box()["x"]
    rows = page.locator("#scores .row").all()
    assert len(rows) > 8
    for dot, row in zip(dots, rows, strict=True):
        box, change = row.bounding_box(), float(row.locator(".figure b").inner_text().replace("−", "-"))
        assert box["y"] < dot["y"] < box["y"] + box["height"] - dot["height"]
        assert change * (dot["x"] + dot["width"] / 2 - zero) >= 0


def test_markup_in_users_text_stays_text_and_nothing_is_loaded(folder, visit):
    rows = [
        row | {"input": f"{MARKUP} {row['input']}", "language": MARKUP + row["language"]} for row in drafter.requests()
    ]
    anchors = {"broken": f"Rude {MARKUP}", "held": f"Polite {MARKUP}"}
    drafter.write(folder, rows, rubric={"tone": {"question": MARKUP, "anchors": anchors}})
    folder.write("app.py", drafter.APP.replace('item.language == "tr"', 'item.language.endswith("tr")'))
    folder.json("freeze")
    decide(folder, "bad_in_turkish")
    seen = visit(url := page_of(folder).as_uri())
    page = seen.page
    assert "<script>alert(1)" in page.locator(".reasons").inner_text()
    page.get_by_role("button", name="See the items").first.click()
    assert page.locator("article .candidate pre").first.inner_text().startswith(f"bad at {MARKUP}")
    assert f"Rude {MARKUP}" in page.locator("article").first.inner_text()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert (seen.dialogs, seen.errors, seen.requests) == ([], [], [url])


def test_a_failed_check_leads_to_its_items(frozen, visit):
    decide(frozen, "raises")
    seen = visit(page_of(frozen).as_uri())
    seen.page.get_by_role("button", name="See the items").first.click()
    assert "no draft" in seen.page.locator("article").first.inner_text()
    assert seen.page.locator("#found").inner_text() == "70 of 70 items."
    assert not seen.page.get_by_role("radio", name="Worse").count()
    assert not seen.errors


@pytest.mark.parametrize("candidate", ["worse_later", "bad_in_rare"])
def test_a_block_from_the_reserve_leads_to_its_items_and_each_cell_lists_the_pairs_that_it_counts(
    gated, visit, candidate
):
    folder, answer = gated(candidate)
    seen = visit(page_of(folder).as_uri())
    page, reason = seen.page, answer["reasons"][0]
    page.get_by_role("button", name="See the items").first.click()
    assert page.locator("[name=group]").input_value() == reason["group"]
    fell, _, pairs, _ = page.locator("#found").inner_text().split()
    assert f"({pairs} pairs)" in reason["message"]
    assert int(fell) >= 7
    marked = page.locator("article", has=page.locator(".badge", has_text="reserve")).first
    assert marked.locator(".baseline pre").inner_text().startswith("good old reply")
    assert marked.locator(".candidate pre").inner_text().startswith("bad to")
    assert "broken It is rude." in marked.inner_text()
    page.keyboard.press("Escape")

    page.get_by_role("button", name="See the falls").click()
    assert page.locator("#found").inner_text().startswith(f"{len(answer['falls'][0]['items'])} of ")
    page.keyboard.press("Escape")
    for cell in answer["cells"]:
        page.locator(f'.heat button[data-group="{cell["group"] or "overall"}"]').click()
        assert page.locator("#found").inner_text().endswith(f" of {cell['total']} items.")
        page.keyboard.press("Escape")
    assert not seen.errors
