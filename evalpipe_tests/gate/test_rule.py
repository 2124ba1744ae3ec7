import dataclasses
import json

import numpy as np
import pytest

from evalpipe.config.rules import Policy
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.rule import decide
from evalpipe_tests.gate.cases import cell, decision, evidence, outcome, stratum
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, Design, passing

ITEMS = stratum("all", 100)
TWO_LANGUAGES = stratum("en", 80, 0.98) + stratum("tr", 20, 0.02)


def falls(count, of=100):
    return [0] * count + [1] * (of - count)


def with_scores(found, inside, baseline, candidate):
    """The same evidence, with these scores on the first dimension for the items inside."""
    found.pairs["d0"].baseline[inside], found.pairs["d0"].candidate[inside] = baseline, candidate
    return found


def test_identical_outputs_are_promoted_with_honest_uncertainty():
    found = decision(ITEMS, [1] * 100, [1] * 100)
    (overall,) = found.cells
    assert outcome(found) == ("promote", [])
    assert (overall.scope, overall.change, overall.p_value) == ("overall", 0, 1)
    assert overall.interval == pytest.approx((-0.028, 0.028), abs=1e-3)
    assert 0.05 < overall.detectable < 0.1


def test_a_stratum_that_falls_while_the_mean_rises_blocks_by_name():
    found = decision(TWO_LANGUAGES, falls(20, 80) + [1] * 20, [1] * 80 + falls(12, 20))
    assert cell(found, "overall").change == pytest.approx(0.98 * 0.25 - 0.02 * 0.6)
    assert outcome(found) == ("block", [("regression", "tr")])
    assert found.reasons[0].message == "tone fell from 1.00 to 0.40 in tr (20 pairs), which is beyond noise."


@pytest.mark.outside
@pytest.mark.parametrize(
    ("design", "fallen"),
    [
        (Design(300, (5, 6), 5, passing(0.5)), 6),
        (Design(300, (4, 5), 5), 9),
        (Design(300, (3, 5), 5), 12),
        (Design(300, (5, 6), 5, repeated=0.4), 4),
        (Design(300, (5, 6), 5, repeated=0.6), 1),
    ],
)
def test_a_fall_from_100_to_40_percent_is_never_promoted_among_many_noisy_cells(design, fallen):
    inside, generator = design.inside("a=2,b=2"), np.random.default_rng(0)
    for _ in range(5):
        found = decide(with_scores(design.evidence(generator), inside, 1, falls(fallen, inside.sum())), Policy())
        assert found.verdict != "promote"
        assert "a=2,b=2" in [reason.group for reason in found.reasons]


def test_a_much_repeated_input_does_not_hide_the_fall_of_its_whole_stratum():
    design = Design(300, (3, 5), 5, repeated=0.6)
    found = decide(with_scores(design.evidence(np.random.default_rng(0)), design.inside("a=2,b=2"), 1, 0), Policy())
    assert (found.verdict, found.reasons[0].group) == ("block", "a=2,b=2")


@pytest.mark.parametrize("group", ["b=1", "a=0,b=1", None])
def test_the_first_reason_names_where_the_drop_is(group):
    design = Design(300, (3, 4), 2)
    found = decide(design.evidence(np.random.default_rng(0), 0.6, group), Policy())
    assert len(found.reasons) > 1
    assert found.reasons[0].group == group


@pytest.mark.parametrize(
    ("fallen", "delta", "verdict"),
    [
        (4, "auto", "promote"),
        (5, "auto", "block"),
        (0, 0.04, "promote"),
        (0, 0.03, "inconclusive"),
        (1, 0.03, "inconclusive"),
        (4, 0.03, "inconclusive"),
        (5, 0.03, "block"),
        (15, 0.3, "promote"),
        (30, 0.3, "inconclusive"),
        (31, 0.3, "block"),
        (4, 0, "promote"),
        (5, 0, "block"),
        (100, 1, "promote"),
    ],
)
def test_delta_decides_with_the_noise(fallen, delta, verdict):
    assert decision(ITEMS, [1] * 100, falls(fallen), policy={"delta": delta}).verdict == verdict


