"""An `evals/` folder inside an application's repository, and a file of cases that is edited every day."""

import datetime
import sys

import pytest
import xlsxwriter

from evalpipe.config.case_checks import checks_in
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.quick_sample import quick_sample
from evalpipe.tasksets.run import task_sets
from evalpipe_tests.repositories import commit

slow = pytest.mark.outside
ANSWER = "def answer(item):\n    return 'no idea' if int(item.input) <= {broken} else str(2 * int(item.input))\n"
HEAD = "import os, sys\nfrom pathlib import Path\n"
BESIDE = "int((Path(__file__).parent.parent / 'prompts' / 'p.txt').read_text())"
FROM_SRC = HEAD + "sys.path.insert(0, str(Path(__file__).parent.parent / 'src'))\nfrom {module} import answer\n"
AT_HEAD = ("gate", "app", "--baseline", "git:HEAD")


def cases(folder, numbers=range(1, 21), pinned=()):
    rows = "".join(f"c{n},{n},{2 * n},{'yes' * (n in pinned)}\n" for n in numbers)
    folder.write("cases.csv", f"id,input,reference,pinned\n{rows}")


def breaks(folder, count, comment=""):
    folder.write("app.py", ANSWER.format(broken=count) + comment)


def said(verdict):
    return " ".join([*(reason["message"] for reason in verdict["reasons"]), *verdict["notes"]])


