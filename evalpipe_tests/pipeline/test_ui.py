"""Dagster's UI as a person uses it. The tests share one project, one daemon and one browser."""

import re

import pytest

from evalpipe_tests import drafter
from evalpipe_tests.browser import launched, visiting
from evalpipe_tests.launching import cell
from evalpipe_tests.repositories import commit
from evalpipe_tests.served_ui import ServedUi, eventually

pytestmark = [pytest.mark.outside, pytest.mark.xdist_group("ui")]

SYSTEMS = {name: {"python": f"app:{name}", "version": "1"} for name in drafter.SYSTEMS} | {
    "twin": {"python": "app:uneven", "version": "2"},
    "triplet": {"python": "app:uneven", "version": "3"},
    "live": {"python": "app:also_good", "version": "${GIT_SHA}"},
}
JUDGES = {"j1": {"python": "app:label"}, "j2": {"python": "lenient:label"}}


class Ui:
    def __init__(self, folder, server, page):
        self.folder, self.server, self.page = folder, server, page

    def open(self, path):
        self.page.goto(f"http://127.0.0.1:{self.server.port}{path}")

    def see(self, text):
        self.page.get_by_text(text).first.wait_for()

    def runs(self, job):
        """The id and the status of each of the job's runs, newest first."""
        query = '{ runsOrError(filter: {pipelineName: "%s"}) { ... on Runs { results { id status } } } }'
        return self.server.query(query % job)["runsOrError"]["results"]

    def ended(self, job, count=1):
        """Wait until the job has that many runs, all of them finished, and give the newest one's id."""
        eventually(lambda: [run["status"] in ("SUCCESS", "FAILURE") for run in self.runs(job)] == [True] * count)
        return self.runs(job)[0]["id"]

    def offered(self, asset, text):
        return any(text in key for key in self.server.asset(asset, "partitionKeys")["partitionKeys"])

    def open_partition(self, asset, key):
        events = f'assetMaterializations(partitions: ["{key}"]) {{ timestamp }}'
        eventually(lambda: self.server.asset(asset, events)["assetMaterializations"])
        self.open(f"/assets/{asset}?view=partitions&partition={key}")

    def row(self, label):
        """The value in the row of a partition's metadata or tags."""
        label_cell = self.page.get_by_role("cell", name=label, exact=True)
        return self.page.get_by_role("row").filter(has=label_cell).get_by_role("cell").nth(1).inner_text().strip()

    def choose(self, job, *partitions):
        """Open the job's dialog for launching, and choose one partition in each dimension."""
        self.open(f"/locations/evalpipe/jobs/{job}")
        self.page.get_by_role("button", name="Materialize all").click()
        dialog = self.page.get_by_role("dialog").filter(has_text="Launch runs to materialize")
        # Dagster asks first if an upstream asset has never been materialised.
        confirm = self.page.get_by_role("button", name="Confirm")
        confirm.or_(dialog).first.wait_for()
        if confirm.is_visible():
            confirm.click()
        for partition in partitions:
            dialog.get_by_text("Select a partition").first.click()
            self.page.get_by_role("menuitem").filter(has_text=partition).first.click()
            dialog.get_by_text("Launch runs to materialize").click()
        return dialog


@pytest.fixture(scope="module")
def ui(gated_once, tmp_path_factory):
    folder = gated_once.copy_to(tmp_path_factory.mktemp("ui") / "project")
    folder.configure(systems=SYSTEMS, judges=JUDGES | {"gone": {"python": "app:good"}}, release={"system": "live"})
    folder.json("score", "uneven", "--judge", "j2")
    folder.json("score", "good", "--judge", "gone")
    folder.json("check", "triplet")
    folder.json("gate", "uneven", "--baseline", "twin")
    folder.json("gate", "bad_in_turkish", "--release", "r2", status=1)
    folder.json("gate", "raises", status=1)
    other_machine = folder.copy_to(tmp_path_factory.mktemp("ui") / "project")
    other_machine.configure(store=str(folder.root / "store"))
    other_machine.json("gate", "uneven", "--baseline", "logged", status=1)
    commit(folder.root, "v0")
    with ServedUi(folder) as server:
        eventually(server.answers)
        folder.configure(systems=SYSTEMS | {"added": {"python": "app:good", "version": "2"}}, judges=JUDGES)
        commit(folder.root, "v1.0-rc1", "v1.0")
        with launched() as browser, visiting(browser, "about:blank", viewport={"width": 1500, "height": 1100}) as visit:
            visit.page.set_default_timeout(30_000)
            yield Ui(folder, server, visit.page)


