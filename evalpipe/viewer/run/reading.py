"""What one request reads of the project. Nothing is kept, so no page is stale after a run or an erasure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import orjson
import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.gate.result import GateResult
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.results import from_json
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import attempts
from evalpipe.systems.run.trials import SHADOW_DECISIONS
from evalpipe.systems.system import System
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.viewer.address import NotFound


@dataclass(frozen=True)
class Attempt:
    name: str
    system_id: str
    label: str
    """Its name, with its number if the name has had several attempts."""
    row: dict[str, Any]
    """Its row in `systems`."""
    before: "Attempt | None"


@dataclass(frozen=True)
class Verdict:
    """A row of `decisions` or of `shadow_decisions`."""

    decision_id: str
    decided_at: datetime
    candidate: str
    candidate_id: str
    decision: str
    in_shadow: bool

    @cached_property
    def result(self) -> GateResult:
        return from_json(GateResult, orjson.loads(self.decision))


@dataclass(frozen=True)
class Reading:
    workspace: Workspace
    judge_name: str | None = None

    @cached_property
    def task_set(self) -> TaskSet:
        return task_sets.load(self.workspace)

    @cached_property
    def judge(self) -> Judge | str | None:
        """Today's judge, or why it cannot be worked out. Outputs and verdicts can be read without it."""
        try:
            return resolve_judge(self.workspace, self.judge_name)
        except EvalpipeError as error:
            return str(error)

    @property
    def scoring_judge(self) -> Judge | None:
        return self.judge if isinstance(self.judge, Judge) else None

    @property
    def dimensions(self) -> list[str]:
        judge = self.scoring_judge
        return [name for name in judge.dimension_versions if name not in judge.retired] if judge else []

    @cached_property
    def attempts(self) -> list[Attempt]:
        """Oldest first, as `history` lists them."""
        rows = records("systems", self.workspace.store.read("systems").sort("first_run_at"))
        in_all, so_far = Counter(row["name"] for row in rows), Counter[str]()
        listed, last = [], dict[str, Attempt]()
        for row in rows:
            so_far[name := row["name"]] += 1
            label = f"{name} #{so_far[name]}" if in_all[name] > 1 else name
            last[name] = Attempt(name, row["system_id"], label, row, last.get(name))
            listed.append(last[name])
        return listed

    @cached_property
    def by_id(self) -> dict[str, Attempt]:
        """A system that has had several names goes by its first."""
        by_id: dict[str, Attempt] = {}
        for attempt in self.attempts:
            by_id.setdefault(attempt.system_id, attempt)
        return by_id

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(attempt.name for attempt in self.attempts))

    @property
    def name_to_run(self) -> str:
        """The system that a suggested command names: the configured one that is newest in the store, or the first."""
        configured = self.workspace.config.systems
        newest_first = [attempt.name for attempt in reversed(self.attempts)]
        return next((name for name in [*newest_first, *configured] if name in configured), "SYSTEM")

    def attempts_of(self, name: str) -> list[Attempt]:
        """Return the attempts under a name, or all of them for no name."""
        require_known("system", name, self.names)
        return [attempt for attempt in self.attempts if name in ("", attempt.name)]

    @cached_property
    def candidates(self) -> list[Attempt]:
        """For each name, the attempt that it last stood for. The baseline comes first."""
        last = []
        for name in self.names:
            own = {attempt.system_id: attempt for attempt in self.attempts_of(name)}
            turns = attempts.others(self.task_set, System(name, "", "", {})) if len(own) > 1 else []
            last.append(next((own[turn] for turn in turns if turn in own), list(own.values())[-1]))
        baseline = self.workspace.config.gate.baseline or (self.verdicts and self.verdicts[0].result.baseline.name)
        return distinct(sorted(last, key=lambda attempt: attempt.name != baseline))

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """The gate's and shadow evaluation's, newest first."""
        store, columns = self.workspace.store, ("decision_id", "decided_at", "candidate", "candidate_id", "decision")
        both = pl.concat(
            store.scan_files(table, store.names(table)).select(*columns, in_shadow=table == SHADOW_DECISIONS).collect()
            for table in ("decisions", SHADOW_DECISIONS)
        )
        return [Verdict(**row) for row in both.sort("decided_at", descending=True).to_dicts()]

    def last_verdicts(self, attempt: Attempt) -> list[Verdict]:
        """Return the gate's newest verdict on the attempt and then shadow evaluation's, as far as there are any."""
        own = {each.in_shadow: each for each in reversed(self.verdicts) if each.candidate_id == attempt.system_id}
        return [own[in_shadow] for in_shadow in sorted(own)]

    def label_of(self, name: str, system_id: str) -> str:
        return next((own.label for own in self.attempts if (own.name, own.system_id) == (name, system_id)), name)

    def scan(self, table: str, system_ids: Iterable[str]) -> pl.LazyFrame:
        """Scan these systems' rows in the open store, oldest first. Text in them has yet to be cleaned."""
        store, wanted = self.workspace.store, set(system_ids)
        return store.scan_files(table, [file for file in store.names(table) if file.parent.name in wanted])

    def failed_checks(self, system_ids: Iterable[str], where: pl.Expr | bool = True) -> pl.DataFrame:
        """Return the checks that each output failed when it was last checked. A rerun may have replaced an error."""
        rows, output = self.scan("check_results", system_ids).filter(where), ["system_id", "item_id", "repeat"]
        ever_failed = rows.join(rows.filter(~pl.col("passed")), on=output, how="semi", maintain_order="left")
        checked = pl.col("checks_version", "output_digest")
        is_last = pl.all_horizontal(checked.eq_missing(checked.last().over(output)))
        return ever_failed.filter(is_last & ~pl.col("passed")).collect()


def distinct(listed: Sequence[Attempt]) -> list[Attempt]:
    """Leave out the later names of a system that has several."""
    seen: dict[str, Attempt] = {}
    return [attempt for attempt in listed if seen.setdefault(attempt.system_id, attempt) is attempt]


def require_known(kind: str, wanted: str, known: Sequence[str] | Mapping[str, object]) -> None:
    """Raise unless the address leaves the filter empty or names one that exists."""
    if wanted and wanted not in known:
        raise NotFound(f"The store has no such {kind} as this address names.")
