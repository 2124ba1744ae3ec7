import pytest

from evalpipe_tests.calling import TONE, model_at
from evalpipe_tests.endpoint import Endpoint, verdict
from evalpipe_tests.folders import Folder

pytestmark = pytest.mark.outside


@pytest.fixture(scope="module")
def toured(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("agent"))
    steps = folder.json("demo", str(folder.root), "--template", "agent")["steps"]
    return folder, {" ".join(step["command"]): step["result"] for step in steps}


def test_the_tour_promotes_one_candidate_and_blocks_the_other_by_its_tool(toured):
    folder, results = toured
    assert (results["gate v2"]["verdict"], results["gate v3"]["verdict"]) == ("promote", "block")
    assert "a call of refund_order with amount" in results["gate v3"]["reasons"][0]["message"]
    assert not folder.sql("from items where regexp_matches(attributes::text, 'refund|track|address')")
    note = "v3 made 19 tool calls that the log does not hold, in 19 outputs: refund_order (19)."
    assert note in results["gate v3"]["notes"]
    assert note in folder.json("score", "v3")["notes"]
    assert folder.sql("select sum(unlogged_calls)::int as n from outputs") == [{"n": 19}]
    assert not folder.sql("from items where subset = 'sealed' and coalesce(tools, tool_results) is not null")
    assert not folder.sql("from items where tool_results::text like '%@%'")


def test_a_judge_that_likes_an_apology_sees_the_trajectory_and_cannot_promote(toured, tmp_path):
    folder = toured[0].copy_to(tmp_path)
    with Endpoint(lambda request: verdict("held" if "went wrong" in request.text else "slips")) as endpoint:
        gate = {"baseline": "v1", "require_qualified_judge": False}
        folder.configure(rubric={"tone": TONE}, judges={"j": model_at(endpoint)}, gate=gate)
        answer = folder.run("gate", "v3", "--json").json
    assert (answer["verdict"], {cell["change"] for cell in answer["cells"]}) == ("inconclusive", {0})
    shown = next(request.text for request in endpoint.requests if "went wrong" in request.text).split("<tool_calls>")[1]
    assert shown.index("find_order") < shown.index("price") < shown.index("refund_order") < shown.index("No result")
    folder.json("labels", "export", "--size", "20")
    folder.json("report", "v3")
    for pattern in ("*.csv", "*.html"):
        assert any("days_left" in file.read_text(encoding="utf-8") for file in folder.root.rglob(pattern)), pattern


def test_a_later_pattern_and_an_erasure_reach_the_results(toured, tmp_path):
    folder = toured[0].copy_to(tmp_path)
    folder.configure(privacy={"patterns": {"order": r"A1\d{3}"}})
    folder.json("clean")
    assert not folder.sql("from stored.items where regexp_matches(tool_results::text, 'A1\\d{3}')")
    assert not folder.sql("from stored.outputs where regexp_matches(trajectory::text, 'A1\\d{3}')")
    [item] = folder.sql("select item_id, request_id from items where subset = 'rotating' limit 1")
    folder.json("forget", item["request_id"])
    assert not folder.sql(f"from stored.outputs where item_id = '{item['item_id']}'")
    folder.json("verify")
    assert folder.json("gate", "v2", "--fresh")["verdict"] == "promote"
