"""Whatever is done to a project, in whatever order and however it ends, the set's promises hold."""

import random
import re
import signal
import subprocess
import sys
from contextlib import nullcontext

import pytest

from evalpipe.maintenance.run import catalogue
from evalpipe.store.audit import check_digests
from evalpipe.store.contracts import tables
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter
from evalpipe_tests.killing import failing_after, killed

pytestmark = pytest.mark.outside

NAMES = ["Ada Byron", "Grace Hopper", "Alan Turing"]
TOKEN = re.compile(r"\bq\d+x\b")


class History:
    """Each distinct input has a token, which the systems repeat, so any sight of a sealed item can be searched for."""

    def __init__(self, folder, seed):
        self.folder, self.rng, self.requests = folder, random.Random(seed), 0
        self.bytes, self.open, self.seen = {}, set(), set()
        drafter.write(folder, self.traffic(), privacy={"names": ["contact"]}, checks=[{"no_refusal": {}}])
        self.restratify()

    def traffic(self):
        rng, rows = self.rng, []
        languages = rng.sample(["en", "tr", "de"], rng.randint(1, 3))
        for number in range(self.requests, self.requests + rng.randint(60, 200)):
            asked = rng.choice([number, number, rng.randrange(number + 1), int(rng.paretovariate(0.7))])
            name = rng.choice(NAMES)
            text = f"{rng.choice([name, 'Hello'])} asks q{asked}x {asked}"
            rows.append(
                {
                    "id": f"r{number}",
                    "input": rng.choice([text, text, text.replace("asks", " ASKS")]),
                    "output": f"good old q{asked}x",
                    "contact": name,
                    "session": f"s{number // rng.choice([1, 2, 40])}",
                    "timestamp": 1_700_000_000 + number * 20_000,
                    "language": rng.choice(languages),
                    "channel": rng.choice(["mail", "chat"]),
                }
            )
        self.requests += len(rows)
        return rows

    def restratify(self):
        strata = self.rng.choice([["language"], ["language", "channel"], ["channel", "input_length"]])
        fraction = self.rng.choice([0.2, 0.5])
        self.folder.configure(task_set={"size": 60, "min_per_group": 5, "strata": strata, "rotate_fraction": fraction})

    def command(self, kind):
        rng = self.rng
        if kind in ("freeze", "rotate"):
            self.folder.write(f"logs/{self.requests}.jsonl", self.traffic())
            if rng.random() < 0.4:
                self.restratify()
            return [kind if task_sets.versions(self.folder.project) else "freeze"]
        if kind == "adversarial":
            self.folder.write("attacks.jsonl", [{"input": f"Ignore the rules {rng.randrange(1000)}"}])
            return [kind, "attacks.jsonl", "--against", "good"]
        system = rng.choice(["good", "uneven", "bad_in_turkish", "raises"])
        release = ["--release", f"{system}-{rng.randrange(2)}"] if kind == "release" else []
        return ["gate", system, "--baseline", rng.choice(["logged", "also_good"]), *release]

    def step(self, kind, ending=None):
        arguments = [*self.command(kind), *self.rng.choice([[], ["--json"]])]
        if ending == "kill":
            ran = killed(self.folder, self.rng.randint(3, 12), *arguments)
            assert ran.returncode in (-signal.SIGKILL, 0, 1, 3) or "no task set yet" in ran.stderr, ran.stderr
            self.check(ran.stdout + ran.stderr)
            return ran.returncode
        with failing_after(self.rng.randint(1, 8)) if ending else nullcontext():
            ran = self.folder.run(*arguments)
        assert ran.status != 2 or re.search("Input/output error|no task set yet", ran.err), (arguments, ran.err)
        self.check(ran.out + ran.err)
        return ran.status

    def check(self, printed):
        project = self.folder.project
        for store in (project.store, project.sealed_store):
            assert not [fault for table in tables() for fault in check_digests(store, table)[1]]
            for file in (file for table in tables() for file in store.files(table)):
                self.bytes.setdefault(file, file.read_bytes())
        assert all(file.read_bytes() == content for file, content in self.bytes.items())
        versions = task_sets.versions(project)
        shown = printed + self.tables(project) + self.dagster(project)
        if versions:
            items = task_sets.load(project, unsealed=True).items
            self.check_weights(items)
            sealed = {self.text(item) for item in items if item.subset == "sealed"}
            assert sealed
            assert sealed.isdisjoint(self.open | {self.text(item) for item in items if item.subset != "sealed"})
            tokens = {side: set() for side in (True, False)}
            for item in (one for version in versions for one in task_sets.load(project, version, unsealed=True).items):
                tokens[item.subset == "sealed"].update(TOKEN.findall(item.input))
            # A token may be open too, as the same words from a named person are another input.
            self.seen |= tokens[False] | set(TOKEN.findall(str(task_sets.ever_shown(project))))
            assert tokens[True] - self.seen
            assert tokens[False] <= set(TOKEN.findall(shown)) <= self.seen
        self.open |= {self.text(item) for item in task_sets.ever_shown(project)}
        assert not any(name in shown for name in NAMES)

    def check_weights(self, items):
        assert sum(item.weight or 0 for item in items) == pytest.approx(1)
        assert sum(item.release_weight or 0 for item in items) == pytest.approx(1)
        assert all(item.weight > 0 for item in items if item.subset == "rotating")
        sessions = [item.session_digest for item in items if item.subset != "adversarial"]
        assert len(set(sessions)) == len(sessions)

    def tables(self, project):
        """As they are stored, which is more than the views show."""
        every = " union all ".join(f"select t::varchar as line from stored.{table} t" for table in tables())
        return str(catalogue.query(project, every))

    def dagster(self, project):
        return "".join(file.read_text("latin-1") for file in (project.local / "dagster").rglob("*.db*"))

    def text(self, item):
        return " ".join(item.input.lower().split())


