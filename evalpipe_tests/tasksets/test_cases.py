"""A file of cases, alone or beside logs, through the commands."""

import csv
import io

import pytest

from evalpipe.calls.journal import JOURNAL_FILE
from evalpipe_tests import drafter

APP = """
def _doubled(item, wrong):
    number = int(item.input.split()[-1])
    return str(2 * number + (number in wrong))

def right(item): return _doubled(item, ())
def twelve_wrong(item): return _doubled(item, range(12))
def three_wrong(item): return _doubled(item, range(3))
def two_wrong(item): return _doubled(item, range(2))
def last_wrong(item): return _doubled(item, [59])
def useless(item): return "no idea"
def as_useless(item): return "who knows"
"""
SYSTEMS = ("right", "twelve_wrong", "three_wrong", "two_wrong", "last_wrong", "useless", "as_useless")
slow = pytest.mark.outside


def table(count):
    return "question,expected_answer\n" + "".join(f"Double {number},{2 * number}\n" for number in range(count))


def project(folder, count=60):
    folder.write("app.py", APP)
    folder.write("cases.csv", table(count))
    folder.configure(
        cases={"path": "cases.csv", "fields": {"input": "question", "reference": "expected_answer"}},
        rubric={"correct": {"check": "equals"}},
        systems={name: {"python": f"app:{name}"} for name in SYSTEMS},
    )
    return folder


def edit(folder, name, old, new):
    text = (folder.root / name).read_text()
    assert old in text
    folder.write(name, text.replace(old, new))


def gate(folder, candidate, baseline, status=0):
    return folder.json("gate", candidate, "--baseline", baseline, status=status)


def said(verdict):
    return " ".join(reason["message"] for reason in verdict["reasons"])


@pytest.mark.outside
def test_three_commands_and_ten_lines_lead_from_a_csv_to_a_verdict(folder):
    folder.write("cases.csv", table(60))
    folder.write("app.py", APP + "answer = twelve_wrong\n")
    folder.json("init", "cases.csv", "--python", "app:answer")
    assert len((folder.root / "evalpipe.yaml").read_text().splitlines()) <= 10
    assert folder.json("score", "app")["cells"][0]["score"] == 0.8
    edit(folder, "app.py", "answer = twelve_wrong", "answer = three_wrong")
    verdict = folder.json("gate", "app")
    assert (verdict["verdict"], len(verdict["cases"]["fixed"]), verdict["cases"]["broke"]) == ("promote", 9, [])


@slow
def test_an_edit_counts_at_once_and_pays_only_for_a_new_question(folder):
    project(folder).json("score", "right")
    edit(folder, "cases.csv", "Double 7,14", "Double 70,140")
    assert folder.json("score", "right")["calls"]["system"] == 1
    edit(folder, "cases.csv", "Double 8,16", "Double 8,17")
    (folder.root / ".evalpipe" / JOURNAL_FILE).unlink()
    scored = folder.json("score", "right")
    assert (scored["calls"]["system"], scored["cells"][0]["score"]) == (0, pytest.approx(59 / 60))
    assert folder.json("verify")["ok"]


@slow
def test_five_cases_get_a_verdict_and_a_drop_among_them_is_no_promote(folder):
    better = gate(project(folder, 5), "right", "two_wrong")
    assert [case["detail"] for case in better["cases"]["fixed"]] == ["Double 0", "Double 1"]
    assert not better["proven"]
    assert 0 < better["cells"][0]["bound"] <= 1
    worse = gate(folder, "two_wrong", "right", status=3)
    assert len(worse["cases"]["broke"]) == 2
    assert "too few to rule out chance" in said(worse)


@slow
def test_no_promote_is_empty(folder):
    assert gate(project(folder, 5), "useless", "as_useless", status=3)
    edit(folder, "cases.csv", "Double 0,0", "Double 0,")
    assert gate(folder, "right", "last_wrong", status=3)
    folder.configure(rubric={})
    assert "Nothing tests" in said(gate(folder, "useless", "right", status=3))
    for text in ("", table(0)):
        folder.write("cases.csv", text)
        assert "holds no case" in folder.error("gate", "right", "--baseline", "useless")