@pytest.fixture
def evals(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    cases(folder)
    breaks(folder, 0)
    folder.write("../.gitignore", "store/\nevalpipe.key\n__pycache__/\n.evalpipe/\n")
    folder.configure(
        cases="cases.csv", rubric={"right": {"check": "equals"}}, systems={"app": {"python": "app:answer"}}
    )
    return folder


@pytest.mark.parametrize(
    ("read", "in_git"),
    [
        (BESIDE, False),
        ("open(os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), 'prompts', 'p.txt'))", False),
        ("open(Path(__file__).resolve().parents[1] / 'prompts' / f'{item.style}.txt')", False),
        ("open(find_the_top() / 'prompts' / 'p.txt')", True),
    ],
)
def test_a_file_beside_the_project_counts_and_its_neighbours_do_not(evals, read, in_git):
    evals.write("app.py", HEAD + "KIND = 'docs'\n" * in_git + ANSWER.format(broken=read))
    if in_git:
        (evals.root.parent / ".git").mkdir()
    ids = []
    for name, text in [("prompts/p.txt", "0"), ("docs/a.txt", "new"), ("prompts/p.txt", "9")]:
        evals.write(f"../{name}", text)
        ids.append(resolve_system(evals.project, "app").system_id)
    assert ids[0] == ids[1] != ids[2]


@slow
@pytest.mark.parametrize("way", ["sys_path", "editable"])
def test_code_beside_the_project_is_scored_as_it_is_now(evals, way):
    module = f"bot_by_{way}"
    evals.write("app.py", FROM_SRC.format(module=module) if way == "sys_path" else f"from {module} import answer\n")
    if way == "editable":
        sys.path.append(str(evals.root.parent / "src"))
    for broken, score in [(0, 1), (5, 0.75)]:
        evals.write(f"../src/{module}.py", ANSWER.format(broken=broken))
        assert evals.json("score", "app")["cells"][0]["score"] == pytest.approx(score)
    evals.write("../src/unused.py", "UNUSED = 1\n")
    assert evals.json("score", "app")["calls"]["system"] == 0


@slow
def test_a_branch_that_edits_only_a_prompt_beside_the_project_is_blocked(evals):
    evals.write("app.py", HEAD + ANSWER.format(broken=BESIDE))
    evals.write("../prompts/p.txt", "0")
    commit(evals.root.parent)
    assert evals.json(*AT_HEAD)["calls"]["system"] == 0
    evals.write("../prompts/p.txt", "12")
    assert len(evals.json(*AT_HEAD, status=1)["cases"]["broke"]) == 12


@slow
def test_only_a_promote_moves_the_default_baseline(evals):
    first = evals.json("score", "app")["system"]["system_id"]
    breaks(evals, 3)
    evals.json("gate", "app", status=3)
    breaks(evals, 3, "# only scored\n")
    evals.json("score", "app")
    breaks(evals, 3, "# a comment\n")
    assert evals.json("gate", "app", status=3)["baseline"]["system_id"] == first
    breaks(evals, 0, "# mended\n")
    promoted = evals.json("gate", "app")["candidate"]["system_id"]
    breaks(evals, 10)
    assert evals.json("gate", "app", status=1)["baseline"]["system_id"] == promoted


@slow
def test_cases_that_come_and_go_with_an_edit_are_named(evals):
    evals.json("score", "app")
    cases(evals, [-1, *range(2, 23)])
    breaks(evals, 0, "# edited\n")
    verdict = evals.json("gate", "app")
    assert (
        "never run on 3 cases, so only the others are compared. The candidate is at a worst anchor on 1 of them: c-1"
        in said(verdict)
    )
    assert 'not compared: 1 case: c1 "1"' in said(verdict)
    cases(evals, [-2, *range(2, 23)], pinned=[-2])
    breaks(evals, 0, "# edited again\n")
    assert evals.json("gate", "app", status=3)["falls"][0]["items"][0]["status"] == "no_baseline"
    cases(evals, range(20, 40))
    assert "Put its files back" in said(evals.json("gate", "app", status=3))


@slow
def test_a_branch_cannot_pass_by_dropping_the_pin_that_it_breaks(evals):
    cases(evals, pinned=[1])
    commit(evals.root.parent)
    cases(evals, range(2, 21))
    assert 'c1 "1" (pinned)' in said(evals.json(*AT_HEAD))
    breaks(evals, 1)
    assert 'drops a pin, which it may have broken: c1 "1"' in said(evals.json(*AT_HEAD, status=3))


@slow
def test_the_same_system_is_held_to_new_pins_new_checks_and_new_dependencies(evals):
    evals.write("../requirements.txt", "library==1\n")
    commit(evals.root.parent)
    cases(evals, range(21), pinned=[0])
    assert evals.json(*AT_HEAD, "--dry-run")["calls"]["system"] == 21
    assert "The pinned case c0" in evals.run(*AT_HEAD, "--junit", "j.xml", "--markdown", "v.md").out
    assert "The pinned case c0" in said(evals.json(*AT_HEAD, status=1))
    cases(evals, pinned=[1])
    assert evals.json(*AT_HEAD)["calls"]["system"] == 0
    evals.write("../requirements.txt", "library==2\n")
    assert evals.json(*AT_HEAD)["calls"]["system"] == 20
    evals.configure(checks=[{"not_contains": "4"}])
    assert "The check not_contains" in said(evals.json(*AT_HEAD, status=1))


@slow
def test_a_pins_reference_and_note_take_the_requests_own_pseudonyms(folder):
    asked = "Order {n} for Zorblat Quenby is late, mail zq{n}@example.org"
    folder.write(
        "logs.jsonl", [{"id": f"r{n}", "input": asked.format(n=n), "who": "Zorblat Quenby"} for n in range(80)]
    )
    folder.write("app.py", "def answer(item): return 'Sorry Contact-001, I will mail Email-001'\n")
    folder.configure(
        logs={"path": "logs.jsonl"},
        privacy={"names": ["who"]},
        task_set={"size": 60},
        cases="cases.csv",
        rubric={"right": {"check": "equals", "when": "reference is not null"}},
        systems={"app": {"python": "app:answer"}},
    )
    folder.write("cases.csv", "id,input\nk1,hello\n")
    folder.json("freeze")
    request = folder.sql("select request_id from items where subset = 'rotating'")[0]["request_id"]
    reference = f"Sorry Zorblat Quenby, I will mail zq{request[1:]}@example.org"
    for _ in ("as a new row", "and as a case"):
        folder.json("pin", request, "--reference", reference, "--note", "Zorblat Quenby rang")
        assert '"Sorry Contact-001, I will mail Email-001"' in (written := (folder.root / "cases.csv").read_text())
        assert "Contact-001 rang" in written
    folder.json("check", "app")
    assert [row["reference"].strip('"') for row in folder.sql("select reference from items where pinned")] == [
        "Sorry Contact-001, I will mail Email-001"
    ]


@pytest.mark.parametrize("cell", ["contains: issue #42", "[contains: issue #42, is_json]", "contains: 'issue #42'"])
def test_a_hash_in_a_cell_of_checks_is_text(cell):
    assert checks_in(cell, "row 2")[0] == checks_in('contains: "issue \\x2342"', "row 2")[0]


def workbook(folder, values, second_header):
    with xlsxwriter.Workbook(folder.root / "cases.xlsx") as book:
        sheet = book.add_worksheet("Cases")
        sheet.write_row(0, 0, ["input", "reference"])
        for row, (shown, value, form) in enumerate(values, 1):
            sheet.write_string(row, 0, f"Say {shown}")
            sheet.write(row, 1, value, book.add_format({"num_format": form}))
        book.add_worksheet("More").write_row(0, 0, second_header)
    folder.configure(cases="cases.xlsx")


def test_a_workbooks_references_are_what_its_cells_show(evals):
    values = [
        ("42", 42, "General"),
        ("15%", 0.15, "0%"),
        ("TRUE", True, "General"),
        ("1.50", 1.5, "0.00"),
        ("01234", 1234, "00000"),
        ("12:30", datetime.time(12, 30), "hh:mm"),
        ("05/01/2024", datetime.date(2024, 1, 5), "dd/mm/yyyy"),
    ]
    workbook(evals, values, ["How to fill this in"])
    assert [item.reference for item in task_sets.load(evals.project).items] == [shown for shown, *_ in values]
    workbook(evals, [("a date", datetime.date(2024, 1, 5), 14)], [])
    assert "cell B2: its number format" in evals.error("score", "app")
    workbook(evals, values, ["input", "reference"])
    assert 'also has cases on the sheet "More"' in evals.error("score", "app")


def test_notes_reach_no_system_and_init_lists_what_does(folder):
    folder.write("cases.csv", "question,expected,Notes,topic\nWhy?,So.,ask legal,law\n")
    assert folder.json("init", "cases.csv", "--python", "app:answer")["attributes"] == ["topic"]
    folder.configure(cases={"path": "cases.csv", "fields": {"input": "question", "reference": "expected"}})
    assert [item.attributes for item in task_sets.load(folder.project).items] == [{"topic": "law"}]


def test_editing_references_keeps_the_sample_of_a_quick_look(evals):
    before = quick_sample(task_sets.load(evals.project).items, 5)
    evals.write("cases.csv", "id,input,reference\n" + "".join(f"c{n},{n},other\n" for n in range(1, 21)))
    assert [item.input for item in quick_sample(task_sets.load(evals.project).items, 5)] == [
        item.input for item in before
    ]


def test_init_says_how_to_save_a_file_that_is_not_utf8(folder):
    (folder.root / "cases.csv").write_bytes("question;expected\nCafé?;Oui\n".encode("cp1252"))
    assert "Save the file as CSV in UTF-8" in folder.error("init", "cases.csv", "--python", "app:answer")
