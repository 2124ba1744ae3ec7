"""The project of lifetime.py before and after each step, when nothing goes wrong."""

import json
import os
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from evalpipe.maintenance.run import catalogue
from evalpipe.store.audit import check_digests
from evalpipe.store.contracts import contract, tables
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import lifetime
from evalpipe_tests.faults.forking import forked
from evalpipe_tests.folders import Folder

SEED = os.environ.get("EVALPIPE_TEST_SEED", "0")
_BY_CHANCE = {
    "decisions": ["decision_id", "question", "decision", "grounds"],
    "erasures": ["erasure", "requests", "marks"],
    "items": ["draw"],
    "label_files": ["reading"],
    "labels": ["reading"],
    "monitor_runs": ["state"],
    "outputs": ["latency_ms"],
    "pairs": ["decision_id"],
    "reserve_items": ["draw"],
    "shadow_decisions": ["decision_id", "question", "decision"],
    "strata": ["draw"],
    "task_sets": ["draw"],
}
"""Besides times, the columns that differ between two undisturbed runs, or between one `forget` and two."""


def chance(*about):
    return random.Random(" ".join([SEED, *about]))


def contents(folder):
    """The rows of each table as `sql` shows them, and the distinct rows of the sealed store."""
    project, found = folder.project, {}
    shown = " union all ".join(
        f"select '{table}' as name, to_json(t) as row from (select columns({_lasting(table)}) from {table}) t"
        for table in tables()
    )
    for row in catalogue.query(project, shown):
        # The last digits of a sum depend on the order in which DuckDB's threads finish.
        rounded = json.loads(row["row"], parse_float=lambda text: round(float(text), 9) + 0.0)
        found.setdefault(row["name"], Counter())[json.dumps(rounded, sort_keys=True)] += 1
    # `forget ID` is on record each time that it is typed.
    found["erasures"] = Counter(set(found.get("erasures", ())))
    sealed = project.sealed_store
    for table in tables():
        found[f"sealed {table}"] = Counter(set(sealed.read(table).select(_lasting(table)).rows()))
    return found


def _lasting(table):
    lasting = (one.name for one in contract(table).columns if one.type != "TIMESTAMPTZ")
    return [name for name in lasting if name not in _BY_CHANCE.get(table, ())]


def differences(found, wanted):
    """By table, a few of the rows that are too many and too few."""
    pairs = {name: (found.get(name, Counter()), wanted.get(name, Counter())) for name in {*found, *wanted}}
    return {name: ([*a - b][:2], [*b - a][:2]) for name, (a, b) in pairs.items() if a != b}


def calls_made():
    return Path(os.environ[lifetime.CALLS_VARIABLE]).stat().st_size


@dataclass
class Taken:
    step: lifetime.Step
    before: Folder
    writes: list[str]
    calls: int
    contents: dict

    def recovers(self, folder, faults):
        """The next run ends as this one did."""
        if not self.is_spent(folder):
            ran = forked(folder, self.step.arguments)
            assert ran.status == self.step.status, ran.out + ran.err
        self.is_matched_by(folder, faults)

    def is_spent(self, folder):
        """A rotation that was cut short once its version was there is done. Another would draw the one after."""
        return self.step.command == "rotate" and "v2" in task_sets.versions(folder.project)

    def is_matched_by(self, folder, faults):
        """Each fault may have cost the one call that was in flight."""
        assert self.calls <= calls_made() <= self.calls + faults, (self.step.typed, self.calls, calls_made())
        assert not (different := differences(contents(folder), self.contents)), different
        for store in (folder.project.store, folder.project.sealed_store):
            assert not [fault for table in tables() for fault in check_digests(store, table)[1]]

    def ended_well(self, ran):
        """With its result, or with an error that is the user's to put right."""
        assert ran.status in (self.step.status, 2), ran.out + ran.err
        assert "internal error" not in ran.err, ran.err
        assert "Traceback" not in ran.err, ran.err
        assert "damaged" not in ran.err, ran.err


def live(root):
    """By what is typed."""
    folder, taken = lifetime.begin(Folder(root / "running/project")), {}
    for number, step in enumerate(lifetime.STEPS):
        step.prepare(folder)
        before, calls = folder.copy_to(root / str(number)), calls_made()
        ran = forked(folder, step.arguments)
        assert ran.status == step.status, ran.out + ran.err
        writes = [os.path.relpath(path, folder.root) for path in ran.writes]
        taken[step.typed] = Taken(step, before, writes, calls_made() - calls, contents(folder))
    return taken
