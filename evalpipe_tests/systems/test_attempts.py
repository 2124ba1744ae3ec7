"""Attempts: systems with no version, `history`, the baseline `previous`, and the note on a better attempt."""

import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from evalpipe import api
from evalpipe.gate.run.better_attempts import FALSE_ALARMS, clearly_better
from evalpipe.systems.run.trials import trial_of
from evalpipe.systems.system import is_opaque
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint, Reply

READS_A_WORD = """
from pathlib import Path

def reply(item):
    return Path(__file__).with_name("word.txt").read_text() + f" to {item.input}"
"""


def attempt(folder, word):
    folder.write("word.txt", word)
    folder.write("bot.py", READS_A_WORD)
    folder.configure(systems={"bot": {"python": "bot:reply"}})
    return trial_of(task_sets.load(folder.project), "bot").system.system_id


def scored(folder, word):
    system_id = attempt(folder, word)
    folder.json("score", "bot")
    return system_id


def gate(folder, *arguments):
    result = folder.run("gate", *(arguments or ("bot", "--baseline", "previous")), "--json").json
    assert "error" not in result, result
    return result


def warnings(result):
    return [note for note in result["notes"] if "is worse than" in note]


def git(folder, *arguments):
    command = ["git", "-C", str(folder.root), "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.parametrize(
    ("system", "opaque"),
    [
        ({"python": "app:good"}, False),
        ({"command": "./draft --json"}, False),
        ({"command": [sys.executable, "-u", "app.py"]}, False),
        ({"command": "python -m app"}, False),
        ({"command": "python -m json.tool app.py"}, True),
        ({"command": "python /opt/draft.py app.py"}, True),
        ({"command": "/opt/draft app.py"}, True),
        ({"command": "draft"}, True),
        ({"command": "/opt/draft", "version": "1"}, False),
        ({"http": {"url": "http://127.0.0.1:1/draft"}}, True),
    ],
)
def test_only_code_in_the_project_is_known_by_its_files(folder, system, opaque):
    drafter.write(folder, [], systems={"bot": system}).write("draft", "#!/bin/sh\n")
    assert is_opaque(folder.project, "bot") == opaque


@pytest.mark.outside
def test_previous_is_the_last_whole_attempt_however_often_it_is_asked_for(frozen):
    first = attempt(frozen, "good")
    assert "Run `evalpipe score bot`" in frozen.error("gate", "bot", "--baseline", "previous")
    frozen.json("score", "bot")
    second = attempt(frozen, "bad")
    for _ in range(2):
        result = gate(frozen)
        assert (result["verdict"], result["baseline"]["system_id"]) == ("block", first)
    attempt(frozen, "good")
    assert gate(frozen)["baseline"]["system_id"] == second

    attempt(frozen, "bad, and cut short")
    frozen.json("score", "bot", "--limit", "5")
    attempt(frozen, "bad again")
    result = gate(frozen)
    assert (result["verdict"], result["baseline"]["system_id"]) == ("block", first)
    assert gate(frozen, "bot", "--baseline", "previous", "--fresh")["baseline"]["system_id"] == first

    frozen.configure(systems={"bot": {"python": "bot:reply"}, "previous": {"python": "app:good"}})
    assert gate(frozen)["baseline"]["name"] == "previous"


@pytest.mark.outside
def test_previous_is_the_default_where_nothing_is_logged_or_released(folder):
    rows = [{key: value for key, value in row.items() if key != "output"} for row in drafter.requests()]
    drafter.write(folder, rows).json("freeze")
    first = scored(folder, "good")
    attempt(folder, "bad")
    # A store from before the order of attempts was kept has only their rows in `systems`.
    shutil.rmtree(folder.root / "store" / "attempts")
    folder.json("score", "bot", "--limit", "5")
    attempt(folder, "bad again")
    for _ in range(2):
        assert f"BLOCK  bot against its attempt {first}" in folder.run("gate", "bot").out
    attempt(folder, "bad once more")
    assert folder.json("gate", "bot", status=1)["baseline"]["system_id"] == first


@pytest.mark.outside
def test_a_stored_verdict_names_a_better_attempt_that_was_made_since(frozen):
    mediocre = scored(frozen, "bad")
    attempt(frozen, "bad too")
    assert not warnings(gate(frozen, "bot", "--baseline", mediocre))
    best = scored(frozen, "good")
    attempt(frozen, "bad too")
    again = gate(frozen, "bot", "--baseline", mediocre)
    [warning] = warnings(again)
    assert again["calls"]["system"] == again["calls"]["judge"] == 0
    assert (
        f"tone is lower on 70 items and higher on 0. To compare with it, run `evalpipe gate bot --baseline {best}`"
        in warning
    )
    compared = gate(frozen, "bot", "--baseline", best)
    assert (compared["verdict"], warnings(compared)) == ("block", [])


def alarms(generator, attempts, drop):
    scores = generator.random((attempts + 1, 60)) < 0.75
    own = scores[0] & (generator.random(60) >= drop)
    changes = {"system_id": np.repeat(np.arange(attempts), 60), "change": (own * 1.0 - scores[1:]).ravel()}
    return not clearly_better(pl.DataFrame(changes).with_columns(dimension=pl.lit("tone"), weight=1.0)).is_empty()


