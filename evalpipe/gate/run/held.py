"""Holds a system that has not changed to its hard checks and its pins, when what it is tested with has changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.run import check_results
from evalpipe.errors import either
from evalpipe.gate import reasons
from evalpipe.gate.case_changes import name_of
from evalpipe.gate.decision import Reason
from evalpipe.gate.result import GateResult
from evalpipe.gate.run import scoring
from evalpipe.judging.judge import Judge
from evalpipe.judging.run import scores
from evalpipe.systems.commits.finding import repository_around
from evalpipe.systems.run import outputs
from evalpipe.systems.run.fresh import renewed, started
from evalpipe.systems.run.trials import FIRST_TRY, Trial
from evalpipe.traffic.files import matching_files
from evalpipe.wording import counted

_DEPENDENCIES = re.compile(
    r"(.*requirements.*|constraints.*)\.(txt|in)|(.*/)?(.*[.-]lock(\.\w+)?|pyproject\.toml|setup\.(py|cfg)|Pipfile"
    r"|environment\.ya?ml|package\.json|go\.(mod|sum))"
)
_PROSE = (".md", ".rst")
_FURTHER_TRIES = 4
_MOST_NAMED = 3


@dataclass(frozen=True)
class Holding:
    trial: Trial
    commit: str
    changed: list[Path]
    fresh: bool
    """Whether a dependency has changed, so that the stored outputs no longer tell what the system does."""

    @classmethod
    def of(cls, trial: Trial, commit: str) -> "Holding | None":
        """Return None if nothing has changed since the commit that could change a check's result."""
        workspace = trial.workspace
        repository, config = repository_around(workspace), workspace.config
        case_files = matching_files(workspace, config.cases.path) if config.cases else []
        every = repository.changed_since(commit)
        dependencies = [path for path in every if _DEPENDENCIES.fullmatch(path.as_posix())]
        own = [
            path
            for path in every
            if (file := repository.root / path) in case_files
            or (file.is_relative_to(workspace.root) and file.suffix not in _PROSE)
        ]
        if not (changed := list(dict.fromkeys([*dependencies, *own]))):
            return None
        fresh = bool(dependencies) and trial.system.kind in ("python", "command")
        return cls(renewed(trial) if fresh else trial, commit, changed, fresh)

    def estimate(self, judge: Judge | None) -> dict[str, Estimate]:
        of_pins = scoring.estimate([self._on_pins], judge) if self._on_pins.task_set.items else {}
        return of_pins | {"system": scoring.estimate(self.trial.draws, None)["system"]}

    def result(self, same: GateResult, judge: Judge | None, usage: CallUsage) -> GateResult:
        """Turn the answer that the system is the same into the verdict of its checks and its pins."""
        scoring.validate(self.trial)
        with started(self.trial, fresh=self.fresh):
            stored = [outputs.run(draw, usage) for draw in self.trial.draws]
            of_pins = list(self._failing_pins(judge, usage)) if judge else []
        checks, items = check_results.run(self.trial, *stored), self.trial.task_set.items
        objections = [*(reasons.failed_check(check) for check in checks if check.blocks), *of_pins]
        if absent := sum(len(items) - len(repeat) for repeat in stored):
            message = f"{counted(absent, 'output')} could not be had. Run this again."
            objections.append(Reason("missing", None, None, message))
        blocks = any(reason.kind != "missing" for reason in objections)
        names = either([path.as_posix() for path in self.changed[:_MOST_NAMED]], "and")
        said = (
            f"{self.trial.system.name} is the same system as at the commit {self.commit[:10]}, so no scores were "
            f"compared. Since {names} changed, it was held to its hard checks and its pins."
        )
        return replace(
            same,
            verdict="block" if blocks else "inconclusive" if objections else "promote",
            proven=not objections,
            claim=None if objections else said,
            candidate=self.trial.system.described(None),
            items=len(items),
            outputs=sum(map(len, stored)),
            reasons=tuple(objections),
            checks=tuple(checks),
            notes=(*([said] if objections else []), *same.notes),
        )

    @property
    def _on_pins(self) -> Trial:
        task_set = self.trial.task_set
        return replace(self.trial, task_set=task_set.narrowed_to([item for item in task_set.items if item.pinned]))

    def _failing_pins(self, judge: Judge, usage: CallUsage) -> Iterator[Reason]:
        """A pin counts only if it fails on every try, so a flaky one seldom does."""
        pins = self._on_pins
        items = pins.task_set.items
        failing = {(name, item.item_id) for name in pins.workspace.config.rubric for item in items}
        unjudged = set[tuple[str, str]]()
        further = range(FIRST_TRY, FIRST_TRY + _FURTHER_TRIES) if pins.can_repeat else ()
        for trial in pins.numbered([1, *further]):
            if not failing:
                break
            stored = outputs.run(trial, usage, {item_id for _, item_id in failing})
            scores.run([batch := scores.batch_of(trial, judge, stored).only(failing)], usage)
            at_worst = set()
            for name, scored in batch.reloaded().scores().items():
                for place, item in enumerate(items):
                    if (subject := (name, item.item_id)) in failing and scored.at_worst[place]:
                        at_worst.add(subject)
                    elif subject in failing and scored.applicable[place] and not scored.judged[place]:
                        unjudged.add(subject)
            failing = at_worst
        for item in items:
            for name in pins.workspace.config.rubric:
                which = f"The pinned case {name_of(item)}"
                if (name, item.item_id) in failing:
                    # Nothing here shows that a judge is qualified, so only a check can block.
                    message = f"{which} is at the worst anchor of {name} on every try. Mend it, or unpin it."
                    yield Reason("regression" if name in judge.checked else "missing", name, None, message)
                elif (name, item.item_id) in unjudged:
                    yield Reason("missing", name, None, f"{which} has no score on {name}. Run this again.")