def test_groups_have_their_own_delta():
    scores = [1] * 100, [1] * 80 + falls(10, 20)
    assert decision(TWO_LANGUAGES, *scores, policy={"delta": 0.1, "delta_group": 0.8}).verdict == "promote"
    assert outcome(decision(TWO_LANGUAGES, *scores, policy={"delta": 0.5})) == ("block", [("regression", "tr")])


def test_a_large_unlikely_drop_short_of_noise_says_how_many_items_would_settle_it():
    found = with_scores(REFERENCE.evidence(np.random.default_rng(1)), REFERENCE.inside(RAREST), 1, 1)
    found.pairs["d0"].candidate[-15:], found.pairs["d0"].baseline[-2:] = [0] * 13 + [1] * 2, 0
    decided = decide(found, Policy())
    doubted = next(cell for cell in decided.cells if cell.group == RAREST)
    assert outcome(decided) == ("inconclusive", [("within_noise", RAREST)])
    assert doubted.p_value <= 0.02
    assert 38 < doubted.items_to_settle < 100
    assert f"About {doubted.items_to_settle} pairs" in decided.reasons[0].message


def test_more_items_are_not_asked_for_when_one_repeated_input_fell():
    found = decision(stratum("all", 1, 0.7) + stratum("all", 49, 0.3), [1] * 50, falls(1, 50))
    assert (found.verdict, found.cells[0].items_to_settle) == ("inconclusive", None)
    assert "read those outputs" in found.reasons[0].message


@pytest.mark.outside
def test_the_detectable_drop_is_not_inflated_by_the_drop_that_was_found():
    def stated(drop):
        return np.median(
            [
                cell.detectable
                for found in REFERENCE.decisions(15, drop, RAREST)
                for cell in found.cells
                if (cell.dimension, cell.group) == ("d0", RAREST)
            ]
        )

    assert 0.8 * stated(0) < stated(0.5) <= stated(0)


def test_a_group_under_ten_pairs_is_listed_but_not_gated():
    found = decision(stratum("en", 91, 0.99) + stratum("tr", 9, 0.01), falls(9), [1] * 96 + [0] * 4)
    assert found.verdict == "promote"
    assert (cell(found, "tr").status, cell(found, "tr").detectable) == ("not_gated", None)
    assert found.notes == (
        "With under 10 items, 1 group could not be gated on tone.",
        "Worth a look, though too few to gate: tone fell from 1.00 to 0.56 in tr (9 pairs).",
    )


@pytest.mark.parametrize(
    ("count", "candidate", "verdict"),
    [(0, 1, "inconclusive"), (29, 1, "inconclusive"), (30, 1, "promote"), (29, 0, "block")],
)
def test_under_thirty_pairs_can_block_but_not_promote(count, candidate, verdict):
    assert decision(ITEMS[:count], [1] * count, [candidate] * count).verdict == verdict


@pytest.mark.parametrize(("missing", "verdict"), [(5, "promote"), (6, "inconclusive"), (100, "inconclusive")])
def test_more_than_five_percent_missing_is_inconclusive(missing, verdict):
    assert decision(ITEMS, [None] * missing + [1] * (100 - missing), [1] * 100).verdict == verdict


def test_missing_judgments_in_one_stratum_neither_bias_the_mean_nor_pass():
    items = stratum("en", 80, 0.5) + stratum("tr", 20, 0.5)
    found = decision(items, [1] * 80 + [0] * 20, [1] * 80 + [0] * 10 + [None] * 10)
    assert outcome(found) == ("inconclusive", [("missing", "tr"), ("missing", None)])
    overall = cell(found, "overall")
    assert (overall.candidate, overall.items, overall.total) == (0.5, 90, 100)


def test_one_missing_pair_passes_unless_it_is_heavy():
    assert decision(TWO_LANGUAGES, [1] * 100, [1] * 99 + [None]).verdict == "promote"
    assert (
        decision(stratum("all", 99, 0.6) + stratum("all", 1, 0.4), [1] * 100, [1] * 99 + [None]).verdict
        == "inconclusive"
    )


def test_a_block_outranks_missing_pairs_and_both_are_told():
    found = decision(ITEMS, [1] * 100, [0] * 50 + [None] * 50)
    assert outcome(found) == ("block", [("regression", None), ("missing", None)])


