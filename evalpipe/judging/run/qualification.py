"""Whether a judge's scores may decide a release.

A qualification counts only while the judge, the wording, the labels and the rule are as they were when it was measured.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import polars as pl

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.judging.case import Case
from evalpipe.judging.example import Example
from evalpipe.judging.judge import COMPUTED, Judge, judgment_keys, resolve_judge
from evalpipe.judging.probes import probe_cases
from evalpipe.judging.qualification import FEWEST_JUDGED, RULE, assess, people_faults
from evalpipe.judging.run import examples
from evalpipe.labels.agreement import OUTPUT, twice_labelled
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.run import labelled_outputs
from evalpipe.labels.run.labels import all_labels
from evalpipe.store.store import now, records
from evalpipe.store.workspace import Workspace
from evalpipe.wording import counted


@dataclass(frozen=True)
class _Plan:
    dimension: str
    examples: list[Example]
    absent: int
    first: dict[int, Case]
    again: dict[str, dict[int, Case]]

    @property
    def cases(self) -> list[Case]:
        return [case for own in (self.first, *self.again.values()) for case in own.values()]


@dataclass(frozen=True)
class JudgeQualification:
    """A judge against the labels as they are now. Looking at it writes nothing."""

    workspace: Workspace
    judge: Judge

    @cached_property
    def labels(self) -> pl.DataFrame:
        """For every wording."""
        return all_labels(self.workspace, save=False)

    @cached_property
    def evidence(self) -> dict[str, pl.DataFrame]:
        """By dimension, the labels that count. A computed dimension needs no qualification."""
        return {
            name: twice_labelled(self.labels.filter(wording=wording_of(name, dimension)))
            for name, dimension in self.workspace.config.rubric.items()
            if name in self.judge.asked
        }

    def basis(self, name: str) -> str:
        config = self.workspace.config
        labels = self.evidence[name].select(*OUTPUT, "rater", "label", "is_open").sort(pl.all()).rows()
        rule = [RULE, config.gate.min_kappa, config.task_set.strata]
        dimension = config.rubric[name]
        settings = dimension.model_dump(exclude={"critical"} if dimension.worst else {"critical", "worst"})
        return digest(self.judge.dimension_versions[name], settings, rule, labels)

    def report(self, name: str) -> dict[str, Any] | None:
        """What was last measured on this basis: a `Qualification`, with `absent`, `judgments` and `complete`."""
        rows = self.workspace.store.read("qualifications", self.basis(name))
        return records("qualifications", rows.tail(1))[0]["report"] if len(rows) else None

    def unmeasured(self) -> list[str]:
        """The dimensions that `qualify` has work to do on."""
        return [name for name in self.evidence if not (self.report(name) or {}).get("complete")]

    def undecided(self) -> list[str]:
        """Those that the gate has work to do on. It pays for nothing while the people's labels fall short."""
        unqualified = (name for name in self.unmeasured() if not (self.report(name) or {}).get("qualified"))
        return [name for name in unqualified if not self._people_faults(name)]

    def unqualified(self) -> dict[str, str]:
        """By dimension, why the judge is not qualified for it and what to do."""
        found = {name: " ".join(self._objections(name)) for name in self.evidence}
        return {name: why for name, why in found.items() if why}

    def caveats(self, name: str) -> Iterator[str]:
        """Why there is less evidence than the label files suggest."""
        current = wording_of(name, self.workspace.config.rubric[name])
        earlier = self.labels.filter(pl.col("dimension") == name, pl.col("wording") != current)
        if len(earlier) and self._people_faults(name):
            yield f"{counted(len(earlier), 'label')} given for an earlier wording cannot count for this one."
        if absent := (self.report(name) or {}).get("absent"):
            yield (
                f"{counted(absent, 'labelled output')} could not be judged: each is an error, or is neither in the "
                "store, the logs nor a recorded system's file."
            )

    def _people_faults(self, name: str) -> list[str]:
        config = self.workspace.config
        return [
            fault.message for fault in people_faults(self.evidence[name], config.rubric[name], config.gate.min_kappa)
        ]

    def _objections(self, name: str) -> list[str]:
        report = self.report(name)
        if report and report["qualified"]:
            return []
        measured = [fault["message"] for fault in report["faults"]] if report else self._people_faults(name)
        return [*self.caveats(name), *(measured or [f"Run `evalpipe qualify {self.judge.name}`."])]


