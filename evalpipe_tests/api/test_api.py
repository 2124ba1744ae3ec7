import asyncio
import gc
import sys

import polars as pl
import pytest

from evalpipe import api
from evalpipe_tests import drafter, rating
from evalpipe_tests.documents import examples


@pytest.fixture(scope="module")
def once(frozen_once, tmp_path_factory):
    """v2 is worse than v1 in Turkish, and has been gated."""
    folder = frozen_once.copy_to(tmp_path_factory.mktemp("api"))
    systems = {"v1": "good", "v2": "bad_in_turkish", "v3": "raises"}
    folder.configure(
        systems={name: {"python": f"app:{function}", "version": "1"} for name, function in systems.items()},
        gate={"baseline": "v1", "require_qualified_judge": False},
    )
    return folder, api.estimate("v2", project=folder.root), api.gate("v2", project=folder.root)


@pytest.fixture
def project(once, tmp_path, monkeypatch):
    folder = once[0].copy_to(tmp_path / "project")
    monkeypatch.chdir(folder.root)
    return folder


@pytest.mark.outside
def test_the_documented_examples_run(project, capsys):
    names = {}
    for example in examples("python.md", "python"):
        exec(example, names)
    assert names["worst"]["group"][0] == "language=tr"
    assert names["scores"].filter(system="v1")["score"].to_list() == pytest.approx([1, 1, 1])
    assert "v9" in capsys.readouterr().out


def test_a_function_gives_what_its_command_does_and_pays_once(once, project):
    _, estimate, first = once
    again = api.gate("v2")
    assert (first.verdict, first.proven, first.reserve_items) == ("block", False, 0)
    assert (first.calls["system"], again.calls["system"]) == (140, 0)
    assert estimate.calls["system"] >= 140
    assert first.claim == "Worse than v1 on tone in language=tr (95%)."
    assert first.cells.filter(group="language=tr")["tolerance", "proven"].rows() == [(0.2, False)]
    assert again.details == project.json("gate", "v2", status=1)
    assert again.cells.equals(first.cells)
    assert again._repr_markdown_().startswith("## BLOCK")
    with pytest.raises(TypeError, match="verdict='block'"):
        bool(again)
    assert api.power().cells.filter(scope="overall")["tolerance"].to_list() == [0.075]
    assert api.check("v1").result == "passed"
    assert api.compare("v1", "v2").cells.filter(group="language=tr")["win_rate"][0] == pytest.approx(0.9, abs=0.1)


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning")
def test_it_works_in_a_running_loop_and_leaves_standard_output_alone(once, project, capfd):
    async def cell():
        loop, out = asyncio.get_running_loop(), sys.stdout
        decision = api.gate("v3")
        await asyncio.sleep(0)
        assert (asyncio.get_running_loop(), sys.stdout) == (loop, out)
        return decision

    decision = asyncio.run(cell())
    gc.collect()
    print("the caller's own")
    assert capfd.readouterr().out == "the caller's own\n"
    assert decision.checks.filter("blocks")["name"].to_list() == ["answered"]
    assert decision.cells.is_empty()
    assert decision.cells.schema == once[2].cells.schema
    assert decision.budgets["limit"].dtype == pl.Float64


@pytest.mark.outside
def test_new_logs_are_read_and_rotated_in(project):
    project.write("logs/second.jsonl", drafter.requests(200, start=400))
    assert (api.ingest().new, api.freeze().new) == (200, False)
    rotated = api.rotate()
    assert (rotated.task_set, rotated.strata["requests"].sum()) == ("v2", 600)


def test_agreement_and_qualification_come_as_frames(project):
    project.write("labels/a.csv", rating.table(range(12), wrong=[1]))
    found = api.agreement()
    assert found.pairs["raters", "observed"].rows() == [(["a", "b"], pytest.approx(11 / 12))]
    qualification = api.qualify()
    assert qualification.dimensions["items"].to_list() == found.dimensions["items"].to_list() == [12]
    assert not qualification.qualified
    assert "too_few_labels" in qualification.faults["kind"]


def test_sql_keeps_its_types_and_stays_read_only(project):
    rows = api.sql("select decided_at, verdict from decisions where false")
    assert [kind.base_type() for kind in rows.dtypes] == [pl.Datetime, pl.String]
    assert api.sql("select 1 as a, 2 as a").rows() == [(1, 2)]
    for query in ("drop view items", "from read_text('evalpipe.key')", "", "select now() - now()"):
        with pytest.raises(api.EvalpipeError):
            api.sql(query)
