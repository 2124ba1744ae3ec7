"""`choose` picks the most wanted candidate that is no worse, and pays for no more than that takes."""

import random
from dataclasses import asdict, replace

import pytest
from scipy.stats import binom

from evalpipe import api
from evalpipe.calls.prices import Usage
from evalpipe.config.rules import Policy
from evalpipe.gate import choice
from evalpipe.gate.budgets import measure_budgets
from evalpipe.gate.choice import Candidate, Measured
from evalpipe.gate.decision import Cell
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.rule import decide
from evalpipe.gate.run.choosing import ChoiceRequest, measured
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.folders import Folder
from evalpipe_tests.simulations.gate_designs import Design

APP = """
def system(name, cost_usd, is_good=lambda number: number % 10):
    def answer(item):
        number = int(item.input.split()[-1])
        return {"output": f"{'good' if is_good(number) else 'bad'} {name} {number}", "cost_usd": cost_usd(number)}
    return answer

old = system("old", lambda _: 0.02)
poor = system("poor", lambda _: 0.001, lambda number: number % 2)
cheap = system("cheap", lambda _: 0.002)
best = system("best", lambda _: 0.03, lambda _: True)
unpriced = system("unpriced", lambda _: None)
half_priced = system("half_priced", lambda number: 0.0 if number % 2 else None)

def raises(item):
    raise ValueError("no draft")

def label(item, output, dimension):
    return "held" if output.startswith("good") else "broken"
"""
NAMES = ("old", "poor", "cheap", "best", "unpriced", "half_priced", "raises")
A_CELL = Cell(
    dimension="tone", scope="overall", group=None, weight=1, items=50, total=50, status="ok", qualified=True,
    baseline=1, candidate=1, change=0, interval=(0, 0), delta=None, tolerance=0.075,
)  # fmt: skip


@pytest.fixture(scope="module")
def priced_once(tmp_path_factory):
    folder = drafter.write(
        Folder(tmp_path_factory.mktemp("choosing")),
        drafter.requests(600),
        task_set={"size": 60},
        systems={name: {"python": f"app:{name}", "version": "1"} for name in NAMES},
        gate={"baseline": "old", "require_qualified_judge": False},
    )
    folder.write("app.py", APP)
    folder.json("freeze")
    return folder


@pytest.fixture
def priced(priced_once, tmp_path):
    return priced_once.copy_to(tmp_path / "project")


def verdicts(result):
    return [(candidate["name"], candidate["verdict"]) for candidate in result["candidates"]]


def decided(outcomes, by="cost", cells=(A_CELL,), baseline_cost=None, **figures):
    """Choose among candidates whose cost rises in the order given. Return the choice, and who was gated."""
    asked = []

    def gate(candidate):
        asked.append(candidate.name)
        outcome = outcomes[candidate.name]
        verdict = "promote" if outcome in ("proven", "unproven") else outcome
        return replace(candidate, verdict=verdict, proven=outcome == "proven", cells=cells)

    candidates = [
        replace(Candidate(name=name, system_id=name, cost_per_task_usd=cost), **figures.get(name, {}))
        for cost, name in enumerate(outcomes)
    ]
    baseline = Measured(name="old", system_id="old", cost_per_task_usd=baseline_cost)
    return choice.choice_of(choice.gated_in_order(candidates[::-1], by, gate), by, baseline, "v1", ()), "".join(asked)


@pytest.mark.parametrize(
    ("outcomes", "chosen", "verdict", "proven", "gated"),
    [
        ("block proven proven", "b", "promote", True, "ab"),
        ("inconclusive unproven proven", "c", "promote", True, "abc"),
        ("block unproven unproven", "b", "promote", False, "abc"),
        ("block inconclusive block", None, "inconclusive", False, "abc"),
        ("block block block", None, "block", False, "abc"),
    ],
)
def test_the_search_ends_at_the_first_proof_which_outranks_a_mere_pass(outcomes, chosen, verdict, proven, gated):
    result, asked = decided(dict(zip("abc", outcomes.split(), strict=True)))
    assert (result.chosen, result.verdict, result.proven, asked) == (chosen, verdict, proven, gated)
    assert ("cheapest that is shown" in result.claim) == proven


def test_where_no_proof_can_be_had_the_first_promote_ends_the_search():
    result, asked = decided({"a": "unproven", "b": "unproven"}, cells=(replace(A_CELL, tolerance=None),))
    assert (result.chosen, result.proven, asked) == ("a", False, "a")