@slow
def test_a_confirmed_fall_blocks_only_on_a_pinned_case(folder):
    [broke] = gate(project(folder), "last_wrong", "right")["cases"]["broke"]
    folder.json("pin", broke["item_id"], "--note", "a customer met this")
    assert (folder.root / "cases.csv").read_text().endswith("Double 58,116,,\nDouble 59,118,true,a customer met this\n")
    assert "beyond chance" in said(gate(folder, "last_wrong", "right", status=1))


@slow
def test_a_case_brings_its_own_checks_and_rows_with_one_input_stay_apart(folder):
    project(folder).write(
        "cases.yaml",
        "- {input: Double 1, checks: [contains: 2, not_contains: x]}\n"
        "- {input: Double 1, tone: no, checks: {equals: 3}}\n"
        "- input: Double 4\n",
    )
    folder.configure(cases="cases.yaml", rubric={}, checks=["no_refusal"])
    assert "no rule runs them" in folder.error("score", "right")
    folder.configure(rubric={"own": {"check": "case_checks"}})
    assert [(cell["items"], cell["score"]) for cell in folder.json("score", "right")["cells"]] == [(2, 0.5)]
    edit(folder, "cases.yaml", "equals: 3", "equals: 2")
    scored = folder.json("score", "right")
    assert (scored["cells"][0]["score"], scored["calls"]["system"]) == (1, 0)
    assert folder.sql("select distinct attributes ->> 'tone' from items where attributes ->> 'tone' = 'no'")
    edit(folder, "cases.yaml", "equals: 2", "equal: 2")
    assert 'unknown check "equal"' in folder.error("score", "right")


@slow
def test_a_name_that_a_case_checks_for_is_found_also_when_the_check_comes_later(folder):
    folder.write("app.py", "def answer(item):\n    return 'It was written by William Shakespeare.'\n")
    folder.configure(
        cases="c.yaml", rubric={"own": {"check": "case_checks"}}, systems={"app": {"python": "app:answer"}}
    )
    scores = []
    for check in ("contains: written", "not_contains: Shakespeare", "contains: William Shakespeare"):
        folder.write("c.yaml", f"- input: Who wrote Hamlet?\n  checks: [{check}]\n")
        scores.append(folder.json("score", "app")["cells"][0]["score"])
    assert scores == [1, 0, 1]


@slow
def test_cases_beside_logs_make_no_version_and_outlive_a_rotation(frozen):
    frozen.write("cases.jsonl", [{"input": f"case {3 * n}", "language": "en"} for n in range(4)])
    frozen.configure(cases="cases.jsonl")
    first = gate(frozen, "also_good", "good")
    [cell] = [cell for cell in first["cells"] if cell["scope"] == "cases"]
    assert (cell["items"], cell["weight"], first["task_set"]) == (4, None, "v1")
    frozen.write("cases.jsonl", [{"input": "another case 1", "language": "en"}])
    assert "case 9" in (frozen.root / frozen.json("report")["file"]).read_text()
    second = gate(frozen, "also_good", "good")
    assert (second["cases"]["total"], second["calls"]["system"], second["task_set"]) == (1, 2, "v1")
    frozen.json("rotate")
    assert gate(frozen, "also_good", "good")["cases"]["total"] == 1
    assert frozen.json("verify")["ok"]


@slow
@pytest.mark.parametrize("baseline", ["good", "logged"])
def test_failing_the_cases_beside_logs_is_no_promote(frozen, baseline):
    frozen.write("app.py", drafter.APP + "def blind(item): return 'bad' if 'case' in item.input else 'good'\n")
    frozen.write("cases.jsonl", [{"input": f"case {n}"} for n in range(4)])
    frozen.configure(cases="cases.jsonl", systems={name: {"python": f"app:{name}"} for name in ("good", "blind")})
    assert "4 cases" in said(gate(frozen, "blind", baseline, status=3))


