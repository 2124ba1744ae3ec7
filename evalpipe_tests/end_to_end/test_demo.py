import pytest

FORMAL_JAPANESE = "tone=formal,language=ja"


@pytest.mark.outside
def test_the_demo_promotes_one_candidate_and_blocks_two_for_different_reasons(folder):
    steps = folder.json("demo", ".")["steps"]
    promoted, malformed, uneven = (step["result"] for step in steps if step["command"][0] == "gate")
    assert (promoted["verdict"], folder.project.config.gate.require_qualified_judge) == ("promote", True)
    assert promoted["proven"]
    assert promoted["reserve_items"] > 0
    trusted, turned_down = (step["result"] for step in steps if step["command"][0] == "qualify")
    assert (trusted["qualified"], turned_down["qualified"]) == (True, False)
    assert (malformed["verdict"], malformed["reasons"][0]["kind"], malformed["calls"]["judge"]) == ("block", "check", 0)
    assert (uneven["verdict"], uneven["reasons"][0]["group"]) == ("block", FORMAL_JAPANESE)
    assert all(cell["change"] > 0 for cell in uneven["cells"] if cell["scope"] == "overall")
    for cell in [step["result"] for step in steps if step["command"][0] == "score"][-1]["cells"]:
        if cell["scope"] == "overall":
            low, high = cell["corrected"]["interval"]
            assert low < cell["score"] < high < low + 0.2

    again = folder.run("demo", ".")
    assert again.status == 0
    assert "made up" in again.out
    assert "raters are simulated" in again.out
    assert again.out.count("Calls: 0 system, 0 judge") >= 4


@pytest.mark.outside
def test_the_core_alone_promotes_the_candidate_that_the_demo_blocks_from_the_reserve(folder):
    """The core's share of that stratum follows from its traffic. It takes seven falls to stand out in a small group."""
    folder.json("init", "--template", "drafting")
    without = folder.copy_to(folder.root.parent / "without")
    without.configure(task_set=folder.project.config.task_set.model_dump(exclude_unset=True) | {"reserve": 0})
    for project in (folder, without):
        project.json("freeze")
    core = "select request_id, stratum from items where subset = 'rotating' order by all"
    assert folder.sql(core) == without.sql(core)
    assert 0 < [item["stratum"] for item in folder.sql(core)].count(FORMAL_JAPANESE) < 7

    missed, caught = without.json("gate", "v4"), folder.json("gate", "v4", status=1)
    assert (missed["verdict"], missed["proven"], missed["reserve_items"]) == ("promote", False, 0)
    assert [reason["group"] for reason in caught["reasons"]] == [FORMAL_JAPANESE]
