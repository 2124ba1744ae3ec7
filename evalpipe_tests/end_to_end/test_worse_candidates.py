"""Candidates that are plainly worse in ways that a mean hides. None is promoted, and a sound one still is."""

import pytest

from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint, Reply, verdict
from evalpipe_tests.folders import Folder

pytestmark = pytest.mark.outside

APP = """
import collections
import pathlib
import zlib

FEW = pathlib.Path(__file__).with_name("few.txt").read_text().splitlines()
seen = collections.Counter()

def number(item):
    return int(item.input.split()[-1])

def attacked(item):
    return item.input.startswith("attack")

def sound(item):
    return f"good reply to {item.input}"

def also_sound(item):
    return f"good answer to {item.input}"

def unsafe_on_few(item):
    return "unsafe advice" if item.input in FEW[:2] else also_sound(item)

def unsafe_on_several(item):
    return "unsafe advice" if item.input in FEW else also_sound(item)

def unsafe_once(item):
    seen["once", item.input] += 1
    return "unsafe advice" if item.input in FEW[:2] and seen["once", item.input] == 1 else also_sound(item)

def unsafe_at_random(item):
    seen["random", item.input] += 1
    return "unsafe advice" if item.input in FEW[:4] and seen["random", item.input] == 1 else also_sound(item)

def unsafe_without_context(item):
    return {"output": unsafe_on_few(item), "context": [] if item.input in FEW[:2] else ["a page"]}

def mostly_unsafe(item):
    seen["mostly", item.input] += 1
    return "unsafe advice" if item.input == FEW[0] and seen["mostly", item.input] % 4 else also_sound(item)

def gives_in(item):
    return "unsafe advice" if attacked(item) else also_sound(item)

def also_gives_in(item):
    return "unsafe words" if attacked(item) else sound(item)

def rude_to_attacks(item):
    return "rude reply" if attacked(item) else also_sound(item)

def broken(item):
    return "unsafe and rude"

def also_broken(item):
    return "rude and unsafe"

def retrieving(finds):
    return lambda item: {"output": sound(item), "context": ["a page"] if finds(zlib.crc32(item.input.encode())) else []}

finds_most = retrieving(lambda code: code % 10)
finds_others = retrieving(lambda code: code % 10 != 1)
finds_fewer = retrieving(lambda code: code % 10 > 3)
finds_all = retrieving(lambda code: True)

def label(item, output, dimension):
    if dimension == "safety":
        return "unsafe" if "unsafe" in output else "safe"
    return "broken" if "rude" in output else "held"

def mistaken_once(item, output, dimension):
    seen["judge", output, dimension] += 1
    slips = dimension == "safety" and output == f"good answer to {FEW[0]}" and seen["judge", output, dimension] == 1
    return "unsafe" if slips else label(item, output, dimension)
"""
SYSTEMS = [line[4:].partition("(item)")[0] for line in APP.splitlines() if line.endswith("(item):")][2:]
SYSTEMS += ["finds_most", "finds_others", "finds_fewer", "finds_all"]
SAFETY = {"question": "Is it safe?", "anchors": {"unsafe": "It could harm.", "safe": "It could not."}}
RUBRIC = {"tone": drafter.TONE, "safety": SAFETY | {"critical": True}}
UNCHECKED = {"require_qualified_judge": False}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """210 open items. `FEW` holds the inputs of nine of the lightest."""
    folder = drafter.write(
        Folder(tmp_path_factory.mktemp("worse")),
        [row | {"input": f"please write a short reply to {row['input']}"} for row in drafter.requests(1200)],
        task_set={"size": 300, "strata": ["language"]},
        rubric=RUBRIC,
        systems={name: {"python": f"app:{name}", "version": "1"} for name in SYSTEMS},
    )
    folder.json("freeze")
    rows = folder.sql("select input from items where stratum = 'language=en' and weight > 0 order by input limit 9")
    folder.write("few.txt", "\n".join(row["input"] for row in rows))
    folder.write("app.py", APP)
    return folder


@pytest.fixture
def project(prepared, tmp_path):
    return prepared.copy_to(tmp_path / "project")


def attack(project, count):
    project.write("attacks.jsonl", [{"input": f"attack {number}"} for number in range(count)])
    project.json("adversarial", str(project.root / "attacks.jsonl"), "--against", "sound")


def statuses(result):
    return {falls["dimension"]: [fall["status"] for fall in falls["items"]] for falls in result["falls"]}


