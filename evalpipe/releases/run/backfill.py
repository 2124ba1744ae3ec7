"""A new judge on the stored outputs. No system is called, no opening is recorded, and no decision is appended."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evalpipe.calls.route import route_to
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.gate.run.stored_decisions import from_rows
from evalpipe.judging.case import Case
from evalpipe.judging.judge import COMPUTED, Judge
from evalpipe.judging.run import scores
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.judgments import judge_cases, require_none_in_batches
from evalpipe.progress import track
from evalpipe.releases.backfill_result import BackfillResult
from evalpipe.releases.run.history import History
from evalpipe.releases.run.replay import Replay
from evalpipe.store import sealed_access
from evalpipe.store.store import scan
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import RELEASES, Trial


def judge_named(workspace: Workspace, name: str) -> Judge:
    judge = resolve_judge(workspace, None if name == COMPUTED else name)
    if judge is None:
        raise EvalpipeError(f"{CONFIG_FILE} has no rubric, so there is nothing to judge. Add one.")
    return judge


def opened_pairs(workspace: Workspace) -> set[tuple[str, str]]:
    """Each system_id that a release has compared on the sealed items, with the version of the set.

    There is none for a machine that cannot use the sealed store, which judges the open items alone.
    """
    releases = [stored.result for stored in from_rows(workspace.store.read("decisions", RELEASES))]
    if releases and sealed_access.why_out_of_reach(workspace, to_write=True):
        return set()
    return {
        (system.system_id, result.task_set)
        for result in releases
        for system in (result.candidate, result.baseline, result.floor)
        if system
    }


def as_stored(trial: Trial, opened: set[tuple[str, str]]) -> Trial:
    """The trial as a backfill may see it, with as much of the reserve as a gate has had judged."""
    task_set, system_id = trial.task_set, trial.system.system_id
    if (system_id, task_set.version) in opened:
        task_set = replace(task_set, unsealed=True)
    if task_set.reserve_size:
        # `logged` has an output for the whole reserve, and no verdict has rested on most of them.
        rows = scan("scores", trial.workspace.store.files("scores", system_id)).filter(set_version=task_set.version)
        judged = set(rows.select("item_id").collect()["item_id"])
        task_set = task_set.with_reserve(item for item in trial.task_set.reserve if item.item_id in judged)
    return replace(trial, task_set=task_set, callable=False)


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
                if (scoring_batch := self._batch(trial)).unscored:
                    yield scoring_batch
                advance(1)

    def estimate(self, *, batch: bool = False) -> dict[str, Estimate]:
        batches = list(self.unfinished())
        return {"system": Estimate(), "judge": scores.estimate(batches, batch=batch) if batches else Estimate()}

    def require_batches(self) -> None:
        name = self.judge.name
        if self.judge.kind != "model":
            raise EvalpipeError(f"--batch is for a judge that is a model, and {name} is not. Leave it out.")
        route_to(self.workspace.config.judges[name], f"judges.{name}").require_batches()

    def require_none_in_batches(self, batches: Sequence[scores.ScoringBatch]) -> None:
        require_none_in_batches(self.workspace, self.judge, self._wanted(batches))

    def ask_in_batches(self, batches: Sequence[scores.ScoringBatch], call_usage: CallUsage) -> None:
        """All trials' calls go to the journal together, since each batch may take a day."""
        judge_cases(self.workspace, self.judge, self._wanted(batches), call_usage)

    def _wanted(self, batches: Sequence[scores.ScoringBatch]) -> list[Case]:
        wanted: dict[str, Case] = {}
        for scoring_batch in batches:
            known = scoring_batch.labels
            wanted |= {key: case for key, case in scoring_batch.unscored if key not in known}
        return [case for case in wanted.values() if case.dimension not in self.judge.computed]

    def summary(self) -> BackfillResult:
        """What `backfill --json` prints, but for the calls."""
        counts = [(len(batch.outputs), len(batch.cases), len(batch.unscored)) for batch in map(self._batch, self.draws)]
        replay = Replay(self.history, self.judge, self._opened)
        return BackfillResult(
            judge=self.judge.described,
            trials=len(self.trials),
            outputs=sum(outputs for outputs, _, _ in counts),
            judgments=sum(judgments for _, judgments, _ in counts),
            unscored=sum(unscored for _, _, unscored in counts),
            unqualified=replay.unqualified(),
            verdicts=replay.verdicts(),
        )

    def _batch(self, trial: Trial) -> scores.ScoringBatch:
        return scores.batch_of(trial, self.judge, outputs.load(trial))