def test_not_applicable_is_not_missing_and_its_scores_do_not_count():
    found = decision(TWO_LANGUAGES, [1] * 100, [1] * 80 + [None] * 10 + [0] * 10, [True] * 80 + [False] * 20)
    assert found.verdict == "promote"
    assert (cell(found, "tr").total, cell(found, "tr").change, cell(found, "overall").change) == (0, None, 0)


@pytest.mark.parametrize("score", [float("nan"), float("inf"), -0.1, 2])
def test_a_score_off_the_scale_is_refused(score):
    with pytest.raises(ValueError, match="must be masked"):
        Pairs.of([1], [score])


@pytest.mark.parametrize(("candidate", "would"), [(1, "promote"), (0, "block")])
def test_an_unqualified_judge_neither_blocks_nor_promotes(candidate, would):
    arguments, unqualified = (ITEMS, [1] * 100, [candidate] * 100), {"tone": "Run evalpipe qualify j1."}
    found = decision(*arguments, unqualified=unqualified)
    assert outcome(found) == ("inconclusive", [("unqualified_judge", None)])
    assert found.would_decide == {"tone": would}
    assert found.reasons[0].message.endswith(f"would {would}. Run evalpipe qualify j1.")
    assert decision(*arguments, unqualified=unqualified, policy={"require_qualified_judge": False}).verdict == would


def test_a_qualified_dimension_still_blocks_beside_an_unqualified_one():
    pairs = dict.fromkeys(["tone", "facts"], Pairs.of([1] * 100, falls(30)))
    found = decision(ITEMS, pairs=pairs, unqualified={"tone": "No labels."})
    assert found.verdict == "block"
    assert [reason.dimension for reason in found.reasons if reason.kind == "regression"] == ["facts"]


def test_adversarial_items_have_their_own_cell_and_no_weight():
    found = decision(ITEMS + stratum("all", 12, subset="adversarial"), [1] * 112, [1] * 103 + [0] * 9)
    assert (cell(found, "overall").change, cell(found, "adversarial").change) == (0, -0.75)
    assert found.verdict == "block"
    assert "in the adversarial subset" in found.reasons[0].message


def test_sealed_items_join_a_release_and_have_their_own_cell():
    items = stratum("en", 40, 0.6) + stratum("tr", 20, 0.1)
    items += stratum("en", 10, 0.2, "sealed") + stratum("tr", 10, 0.1, "sealed")
    found = decision(items, [1] * 80, [1] * 70 + [0] * 10, release=True)
    changes = {cell.group or cell.scope: cell.change for cell in found.cells}
    assert changes == {"overall": -0.1, "en": 0, "tr": -0.5, "sealed": -0.2}
    with pytest.raises(ValueError, match="only a release"):
        evidence(items)


def test_no_set_of_items_is_gated_twice_under_one_name():
    found = decision(TWO_LANGUAGES, [1] * 100, [1] * 100, slices={"en": ["en", "app"], "tr": ["tr", "app"]})
    assert [(cell.scope, cell.group) for cell in found.cells] == [
        ("overall", None),
        ("stratum", "en"),
        ("stratum", "tr"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_ragged_evidence_gives_strict_json_whatever_the_order_of_items(seed):
    generator = np.random.default_rng(seed)
    design = Design(int(generator.integers(12, 150)), (2, 3), 2, repeated=0.4)
    scores = generator.choice([None, 0, 0.5, 1], (2, 2, design.size), p=generator.dirichlet([0.5] * 4))
    applicable = generator.random((2, design.size)) < generator.random((2, 1)) * 2

    def decided(order):
        pairs = {f"d{n}": Pairs.of(*scores[n][:, order], applicable[n, order]) for n in range(2)}
        with np.errstate(divide="raise", invalid="raise"):
            return decision([design.items[index] for index in order], pairs=pairs, slices=design.slices)

    found = decided(np.arange(design.size))
    assert found == decided(generator.permutation(design.size))
    assert json.loads(json.dumps(dataclasses.asdict(found), allow_nan=False))["verdict"] == found.verdict
    assert all(cell.detectable is None or 0 < cell.detectable <= 1 for cell in found.cells)
