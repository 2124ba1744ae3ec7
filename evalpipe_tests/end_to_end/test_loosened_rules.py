"""A tag's verdict stands, and no rule is dropped between releases unseen."""

import pytest

from evalpipe.gate.loosening import loosened
from evalpipe.gate.run import release_rules
from evalpipe_tests import drafter
from evalpipe_tests.releasing import release

UNQUALIFIED = {"require_qualified_judge": False}
TONE = drafter.TONE | {"critical": True}
LENGTH = {"length": {"max": 100}}
STRICT = {
    "checks": [{"contains": "a"}, {"contains": "b"}, LENGTH],
    "rubric": {"tone": TONE},
    "gate": {"delta_group": 0.1, "floor": "good", "p95_latency_ms": 900, "cost_per_task_usd": 0.5},
}


def checks(*last):
    return {"checks": [*STRICT["checks"][:2], *last]}


def gate(**changed):
    return {"gate": STRICT["gate"] | changed}


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (checks(), "the check length was removed"),
        (checks(LENGTH | {"warn": True}), "the check length now only warns"),
        (checks(LENGTH | {"max_rate": 0.1}), "max_rate of the check length went from 0 to 0.1"),
        (checks({"length": {"max": 200}}), "max of the check length went from 100 to 200"),
        (checks(LENGTH | {"when": "len(input) > 9"}), "the check length now applies only when len(input) > 9"),
        ({"checks": [{"contains": "b"}, LENGTH]}, "the check contains was changed or replaced"),
        ({"rubric": {}}, "the dimension tone was removed or retired"),
        ({"rubric": {"tone": drafter.TONE}}, "the dimension tone is no longer critical"),
        ({"rubric": {"tone": TONE | {"when": "false"}}}, "the dimension tone now applies only when false"),
        (gate(delta=0.2), "gate.delta went from auto to 0.2"),
        (gate(delta_group="auto"), "gate.delta_group went from 0.1 to auto"),
        (gate(floor=None), "gate.floor (good) was removed"),
        (gate(p95_latency_ms=1000), "gate.p95_latency_ms went from 900 to 1000"),
        (gate(cost_per_task_usd=None), "gate.cost_per_task_usd (0.5) was removed"),
        (gate(min_kappa=0.3), "gate.min_kappa went from 0.6 to 0.3"),
        (gate(**UNQUALIFIED), "gate.require_qualified_judge was turned off"),
        (checks({"length": {"min": 1, "max": 50}, "name": "short"}, "no_pii"), None),
        ({"checks": STRICT["checks"][::-1]}, None),
        (gate(delta=0, delta_group=0.05, p95_latency_ms=800), None),
    ],
)
def test_each_loosening_is_named_and_no_tightening_is(folder, edit, said):
    folder.configure(**STRICT)
    before = release_rules.current(folder.project)
    folder.configure(**edit)
    assert loosened(before, release_rules.current(folder.project)) == ([said] if said else [])


def test_a_new_privacy_pattern_loosens_nothing_and_a_removed_one_is_named(folder):
    def rules(**patterns):
        folder.configure(checks=["no_pii"], privacy={"patterns": patterns})
        return release_rules.current(folder.project)

    none, first, both = rules(), rules(customer="CUS-[0-9]+"), rules(member="M[0-9]+", client="CUS-[0-9]+")
    assert loosened(none, first) == loosened(first, both) == []
    assert loosened(both, first) == ["the privacy pattern member was changed or removed"]
    assert loosened(first, rules(customer="CUS-1")) == ["the privacy pattern customer was changed or removed"]


def test_a_blocked_tag_stays_blocked_when_its_rules_are_deleted(frozen):
    assert release(frozen.project, "bad_in_turkish", "r1")["verdict"] == "block"
    frozen.configure(rubric={})
    again = frozen.json("gate", "bad_in_turkish", "--release", "r1", "--html", "r1.html", status=1)
    assert "that verdict stands. Since then the dimension tone was removed" in again["notes"][0]
    assert "that verdict stands" in (frozen.root / "r1.html").read_text()
    assert release(frozen.project, "bad_in_turkish", "r1")["verdict"] == "block"
    assert frozen.sql("select verdict from decisions") == [{"verdict": "block"}]
    note = release(frozen.project, "bad_in_turkish", "r2")["notes"][0]
    assert note.endswith("since the release r1, which was blocked: the dimension tone was removed or retired.")


def test_an_inconclusive_tag_is_finished_with_evidence_and_not_with_looser_rules(frozen):
    frozen.configure(gate={})
    assert release(frozen.project, "good", "r1")["verdict"] == "inconclusive"
    frozen.configure(gate=UNQUALIFIED)
    reason = frozen.json("gate", "good", "--release", "r1", status=3)["reasons"][0]
    assert "gate.require_qualified_judge was turned off. Undo that" in reason["message"]
    frozen.write("rule.py", "def tone(item, output):\n    return 'held' if output.startswith('good') else 'broken'\n")
    frozen.configure(gate={}, rubric={"tone": drafter.TONE | {"python": "rule:tone"}})
    assert release(frozen.project, "good", "r1")["verdict"] == "promote"


def test_a_promote_is_not_repeated_under_a_stricter_rule_that_it_fails(frozen):
    assert release(frozen.project, "good", "r1")["verdict"] == "promote"
    frozen.configure(checks=[{"contains": "regards"}])
    assert release(frozen.project, "good", "r1")["verdict"] == "block"
    frozen.configure(checks=[])
    assert release(frozen.project, "good", "r1")["verdict"] == "block"


@pytest.mark.outside
def test_a_block_is_not_undone_by_a_weaker_baseline(frozen):
    frozen.json("gate", "uneven", "--release", "r1", status=1)
    again = frozen.json("gate", "uneven", "--release", "r1", "--baseline", "bad_in_turkish", status=1)
    assert (again["baseline"]["name"], again["calls"]["system"]) == ("logged", 0)


@pytest.mark.outside
def test_a_verdict_names_what_was_loosened_since_the_baselines_release(frozen):
    frozen.configure(checks=[LENGTH])
    assert frozen.json("gate", "good", "--release", "r1")["loosened_rules"] == []
    assert frozen.json("gate", "also_good")["loosened_rules"] == []
    frozen.configure(checks=[], gate=UNQUALIFIED | {"delta": 0.3})
    changes = ["the check length was removed", "gate.delta went from auto to 0.3"]
    assert frozen.json("gate", "also_good")["loosened_rules"] == [
        {"release": "r1", "verdict": "promote", "changes": changes}
    ]
    assert "loosened since the baseline's release r1" in frozen.run("gate", "also_good").out
