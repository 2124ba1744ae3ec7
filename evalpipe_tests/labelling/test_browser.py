import pytest
from yarl import URL

from evalpipe_tests import drafter
from evalpipe_tests.browser import NARROW

pytestmark = pytest.mark.outside
MARKUP = '<script>alert(1)</script><img src="/x" onerror="alert(2)"><a href="javascript:alert(3)">{{ 7 * 7 }}</a>'


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def press(page, key):
    settled(page).keyboard.press(key)
    return settled(page)


def right_key(page):
    return "2" if settled(page).inner_text(".output div").startswith("good") else "1"


def tone(folder):
    return folder.json("agreement")["dimensions"]["tone"]


def test_two_raters_label_one_adjudicates_and_kappa_changes(project, serve, visit):
    _, links = serve(project, "--rater", "ana", "--rater", "gold", "--size", "20")
    _, other_server = serve(project, "--rater", "ben", "--size", "20", "--token")
    ana, ben = visit(links["ana"]), visit(other_server["ben"], viewport=NARROW)
    for _ in range(20):
        press(ana.page, right_key(ana.page))
    for _ in range(17):
        press(ben.page, right_key(ben.page))
    assert (tone(project)["items"], tone(project)["kappa"]) == (17, pytest.approx(1))
    for _ in range(3):
        ben.page.get_by_role("button", name="held" if right_key(ben.page) == "1" else "broken").click()
    assert "20 labels saved" in settled(ben.page).inner_text("#end")
    assert 0.4 < tone(project)["kappa"] < 0.8
    assert len(tone(project)["disagreements"]) == 3

    gold = visit(links["gold"])
    assert settled(gold.page).locator(".anchor em").all_inner_texts() == ["1 rater", "1 rater"]
    for _ in range(3):
        press(gold.page, right_key(gold.page))
    assert tone(project)["disagreements"] == []
    assert project.json("qualify", "label")["dimensions"]["tone"]["gold_kappa"] == pytest.approx(1)
    assert ana.errors + ben.errors + gold.errors == []


def test_nothing_shows_as_taken_that_is_not_and_undo_outlives_the_server(project, serve, visit):
    process, links = serve(project, "--rater", "ana", "--size", "5")
    page = visit(links["ana"]).page
    second = press(page, "1").inner_text(".output div")
    assert press(page, "2").inner_text("#count") == "2 of 5 answered"
    process.kill()
    process.wait()
    assert press(page, "2").inner_text("#count") == "2 of 5 answered"
    assert "did not confirm" in page.inner_text("#problem")
    serve(project, "--rater", "ana", port=URL(links["ana"]).port)
    page.reload()
    assert settled(page).inner_text("#count") == "2 of 5 answered"
    assert press(page, "u").inner_text(".output div") == second
    assert project.sql("select label from labels") == [{"label": "broken"}]


def test_a_reviewer_sees_the_judges_only_after_answering(project, serve, visit):
    _, links = serve(project, "--rater", "ana", "--review")
    page = visit(links["ana"]).page
    assert "picky" not in press(page, "j").content()
    assert "picky" not in press(page, "2").content()
    assert press(page, "j").locator(".verdict span").all_inner_texts() == ["You", "Judge picky", "Judge label"]
    assert page.is_disabled("#undo")


def test_script_in_an_output_does_not_run(folder, serve, visit):
    rows = [row | {"input": f"{MARKUP} {row['input']}", "output": MARKUP + "w" * 400} for row in drafter.requests(40)]
    rubric = {"tone": {"question": MARKUP, "anchors": {"constructor": MARKUP, "<b>held</b>": "Polite."}}}
    drafter.write(folder, rows, rubric=rubric).json("freeze")
    _, links = serve(folder, "--rater", "ana", "--system", "logged")
    seen = visit(links["ana"], viewport=NARROW)
    assert settled(seen.page).inner_text(".output div").startswith(MARKUP)
    assert press(seen.page, "2").inner_text("#saved") == "Saved: tone, <b>held</b>"
    assert seen.page.locator("body script, body img, body a").count() == 0
    assert (seen.dialogs, seen.errors, seen.scrolls_sideways) == ([], [], False)
    assert all(url.startswith(links["ana"]) for url in seen.requests)