@pytest.mark.parametrize("attempts", [1, 50])
def test_noise_is_seldom_called_worse_however_many_attempts_there_are(attempts):
    generator = np.random.default_rng(18)
    assert np.mean([alarms(generator, attempts, 0) for _ in range(200)]) <= FALSE_ALARMS
    assert np.mean([alarms(generator, attempts, 0.6) for _ in range(30)]) >= 0.9


@pytest.mark.outside
def test_history_says_what_changed_and_keeps_a_quoting_prompt_back(frozen):
    attempt(frozen, "good")
    frozen.configure(systems={"bot": {"python": "bot:reply", "prompt": "prompt.txt"}})
    frozen.write("prompt.txt", "Be brief.\nBe kind.\n")
    git(frozen, "init")
    git(frozen, "add", "evalpipe.yaml", "bot.py", "word.txt", "prompt.txt")
    git(frozen, "commit", "-m", "Begin")
    frozen.json("score", "bot")
    frozen.write("prompt.txt", "Be brief.\nBe curt.\n")
    frozen.write("word.txt", "bad")
    frozen.json("score", "bot")
    first, second = frozen.json("history", "bot")["attempts"]
    assert (first["commit"], first["dirty"], second["dirty"]) == (git(frozen, "rev-parse", "HEAD"), False, True)
    assert (first["scores"], second["scores"], first["changed"]) == ({"tone": 1.0}, {"tone": 0.0}, None)
    assert second["changed"] == {
        "elements": ["model", "prompt"],
        "files": ["prompt.txt", "word.txt"],
        "prompt_diff": "@@ -1,2 +1,2 @@\n Be brief.\n-Be kind.\n+Be curt.",
    }
    assert "+Be curt." in frozen.run("history", "bot").out
    assert api.history("bot", project=frozen.root).attempts["items"].to_list() == [70, 70]
    assert "Did you mean bot?" in frozen.error("history", "bott")

    secret = "Please tell me why the parcel that I ordered last spring has still not reached my door in the hills"
    other = drafter.write(
        type(frozen)(frozen.root / "other"), [row | {"input": f"{secret} {row['id']}"} for row in drafter.requests()]
    )
    other.json("freeze")
    attempt(other, "good")
    other.configure(systems={"bot": {"python": "bot:reply", "prompt": "prompt.txt"}})
    quoted = task_sets.load(other.project).items[0].input
    for text in ("Be brief.", f"Be brief.\n{quoted}"):
        other.write("prompt.txt", text)
        other.run("check", "bot")
    shown = other.run("history", "bot").out
    assert "withheld" in shown
    assert "parcel" not in shown + other.run("history", "bot", "--json").out


@pytest.mark.outside
def test_a_url_with_no_version_is_asked_afresh_and_a_block_cannot_be_asked_away(frozen):
    with Endpoint(Reply(json={"output": "good reply"})) as service:
        frozen.configure(systems={name: {"http": {"url": f"{service.url}/draft"}} for name in ("bot", "twin")})
        first = frozen.json("score", "bot")["system"]["system_id"]
        assert frozen.json("score", "bot", "--dry-run")["calls"]["system"] == 70
        assert frozen.json("score", first)["calls"]["system"] == 0
        assert "the same system" in frozen.error("gate", "bot", "--baseline", "twin")
        service.script = Reply(json={"output": "bad reply"})
        frozen.json("score", "bot")
        for _ in range(2):
            result = gate(frozen)
            assert (result["verdict"], result["baseline"]["system_id"]) == ("block", first)
            assert any("compared with itself" in note for note in result["notes"])
        asked = len(service.requests)
        frozen.json("report")
        assert len(frozen.json("history", "bot")["attempts"]) == 4
        assert len(service.requests) == asked
        item_id = task_sets.load(frozen.project).items[0].item_id
        for word in ("one", "two"):
            service.script = Reply(json={"output": word})
            for given in (["Hello"], ["--item", item_id]):
                assert frozen.json("try", *given, "bot")["replies"][0]["output"] == word


@pytest.mark.outside
def test_a_url_that_the_spending_limit_stopped_goes_on_under_its_id(frozen):
    with Endpoint(Reply(json={"output": "good reply", "cost_usd": 0.01})) as service:
        frozen.configure(systems={"bot": {"http": {"url": f"{service.url}/draft"}}})
        stopped = frozen.error("score", "bot", "--max-cost", "0.2")
        frozen.json("score", re.search(r"write (\w+) in place of bot", stopped)[1])
        assert len(service.requests) == 70
        assert frozen.json("history", "bot")["attempts"][0]["cost_usd"] == pytest.approx(0.7)


@pytest.mark.outside
def test_a_url_with_no_version_is_held_to_its_last_release(frozen):
    with Endpoint(Reply(json={"output": "good reply"})) as service:
        frozen.configure(systems={"bot": {"http": {"url": f"{service.url}/draft"}}})
        released = gate(frozen, "bot", "--release", "v1")
        service.script = Reply(json={"output": "bad reply"})
        result = gate(frozen, "bot", "--release", "v2")
    assert (released["verdict"], result["verdict"]) == ("promote", "block")
    assert result["baseline"]["system_id"] == released["candidate"]["system_id"]
