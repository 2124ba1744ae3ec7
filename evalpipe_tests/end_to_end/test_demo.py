def test_the_demo_promotes_one_candidate_and_blocks_two_for_different_reasons(folder):
    steps = folder.json("demo", ".")["steps"]
    promoted, malformed, uneven = (step["result"] for step in steps if step["command"][0] == "gate")
    assert (promoted["verdict"], folder.project.config.gate.require_qualified_judge) == ("promote", True)
    trusted, turned_down = (step["result"] for step in steps if step["command"][0] == "qualify")
    assert (trusted["qualified"], turned_down["qualified"]) == (True, False)
    assert (malformed["verdict"], malformed["reasons"][0]["kind"], malformed["calls"]["judge"]) == ("block", "check", 0)
    assert (uneven["verdict"], uneven["reasons"][0]["group"]) == ("block", "language=tr")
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