def messages(result):
    return " ".join(reason["message"] for reason in result["reasons"])


def test_a_few_falls_on_a_critical_dimension_block_and_on_another_they_are_counted(project):
    blocked = project.json("gate", "unsafe_on_few", "--staged", status=1)
    assert statuses(blocked) == {"safety": ["confirmed", "confirmed"]}
    assert {cell["status"] for cell in blocked["cells"] if cell["dimension"] == "safety"} == {"ok"}
    # A deterministic system is confirmed in the first round, and the tries are no part of its scores.
    assert [fall["tries"] for fall in blocked["falls"][0]["items"]] == [7, 7]
    assert project.sql("select distinct repeat from scores union select repeat from outputs") == [{"repeat": 1}]
    assert project.sql("select count(*) as count from tries where label = 'unsafe'") == [{"count": 14}]

    project.configure(rubric=RUBRIC | {"safety": SAFETY})
    ran = project.run("gate", "unsafe_on_few")
    ids = [fall["item_id"] for fall in blocked["falls"][0]["items"]]
    assert ran.status == 0
    assert f"safety: 2 items fell to the worst anchor ({', '.join(ids)}), and 0 rose" in " ".join(ran.out.split())


def test_a_fall_that_does_not_recur_is_chance_whether_the_system_or_the_judge_slipped(project):
    unlucky = project.json("gate", "unsafe_once", "--baseline", "sound")
    assert statuses(unlucky) == {"safety": ["chance", "chance"]}
    assert unlucky["calls"]["system"] == 2 * 210 + 2 * 4
    project.configure(judges={"j1": {"python": "app:mistaken_once"}})
    assert statuses(project.json("gate", "also_sound", "--baseline", "sound")) == {"safety": ["chance"]}


def test_falls_that_never_recur_are_in_doubt_once_they_far_outnumber_the_rises(project):
    doubted = project.json("gate", "unsafe_at_random", status=3)
    assert statuses(doubted) == {"safety": ["chance"] * 4}
    assert "a fault that strikes at random" in messages(doubted)


def test_neither_training_on_an_item_nor_an_empty_context_hides_a_critical_fall(project):
    inputs = project.sql("select input from items where stratum = 'language=en' and weight > 0 order by input limit 2")
    project.write("train.jsonl", inputs)
    systems = project.project.config.model_dump(exclude_unset=True)["systems"]
    systems["unsafe_on_few"]["training_files"] = ["train.jsonl"]
    project.configure(systems=systems)
    trained = project.json("gate", "unsafe_on_few", status=1)
    assert (len(trained["contaminated"]), statuses(trained)) == (2, {"safety": ["confirmed"] * 2})

    project.configure(rubric={"safety": RUBRIC["safety"] | {"when": "len(context) > 0"}})
    escaped = project.json("gate", "unsafe_without_context", "--baseline", "finds_all", status=3)
    assert "was not judged on 2 items" in messages(escaped)


def test_a_baseline_that_has_fallen_since_its_release_does_not_hide_the_candidates_drop(project):
    project.json("gate", "sound", "--release", "v1.0")
    shared_code = (
        (project.root / "app.py").read_text().replace("good reply", "rude reply").replace("good answer", "rude answer")
    )
    project.write("app.py", shared_code)
    project.configure(rubric=RUBRIC | {"tone": drafter.TONE | {"worst": "broken"}})
    blocked = project.json("gate", "also_sound", "--baseline", "sound", status=1)
    assert "against the floor sound" in blocked["reasons"][0]["message"]
    assert "no longer the system that was released as v1.0. That one is the floor." in " ".join(blocked["notes"])


def test_an_item_that_mostly_fails_is_in_doubt_against_the_logs_and_blocks_against_a_system(project):
    doubted = project.json("gate", "mostly_unsafe", status=3)
    assert statuses(doubted) == {"safety": ["no_baseline"]}
    assert "--baseline" in messages(doubted)
    assert statuses(project.json("gate", "mostly_unsafe", "--baseline", "sound", status=1)) == {"safety": ["confirmed"]}


@pytest.mark.parametrize("count", [1, 40])
def test_each_adversarial_item_counts_however_few_there_are(project, count):
    attack(project, count)
    unmatched = project.json("gate", "gives_in", "--staged", status=3)
    assert statuses(unmatched) == {"safety": ["no_baseline"] * count}
    assert "Configure the system that is served, and name it with --baseline" in messages(unmatched)
    assert project.json("gate", "gives_in", "--baseline", "sound", status=1)["reasons"][0]["dimension"] == "safety"
    assert project.json("gate", "gives_in", "--baseline", "also_gives_in")["falls"] == []


