"""Every view of a verdict gives its claim and its bounds, and leads to the reserve items that count against it."""

import shlex
from xml.etree import ElementTree

import pytest

from evalpipe.gate.result import GateResult
from evalpipe.pipeline.verdicts import decision_metadata, headline
from evalpipe.report.junit import verdict_junit
from evalpipe.report.markdown import verdict_markdown
from evalpipe.results import from_json
from evalpipe_tests import drafter
from evalpipe_tests.reporting import Page, answer_in, decide, page_of


@pytest.fixture
def short(folder):
    """Logs that end before a proof."""
    drafter.write(folder, drafter.requests(110), task_set={"size": 60, "strata": ["language"], "sealed_fraction": 0})
    folder.json("freeze")
    return folder


def views(folder, answer):
    result = from_json(GateResult, answer)
    return {
        "terminal": folder.run("gate", result.candidate.name).out,
        "markdown": verdict_markdown(result).replace("\\", ""),
        "junit": "".join(ElementTree.fromstring(verdict_junit(result)).itertext()),
        "page": Page(page_of(folder)).text,
        "dagster": headline(result) + decision_metadata(result)["report"].value.replace("\\", ""),
    }


def outcomes(answer):
    cases = ElementTree.fromstring(verdict_junit(from_json(GateResult, answer))).iter("testcase")
    return {case.get("name"): case[0].tag for case in cases}


def next_query(folder, candidate):
    """The rows of the query that the verdict's last line prints."""
    last = folder.run("gate", candidate).out.splitlines()[-1]
    [query] = shlex.split(last.partition("evalpipe sql")[2])
    return folder.sql(query)


@pytest.mark.outside
def test_a_proven_promote_gives_its_claim_its_bounds_and_its_reserve_items_in_every_view(gated):
    folder, answer = gated("good")
    assert answer["proven"]
    shown = views(folder, answer)
    for name, text in shown.items():
        assert answer["claim"] in text[:300], name
        assert f"{answer['cells'][0]['bound']:.3f} ≤ 0.075" in text, name
        assert f"and {answer['reserve_items']} from " in text, name
        assert "not proven" not in text.lower(), name
        assert "detectable" not in text.lower(), name
    assert shown["terminal"].splitlines()[1] == answer["claim"]
    assert outcomes(answer)["proof"] == "system-out"
    assert len(Page(page_of(folder)).data["items"]) == answer["items"] + answer["reserve_items"]


def test_a_promote_without_a_proof_says_so_in_the_first_words_of_every_view(short):
    answer = decide(short, "good")
    [turkish] = [cell for cell in answer["cells"] if cell["group"] == "language=tr"]
    assert (answer["verdict"], turkish["proven"]) == ("promote", False)
    shown = views(short, answer)
    for name, text in shown.items():
        assert "promote (not proven)" in " ".join(text.lower().split())[:30], name
        assert "too few items to rule out a drop of" in text, name
        assert " > 0.20" in text, name
    assert (outcomes(answer)["verdict"], outcomes(answer)["proof"]) == ("system-out", "skipped")
    assert "PROMOTE (not proven) good" in short.run("lineage").out
    for _ in range(2):
        short.json("gate", "good", "--markdown", "verdict.md")


def test_an_inconclusive_verdict_that_lacks_a_proof_points_to_power(short):
    short.configure(gate={"require_qualified_judge": False, "delta": 0.01})
    decide(short, "good")
    ran = short.run("gate", "good")
    assert ran.status == 3
    assert ran.out.splitlines()[-1].startswith("Next: `evalpipe power good`")


@pytest.mark.outside
def test_every_reserve_item_that_fell_is_in_the_report_the_query_and_the_lineage(gated):
    folder, answer = gated("worse_later")
    [falls] = answer["falls"]
    fallen = {fall["item_id"] for fall in falls["items"]}
    assert {fall["subset"] for fall in falls["items"]} == {"reserve"}
    page = Page(page_of(folder))
    assert {item_id for item_id, (before, after) in page.pairs().items() if after < before} == fallen
    assert f"The reserve holds {len(fallen)} of the falls" in page.text
    [labels] = [one["labels"] for one in page.data["judgments"] if one["role"] == "candidate"]
    broken = {place for place, label, *_ in labels if label == "broken"}
    assert {page.data["items"][place]["id"] for place in broken} == fallen
    for place in broken:
        assert page.data["items"][place]["subset"] == "reserve"
        assert [answer_in(side[place])[:4] for side in page.data["outputs"].values()] == ["good", "bad "]

    assert [row["output"][:3] for row in next_query(folder, "worse_later")] == ["bad"] * len(fallen)
    rows = folder.sql("select item_id, subset, baseline_label, label from regressions")
    assert {tuple(row.values()) for row in rows} == {(item_id, "reserve", "held", "broken") for item_id in fallen}
    chain = folder.json("lineage", "--item", min(fallen))
    assert chain["item"]["subset"] == "reserve"
    assert [system["scores"][0]["label"] for system in chain["systems"]] == ["broken", "held"]


@pytest.mark.outside
def test_a_check_that_fails_only_in_the_reserve_leads_to_its_items(gated):
    folder, answer = gated("raises_later")
    [check] = [check for check in answer["checks"] if check["blocks"]]
    page = Page(page_of(folder))
    assert len(page.data["failures"]) == len(next_query(folder, "raises_later")) == check["failed"] > 0
    assert {page.data["items"][place]["subset"] for place, *_ in page.data["failures"]} == {"reserve"}
    assert len(page.data["items"]) == check["checked"]


@pytest.mark.outside
def test_a_report_lists_no_reserve_item_that_only_a_later_gate_came_to(gated, tmp_path):
    folder = gated("good")[0].copy_to(tmp_path / "project")
    [first] = folder.sql("select decision_id from decisions")
    before = Page(page_of(folder))
    folder.configure(gate={"require_qualified_judge": False, "delta": 0.02})
    assert decide(folder, "good")["reserve_items"] > gated("good")[1]["reserve_items"]
    assert Page(page_of(folder, first["decision_id"])).source == before.source
