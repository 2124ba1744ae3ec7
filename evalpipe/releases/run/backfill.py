"""A new judge on the stored outputs. No system is called, no opening is recorded, and no decision is appended."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from evalpipe.calls.route import route_to
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.rules import Policy
from evalpipe.errors import EvalpipeError
from evalpipe.gate.evidence import Contaminated
from evalpipe.gate.run import decisions
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.case import Case
from evalpipe.judging.judge import COMPUTED, Judge, resolve_judge
from evalpipe.judging.judgments import judge_cases, require_none_in_batches
from evalpipe.judging.run import scores
from evalpipe.judging.run.panel import Panel
from evalpipe.progress import track
from evalpipe.releases.run.history import History
from evalpipe.store import sealed_access
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import RELEASES, Trial

# The judge alone is to differ. Budgets do not depend on it, and its qualification is reported apart.
_IN_A_REPLAY = {
    "second_judge": None,
    "require_qualified_judge": False,
    "p95_latency_ms": None,
    "cost_per_task_usd": None,
}


_NOT_THE_JUDGES = ("check", "budget", "contamination")


def judge_named(workspace: Workspace, name: str) -> Judge:
    judge = resolve_judge(workspace, None if name == COMPUTED else name)
    if judge is None:
        raise EvalpipeError(f"{CONFIG_FILE} has no rubric, so there is nothing to judge. Add one.")
    return judge


def opened_pairs(workspace: Workspace) -> set[tuple[str, str]]:
    """Each system_id that a release has compared on the sealed items, with the version of the set.

    There is none for a machine that cannot use the sealed store, which judges the open items alone.
    """
    releases = records("decisions", workspace.store.read("decisions", RELEASES))
    if releases and sealed_access.why_out_of_reach(workspace, to_write=True):
        return set()
    return {(system_id, row["set_version"]) for row in releases for system_id in _compared(row)}


def _compared(row: Mapping[str, Any]) -> list[str]:
    floor = row["decision"]["floor"]
    return [row["baseline_id"], row["candidate_id"], *([floor["system_id"]] if floor else [])]


def as_stored(trial: Trial, opened: set[tuple[str, str]]) -> Trial:
    """The trial as a backfill may see it."""
    if (trial.system.system_id, trial.task_set.version) in opened:
        trial = replace(trial, task_set=replace(trial.task_set, unsealed=True))
    return replace(trial, callable=False)


@dataclass(frozen=True)
class _Replay(GateRequest):
    """A past question, with the floor and the contamination that it had then."""

    compared: Sequence[Trial] = ()
    quoted: Sequence[Mapping[str, str]] = ()
    repeated: int = 1

    @property
    def repeats(self) -> int:
        return self.repeated

    @cached_property
    def trials(self) -> list[Trial]:
        return list(self.compared)

    @cached_property
    def contaminated(self) -> list[Contaminated]:
        return [Contaminated(one["item_id"], one["source"], sealed=False, of_candidate=True) for one in self.quoted]


@dataclass(frozen=True)
class Backfill:
    workspace: Workspace
    judge: Judge

    @cached_property
    def history(self) -> History:
        return History(self.workspace)

    @cached_property
    def trials(self) -> list[Trial]:
        return [as_stored(trial, self._opened) for trial in self.history.trials]

    @cached_property
    def draws(self) -> list[Trial]:
        return [draw for trial in self.trials for draw in outputs.stored_draws(trial)]

    @cached_property
    def _opened(self) -> set[tuple[str, str]]:
        return opened_pairs(self.workspace)

    def unfinished(self) -> Iterator[scores.ScoringBatch]:
        with track("Reading the stored trials", len(self.draws)) as advance:
            for trial in self.draws:
                if (sheet := self._sheet(trial)).unscored:
                    yield sheet
                advance(1)

    def estimate(self, *, batch: bool = False) -> dict[str, Estimate]:
        sheets = list(self.unfinished())
        return {"system": Estimate(), "judge": scores.estimate(sheets, batch=batch) if sheets else Estimate()}

    def require_batches(self) -> None:
        name = self.judge.name
        if self.judge.kind != "model":
            raise EvalpipeError(f"--batch is for a judge that is a model, and {name} is not. Leave it out.")
        route_to(self.workspace.config.judges[name], f"judges.{name}").require_batches()

    def require_none_in_batches(self, sheets: Sequence[scores.ScoringBatch]) -> None:
        require_none_in_batches(self.workspace, self.judge, self._wanted(sheets))

    def ask_in_batches(self, sheets: Sequence[scores.ScoringBatch], call_usage: CallUsage) -> None:
        """All trials' calls go to the journal together, since each batch may take a day."""
        judge_cases(self.workspace, self.judge, self._wanted(sheets), call_usage)

    def _wanted(self, sheets: Sequence[scores.ScoringBatch]) -> list[Case]:
        wanted: dict[str, Case] = {}
        for sheet in sheets:
            known = sheet.labels
            wanted |= {key: case for key, case in sheet.unscored if key not in known}
        return [case for case in wanted.values() if case.dimension not in self.judge.computed]

    def summary(self) -> dict[str, Any]:
        """What `backfill --json` prints, but for the calls."""
        counts = [(len(sheet.outputs), len(sheet.cases), len(sheet.unscored)) for sheet in map(self._sheet, self.draws)]
        past = self._past_decisions()
        verdicts = []
        with track("Deciding again", len(past)) as advance:
            for row in past:
                verdicts.append(self._replayed(row))
                advance(1)
        return {
            "judge": {"name": self.judge.name, "version": self.judge.version},
            "trials": len(self.trials),
            "outputs": sum(count[0] for count in counts),
            "judgments": sum(count[1] for count in counts),
            "unscored": sum(count[2] for count in counts),
            "unqualified": sorted(
                Panel(self._under(self.workspace.config.gate.model_dump()), self.judge).unqualified()
            ),
            "changed": sum(one["would_be"] not in (None, one["was"]) for one in verdicts),
            "verdicts": verdicts,
        }

    def _sheet(self, trial: Trial) -> scores.ScoringBatch:
        return scores.batch_of(trial, self.judge, outputs.load(trial))

    def _past_decisions(self) -> list[dict[str, Any]]:
        """The last verdict of another judge on each comparison."""
        others = (row for row in self.history.decisions if row["judge_version"] != self.judge.version)
        return list(
            {(row["set_version"], row["candidate_id"], row["baseline_id"], row["tag"]): row for row in others}.values()
        )

    def _replayed(self, row: Mapping[str, Any]) -> dict[str, Any]:
        would_be, why = self._verdict(row)
        shown = ("decision_id", "candidate", "candidate_id", "baseline", "baseline_id", "judge")
        return {name: row[name] for name in shown} | {
            "decided_at": row["decided_at"].isoformat(),
            "task_set": row["set_version"],
            "release": row["tag"],
            "was": row["verdict"],
            "would_be": would_be,
            "why": why,
        }

    def _verdict(self, row: Mapping[str, Any]) -> tuple[str | None, str | None]:
        """What the judge would have decided, or None if that cannot be told; and why."""
        then = row["decision"]
        if row["verdict"] == "block" and then["reasons"][0]["kind"] in _NOT_THE_JUDGES:
            return "block", then["reasons"][0]["message"]
        if row["tag"] is not None and (row["candidate_id"], row["set_version"]) not in self._opened:
            return None, "It was a release, and the sealed store is out of reach here."
        request = self._question(row)
        if request is None:
            return None, "The baseline was never run, as there was no rubric then."
        now = decisions.answered(request)[0]
        if not now["cells"]:
            return None, f"It would not be judged today. {now['reasons'][0]['message']}"
        if any(reason["kind"] == "missing" for reason in now["reasons"]) and now["verdict"] != "block":
            sheets = map(self._sheet, request.draws)
            if any(sheet.unscored for sheet in sheets):
                return None, f"{self.judge.name} has not scored all of its outputs."
        unfinished = any(fall["status"] == "unfinished" for falls in now["falls"] for fall in falls["items"])
        if unfinished and now["verdict"] != "block":
            return None, "Items fall to the worst anchor, and only a gate can try them again to confirm that."
        if now["verdict"] == "promote" and any(budget["status"] == "unknown" for budget in then["budgets"]):
            return "inconclusive", "A budget could not be measured."
        if now["reasons"]:
            return now["verdict"], now["reasons"][0]["message"]
        return now["verdict"], f"No longer: {then['reasons'][0]['message']}" if then["reasons"] else None

    def _question(self, row: Mapping[str, Any]) -> GateRequest | None:
        systems = self.history.systems
        if row["baseline_id"] not in systems:
            return None
        workspace = self._under(row["policy"])
        task_set = replace(
            self.history.task_sets[row["set_version"]], workspace=workspace, unsealed=row["tag"] is not None
        )
        trials = [Trial(task_set, systems[system_id], callable=False) for system_id in _compared(row)]
        then = row["decision"]
        return _Replay(trials[1], trials[0], self.judge, row["tag"], trials, then["contaminated"], then["repeats"])

    def _under(self, policy: Mapping[str, Any]) -> Workspace:
        gate = Policy.model_validate({**policy, **_IN_A_REPLAY})
        return replace(self.workspace, config=self.workspace.config.model_copy(update={"gate": gate}))
