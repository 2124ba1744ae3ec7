"""Decides whether a judge's scores may decide a release.

A qualification counts only while the judge, the wording, the labels and the rule are as they were when it was measured.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.rules import Dimension
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.judging.case import Case, Labelled
from evalpipe.judging.exam import Exam
from evalpipe.judging.example import Example
from evalpipe.judging.judge import Judge, judgment_keys
from evalpipe.judging.next_step import NextStep, next_step
from evalpipe.judging.probes import Judgments, control_cases, probe_cases
from evalpipe.judging.qualification import FEWEST_JUDGED, RULE, Fault, Qualification, assess, people_faults
from evalpipe.judging.run import examples, exams
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.sittings import Sitting
from evalpipe.labels.agreement import OUTPUT, twice_labelled
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.raters import GOLD
from evalpipe.labels.run import labelled_outputs
from evalpipe.labels.run.labels import all_labels
from evalpipe.results import as_json, from_json
from evalpipe.store.store import now, records
from evalpipe.store.workspace import Workspace
from evalpipe.wording import counted


@dataclass(frozen=True)
class Paper:
    """The labelled outputs of one dimension, and what decides which of them count for a judge."""

    judge: Judge
    name: str
    dimension: Dimension
    examples: list[Example]
    absent: int
    memorised: dict[int, str]
    history: list[Sitting]

    @property
    def first(self) -> dict[int, Case]:
        """The cases to judge once, by the index of their example."""
        enough = len(self.examples) - len(self.memorised) >= FEWEST_JUDGED
        return {index: example.case for index, example in enumerate(self.examples) if enough}

    def exam(self, judgments: Judgments) -> Exam:
        return Exam.set_for(self.judge.served.settings_digest, self.examples, self.memorised, self.history, judgments)

    def again(self, exam: Exam) -> dict[str, dict[int, Case]]:
        """Return by probe the cases to judge again, by their example's place among those that count."""
        counting = [self.examples[index] for index in exam.counting]
        return probe_cases(counting if len(counting) >= FEWEST_JUDGED else [], self.dimension, self.judge.kind)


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

    @property
    def systems(self) -> set[str]:
        """The ids of the systems whose outputs have been labelled."""
        return set(self.labels["system_id"])

    def next_step(self, faults: Sequence[Fault], *, tunable: bool = True) -> NextStep:
        raters = Counter(self.labels.filter(pl.col("rater") != GOLD)["rater"].sort())
        return next_step(self.judge, faults, [rater for rater, _ in raters.most_common()], tunable=tunable)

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
        return [name for name in unqualified if not self.people_faults(name)]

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
            if report and (report.qualified or (all_decide and report.errors and not self.people_faults(name))):
                shares[name] = report.errors.least_drop_shown if report.errors else 0.0
        return shares

    def caveats(self, name: str) -> Iterator[str]:
        """Yield the reasons why there is less evidence than the label files suggest."""
        current = wording_of(name, self.workspace.config.rubric[name])
        earlier = self.labels.filter(pl.col("dimension") == name, pl.col("wording") != current)
        if len(earlier) and self.people_faults(name):
            yield f"{counted(len(earlier), 'label')} given for an earlier wording cannot count for this one."
        if (report := self.report(name)) and report.absent:
            yield (
                f"{counted(report.absent, 'labelled output')} could not be judged: each is an error, or is neither "
                "in the store, the logs nor a recorded system's file."
            )

    def people_faults(self, name: str) -> list[Fault]:
        config = self.workspace.config
        return people_faults(self.evidence[name], config.rubric[name], config.gate.min_kappa)

    def _objections(self, name: str) -> list[str]:
        report = self.report(name)
        if report and report.qualified:
            return []
        faults = report.faults if report else self.people_faults(name)
        advice = self.next_step(faults).advice if faults else f"Run `evalpipe qualify {self.judge.name}`."
        return [*self.caveats(name), *(fault.message for fault in faults), advice]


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
    workspace, judge = qualification.workspace, qualification.judge
    min_kappa, key_of = workspace.config.gate.min_kappa, judgment_keys(judge)
    judgments: dict[str, Labelled | Missing] = {}

    def ask(asked: Iterable[dict[int, Case]]) -> None:
        cases = [case for by_index in asked for case in by_index.values()]
        judgments.update(examples.judge_once(workspace, judge, cases, qualification.systems, call_usage))

    def answers(asked: dict[int, Case]) -> Judgments:
        return {index: judgments[key_of(case)] for index, case in asked.items()}

    papers = papers_of(qualification, dimensions, save=True)
    ask(paper.first for paper in papers)
    # The judge's own labels tell whether it is an earlier judge in all but its digest, and so which outputs count.
    sat = [(paper, exam := paper.exam(answers(paper.first)), paper.again(exam)) for paper in papers]
    ask(asked for *_, probes in sat for asked in probes.values())
    configured = [other.served.settings_digest for other in exams.configured_judges(workspace)]
    for paper, exam, probes in sat:
        first, again = answers(paper.first), {probe: answers(asked) for probe, asked in probes.items()}
        counting, counting_first = exam.among(exam.counting, first)
        if controls := control_cases(counting, counting_first, again):
            ask([controls])
            again["control"] = answers(controls)
        report = assess(counting, paper.dimension, judge.kind, counting_first, again, min_kappa)
        report = exam.graded(report, first, paper.dimension, min_kappa)
        given = [judgment for asked in (first, *again.values()) for judgment in asked.values()]
        failed = any(isinstance(judgment, Missing) for judgment in given)
        complete = (judge.kind == "recorded" or not failed) and (report.qualified or not paper.absent)
        report = replace(report, absent=paper.absent, judgments=len(given), complete=complete)
        _record(qualification, paper.name, report, exam.sitting(report, first, paper.dimension, configured))


