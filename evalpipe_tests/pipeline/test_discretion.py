"""What a run must not show: sealed text that the users' code prints, and any item's text in Dagster."""

import logging
import os
import re
import sys
import threading

import dagster as dg
import polars as pl
import pytest

from evalpipe.calls.muting import muted
from evalpipe.pipeline.instance import open_instance
from evalpipe.tasksets.run import task_sets
from evalpipe_tests.end_to_end.test_privacy import contents
from evalpipe_tests.launching import cell, launch

TALKATIVE = """
import ctypes, logging, os, subprocess, sys

log = logging.getLogger("talkative")
log.addHandler(logging.FileHandler(os.path.join(os.path.dirname(__file__), "app.log")))
log.addHandler(logging.StreamHandler(sys.__stderr__))

def tell(item):
    print(item.input)
    print(item.input, file=sys.stderr)
    print(item.input, file=sys.__stdout__)
    log.error("asked %s", item.input)
    ctypes.CDLL(None).puts(item.input.encode())
    subprocess.run(["echo", item.input])

def system(item):
    tell(item)
    return "good reply"

def check(item, output):
    tell(item)
    return True

def judge(item, output, dimension):
    tell(item)
    return "held"
"""


@pytest.mark.outside
def test_what_code_prints_or_logs_in_a_release_shows_no_sealed_input(frozen):
    frozen.write("talkative.py", TALKATIVE)
    frozen.configure(
        systems={"v2": {"python": "talkative:system", "version": "1"}},
        checks=[{"python": "talkative:check"}],
        judges={"j1": {"python": "talkative:judge"}},
    )
    # The open items come first, and what is printed about them is the users' to see.
    gate, release = frozen.shell("gate", "v2"), frozen.shell("gate", "v2", "--release", "v1.0")
    assert (gate.status, release.status) == (0, 0), release.out + release.err
    files = [frozen.root / "app.log", *(frozen.root / ".evalpipe").rglob("*.db")]
    shown = "\n".join([gate.err, release.out, release.err, *(text for file in files for text in contents(file))])
    items = task_sets.load(frozen.project, unsealed=True).items
    assert set(re.findall(r"question \d+", shown)) == {item.input for item in items if item.subset != "sealed"}


def test_muting_covers_every_way_to_print_and_a_thread_that_outlives_it(capfd, caplog, monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, getattr(sys, name))
    timed_out = threading.Event()

    def tell():
        print("sealed")
        print("sealed", file=sys.stderr)
        logging.getLogger("app").error("sealed text")

    with muted():
        tell()
        os.system("echo sealed; echo sealed >&2")
        (late := threading.Thread(target=lambda: timed_out.wait() and tell())).start()
    timed_out.set()
    late.join()
    print("the verdict")
    assert tuple(capfd.readouterr()) == ("the verdict\n", "")
    assert "sealed text" not in caplog.text


def test_dagster_quotes_no_item_of_a_failed_check(frozen):
    frozen.configure(checks=[{"contains": "goodbye"}])
    result, state = launch(frozen, "gate", cell(frozen, "good"))
    assert "good reply to question" in state.results["decisions"].reasons[0].message
    assert [one.check_name for one in result.get_asset_check_evaluations() if not one.passed] == [
        "promoted",
        "contains",
    ]
    logs = "\n".join(text for file in (frozen.root / ".evalpipe").rglob("*.db") for text in contents(file))
    assert "The check contains failed" in logs
    assert not re.search(r"question \d", logs)


def test_a_contract_check_passes_only_where_its_suite_ran(frozen):
    assert launch(frozen, "ingest")[0].get_asset_check_evaluations() == []
    assert launch(frozen, "measure_agreement")[0].get_asset_check_evaluations() == []

    item = task_sets.load(frozen.project).items[0]
    frozen.write("labels/a.csv", f"id,system,dimension,rater,label\n{item.item_id},logged,tone,ana,held\n")
    [check] = launch(frozen, "measure_agreement")[0].get_asset_check_evaluations()
    assert (check.passed, check.metadata["rows"].value) == (True, 1)

    store = frozen.project.store
    [file] = store.files("labels")
    store.rewrite(file, pl.concat([store.read("labels")] * 2).lazy())
    launch(frozen, "measure_agreement")
    with open_instance(frozen.project) as instance:
        key = dg.AssetCheckKey(dg.AssetKey("labels"), "contract")
        assert instance.get_latest_asset_check_evaluation_record(key).status.value == "FAILED"
