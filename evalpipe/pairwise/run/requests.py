"""Resolves which two systems are compared, on which items, and by which judge."""

from dataclasses import dataclass, replace

from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.rules import Dimension
from evalpipe.errors import EvalpipeError, either
from evalpipe.identity import digest
from evalpipe.judging.judge import COMPUTED, Judge
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.run.task_sets import TaskSet

PREFERENCE = "preference"
"""This is the only dimension of a project that has no rubric."""
_PREFERENCE = Dimension(
    question="Does the output do what the input asks?",
    anchors={
        "fails": "It does something else, or its main point is wrong.",
        "partly": "It does what was asked, with a part left out or a mistake.",
        "does": "It does all that was asked, with no mistake.",
    },
)


@dataclass(frozen=True)
class PairwiseComparison:
    trials: tuple[Trial, Trial]
    judge: Judge

    @property
    def task_set(self) -> TaskSet:
        return self.trials[0].task_set

    @property
    def workspace(self) -> Workspace:
        return self.task_set.workspace

    @property
    def names(self) -> tuple[str, str]:
        return self.trials[0].system.name, self.trials[1].system.name

    @property
    def folder(self) -> str:
        return digest(sorted(trial.system.system_id for trial in self.trials))

    @property
    def side_by_side(self) -> list[str]:
        """The dimensions on which the judge sees both outputs. On the others each is labelled alone."""
        config, judge = self.workspace.config, self.judge
        if judge.kind == COMPUTED or not (judge.kind == "model" or config.judges[judge.name].pairwise):
            return []
        return judge.asked

    @property
    def can_be_probed(self) -> bool:
        return bool(self.side_by_side) and self.judge.kind != "recorded"


def comparison_of(a: Trial, b: Trial, judge_name: str | None) -> PairwiseComparison:
    """Return the comparison of two trials. It is always on the open items, whatever the trials hold."""
    if a.system.system_id == b.system.system_id or a.system.name == b.system.name:
        raise EvalpipeError(
            f"{a.system.name} and {b.system.name} have one name or one system_id. Compare two different systems; "
            "for two versions of one, give each its own name in evalpipe.yaml."
        )
    workspace = a.workspace
    name = judge_name or _usual_judge(workspace)
    if not workspace.config.rubric:
        config = workspace.config.judges.get(name or "")
        if name is None or (config and config.kind != "model" and not config.pairwise):
            raise EvalpipeError(
                f"{CONFIG_FILE} has no rubric, so comparing takes a judge that is a model or has pairwise: true. "
                "Add one under judges, or name it with --judge. For a table of verdicts alone, pass --verdicts FILE."
            )
        workspace = replace(workspace, config=workspace.config.model_copy(update={"rubric": {PREFERENCE: _PREFERENCE}}))
    judge = resolve_judge(workspace, name, comparing=True)
    assert judge is not None
    task_set = TaskSet(workspace, a.task_set.about)
    return PairwiseComparison((replace(a, task_set=task_set), replace(b, task_set=task_set)), judge)


def _usual_judge(workspace: Workspace) -> str | None:
    """Return the name of the pairwise judge, or else the gate's, or else the only one."""
    judges = workspace.config.judges
    names = [name for name, judge in judges.items() if judge.pairwise]
    names = names or ([workspace.config.gate.judge] if workspace.config.gate.judge else list(judges))
    if len(names) > 1:
        raise EvalpipeError(f"{CONFIG_FILE} has several judges. Pass --judge, with {either(names)}.")
    return names[0] if names else None
