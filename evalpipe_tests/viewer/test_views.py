"""Each view says what the store holds, and what the commands say of it."""

import json
import re
import shutil
from dataclasses import replace

import pytest

from evalpipe.checks.run import check_results
from evalpipe.labels.run import notes
from evalpipe.report.terminal import span
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import task_sets
from evalpipe.viewer.address import link
from evalpipe_tests import drafter, lifetime
from evalpipe_tests.folders import Folder
from evalpipe_tests.reporting import decide
from evalpipe_tests.viewing import Seen, ids_of, number_of

CALL = 'CALL = {"tool_calls": [{"name": "find", "arguments": {"id": 7}}]}'


def items_of(folder):
    return task_sets.load(folder.project).items


def listed(folder, **filters):
    """The set's own items on all the pages of the table."""
    pages = [Seen(folder, link("/items", **filters))]
    while "Next →" in pages[-1].text:
        pages.append(Seen(folder, link("/items", page=len(pages) + 1, **filters)))
    return {item_id for page in pages for item_id in page.item_ids} & {item.item_id for item in items_of(folder)}


def crawled(folder, most_of_a_kind=6):
    """Follow the links from the first page, and return the pages by address."""
    pages, waiting, taken = {}, ["/"], {}
    for address in waiting:
        kind = re.sub(r"\?.*|(?<=/items/)\w+", "", address)
        if address not in pages and taken.setdefault(kind, 0) < most_of_a_kind:
            taken[kind] += 1
            pages[address] = Seen(folder, address)
            waiting += pages[address].links
    return pages


def test_the_history_has_the_scores_of_the_command_with_each_verdict_and_edit(past):
    page = Seen(past, "/?system=bot")
    scores = [f"{attempt['scores']['tone']:.2f}" for attempt in past.json("history", "bot")["attempts"]]
    assert len(set(scores)) == 3
    assert re.findall(r"<title>bot #\d: ([\d.]+)", page.source) == scores
    assert re.search(
        r"bot #2 .* This is the first wording\. This is the second wording\. .* block against bot #1", page.text
    )
    assert "small" not in page.text.partition("what changed")[2]


def test_each_filter_keeps_the_items_that_it_names(past):
    first, second, third = ids_of(past, "bot")
    numbers = {item.item_id: number_of(item) for item in items_of(past)}
    for show, is_kept in {
        "all": lambda number: True,
        "fell": lambda number: number % 2 == 0 and number % 7,
        "rose": lambda number: number % 2 and number % 7 == 0,
        "changed": lambda number: (number % 2 == 0) != (number % 7 == 0),
        "failing": lambda number: number % 2 == 0,
    }.items():
        expected = {item_id for item_id, number in numbers.items() if is_kept(number)}
        assert expected, show
        assert listed(past, attempt=(first, second), show=show) == expected, show
    assert listed(past, attempt=(first, third), show="reworded") == numbers.keys()
    assert listed(past, attempt=(first, second, third), show="rose", columns="candidates") == {
        item_id for item_id, number in numbers.items() if number % 7 == 0
    }
    assert listed(past, attempt=(first, second, third), show="failing") == set()
    assert listed(past, attempt=(first, second, third), show="failing", columns="candidates") == {
        item_id for item_id, number in numbers.items() if number % 2 == 0
    }


def test_the_chart_of_several_systems_names_their_lines(past):
    assert set(re.findall(r'<text class="name".*?>(.*?)<', Seen(past, "/").source)) == {"logged", "bot", "small"}


def test_an_item_opens_by_the_id_in_its_heading(past):
    item = items_of(past)[0]
    assert Seen(past, f"/items/{item.request_id}").source == Seen(past, f"/items/{item.item_id}").source


def test_doing_as_a_refused_pin_says_lets_the_viewer_pin(project):
    (project.root / "cases.jsonl").unlink()
    project.configure(cases=None)
    address = f"/items/{items_of(project)[0].item_id}"
    assert "Make an empty cases.jsonl, and add cases: cases.jsonl" in Seen(project, address, {"note": ""}).text
    project.write("cases.jsonl", "")
    project.configure(cases="cases.jsonl")
    assert Seen(project, address).status == 200
    assert "It is pinned" in Seen(project, Seen(project, address, {"note": ""}).location).text


