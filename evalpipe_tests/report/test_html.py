"""What the report holds, read from its file."""

import json
import re
import shutil
from dataclasses import replace

import pytest

from evalpipe.gate.result import GateResult
from evalpipe.report.html import bounds
from evalpipe.results import from_json
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter, rating, reporting
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.folders import Folder
from evalpipe_tests.reporting import Page, decide, page_of


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Sixty strata by twenty dimensions, with inputs long enough to be known when a prompt quotes them."""
    with reporting.judge() as endpoint:
        folder = Folder(tmp_path_factory.mktemp("wide"))
        reporting.write(folder, endpoint, 200, intents=10, languages=6, dimensions=20)
        folder.write(
            "judge.py",
            "def label(item, output, name): return 'broken' if (name, output[:3]) == ('d0', 'No.') else 'held'",
        )
        folder.configure(
            judges={"j1": {"python": "judge:label"}},
            task_set={"size": 200, "strata": ["intent", "language"], "min_per_group": 2},
        )
    folder.json("freeze")
    return folder


@pytest.mark.outside
def test_the_gate_writes_the_report_of_its_own_answer(frozen):
    assert "evalpipe gate CANDIDATE" in frozen.error("report")
    answer = frozen.json("gate", "bad_in_turkish", "--html", "out/gate.html", status=1)
    page = Page(frozen.root / "out/gate.html")
    assert "bad_in_turkish may not ship" in page.text
    assert answer["reasons"][0]["message"] in page.text
    assert page.change() == pytest.approx(answer["cells"][0]["change"])

    decide(frozen, "good")
    frozen.json("gate", "bad_in_turkish", "--html", "again.html", status=1)
    assert Page(frozen.root / "again.html").source == page.source
    assert frozen.json("report")["candidate"] == "good"
    assert "good may go on to shadow evaluation" in Page(frozen.root / "report.html").text
    for subject in ("bad_in_turkish", answer["candidate"]["system_id"]):
        assert frozen.json("report", subject)["verdict"] == "block"
    assert "evalpipe gate uneven" in frozen.error("report", "uneven")
    assert "good" in frozen.error("report", "god")


@pytest.mark.outside
def test_a_gate_that_qualifies_its_judge_on_the_way_shows_the_kappas_and_probes(folder):
    rating.write(folder).write("labels/people.csv", rating.table(wrong=range(4)))
    folder.json("freeze")
    folder.json("gate", "good", "--html", "gate.html")
    [measured] = folder.sql("from qualifications")
    people, judge = (f"{measured[name]:.2f}" for name in ("human_kappa", "judge_kappa"))
    text = Page(folder.root / "gate.html").text
    assert people != judge
    assert f"qualified {judge} people {people}" in text
    assert "verbosity: passed" in text


def test_the_store_alone_gives_the_same_report_whatever_has_changed_since(frozen, tmp_path):
    decide(frozen, "bad_in_turkish")
    before = Page(page_of(frozen))
    assert ["broken", "It is rude."] in before.data["rubric"]["tone"]["anchors"]
    runner = Folder(tmp_path / "runner")
    shutil.copytree(frozen.root / "store", runner.root / "store", ignore=shutil.ignore_patterns("sealed"))
    runner.configure(store="store")
    assert Page(page_of(runner)).source == before.source


def test_a_decision_with_no_scores_has_no_charts_and_lists_its_failures(frozen):
    decide(frozen, "raises")
    blocked = Page(page_of(frozen))
    assert blocked.sections == ["changes", "checks", "budgets"]
    assert "Nothing was judged" in blocked.text
    assert [check for _, check, _ in blocked.data["failures"]] == ["answered"] * 70

    frozen.configure(rubric={}, judges={})
    decide(frozen, "good")
    page = Page(page_of(frozen))
    assert page.sections == blocked.sections
    assert "There is no rubric" in page.text
    assert not page.data["failures"]


@pytest.mark.outside
def test_the_items_have_the_scores_that_counted_under_a_panel_and_a_floor(frozen):
    frozen.write("second.py", "def label(item, output, dimension): return 'broken' if output.endswith('0') else 'held'")
    judges = {"j1": {"python": "app:label"}, "j2": {"python": "second:label"}}
    gate = {"require_qualified_judge": False, "judge": "j1", "second_judge": "j2", "floor": "uneven"}
    frozen.configure(judges=judges, gate=gate)
    answer = decide(frozen, "bad_in_turkish")
    page = Page(page_of(frozen))
    assert len(page.pairs()) == answer["cells"][0]["total"]
    assert 0.5 in {after for _, after in page.pairs().values()}
    assert page.change() == pytest.approx(answer["cells"][0]["change"])
    assert page.change("floor") == pytest.approx(answer["floor"]["cells"][0]["change"])
    assert 'data-show="worse" data-comparison="floor:tone" data-group="language=tr">See' in page.markup
    assert {one["judge"] for one in page.data["judgments"]} == {"j1", "j2"}
    fell = frozen.sql("from regressions")
    assert [row["change"] for row in fell] == sorted(b - a for a, b in page.pairs().values() if b < a)
    assert all(row["label"] and row["output"] for row in fell)
    chain = frozen.json("lineage", "--item", fell[0]["item_id"])
    assert {score["judge"] for score in chain["systems"][0]["scores"]} == {"j1", "j2"}


def test_a_missing_judgment_is_no_score_and_its_reason_leads_to_it(frozen):
    frozen.write(
        "app.py", drafter.APP.replace('return "held" if', 'return None if item.language == "tr" else "held" if')
    )
    assert decide(frozen, "good")["verdict"] == "inconclusive"
    page = Page(page_of(frozen))
    assert list(page.pairs().values()).count([None, None]) == 20
    assert 'class="action" data-show="missing" data-comparison="baseline:tone" data-group="language=tr"' in page.markup
    assert "<code>evalpipe labels export --size 50</code>" in page.markup


@pytest.mark.outside
def test_a_release_shows_the_sealed_items_as_aggregates_alone(frozen):
    frozen.json("gate", "good", "--release", "r1")
    frozen.json("gate", "uneven", "--release", "r2", "--html", "r2.html", status=1)
    page = Page(frozen.root / "r2.html")
    assert {"seal", "releases"} <= set(page.sections)
    assert re.search(r"r2 block .* r1 promote", page.text)
    assert "sealed · 30 pairs" in page.text
    assert re.search(r"in the sealed subset [^<]*</span>\s*</li>", page.markup), "it has no items to lead to"
    sealed = [item for item in task_sets.load(frozen.project, unsealed=True).items if item.subset == "sealed"]
    stored = json.dumps(frozen.sql("from pairs"))
    assert (len(sealed), len(page.data["items"])) == (30, 70)
    for item in sealed:
        assert not re.search(rf'{item.item_id}|{item.input}\b|"{item.request_id}"', page.source + stored)
    assert "releases" not in Page(page_of(frozen, "r1")).sections


def test_a_group_that_blocks_without_a_bound_is_drawn_above_the_proofs(frozen):
    result = from_json(GateResult, decide(frozen, "bad_in_turkish"))
    proven = {"bound": 0.05, "proven": True, "status": "ok"}
    unbounded = {"bound": None, "tolerance": None, "change": -0.3}
    cells = [replace(cell, **(unbounded if cell.group == "language=tr" else proven)) for cell in result.cells]
    first, *rest = bounds.tracks(replace(result, cells=cells))
    assert (first.worst.group, first.tone, first.length) == ("language=tr", "bad", 0.75)
    assert {track.tone for track in rest} == {"good"}


@pytest.mark.outside
def test_of_sixty_strata_by_twenty_dimensions_every_cell_is_there_and_no_flagged_one_is_folded(wide):
    answer = decide(wide, "v2")
    page = Page(page_of(wide))
    assert len({cell["group"] for cell in answer["cells"] if cell["scope"] == "stratum"}) == 60
    assert page.markup.count('class="cell"') == len(answer["cells"]) == 77 * 20
    folded = re.findall(r'<tr class="folded">.*?</tr>', page.markup, re.S)
    assert len(folded) > 40
    assert "regression" in page.markup
    assert "regression" not in "".join(folded)


def prompted(folder, endpoint, prompt, name="new"):
    """Gate a prompt against `old`."""
    model = {"model": "openai/any", "api_base": endpoint.openai, "api_key_env": "SHOP_LOGIN"}
    folder.write(f"{name}.txt", prompt)
    folder.configure(
        systems={"old": model | {"prompt": "old.txt"}, name: model | {"prompt": f"{name}.txt"}}, rubric={}, judges={}
    )
    decide(folder, name, "old")
    return Page(page_of(folder))


@pytest.fixture
def prompting(wide, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_LOGIN", "open-sesame-44")
    folder = wide.copy_to(tmp_path / "project")
    folder.write("old.txt", "Be brief and kind.\n{{ input }}")
    with Endpoint("Hello.") as endpoint:
        yield folder, endpoint


def test_the_prompts_diff_outlives_its_files_and_holds_no_secret_or_personal_data(prompting):
    folder, endpoint = prompting
    page = prompted(folder, endpoint, "Be brief and <b>.\nAsk ayse@example.org, with open-sesame-44.\n{{ input }}")
    assert "Be brief and kind. Be brief and <b>. Ask Email-001, with [secret]." in page.text
    assert not re.search("ayse|sesame", page.source + json.dumps(folder.sql("from prompts")))
    for name in ("old.txt", "new.txt"):
        (folder.root / name).unlink()
    assert Page(page_of(folder)).source == page.source


def test_a_prompt_that_may_quote_a_sealed_item_is_neither_stored_nor_shown(prompting):
    folder, endpoint = prompting
    sealed = next(item for item in task_sets.load(folder.project, unsealed=True).items if item.subset == "sealed")
    page = prompted(folder, endpoint, f"For example: {sealed.input}\n{{{{ input }}}}")
    assert "The prompts are not shown" in page.text
    assert sealed.input not in page.text + page.source + json.dumps(folder.sql("from prompts"))

    shutil.rmtree(folder.root / "store/sealed")
    assert "Be warm." in prompted(folder, endpoint, "Be warm. {{ input }}", "unopened").text
    (folder.root / "evalpipe.key").unlink()
    assert "The prompts are not shown" in prompted(folder, endpoint, "Be calm. {{ input }}", "unchecked").text


def test_a_stored_prompt_is_withheld_once_a_later_version_of_the_set_holds_what_it_quotes(prompting):
    folder, endpoint = prompting
    example = "My lamp arrived in pieces on Monday, and I would like another"
    assert example in prompted(folder, endpoint, f"For example: {example}\n{{{{ input }}}}").text
    first = task_sets.load(folder.project, unsealed=True)
    *others, sealed = first.items
    assert sealed.subset == "sealed"
    task_sets.save(
        folder.project, "v2", [*others, replace(sealed, item_id="0" * 16, input=example)], first.strata, first.about
    )
    assert "The prompts are not shown" in Page(page_of(folder)).text


@pytest.mark.outside
def test_a_promote_on_a_few_cases_is_reported_as_not_proven_and_leads_to_no_shadow_evaluation(folder):
    folder.write("cases.jsonl", [{"input": "one", "reference": "one"}, {"input": "two", "reference": "2"}])
    folder.write("echo.py", "def answer(item):\n    return item.input\n")
    for version, command in (("1", ["score", "app"]), ("2", ["gate", "app"]), ("2", ["gate", "app", "--release", "r"])):
        systems = {"app": {"python": "echo:answer", "version": version}}
        folder.configure(cases="cases.jsonl", rubric={"correct": {"check": "equals"}}, systems=systems)
        folder.json(*command)
    assert "promote (not proven), app against an earlier attempt" in " ".join(folder.run("report").out.split())
    text = Page(folder.root / "report.html").text
    assert "app passes on these cases, without a proof" in text
    assert "Against its earlier attempt" in text
    assert "shadow" not in text
