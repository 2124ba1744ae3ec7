"""Decides whether a judge's scores may decide a release.

A qualification counts only while the judge, the wording, the labels and the rule are as they were when it was measured.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.judging.case import Case
from evalpipe.judging.example import Example
from evalpipe.judging.judge import Judge, judgment_keys
from evalpipe.judging.probes import Judgments, probe_cases
from evalpipe.judging.qualification import FEWEST_JUDGED, RULE, Qualification, assess, people_faults
from evalpipe.judging.run import examples
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.labels.agreement import OUTPUT, twice_labelled
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.run import labelled_outputs
from evalpipe.labels.run.labels import all_labels
from evalpipe.results import as_json, from_json
from evalpipe.store.store import now, records
from evalpipe.store.workspace import Workspace
from evalpipe.wording import counted


@dataclass(frozen=True)
class _Plan:
    """The cases to judge on one dimension: each example once, and some of them again for each probe."""

    dimension: str
    examples: list[Example]
    absent: int
    first: dict[int, Case]
    again: dict[str, dict[int, Case]]

    @property
    def cases(self) -> list[Case]:
        return [case for asked in (self.first, *self.again.values()) for case in asked.values()]


@dataclass(frozen=True)
class JudgeQualification:
    """A judge held against the labels as they are now. Reading it writes nothing."""

    workspace: Workspace
    judge: Judge

    @cached_property
    def labels(self) -> pl.DataFrame:
        """The labels for every wording, past ones included."""
        return all_labels(self.workspace, save=False)

    @cached_property
    def evidence(self) -> dict[str, pl.DataFrame]:
        """The labels that count, by dimension. A computed dimension needs no qualification."""
        return {
            name: twice_labelled(self.labels.filter(wording=wording_of(name, dimension)))
            for name, dimension in self.workspace.config.rubric.items()
            if name in self.judge.asked
        }

    def basis(self, name: str) -> str:
        """Return the digest of all that a dimension's qualification depends on."""
        config = self.workspace.config
        labels = self.evidence[name].select(*OUTPUT, "rater", "label", "is_open").sort(pl.all()).rows()
        rule = [RULE, config.gate.min_kappa, config.task_set.strata]
        dimension = config.rubric[name]
        settings = dimension.model_dump(exclude={"critical"} if dimension.worst else {"critical", "worst"})
        return digest(self.judge.dimension_versions[name], settings, rule, labels)

    def report(self, name: str) -> Qualification | None:
        """Return what was last measured on the dimension's current basis."""
        rows = records("qualifications", self.workspace.store.read("qualifications", self.basis(name)).tail(1))
        return from_json(Qualification, rows[0]["report"]) if rows else None

    def unmeasured(self) -> list[str]:
        """Return the dimensions on which `qualify` has work to do."""
        return [name for name in self.evidence if not ((report := self.report(name)) and report.complete)]

    def undecided(self) -> list[str]:
        """Return the dimensions on which the gate has work to do. It pays for nothing while the labels fall short."""
        unqualified = [name for name in self.unmeasured() if not ((report := self.report(name)) and report.qualified)]
        return [name for name in unqualified if not self._people_faults(name)]

    def unqualified(self) -> dict[str, str]:
        """Return by dimension why the judge is not qualified for it, and what to do."""
        objections = {name: " ".join(self._objections(name)) for name in self.evidence}
        return {name: why for name, why in objections.items() if why}

    def drops_shown(self) -> dict[str, float]:
        """Return by dimension the least share of a drop that the judge shows, where the labels suffice to tell.

        With `require_qualified_judge` off, a judge that was turned down still decides, so its misses count too.
        """
        all_decide, shares = not self.workspace.config.gate.require_qualified_judge, {}
        for name in self.evidence:
            report = self.report(name)
            if report and (report.qualified or (all_decide and report.errors and not self._people_faults(name))):
                shares[name] = report.errors.least_drop_shown if report.errors else 0.0
        return shares

    def caveats(self, name: str) -> Iterator[str]:
        """Yield the reasons why there is less evidence than the label files suggest."""
        current = wording_of(name, self.workspace.config.rubric[name])
        earlier = self.labels.filter(pl.col("dimension") == name, pl.col("wording") != current)
        if len(earlier) and self._people_faults(name):
            yield f"{counted(len(earlier), 'label')} given for an earlier wording cannot count for this one."
        if (report := self.report(name)) and report.absent:
            yield (
                f"{counted(report.absent, 'labelled output')} could not be judged: each is an error, or is neither "
                "in the store, the logs nor a recorded system's file."
            )

    def _people_faults(self, name: str) -> list[str]:
        config = self.workspace.config
        return [
            fault.message for fault in people_faults(self.evidence[name], config.rubric[name], config.gate.min_kappa)
        ]

    def _objections(self, name: str) -> list[str]:
        report = self.report(name)
        if report and report.qualified:
            return []
        measured = [fault.message for fault in report.faults] if report else self._people_faults(name)
        return [*self.caveats(name), *(measured or [f"Run `evalpipe qualify {self.judge.name}`."])]