@pytest.mark.outside
def test_falls_that_only_the_reserve_showed_are_in_the_table(folder):
    drafter.write(folder, drafter.requests(1500), task_set={"size": 30, "sealed_fraction": 0}).json("freeze")
    core = [item.input for item in items_of(folder)]
    folder.write("late.py", f"def answer(item):\n    return 'good' if item.input in {core!r} else 'bad'\n")
    folder.configure(systems={"late": {"python": "late:answer", "version": "1"}})
    verdict = decide(folder, "late")
    assert verdict["verdict"] == "block"
    table = Seen(folder, "/items?show=fell")
    assert f"Fell {verdict['reserve_items']} " in table.text
    opened = Seen(folder, next(address for address in table.links if address.startswith("/items/")))
    assert f"1 of {verdict['reserve_items']} " in opened.text
    assert "late bad tone: broken" in opened.text


def test_a_search_takes_turkish_letters_in_any_case(past):
    [case] = (item.item_id for item in items_of(past) if item.is_case)
    assert listed(past, search="please iptal") == listed(past, group="case") == {case}


def test_a_search_looks_at_values_and_not_at_the_keys_that_hold_them(past):
    assert any("language" in item.attributes for item in items_of(past))
    assert not listed(past, search="language")


def test_a_missing_score_is_no_change_and_a_replaced_error_no_failure(project):
    project.configure(systems={"flaky": {"python": "bot:third", "version": "unscored"}})
    trial = trial_of(task_sets.load(project.project), "flaky")
    item_id, columns = trial.task_set.items[0].item_id, (ids_of(project, "bot")[-1], trial.system.system_id)
    for output, fallen in ((Output(None, error="timeout"), {item_id}), (replace(Output("good"), rerun=1), set())):
        outputs.save(trial.workspace, trial.system, {item_id: output}, frozenset())
        check_results.run(trial, outputs.load(trial))
        assert listed(project, attempt=columns, show="changed") == fallen


def test_quality_against_cost_has_the_figures_of_choose_and_marks_what_nothing_beats(past):
    rows = Seen(past, "/choose?system=bot").text.partition("p95 latency verdict")[2]
    assert re.findall(r"(bot #\d) nothing beats it", rows) == ["bot #3"]
    assert re.findall(r"\$[\d.]+", rows) == ["$0.01", "$0.02", "$0.02"]
    page = Seen(past, "/choose")
    assert re.findall(r"(small|bot #\d) nothing beats it", page.text) == ["small", "bot #3"]
    assert "evalpipe choose small --baseline bot --by cost" in page.text


@pytest.mark.outside
def test_an_item_that_a_dimension_does_not_apply_to_is_not_called_unscored(project):
    project.write("agent.py", "def answer(item):\n    return 'good' if item.language == 'tr' else CALL\n" + CALL)
    rubric = {"tone": drafter.TONE | {"when": "language = 'tr'"}, "willing": {"check": "no_refusal"}}
    project.configure(rubric=rubric, systems={"agent": {"python": "agent:answer", "version": "1"}})
    cells = [cell for cell in project.json("score", "agent")["cells"] if cell["scope"] == "overall"]
    assert [(cell["items"], cell["total"]) for cell in cells] == [(20, 20)] * 2
    page = Seen(project, "/?system=agent")
    assert re.findall(r'<a class="point (.*?)"', page.source) == ["plain"] * 2
    assert re.findall(r'title="95%: (.*?)"', page.source) == [span(cell["interval"]) for cell in cells]
    assert 'Calls find {"id": 7}' in Seen(project, "/items?system=agent").text


def test_an_item_is_shown_across_all_attempts(past):
    item = next(item for item in items_of(past) if number_of(item) % 42 == 2)
    text = Seen(past, f"/items/{item.item_id}").text
    for label, said, judged in (("bot #1", "good reply", "held"), ("bot #2", "bad reply", "broken")):
        assert f"{label} {said} to {item.input}. tone: {judged}" in text
    assert text.index("small good note") < text.index("bot #3 good answer") < text.index("bot #2")