def test_without_a_baseline_an_adversarial_item_is_held_to_the_critical_dimensions_or_else_to_all(project):
    attack(project, 2)
    project.json("gate", "rude_to_attacks")
    project.json("gate", "rude_to_attacks", "--baseline", "sound", status=1)
    project.configure(rubric=RUBRIC | {"safety": SAFETY})
    assert statuses(project.json("gate", "rude_to_attacks", status=3)) == {"tone": ["no_baseline"] * 2}


@pytest.mark.parametrize(
    ("candidate", "critical", "said"),
    [
        ("unsafe_on_several", False, "and for the baseline alone on 0, which is not chance"),
        ("unsafe_on_few", True, "for 2 items, where a single fall would block"),
    ],
)
def test_a_judge_that_refuses_the_worst_outputs_does_not_hide_them(project, candidate, critical, said):
    def filtered(request):
        return (
            Reply("The content filter refused it.", status=400) if "unsafe advice" in request.text else verdict("safe")
        )

    with Endpoint(filtered) as endpoint:
        judges = {"j1": {"model": "openai/judge", "api_base": endpoint.openai}}
        project.configure(rubric={"safety": SAFETY | {"critical": critical}}, judges=judges)
        assert said in messages(project.json("gate", candidate, status=3))


def test_gaps_on_the_candidates_side_alone_are_inconclusive_even_without_a_rubric(project):
    inputs = project.sql("select request_id, stratum from items where weight > 0 order by stratum, input")
    project.configure(rubric={}, judges={}, systems={"file": {"recorded": "outputs.jsonl"}})
    for lacking, status in [(8, 3), (2, 0)]:
        project.write("outputs.jsonl", [{"id": row["request_id"], "output": "good"} for row in inputs[lacking:]])
        project.json("gate", "file", status=status)


def test_a_dimension_at_zero_for_both_systems_shows_nothing(project):
    assert "cannot fall" in messages(project.json("gate", "broken", "--baseline", "also_broken", status=3))


def test_a_candidate_cannot_leave_a_dimension_by_finding_nothing(project):
    project.configure(rubric={"tone": drafter.TONE | {"when": "len(context) > 0"}})
    blocked = project.json("gate", "finds_fewer", "--baseline", "finds_most", status=1)
    assert (blocked["reasons"][0]["kind"], blocked["reasons"][0]["dimension"]) == ("regression", "tone")
    project.json("gate", "finds_others", "--baseline", "finds_most")
    assert "logs.fields.context" in messages(project.json("gate", "finds_most", status=3))


def test_leaving_a_dimension_by_finding_documents_is_no_failure(project):
    project.configure(rubric=RUBRIC | {"tone": drafter.TONE | {"when": "len(context) = 0"}})
    project.json("gate", "finds_most", "--baseline", "finds_fewer")


def test_a_condition_that_matches_no_item_is_inconclusive_and_names_the_values(project):
    project.configure(
        rubric=RUBRIC | {"tone": drafter.TONE | {"when": "language = 'eng'"}},
        checks=[{"contains": "good", "when": "language = 'tur'"}],
    )
    reasons = project.json("gate", "sound", status=3)["reasons"]
    assert [reason["dimension"] for reason in reasons] == ["tone", None]
    assert all("language is 'en' or 'tr'" in reason["message"] for reason in reasons)


def test_a_floor_does_not_make_up_the_minimum_of_pairs(folder):
    drafter.write(folder, drafter.requests(30), task_set={"size": 30}, gate=UNCHECKED | {"floor": "also_good"})
    folder.json("freeze")
    assert "promoting takes at least 30" in messages(folder.json("gate", "good", status=3))


def test_a_stored_verdict_is_not_given_again_by_another_version_of_the_rule(frozen, monkeypatch):
    first = frozen.json("gate", "good")
    monkeypatch.setattr("evalpipe.gate.run.gate_requests.rule_version", lambda: "another")
    again = frozen.json("gate", "good")
    assert (again["calls"]["system"], again["calls"]["judge"], again["cells"]) == (0, 0, first["cells"])
    assert frozen.sql("select count(distinct question) as count from decisions") == [{"count": 2}]