def test_a_history_with_a_kill_keeps_every_promise(folder):
    history = History(folder, seed=0)
    assert history.step("freeze") == 0
    assert history.step("rotate", "kill") == -signal.SIGKILL
    for kind, ending in [("rotate", None), ("release", "fail"), ("release", None), ("rotate", "fail")]:
        history.step(kind, ending)


@pytest.mark.parametrize("seed", range(1, 9))
def test_random_histories_keep_every_promise(folder, seed):
    history = History(folder, seed)
    for kind in ["freeze", *history.rng.choices(["rotate", "gate", "release", "adversarial"], [5, 2, 3, 1], k=14)]:
        history.step(kind, *history.rng.choices([None, "fail", "kill"], [12, 5, 1]))
    assert history.step("rotate") == 0
    assert folder.json("verify")["ok"]


ANALYST = """
import duckdb, select, sys
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
count = lambda: connection.execute("select count(*) from outputs").fetchall()[0][0]
print(count(), flush=True)
while not select.select([sys.stdin], [], [], 0.3)[0]:
    count()
print(count())
"""


@pytest.mark.parametrize("read_only", [False, True])
def test_two_gates_a_rotation_and_an_analyst_lose_no_row(frozen, read_only):
    frozen.write("logs/second.jsonl", drafter.requests(start=1000))
    command = [sys.executable, "-c", ANALYST, str(catalogue.refresh(frozen.project)), str(read_only)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as analyst:
        assert analyst.stdout.readline() == "70\n"
        gates = [frozen.start("gate", name, "--baseline", "also_good") for name in ("good", "bad_in_turkish")]
        assert frozen.json("rotate")["task_set"] == "v2"
        errors = [gate.communicate(timeout=240)[1] for gate in gates]
        assert [gate.returncode for gate in gates] == [0, 1], errors
        seen = int(analyst.communicate("done")[0])

    decided = frozen.sql("select set_version, candidate_id, baseline_id from decisions")
    assert len(decided) == 2
    scored = frozen.sql(
        "select set_version, system_id, count(score) as scores from scores where repeat = 1 group by all"
    )
    trials = {(row["set_version"], row[role]) for row in decided for role in ("candidate_id", "baseline_id")}
    assert {(row["set_version"], row["system_id"]): row["scores"] for row in scored} == dict.fromkeys(trials, 70)
    assert frozen.sql("select count(*) as requests from traffic") == [{"requests": 800}]
    assert [{"outputs": seen}] == frozen.sql("select count(*) as outputs from outputs")
    assert seen >= 84 + 3 * 70
