import pytest


def test_a_year_starts_only_from_nothing(folder):
    folder.write("logs/mine.parquet", "mine")
    assert "is not empty" in folder.error("demo", str(folder.root), "--template", "year")
    assert "evalpipe demo DIR --template year" in folder.error("init", "--template", "year")
    assert [file.name for file in folder.root.rglob("*.*")] == ["mine.parquet"]


@pytest.mark.outside
def test_a_year_of_releases_shows_gaming_drift_and_a_late_language(folder):
    told = folder.run("demo", str(folder.root), "--template", "year")
    assert told.status == 0, told.err
    assert "generated" in told.out
    assert len(told.out.splitlines()) < 90

    looks = folder.sql(
        "select result ->> '$.online.last_day' as day, result ->> '$.alarms[*].kind' as alarms, "
        "result ->> '$.drift.content.risen[*]' as words from monitor_runs order by monitored_at"
    )
    assert {one["day"]: one["alarms"] for one in looks} == {
        "2025-02-28": [],
        "2025-05-31": [],
        "2025-06-11": ["content_drift"],
        "2025-06-18": ["content_drift"],
        "2025-09-30": ["gaming"],
        "2025-11-30": ["unrepresented"],
    }
    # Each is the third day of that article's week.
    assert "hammock" in looks[2]["words"]
    assert "kayak" in set(looks[3]["words"]) - set(looks[2]["words"])
    assert folder.sql("select stratum from drift where not represented") == [{"stratum": "language=pt"}]

    statuses = "select list(status order by monitored_at) as seen from goodhart group by dimension order by dimension"
    answers, warmth = (one["seen"] for one in folder.sql(statuses))
    assert answers == ["too_few_releases"] * 4 + ["predicts"] * 2
    assert warmth == ["too_few_releases"] * 4 + ["gamed", "retired"]
    # The first release is set against `logged`, which the logs call v1.
    assert folder.sql("from release_changes where tag = '2025.02' and online is null") == []
    assert folder.sql("select dimension from retirements") == [{"dimension": "warmth"}]

    released = folder.sql("select candidate, verdict from decisions where tag is not null order by decided_at")
    assert released == [{"candidate": f"v{number}", "verdict": "promote"} for number in range(2, 12)]
    verdict = "verdict, decision ->> '$.reasons[0].group' as place"
    assert folder.sql(f"select set_version, {verdict} from decisions where candidate = 'v12' order by 1") == [
        {"set_version": "v1", "verdict": "promote", "place": None},
        {"set_version": "v2", "verdict": "block", "place": "language=pt"},
    ]
    assert folder.sql(f"select candidate, {verdict} from shadow_decisions order by decided_at") == [
        {"candidate": "v2", "verdict": "promote", "place": None},
        {"candidate": "v12", "verdict": "block", "place": "language=pt"},
    ]
    assert not folder.sql("from traffic where system = 'v12'")