def standing_of(workspace: Workspace, name: str | None) -> JudgeQualification:
    """The judge that `qualify` measures. If the model behind its name has changed, that is the new model."""
    judge = resolve_judge(workspace, name, accept_changed_model=True)
    if judge is None or judge.kind == COMPUTED:
        raise EvalpipeError(f"No dimension in {CONFIG_FILE} is for a judge to label, so there is nothing to qualify.")
    return JudgeQualification(workspace, judge)


def run(standing: JudgeQualification, dimensions: Sequence[str], call_usage: CallUsage) -> None:
    if not dimensions:
        return
    workspace, judge, config = standing.workspace, standing.judge, standing.workspace.config
    plans = _plans(standing, dimensions, save=True)
    cases = [case for plan in plans for case in plan.cases]
    judgments = examples.judge_once(workspace, judge, cases, set(standing.labels["system_id"]), call_usage)
    key_of = judgment_keys(judge)

    def answers(asked: dict[int, Case]) -> dict[int, Any]:
        return {place: judgments[key_of(case)] for place, case in asked.items()}

    for plan in plans:
        name, first = plan.dimension, answers(plan.first)
        again = {probe: answers(asked) for probe, asked in plan.again.items()}
        found = assess(plan.examples, config.rubric[name], judge.kind, first, again, config.gate.min_kappa)
        failed = any(isinstance(one, Missing) for own in (first, *again.values()) for one in own.values())
        complete = (judge.kind == "recorded" or not failed) and (found.qualified or not plan.absent)
        _record(
            standing, name, asdict(found) | {"absent": plan.absent, "judgments": len(plan.cases), "complete": complete}
        )


def estimate(
    standing: JudgeQualification, dimensions: Sequence[str], counted_already: Collection[str] = ()
) -> Estimate:
    """The calls that `run` would make, but for those with these judgment keys."""
    if not dimensions:
        return Estimate()
    cases = [case for plan in _plans(standing, dimensions, save=False) for case in plan.cases]
    key_of = judgment_keys(standing.judge)
    cases = [case for case in cases if key_of(case) not in counted_already]
    return examples.estimate(standing.workspace, standing.judge, cases, set(standing.labels["system_id"]))


def _plans(standing: JudgeQualification, dimensions: Sequence[str], *, save: bool) -> list[_Plan]:
    workspace = standing.workspace
    outputs = labelled_outputs.load(workspace, pl.concat(standing.evidence[name] for name in dimensions), save=save)
    plans = []
    for name in dimensions:
        found, absent = examples.examples_of(workspace, name, standing.evidence[name], outputs)
        judged = found if len(found) >= FEWEST_JUDGED else []
        first = {place: example.case for place, example in enumerate(judged)}
        plans.append(
            _Plan(name, found, absent, first, probe_cases(judged, workspace.config.rubric[name], standing.judge.kind))
        )
    return plans


def _record(standing: JudgeQualification, name: str, report: dict[str, Any]) -> None:
    if digest(report) == digest(standing.report(name)):
        return
    basis, judge = standing.basis(name), standing.judge
    row = {key: report[key] for key in ("qualified", "human_kappa", "judge_kappa", "gold_kappa")}
    row |= {"judge": judge.name, "dimension": name, "dimension_version": judge.dimension_versions[name]}
    standing.workspace.store.append(
        "qualifications", [row | {"basis": basis, "report": report, "created_at": now()}], basis
    )