def qualification_of(workspace: Workspace, name: str | None) -> JudgeQualification:
    """Return the judge that `qualify` measures. If the model behind its name has changed, that is the new model."""
    judge = resolve_judge(workspace, name, accept_changed_model=True)
    if judge is None or not judge.asked:
        raise EvalpipeError(f"No dimension in {CONFIG_FILE} is for a judge to label, so there is nothing to qualify.")
    return JudgeQualification(workspace, judge)


def run(qualification: JudgeQualification, dimensions: Sequence[str], call_usage: CallUsage) -> None:
    """Judge the labelled outputs of these dimensions, and store the result for each."""
    if not dimensions:
        return
    workspace, judge, config = qualification.workspace, qualification.judge, qualification.workspace.config
    plans = _plans(qualification, dimensions, save=True)
    cases = [case for plan in plans for case in plan.cases]
    judgments = examples.judge_once(workspace, judge, cases, set(qualification.labels["system_id"]), call_usage)
    key_of = judgment_keys(judge)

    def answers(asked: dict[int, Case]) -> Judgments:
        return {index: judgments[key_of(case)] for index, case in asked.items()}

    for plan in plans:
        name, first = plan.dimension, answers(plan.first)
        again = {probe: answers(asked) for probe, asked in plan.again.items()}
        report = assess(plan.examples, config.rubric[name], judge.kind, first, again, config.gate.min_kappa)
        failed = any(isinstance(judgment, Missing) for asked in (first, *again.values()) for judgment in asked.values())
        complete = (judge.kind == "recorded" or not failed) and (report.qualified or not plan.absent)
        _record(qualification, name, replace(report, absent=plan.absent, judgments=len(plan.cases), complete=complete))


def estimate(
    qualification: JudgeQualification, dimensions: Sequence[str], counted_already: Collection[str] = ()
) -> Estimate:
    """Estimate the calls that `run` would make, except those whose judgment keys are `counted_already`."""
    if not dimensions:
        return Estimate()
    cases = [case for plan in _plans(qualification, dimensions, save=False) for case in plan.cases]
    key_of = judgment_keys(qualification.judge)
    cases = [case for case in cases if key_of(case) not in counted_already]
    return examples.estimate(
        qualification.workspace, qualification.judge, cases, set(qualification.labels["system_id"])
    )


def _plans(qualification: JudgeQualification, dimensions: Sequence[str], *, save: bool) -> list[_Plan]:
    workspace = qualification.workspace
    outputs = labelled_outputs.load(
        workspace, pl.concat(qualification.evidence[name] for name in dimensions), save=save
    )
    plans = []
    for name in dimensions:
        labelled, absent = examples.examples_of(workspace, name, qualification.evidence[name], outputs)
        judged = labelled if len(labelled) >= FEWEST_JUDGED else []
        first = {index: example.case for index, example in enumerate(judged)}
        plans.append(
            _Plan(
                name,
                labelled,
                absent,
                first,
                probe_cases(judged, workspace.config.rubric[name], qualification.judge.kind),
            )
        )
    return plans


def _record(qualification: JudgeQualification, name: str, report: Qualification) -> None:
    if report == qualification.report(name):
        return
    basis, judge = qualification.basis(name), qualification.judge
    row = {key: getattr(report, key) for key in ("qualified", "human_kappa", "judge_kappa", "gold_kappa")}
    row |= {"judge": judge.name, "dimension": name, "dimension_version": judge.dimension_versions[name]}
    qualification.workspace.store.append(
        "qualifications", [row | {"basis": basis, "report": as_json(report), "created_at": now()}], basis
    )