def estimate(
    qualification: JudgeQualification, dimensions: Sequence[str], counted_already: Collection[str] = ()
) -> Estimate:
    """Estimate the calls that `run` would make, except those whose judgment keys are `counted_already`."""
    if not dimensions:
        return Estimate()
    papers = papers_of(qualification, dimensions, save=False)
    asked = [by_index for paper in papers for by_index in (paper.first, *paper.again(paper.exam({})).values())]
    cases = [case for by_index in asked for case in by_index.values()]
    key_of = judgment_keys(qualification.judge)
    cases = [case for case in cases if key_of(case) not in counted_already]
    return examples.estimate(qualification.workspace, qualification.judge, cases, qualification.systems)


def papers_of(qualification: JudgeQualification, dimensions: Sequence[str], *, save: bool) -> list[Paper]:
    workspace, judge = qualification.workspace, qualification.judge
    outputs = labelled_outputs.load(
        workspace, pl.concat(qualification.evidence[name] for name in dimensions), save=save
    )
    papers = []
    for name in dimensions:
        labelled, absent = examples.examples_of(workspace, name, qualification.evidence[name], outputs)
        memorised, history = exams.memorised(workspace, judge, labelled), exams.history(workspace, name)
        papers.append(Paper(judge, name, workspace.config.rubric[name], labelled, absent, memorised, history))
    return papers


def _record(qualification: JudgeQualification, name: str, report: Qualification, sitting: Sitting) -> None:
    if report == qualification.report(name):
        return
    basis, judge = qualification.basis(name), qualification.judge
    row = {key: getattr(report, key) for key in ("qualified", "human_kappa", "judge_kappa", "gold_kappa")}
    row |= {"judge": judge.name, "dimension": name, "dimension_version": judge.dimension_versions[name]}
    row |= {"basis": basis, "report": as_json(report) | {exams.SITTING: as_json(sitting)}, "created_at": now()}
    qualification.workspace.store.append("qualifications", [row], basis)