@pytest.mark.parametrize(("by", "figure", "order"), [("latency", "p95_latency_ms", "dbca"), ("tone", "score", "bcda")])
def test_the_fastest_or_the_best_comes_first_a_tie_goes_to_the_cheaper_and_the_unknown_is_out(by, figure, order):
    figures = {"b": {figure: 0.9}, "c": {figure: 0.9}, "d": {figure: 0.5}}
    result, asked = decided({"a": "proven", "b": "block", "c": "block", "d": "block"}, by, **figures)
    assert "".join(candidate.name for candidate in result.candidates) == order
    assert (result.chosen, result.verdict, asked) == (None, "inconclusive", order[:3])
    assert result.notes[0].startswith("a cannot be chosen")


def test_an_unsettled_cheaper_candidate_and_a_choice_that_saves_nothing_are_pointed_out():
    assert decided({"a": "inconclusive", "b": "proven"}, baseline_cost=1)[0].notes == (
        "Ahead of b by cost, and neither proven nor blocked: a.",
        "b is no cheaper than the baseline old.",
    )


@pytest.mark.parametrize("size", [60, 80, 110, 150])
def test_a_short_queue_keeps_to_its_part_of_the_false_proofs(size):
    """The candidate fails 7.5% of the items that the baseline passes, so the chance of a proof can be summed."""
    design, share = Design(size, (), 1), choice.proof_share(8)

    def is_proven(falls):
        pairs = {"tone": Pairs.of([1.0] * size, [0.0] * falls + [1.0] * (size - falls))}
        evidence = Evidence(design.items, design.slices, pairs, [], [Output("text")] * size, proof_share=share)
        return decide(evidence, Policy(delta=0.075)).cells[0].proven

    assert sum(binom.pmf(falls, size, 0.075) for falls in range(8) if is_proven(falls)) <= 0.05 / 8
    assert is_proven(0) == (size >= 80)


@pytest.mark.outside
def test_the_cheapest_sound_candidate_is_chosen_and_no_dearer_or_unpriced_one_is_judged(priced):
    typed = ("choose", "half_priced", "best", "cheap", "poor")
    result = priced.json(*typed)
    assert (result["chosen"], result["proven"]) == ("cheap", True)
    assert verdicts(result) == [("poor", "block"), ("cheap", "promote"), ("best", None), ("half_priced", None)]
    costs = [system["cost_per_task_usd"] for system in (*result["candidates"], result["baseline"])]
    assert costs == pytest.approx([0.001, 0.002, 0.03, None, 0.02])
    store = priced.project.store
    judged = [store.read("scores", candidate["system_id"]).height for candidate in result["candidates"]]
    assert 0 < judged[0] < judged[1]
    assert judged[2:] == [0, 0]

    again = priced.run(*typed)
    assert again.out.startswith("CHOSEN  cheap by cost, against old")
    assert "Calls: 0 system, 0 judge" in again.out
    rows = {line.split()[0]: line.split()[1:] for line in again.out.splitlines() if line.startswith("  ")}
    assert (rows["cheap"][0], rows["cheap"][2:4]) == ("PROMOTE", ["(+0.00)", "$0.002"])
    assert rows["half_priced"][:4] == ["not", "gated", "-", "unknown"]
    from_python = api.choose(*typed[1:], project=priced.root)
    assert (from_python.chosen, from_python.details["candidates"]) == ("cheap", result["candidates"])
    assert from_python.candidates["verdict"].to_list() == ["block", "promote", None, None]
    assert from_python.cells["name"].to_list() == ["poor", "cheap"]


def test_each_proof_allows_for_the_number_of_distinct_candidates(priced):
    models = {"model": ["openai/a", "openai/b", "openai/c"]}
    priced.configure(systems={"old": {"model": "openai/a"}, "t": models, "b": {"model": "openai/b"}})
    request = ChoiceRequest.of(priced.project, ["t", "t.c", "b"], "cost", None, None)
    assert (list(request.candidates), request.gate_request("t.b").proof_share) == (["t.b", "t.c"], 0.5)
    assert request.notes == [
        "t.a is left out, as it is the same system as the baseline.",
        "b is left out, as it is the same system as t.b.",
    ]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("cheap --by tonne", 'cannot be chosen by "tonne". Give --by cost, latency or tone.'),
        ("cheap cheep", 'There is no system "cheep"'),
        ("old", "Every candidate is the same system as the baseline old."),
        ("cheap --max-cost -1", "Give it in US dollars"),
    ],
)
def test_a_mistake_is_refused_before_any_call(priced, typed, said):
    assert said in priced.error("choose", *typed.split())
    assert set(priced.project.store.read("systems")["name"]) <= {"logged"}


@pytest.mark.parametrize("names", [(), (["cheap", "best"],)])
def test_python_refuses_no_candidates_and_a_list_of_them(priced, names):
    with pytest.raises(api.EvalpipeError, match=r"nothing to choose|argument of its own"):
        api.choose(*names, project=priced.root)


