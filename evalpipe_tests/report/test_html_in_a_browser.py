import json

import pytest

from evalpipe.report.html.page import SECTIONS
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
    assert first.locator(".baseline .answer").inner_text() == shown["baseline_output"]
    assert first.locator(".candidate .answer").inner_text() == shown["output"]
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
    assert page.locator("article .candidate .answer").first.inner_text().startswith(f"bad at {MARKUP}")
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
    assert marked.locator(".baseline .answer").inner_text().startswith("good old reply")
    assert marked.locator(".candidate .answer").inner_text().startswith("bad to")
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


@pytest.mark.parametrize(("viewport", "color_scheme"), [(WIDE, "light"), (NARROW, "dark")])
def test_the_page_opens_with_each_bound_against_its_tolerance_and_the_next_command(
    gated, visit, viewport, color_scheme
):
    for candidate, command in (("good", "evalpipe gate good --release"), ("worse_later", "evalpipe sql")):
        folder, answer = gated(candidate)
        seen = visit(page_of(folder).as_uri(), viewport=viewport, color_scheme=color_scheme)
        cells = {cell["group"] or "overall": cell for cell in answer["cells"] if cell["bound"] is not None}
        rows = seen.page.locator("header .bound-row").all()
        assert len(rows) + seen.page.locator("header .track i").count() == len(cells) > 2
        for row in rows:
            cell = cells[row.get_attribute("data-group")]
            share = row.locator(".fill").bounding_box()["width"] / row.locator(".track").bounding_box()["width"]
            assert share == pytest.approx(min(cell["bound"] / cell["tolerance"] / 2, 1), abs=0.01)
        step = seen.page.locator(".next code").first
        assert step.inner_text().startswith(command)
        assert step.bounding_box()["y"] < viewport["height"]
        assert not seen.scrolls_sideways


@pytest.mark.parametrize("width", [390, 720, 1280])
def test_every_link_in_the_bar_of_sections_is_in_view_and_hides_no_heading(blocked, visit, width):
    page = visit(blocked[0], viewport={"width": width, "height": 800}).page
    # As if the page had every section.
    add = "(bar, text) => bar.append(Object.assign(document.createElement('a'), { text }))"
    for title in set(SECTIONS.values()) - set(page.locator("nav a").all_inner_texts()):
        page.locator("nav div").evaluate(add, title)
    edge = page.get_by_role("button", name="All items").bounding_box()["x"]
    assert all((box := link.bounding_box())["x"] + box["width"] <= edge for link in page.locator("nav a").all())
    page.get_by_role("link", name="Groups").press("Enter")
    bar = page.locator("nav").bounding_box()
    assert page.locator("#groups h2").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_search_finds_turkish_letters_in_any_case_and_text_behind_escapes(folder, visit):
    rows = drafter.requests(60)
    rows[1]["input"], rows[2]["input"] = "İzmir 1", "ılık su 2"
    rows[3]["context"] = [json.dumps({"page": 'Köln & "Bonn"\nim Süden'})]
    drafter.write(folder, rows, task_set={"size": 60, "sealed_fraction": 0}).json("freeze")
    decide(folder, "good")
    page = visit(page_of(folder).as_uri()).page
    page.get_by_role("button", name="All items").press("Enter")
    for words, request in {"izmir": 1, "İZMİR": 1, "ILIK SU": 2, "ılık": 2, 'köln & "bonn" im': 3}.items():
        page.get_by_label("Search").fill(words)
        assert f"request r{request} " in page.locator("article").inner_text(), words
    page.get_by_label("Search").fill("class")
    assert not page.locator("article").count()


def test_a_classifiers_costliest_mistakes_come_first(folder, visit):
    rows = [row | {"output": str(n % 10 == 0)} for n, row in enumerate(drafter.requests(600))]
    folder.write("logs/first.jsonl", rows)
    folder.write("outcomes/all.jsonl", [{"id": row["id"], "fraud": row["output"] == "True"} for row in rows])
    folder.write("app.py", "def contrary(item): return int(item.input.split()[1]) % 10 != 0")
    folder.configure(
        logs={"path": "logs/*.jsonl", "join": "outcomes/*.jsonl"},
        task_set={"size": 100, "strata": ["outcome", "language"], "sealed_fraction": 0},
        predictions={"outcome": "fraud", "wait_days": 0, "costs": {"miss": 50, "false_alarm": 1}},
        systems={"contrary": {"python": "app:contrary", "version": "1"}},
    )
    folder.json("freeze")
    assert decide(folder, "contrary")["verdict"] == "block"
    page = visit(page_of(folder).as_uri()).page
    page.locator('.heat button[data-group="overall"]').press("Enter")
    while page.locator("#more").is_visible():
        page.locator("#more").press("Enter")
    costs = [int(text.split()[3]) for text in page.locator("article .top small").all_inner_texts()]
    assert (set(costs), costs) == ({1, 50}, sorted(costs, reverse=True))
    assert page.locator("article .candidate .answer").first.inner_text().lower() == "false"


def test_the_mean_of_repeats_is_called_that_under_a_panel_too(frozen, visit):
    wavers = "SEEN = set()\ndef reply(item):\n    again = item.input in SEEN\n    SEEN.add(item.input)\n"
    frozen.write("wavers.py", wavers + "    return ('bad ' if again else 'good ') + item.input\n")
    frozen.write("second.py", "def label(item, output, dimension): return 'held' if 'good' in output else 'broken'")
    frozen.configure(
        systems={
            "good": {"python": "app:good", "version": "1"},
            "wavers": {"python": "wavers:reply", "version": "1", "repeats": 2},
        },
        judges={"j1": {"python": "app:label"}, "j2": {"python": "second:label"}},
        gate={"require_qualified_judge": False, "judge": "j1", "second_judge": "j2"},
    )
    decide(frozen, "wavers", "good")
    page = visit(page_of(frozen).as_uri()).page
    page.get_by_role("button", name="See the items").first.press("Enter")
    text = page.locator("article").first.inner_text()
    assert "That is repeat 2. The mean over its 2 repeats is 0.50." in text
    assert "panel" not in text
