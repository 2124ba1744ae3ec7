"""`score --limit`, `try` and `score --watch`."""

import json
import signal
import threading
import time
from queue import Queue

import pytest

from evalpipe_tests import drafter
from evalpipe_tests.endpoint import Endpoint, Reply


def test_a_limited_score_is_marked_is_stable_and_covers_the_strata(frozen):
    look = frozen.json("score", "good", "--limit", "6")
    assert (look["items"], look["partial"]) == (6, {"of_items": 70, "strata": 2, "of_strata": 2})
    assert (look["calls"]["system"], look["calls"]["judge"]) == (6, 6)
    assert frozen.json("score", "good", "--limit", "8")["calls"]["system"] == 2
    again = frozen.run("score", "good", "--limit", "6").out
    assert again.startswith("PARTIAL LOOK  6 of 70 open items, from 2 of 2 strata.")
    assert frozen.json("score", "good", "--dry-run")["calls"] == {"system": 62, "judge": 62}
    assert "from 1 up" in frozen.error("score", "good", "--limit", "0")


@pytest.mark.outside
def test_no_later_command_takes_a_partial_look_for_the_whole(frozen):
    look = frozen.json("score", "bad_in_turkish", "--limit", "1")
    assert look["cells"][0]["score"] == 1
    weights = {cell["group"]: cell["weight"] for cell in frozen.json("score", "good", "--limit", "4")["cells"]}
    full = frozen.json("score", "good")
    assert (full["partial"], full["items"], full["calls"]["system"]) == (None, 70, 66)
    assert weights == pytest.approx({cell["group"]: cell["weight"] for cell in full["cells"]})
    assert frozen.json("gate", "bad_in_turkish", status=1)["calls"]["system"] == 69


def test_a_text_is_tried_with_pseudonyms_and_no_task_set(folder):
    drafter.write(folder)
    arguments = ("try", "Write to ada@lovelace.org, number 3", "good", "uneven", "raises", "--attribute", "language=en")
    tried = folder.json(*arguments)
    assert "lovelace" not in json.dumps(tried)
    good, uneven, raises = tried["replies"]
    assert (good["output"], uneven["output"]) == (f"good reply to {tried['input']}", f"bad to {tried['input']}")
    assert "no draft" in raises["error"]
    assert folder.json(*arguments)["calls"] == {"system": 0, "judge": 0, "reused": 3}
    assert any("good reply" in line and "Failed" in line for line in folder.run(*arguments).out.splitlines())
    assert "no system" in folder.error("try", "hello", "good", "v9")
    assert "no attribute" in folder.error("try", "hello", "good", "--attribute", "language")


def test_an_open_item_is_tried_and_a_sealed_one_never(frozen):
    ids = {row["subset"]: row["item_id"] for row in frozen.sql("select subset, item_id from items")}
    tried = frozen.json("try", "--item", ids["rotating"], "logged", "good")
    assert [reply["output"][:10] for reply in tried["replies"]] == ["good old r", "good reply"]
    assert frozen.json("score", "good", "--dry-run")["calls"]["system"] == 69
    assert "question" not in frozen.error("try", "--item", ids["sealed"], "logged", "good")


def test_a_passing_fault_is_tried_again(folder):
    drafter.write(folder)
    folder.write("app.py", "def good(item):\n    raise ConnectionError('Connection refused')\n")
    assert [folder.json("try", "hello", "good")["calls"]["system"] for _ in range(3)] == [1, 1, 1]


class Watch:
    def __init__(self, folder, *arguments):
        self.process = folder.start("score", *arguments, "--watch", "--json", cwd=folder.root)
        self.results = Queue()
        threading.Thread(target=lambda: [*map(self.results.put, self.process.stdout)], daemon=True).start()

    def next(self):
        return json.loads(self.results.get(timeout=90))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0


@pytest.mark.outside
def test_a_watch_loads_edited_code_and_outlasts_a_broken_file(frozen):
    config = (frozen.root / "evalpipe.yaml").read_text()
    with Watch(frozen, "good", "--limit", "4") as watch:
        assert watch.next()["cells"][0]["score"] == 1
        frozen.write("half.tmp", "systems: [").replace(frozen.root / "evalpipe.yaml")
        assert "not valid YAML" in watch.next()["error"]
        frozen.write("app.py", drafter.APP.replace("good reply", "poor reply"))
        frozen.write("whole.tmp", config).replace(frozen.root / "evalpipe.yaml")
        assert watch.next()["cells"][0]["score"] == 0


@pytest.mark.outside
def test_a_watch_follows_the_cases_and_a_prompt(folder):
    cases = [{"input": f"question {number}", "reference": "42"} for number in range(3)]
    folder.write("cases.jsonl", cases)
    folder.write("prompt.txt", "Be brief.")
    with Endpoint(Reply("42")) as endpoint:
        model = {"model": "openai/any", "api_base": endpoint.openai, "prompt": "prompt.txt"}
        folder.configure(cases="cases.jsonl", rubric={"correct": {"check": "equals"}}, systems={"v1": model})
        with Watch(folder, "v1", "--limit", "3") as watch:
            assert watch.next()["calls"]["system"] == 3
            folder.write("new.tmp", [*cases, {"input": "another"}]).replace(folder.root / "cases.jsonl")
            assert watch.next()["partial"]["of_items"] == 4
            folder.write("new.tmp", "Be kind.").replace(folder.root / "prompt.txt")
            assert watch.next()["calls"]["system"] == 3


@pytest.mark.outside
def test_a_run_starts_no_other_though_it_writes_files_and_renews_a_urls_id(folder):
    folder.write("cases.jsonl", [{"input": "one"}, {"input": "two"}])
    folder.write("rules.py", "def noted(item, output):\n    open('seen.txt', 'a').write(output)\n    return True\n")
    with Endpoint(Reply("42")) as endpoint:
        body = {"model": "any", "messages": [{"role": "user", "content": "{{ input }}"}]}
        service = {"http": {"url": f"{endpoint.openai}/chat/completions", "body": body}}
        folder.configure(cases="cases.jsonl", checks=[{"python": "rules:noted"}], systems={"v1": service})
        with Watch(folder, "v1", "--limit", "1") as watch:
            assert watch.next()["calls"]["system"] == 1
            time.sleep(6)
        assert (len(endpoint.requests), (folder.root / "seen.txt").read_text()) == (1, "42")