@slow
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.csv", '\ufeffinput;kind\r\n"two\nlines; here";a\r\nlast;b'),
        ("cases.jsonl", '{"input":   "as it was"}'),
        ("cases.yaml", "# ours\n- input: first  # stays\n"),
        ("new.csv", None),
    ],
)
def test_a_logged_request_is_pinned_pseudonymised_and_as_text(frozen, name, text):
    frozen.write("logs/later.jsonl", [{"id": "late", "input": "=1+1 for ann@example.org", "language": "tr"}])
    frozen.json("ingest")
    if text:
        frozen.write(name, text)
    frozen.configure(cases=name)
    assert frozen.json("pin", "late", "--note", "-wrong, twice")["pins"][0]["added"]
    assert not frozen.json("pin", "late", "--note", "again")["pins"][0]["added"]
    written = (frozen.root / name).read_bytes().decode()
    assert "ann@" not in written
    assert "again" in written
    if name.endswith(".csv"):
        rows = csv.reader(io.StringIO(written, newline=""), delimiter=";" if text else ",")
        assert not any(cell.startswith(("=", "-")) for row in rows for cell in row)
        assert not text or '\r\n"two\nlines; here";a;' in written
    else:
        assert written.startswith(text)
    frozen.json("check", "good")
    [[asked]] = [list(row.values()) for row in frozen.sql("select input from items where pinned")]
    assert asked.startswith("=1+1 for ")
    frozen.json("forget", "late")
    frozen.json("check", "good")
    assert not frozen.sql("select input from items where pinned")


@slow
def test_what_is_sealed_is_refused_like_an_unknown_id(frozen):
    frozen.configure(cases="cases.jsonl")
    sealed = frozen.project.sealed_store.read("items").row(0, named=True)
    ids = ("unknown", sealed["item_id"], sealed["request_id"])
    assert len({frozen.error("pin", given).replace(given, "") for given in ids}) == 1
    assert not (frozen.root / "cases.jsonl").exists()


@slow
def test_logs_can_be_added_to_a_project_of_cases(folder):
    project(folder, 5).json("score", "right")
    drafter.write(folder)
    assert "evalpipe freeze" in folder.error("score", "good")
    folder.json("freeze")
    assert folder.json("score", "good")["items"] == 75


@slow
def test_clean_covers_the_cases_and_the_verdicts_that_quote_them(folder):
    project(folder, 5)
    edit(folder, "cases.csv", "Double 1,", "TCK-77 Double 1,")
    gate(folder, "right", "two_wrong")
    folder.configure(privacy={"patterns": {"ticket": r"TCK-\d+"}})
    folder.json("clean")
    assert "TCK-77" not in str([folder.sql("select * from items"), folder.sql("select decision from decisions")])
    assert folder.json("verify")["ok"]


@pytest.mark.parametrize(
    ("name", "header", "is_cases"),
    [
        ("cases.csv", "Question,Answer", True),
        ("faq.csv", "question,Expected Answer", True),
        ("faq.csv", "question,answer", False),
        ("cases.csv", "question,timestamp", False),
    ],
)
def test_init_tells_cases_from_logs(folder, name, header, is_cases):
    folder.write(name, f"{header}\nWhen was it?,2026-01-02\nAnd the next one?,2026-01-03\n")
    folder.json("init", name)
    config = folder.project.config
    assert (config.cases is not None, config.logs is None, "correct" in config.rubric) == (is_cases,) * 3


@slow
def test_a_recorded_system_answers_a_second_case_with_the_same_input_by_its_id(folder):
    rows = [{"id": "a", "input": "Pick one", "reference": "x"}, {"id": "b", "input": "Pick one", "reference": "y"}]
    project(folder).write("cases.jsonl", rows[:1])
    folder.write("said.jsonl", [{"id": row["id"], "output": row["reference"]} for row in rows])
    folder.configure(cases="cases.jsonl", systems={"said": {"recorded": "said.jsonl"}})
    folder.json("score", "said")
    folder.write("cases.jsonl", rows)
    assert [(cell["items"], cell["score"]) for cell in folder.json("score", "said")["cells"]] == [(2, 1)]
