import pytest
from yarl import URL

from evalpipe_tests import drafter, rating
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
    return "2" if settled(page).inner_text(".answer").startswith("good") else "1"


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
    second = press(page, "1").inner_text(".answer")
    assert press(page, "2").inner_text("#count") == "2 of 5 answered"
    process.kill()
    process.wait()
    assert press(page, "2").inner_text("#count") == "2 of 5 answered"
    assert "did not confirm" in page.inner_text("#problem")
    serve(project, "--rater", "ana", port=URL(links["ana"]).port)
    page.reload()
    assert settled(page).inner_text("#count") == "2 of 5 answered"
    assert press(page, "u").inner_text(".answer") == second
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
    assert settled(seen.page).inner_text(".answer").startswith(MARKUP)
    assert press(seen.page, "2").inner_text("#saved") == "Saved: tone, <b>held</b>"
    assert seen.page.locator("body script, body img, body a").count() == 0
    assert (seen.dialogs, seen.errors, seen.scrolls_sideways) == ([], [], False)
    assert all(url.startswith(links["ana"]) for url in seen.requests)


def written(folder):
    return [tuple(row.values()) for row in folder.sql("select dimension, mark, note from notes order by created_at")]


def test_notes_are_taken_by_keyboard_with_no_rubric(project, serve, visit):
    project.configure(rubric={}, judges={}, gate={})
    _, links = serve(project, "--notes", "--size", "3")
    seen = visit(links["reader"], viewport=NARROW, color_scheme="dark")
    page = press(press(seen.page, "2"), "1")
    page.keyboard.type(f"s 2 u {MARKUP}")
    assert press(page, "Enter").inner_text("#count") == "2 of 3 answered"
    assert "2 marks saved" in press(page, "s").inner_text("#end")
    assert written(project) == [(None, "good", ""), (None, "bad", f"s 2 u {MARKUP}"), (None, None, "")]
    page.reload()
    assert press(press(page, "ArrowLeft"), "ArrowLeft").input_value("#note") == f"s 2 u {MARKUP}"
    assert (seen.dialogs, seen.errors, seen.scrolls_sideways) == ([], [], False)


def test_a_slip_of_the_hand_or_the_network_gives_no_label_that_was_not_meant(project, serve, visit):
    _, links = serve(project, "--rater", "ana", "--size", "5")
    page = settled(visit(links["ana"]).page)

    # Each second half comes once the next question is shown.
    box = page.get_by_role("button", name="held").bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 10)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        assert settled(page).inner_text("#count") == "1 of 5 answered"

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route("**/answer", lose_the_reply, times=1)
    assert "did not confirm" in press(page, "1").inner_text("#problem")
    assert press(page, "2").inner_text("#count") == "2 of 5 answered"
    assert press(page, "u").inner_text("#count") == "1 of 5 answered"
    page.route("**/answer", lose_the_reply, times=1)
    press(press(page, "1"), "u")
    assert project.sql("select label from labels") == [{"label": "held"}]

    page.route("**/answer", lambda route: None, times=1)
    page.evaluate(
        "() => { const timeout = AbortSignal.timeout; AbortSignal.timeout = () => timeout.call(AbortSignal, 3000); }"
    )
    page.keyboard.press("1")
    page.get_by_text("Waiting for the server").wait_for()
    assert "did not confirm" in settled(page).inner_text("#problem")
    assert press(page, "1").inner_text("#count") == "2 of 5 answered"


def test_a_rater_leaves_a_note_goes_back_a_sheet_and_settles_a_file(project, serve, visit):
    [file] = project.json("labels", "export", "--rater", "ana", "--size", "1")["files"]
    _, links = serve(project, "--rater", "Ana", "--rater", "ana", "--size", "1")
    assert list(links) == ["Ana"]
    page = press(visit(links["Ana"]).page, "n")
    page.keyboard.type("Neither fits.")
    page.get_by_role("button", name="held").click()
    page.get_by_role("button", name="Start another sheet").click()
    assert settled(page).inner_text("#count") == "0 of 1 answered"
    assert written(project) == [("tone", None, "Neither fits.")]
    page.select_option("#sheets", label="Sheet 1")
    assert settled(page).inner_text("#count") == "1 of 1 answered"

    rating.fill(project, file["path"], lambda row: "broken")
    page.reload()
    assert "held here, and broken in your file" in settled(page).inner_text("#panel")
    press(page, "2")
    project.json("agreement")
    assert project.sql("select label from labels") == [{"label": "held"}]


def test_the_keyboard_scrolls_a_long_case_and_a_digit_gives_its_own_anchor(folder, serve, visit):
    rows = [row | {"output": "line\n\n" * 200 + "the end"} for row in drafter.requests(40)]
    rubric = {"tone": {"question": "How polite?", "anchors": {str(level): f"Level {level}." for level in range(11)}}}
    drafter.write(folder, rows, rubric=rubric).json("freeze")
    _, links = serve(folder, "--rater", "ana", "--system", "logged")
    page = visit(links["ana"]).page
    for key, label in [("1", "1"), ("0", "0"), ("a", "10")]:
        assert press(page, key).inner_text("#saved") == f"Saved: tone, {label}"
    scrolled = "[...document.querySelectorAll('#parts, #parts *')].reduce((sum, box) => sum + box.scrollTop, 0)"
    places = [press(page, key).evaluate(scrolled) for key in ("Home", "ArrowDown", "PageDown", "End")]
    assert places == sorted(set(places))