def test_a_commands_run_shows_its_steps_checks_and_messages_but_not_what_the_system_printed(ui):
    # The third gate of the project was that of `raises`.
    run_id = ui.runs("gate")[-3]["id"]
    ui.open(f"/runs/{run_id}")
    for message in ("Calls: 70 system, 0 judge", "Check answered failed", "BLOCK: raises against good"):
        ui.page.get_by_placeholder("Filter").fill(message)
        ui.page.get_by_text(message).filter(visible=True).last.wait_for()
    events = '{ logsForRun(runId: "%s") { ... on EventConnection { events { ... on MessageEvent { message } } } } }'
    log = str(ui.server.query(events % run_id))
    assert 'Finished execution of step "outputs"' in log
    assert "noise from the application" not in log


def test_a_blocked_release_is_red(ui):
    *_, blocked, promoted = ui.runs("release")
    for run, status in ((blocked, "Failure"), (promoted, "Success")):
        ui.open(f"/runs/{run['id']}")
        ui.see(re.compile(f"^{status}$"))


def test_a_judge_that_was_removed_is_not_offered(ui):
    assert len(ui.folder.sql("from judges where name = 'gone'")) == 1
    eventually(lambda: not ui.offered("scores", "gone@"))
    ui.choose("backfill").get_by_text("Select a partition").first.click()
    ui.see("Select all (2)")
    assert set(re.findall(r"(\w+)@", " ".join(ui.page.get_by_role("menuitem").all_inner_texts()))) == {"j1", "j2"}


def test_a_backfill_of_one_trial_shows_the_verdicts_that_would_change(ui):
    ui.choose("backfill", "j2@", "bad_in_turkish@").get_by_role("button", name="Launch 1 run").click()
    ui.ended("compare_verdicts")
    ui.open_partition("changed_verdicts", cell(ui.folder, "good", "j2").keys_by_dimension["judge"])
    assert ui.row("changed") == "1"


def test_a_candidate_that_was_just_added_is_gated_against_the_baseline_in_the_config(ui):
    eventually(lambda: ui.offered("decisions", "|added@"))
    earlier_runs = len(ui.runs("gate"))
    dialog = ui.choose("gate", "j1@", "added@")
    dialog.get_by_text("Config", exact=True).click()
    dialog.get_by_role("button", name="Add config").click()
    ui.page.locator(".CodeMirror.cm-s-config-editor").click()
    ui.page.keyboard.insert_text("resources: {gate: {config: {baseline: uneven}}}")
    ui.page.get_by_role("button", name="Save config").click()
    dialog.get_by_role("button", name="Launch 1 run").click()
    ui.ended("gate", earlier_runs + 1)
    ui.open_partition("decisions", cell(ui.folder, "added"))
    assert (ui.row("verdict"), ui.row("baseline")) == ("promote", "uneven")


def test_two_tags_on_one_commit_both_get_the_verdict_and_an_earlier_tag_is_named(ui):
    ui.ended("release_at_tag", 2)
    assert [run["status"] for run in ui.runs("release_at_tag")] == ["SUCCESS", "SUCCESS"]
    assert ui.folder.sql("select tag, baseline, verdict from decisions where candidate = 'live' order by tag") == [
        {"tag": tag, "baseline": "good", "verdict": "promote"} for tag in ("v1.0", "v1.0-rc1")
    ]
    assert "Passed over, with no verdict: v0 " in ui.server.log.read_text()
    ui.open("/locations/evalpipe/sensors/new_tags")
    ui.see("Passed over, with no verdict: v0 ")


def test_a_partition_shows_the_block_that_another_machine_gave_after_its_promote(ui):
    def verdict():
        ui.open_partition("decisions", cell(ui.folder, "uneven"))
        return ui.row("verdict"), ui.row("baseline")

    eventually(lambda: verdict() == ("block", "logged"))


def test_a_data_version_follows_the_contents_and_not_the_partitions_name(ui):
    def data_version(system):
        ui.open_partition("outputs", cell(ui.folder, system))
        ui.row("system_id")
        if (show_tags := ui.page.get_by_text("Show tags")).is_visible():
            show_tags.click()
        return ui.row("data_version")

    assert data_version("twin") == data_version("triplet") != data_version("good")


def test_the_rotation_job_rotates_when_it_is_launched_by_hand(ui):
    ui.ended("release_at_tag", 2)
    ui.choose("rotate", "rotating", "v1").get_by_role("button", name="Launch 1 run").click()
    ui.open(f"/runs/{ui.ended('rotate')}")
    ui.see(re.compile("^Success$"))
    assert ui.folder.sql("select set_version from task_sets order by all") == [
        {"set_version": "v1"},
        {"set_version": "v2"},
    ]