def test_a_note_and_a_pin_are_stored_as_the_commands_store_them(project):
    item, second = items_of(project)[0], ids_of(project, "bot")[1]
    address = f"/items/{item.item_id}"
    saved = Seen(project, address, {"system_id": second, "note": "Write to ada@example.com", "mark": "bad"})
    [note] = notes.load(project.project)
    assert (note.item_id, note.system_id, note.mark) == (item.item_id, second, "bad")
    assert "ada@" not in note.note
    assert note.note in Seen(project, saved.location).text

    refused = Seen(project, address, {"system_id": second, "note": "long " * 500})
    assert (refused.status, refused.text.count("long")) == (409, 500)
    assert len(notes.load(project.project)) == 1

    pinned = Seen(project, address, {"note": "It came back.", "reference": "A good reply."})
    case = json.loads((project.root / "cases.jsonl").read_text(encoding="utf-8").splitlines()[-1])
    assert (case["input"], case["pinned"], case["reference"]) == (item.input, True, "A good reply.")
    assert "It is pinned" in Seen(project, pinned.location).text


@pytest.mark.parametrize(
    "address",
    ["/nothing", "/items/x/y", "/verdicts/x", "/?system=x", "/items?attempt=..", "/items?page=0", "/choose?by=x"],
)
def test_a_wrong_address_says_so(past, address):
    assert Seen(past, address).status == 404


def test_a_project_with_no_runs_says_what_to_run(frozen, tmp_path):
    new = drafter.write(Folder(tmp_path / "new"))
    for address in ("/", "/verdicts", "/items", "/choose"):
        assert "evalpipe freeze" in Seen(new, address).text
        assert Seen(frozen, address).status == 200
    assert "evalpipe score good" in Seen(frozen, "/").text
    assert "evalpipe gate good" in Seen(frozen, "/verdicts").text


@pytest.mark.outside
def test_nothing_sealed_appears_by_any_address_search_or_count(project):
    project.json("gate", "bot", "--baseline", "logged", "--release", "r1")
    sealed = [item for item in task_sets.load(project.project, unsealed=True).items if item.subset == "sealed"]
    system_id = ids_of(project, "bot")[-1]
    assert len(project.project.sealed_store.read("outputs", system_id)) == len(sealed) == 30
    pages = crawled(project)
    assert {page.status for page in pages.values()} == {200}
    secrets = "|".join(rf"{item.item_id}|\b{item.request_id}\b|{item.input}\b" for item in sealed)
    assert not [address for address, page in pages.items() if re.search(secrets, page.source)]
    assert f"All {len(items_of(project))} " in Seen(project, "/items").text

    item, unknown = sealed[0], Seen(project, "/items/0123456789abcdef")
    for name in (item.item_id, item.request_id):
        for form in (None, {"note": ""}, {"system_id": system_id, "note": "A note."}):
            answer = Seen(project, f"/items/{name}", form)
            assert (answer.status, answer.source) == (404, unknown.source)
    assert "All 0 Changed 0" in Seen(project, link("/items", search=item.item_id)).text
    assert notes.load(project.project) == []

    # No count can rest on sealed items if every page is the same without them.
    shutil.rmtree(project.project.sealed_store.root)
    assert [address for address, page in pages.items() if Seen(project, address).source != page.source] == []


@pytest.mark.outside
def test_a_privacy_rule_that_is_added_later_holds_on_every_page(project):
    project.configure(checks=[{"not_contains": "note"}])
    decide(project, "small", "bot")
    assert any(re.search(r"question \d", page.source) for page in crawled(project, 2).values())
    project.configure(privacy={"patterns": {"ticket": r"question \d+"}})
    assert [address for address, page in crawled(project, 3).items() if re.search(r"question \d", page.source)] == []


@pytest.mark.outside
def test_every_verdict_opens_its_report_be_it_a_release_or_in_shadow(tmp_path):
    folder = lifetime.begin(Folder(tmp_path))
    for step in lifetime.STEPS:
        if step.command in ("freeze", "gate", "shadow"):
            step.prepare(folder)
            assert folder.run(*step.arguments).status == step.status
    verdicts = Seen(folder, "/verdicts")
    reports = [Seen(folder, address) for address in dict.fromkeys(verdicts.links) if address.startswith("/verdicts/")]
    titles = [re.search("<title>(.*?)</title>", report.source)[1].partition(": ")[2] for report in reports]
    assert titles == ["new against old", "new in shadow", "new against old", "worse against old"]
    assert all("/choose" in report.links for report in reports)
    assert ["Item by item" in report.text for report in reports] == [True, False, True, True]
    assert "v1.0, against old" in verdicts.text