@pytest.mark.outside
def test_by_a_dimension_the_best_is_chosen_and_one_that_fails_its_checks_is_not_judged(priced):
    result = priced.json("choose", "cheap", "raises", "best", "--by", "tone")
    assert verdicts(result) == [("best", "promote"), ("cheap", None), ("raises", "block")]
    assert [candidate["score"] for candidate in result["candidates"]] == [1, pytest.approx(0.9, abs=0.09), None]


@pytest.mark.outside
def test_with_none_chosen_the_status_is_that_of_a_gate(priced):
    assert priced.json("choose", "poor", "raises", status=1)["chosen"] is None
    ran = priced.run("choose", "raises", "unpriced")
    assert (ran.status, ran.out[:11]) == (3, "NONE CHOSEN")
    assert "unpriced cannot be chosen, as the cost is unknown" in ran.out
    assert priced.json("choose", "unpriced", "--by", "latency")["chosen"] == "unpriced"


@pytest.mark.outside
def test_a_choice_on_short_logs_says_that_it_is_not_proven_and_a_set_tolerance_must_be_shown(folder):
    drafter.write(folder, drafter.requests(50), task_set={"size": 50}).json("freeze")
    typed = ("choose", "good", "also_good", "--by", "tone")
    ran = folder.run(*typed)
    assert ran.status == 0
    assert ran.out.startswith("CHOSEN (not proven)  good by tone")
    assert "No candidate is shown to be no worse than logged." in ran.out
    assert folder.json(*typed, "--delta", "0.05", status=3)["chosen"] is None


@pytest.mark.outside
@pytest.mark.parametrize("by", ["cost", "tone"])
def test_the_calls_lie_between_the_sure_and_the_largest_of_a_dry_run(priced, by):
    typed = ("choose", "poor", "cheap", "best", "--by", by)
    foreseen = priced.json(*typed, "--dry-run")
    made = priced.json(*typed)["calls"]
    for role, sure in foreseen["calls"].items():
        assert sure < foreseen["likely"]["calls"][role] < foreseen["largest"]["calls"][role]
        assert sure < made[role] < foreseen["largest"]["calls"][role]


@pytest.mark.outside
def test_one_limit_covers_all_candidates_and_the_next_run_goes_on(priced):
    typed = ("choose", "cheap", "best")
    core = priced.json(*typed, "--dry-run")["calls"]["system"] // 2
    # Either candidate alone fits within this limit.
    assert "Stopped at the spending limit" in priced.error(*typed, "--max-cost", str(core * 0.031))
    assert 0 < priced.json(*typed, "--dry-run")["calls"]["system"] < core / 2
    assert priced.json(*typed)["chosen"] == "cheap"


def test_figures_that_are_read_as_columns_are_those_that_the_gate_holds_to_its_budgets(priced):
    price = {"input": 3, "output": 11, "cached_input": 0.5}
    priced.configure(systems={"model": {"model": "openai/any", "price": price, "repeats": 2}})
    trial, chance = trial_of(task_sets.load(priced.project), "model"), random.Random(0)

    def output():
        tokens = Usage(*(chance.randrange(1000) for _ in range(4)))
        usage = chance.choice([None, *[{"tokens": asdict(tokens), "other_usd": chance.random() / 1000}] * 3])
        return Output("good", latency_ms=chance.uniform(1, 900), cost_usd=chance.random() / 100, usage=usage)

    items = trial.task_set.items
    for repeat, rerun in ((1, 0), (1, 1), (1, 1), (2, 0)):
        given = {item.item_id: replace(output(), rerun=rerun) for item in items if not rerun or chance.random() < 0.3}
        outputs.save(trial.workspace, trial.system, given, frozenset(), repeat)
    first, second = ([outputs.load(draw)[item.item_id] for item in items] for draw in trial.draws)
    evidence = Evidence(items, trial.task_set.slices, {}, [], first, later_repeats=[second])
    figures = measured(trial)
    expected = [budget.measured for budget in measure_budgets(evidence, Policy())]
    assert [figures.p95_latency_ms, figures.cost_per_task_usd] == pytest.approx(expected)


@pytest.mark.outside
def test_a_list_of_models_is_ranked_by_their_prices(priced):
    prices = {"large-4.1": 10, "tiny": 0, "small:8b": 1}
    models = [{"model": f"openai/{name}", "price": {"input": usd, "output": usd}} for name, usd in prices.items()]
    with Endpoint(lambda request: "bad" if request.body["model"] == "tiny" else "good") as endpoint:
        priced.configure(systems={"trial": {"model": models, "api_base": endpoint.openai}})
        result = priced.json("choose", "trial", "--baseline", "logged")
    assert verdicts(result) == [("trial.tiny", "block"), ("trial.small-8b", "promote"), ("trial.large-4.1", None)]
    costs = [candidate["cost_per_task_usd"] for candidate in result["candidates"]]
    assert costs == pytest.approx([0, 110e-6, 1100e-6])
    assert result["calls"]["system"] == len(endpoint.requests)
