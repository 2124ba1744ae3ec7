import pytest

from evalpipe.testing import assert_system_passes

pytestmark = pytest.mark.outside


def results_of_tour(folder, name):
    steps = folder.json("demo", str(folder.root), "--template", name)["steps"]
    return {" ".join(step["command"]): step["result"] for step in steps}


def failing(result):
    return {check["name"] for check in result["checks"] if check["failed"]}


def test_qc_decides_with_checks_alone(folder):
    results = results_of_tour(folder, "qc")
    v1, v2, v3 = results["check v1"], results["gate v2"], results["check v3"]
    assert (v1["result"], failing(v1)) == ("passed", {"title_fits_a_phone"})
    assert (v2["verdict"], failing(v2), v2["judge"], v2["rules"]["share_checks"]) == ("promote", set(), None, 1)
    assert (v3["result"], failing(v3)) == ("failed", {"asking_price_kept", "price_amount_between"})
    assert v2["rules"]["checks"] > 90
    assert all(check["checked"] for check in v2["checks"])
    assert (folder.run("check", "v1").status, folder.run("check", "v3").status) == (0, 1)
    assert_system_passes("v2", project=folder.root)
    with pytest.raises(AssertionError, match=r"expected price\.amount to be"):
        assert_system_passes("v3", project=folder.root)


def test_rag_carries_conversations_and_tool_calls_to_a_verdict(folder):
    results = results_of_tour(folder, "rag")
    v2, v3 = results["gate v2"], results["gate v3"]
    assert (v2["verdict"], v3["verdict"]) == ("promote", "block")
    assert {(reason["dimension"], reason["group"]) for reason in v3["reasons"]} == {
        (dimension, "turn=follow_up") for dimension in ("recall", "rank", "resolved")
    }
    assert all(check["checked"] and not check["failed"] for check in v3["checks"])
    assert results["score v1"]["rules"] == {"checks": 12, "computed": 2, "judged": 1, "share_checks": 0.8}
    assert "Of 15 checks and dimensions, 14 (93%) can do without a judge." in folder.run("gate", "v2").out
    assert folder.sql("select count(*) as n from items where input like '%tool_call_id%'")[0]["n"] >= 50
    assert {row["score"] for row in folder.sql("select score from scores where dimension = 'rank'")} > {1 / 3, 0.5, 1}
    assert folder.json("power")["cells"]


def test_an_offline_template_takes_no_model(folder):
    assert "calls no model" in folder.error("demo", str(folder.root), "--template", "qc", "--model", "m")
