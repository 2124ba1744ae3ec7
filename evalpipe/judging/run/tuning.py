"""Improves a model judge on the learning part of the labels. Only the variant that does best there sees the rest."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.judging.case import Case
from evalpipe.judging.example import Example
from evalpipe.judging.judge import Judge, judgment_keys
from evalpipe.judging.next_step import NextStep
from evalpipe.judging.probes import Judgments
from evalpipe.judging.qualification import FEWEST_JUDGED, Qualification
from evalpipe.judging.run import examples, exams, qualification
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.model_families import same_family_systems
from evalpipe.judging.run.qualification import JudgeQualification, Paper
from evalpipe.judging.teaching import is_adjudicated, lessons, taught_prompt
from evalpipe.judging.tuning import TunedDimension, TuneResult, distance_from_raters, gain
from evalpipe.store.disk import publish
from evalpipe.store.workspace import Workspace


@dataclass(frozen=True)
class _Course:
    """The examples that are taught and the cases that then test the variants, both by dimension, and the variants."""

    taught: dict[str, list[Example]]
    tests: dict[str, dict[int, Case]]
    variants: list[Judge]


def require_tunable(current: JudgeQualification) -> None:
    """Raise, before anything is paid for, if the judge or the labels cannot give a result."""
    judge = current.judge
    if judge.kind != "model":
        raise EvalpipeError(
            f"judges.{judge.name} is a {judge.kind} judge, and has no prompt to tune. Change it by the mistakes that "
            f"`evalpipe qualify {judge.name}` lists, or name a judge that is a model."
        )
    for paper in qualification.papers_of(current, list(current.evidence), save=False):
        exam = paper.exam({})
        faults = [fault for fault in current.people_faults(paper.name) if fault.kind == "raters_disagree"]
        if exam.left_for_next < FEWEST_JUDGED:
            faults.append(exam.next_shortage(""))
        if faults:
            why = " ".join([*(fault.message for fault in faults), current.next_step(faults).advice])
            raise EvalpipeError(f"The labels of {paper.name} could not show what tuning gains. {why}")


def run(current: JudgeQualification, call_usage: CallUsage) -> TuneResult:
    """The judge must have been measured as it is. The best variant is measured too, and that counts as an attempt."""
    workspace, names = current.workspace, list(current.evidence)

    def judged(judge: Judge, asked: Mapping[str, dict[int, Case]]) -> dict[str, Judgments]:
        cases, key_of = [case for by_index in asked.values() for case in by_index.values()], judgment_keys(judge)
        by_key = examples.judge_once(workspace, judge, cases, current.systems, call_usage)
        return {name: {index: by_key[key_of(case)] for index, case in asked[name].items()} for name in asked}

    def distance(variant: Judge) -> float:
        given = judged(variant, course.tests)
        return sum(distance_from_raters(paper.examples, given[paper.name], paper.dimension) for paper in papers)

    papers = qualification.papers_of(current, names, save=True)
    before = judged(current.judge, {paper.name: paper.first for paper in papers})
    course = _course(current, papers, before)
    best = JudgeQualification(workspace, min(course.variants, key=distance))
    qualification.run(best, best.unmeasured(), call_usage)
    papers = qualification.papers_of(best, names, save=True)
    after = judged(best.judge, {paper.name: paper.first for paper in papers})
    dimensions = {}
    for paper in papers:
        name, exam = paper.name, paper.exam(after[paper.name])
        report = best.report(name) or Qualification(False, [])
        taught = course.taught[name] if best.judge.prompt_text != current.judge.prompt_text else []
        kappa, disputes = gain(exam, before[name], after[name], paper.dimension), sum(map(is_adjudicated, taught))
        dimensions[name] = TunedDimension(kappa, len(taught), disputes, exam.attempt, report.qualified, report.faults)
    gains = [dimension.kappa for dimension in dimensions.values()]
    result = TuneResult(
        judge=current.judge.described,
        tuned=best.judge.described,
        prompt_file=_write(workspace, current.judge.name, best.judge.prompt_text),
        gained=any(kappa.is_clear for kappa in gains) and not any(kappa.is_clear_loss for kappa in gains),
        qualified=all(dimension.qualified for dimension in dimensions.values()),
        variants=len(course.variants),
        dimensions=dimensions,
        next=best.next_step([fault for dimension in dimensions.values() for fault in dimension.faults]),
    )
    return replace(result, next=_next_step(current, result))


def estimate(current: JudgeQualification) -> Estimate:
    """Estimate the calls of `run` and of measuring the judge first, if its own model with examples does best."""
    names = list(current.evidence)
    papers = qualification.papers_of(current, names, save=False)
    stored = {
        paper.name: examples.stored(current.workspace, current.judge, paper.first, current.systems) for paper in papers
    }
    course = _course(current, papers, stored)
    tests = [case for by_index in course.tests.values() for case in by_index.values()]
    total = qualification.estimate(current, current.unmeasured())
    total += qualification.estimate(JudgeQualification(current.workspace, course.variants[0]), names)
    return sum(
        (examples.estimate(current.workspace, other, tests, current.systems) for other in course.variants[1:]), total
    )


def _course(current: JudgeQualification, papers: Sequence[Paper], judgments: Mapping[str, Judgments]) -> _Course:
    exam_of = {paper.name: paper.exam(judgments[paper.name]) for paper in papers}
    # One prompt serves every dimension, so it must give away the held-out outputs of none.
    secret = [example for exam in exam_of.values() for example in exam.secret]
    taught = {
        paper.name: [
            paper.examples[index]
            for index in lessons(exam_of[paper.name], judgments[paper.name], paper.dimension, secret)
        ]
        for paper in papers
    }
    every_lesson = [example for of_dimension in taught.values() for example in of_dimension]
    given = {example.output_key for example in every_lesson}
    tests = {
        name: {
            index: exam.examples[index].case
            for index in exam.learning
            if index not in exam.memorised and exam.examples[index].output_key not in given
        }
        for name, exam in exam_of.items()
    }
    variants = list(_variants(current, taught_prompt(current.judge.prompt_text, every_lesson)))
    if not variants:
        raise EvalpipeError(
            "There is nothing to tune with: no labelled output of the learning part can be added to the prompt, and "
            f"{CONFIG_FILE} lists no other model judge. Only open items with a settled label can be examples. "
            "`evalpipe labels export` draws some."
        )
    return _Course(taught, tests, variants)


def _variants(current: JudgeQualification, prompt: str) -> Iterator[Judge]:
    """Yield the judge with the new prompt, and then each other listed model with the new prompt and with the old."""
    workspace, judge = current.workspace, current.judge
    others = [
        other.name
        for other in exams.configured_judges(workspace)
        if other.kind == "model" and other.name != judge.name and not same_family_systems(workspace, other)
    ]
    versions = {judge.version}
    for name in [judge.name, *others]:
        for text in (prompt, judge.prompt_text):
            variant = resolve_judge(workspace, name, accept_changed_model=True, with_prompt=text)
            if variant and variant.version not in versions:
                versions.add(variant.version)
                yield variant


def _write(workspace: Workspace, name: str, prompt: str | None) -> str | None:
    """Return the path of a file that holds the prompt. No file is replaced."""
    if not prompt:
        return None
    stem, content = re.sub(r"[^\w-]", "_", name), prompt.encode()
    for number in count(1):
        written = f"prompts/{stem}-tuned{f'-{number}' if number > 1 else ''}.txt"
        file = workspace.root / written
        if publish(file, lambda draft: draft.write_bytes(content)) or (file.is_file() and file.read_bytes() == content):
            break
    return written


def _next_step(current: JudgeQualification, result: TuneResult) -> NextStep:
    """A variant is worth taking if it is better, or qualifies where the judge did not."""
    if result.gained or (result.qualified and current.unqualified()):
        name, step = result.tuned.name, result.next
        setting = f"Set `prompt: {result.prompt_file}` under judges.{name} in {CONFIG_FILE}. " * bool(
            result.prompt_file
        )
        return replace(step, advice=f"{setting}Then: {step.advice}" if setting else step.advice)
    faults = [fault for name in current.evidence if (report := current.report(name)) for fault in report.faults]
    # Tuning again would repeat this run, so the way on is another model, other instructions or more to learn from.
    step = current.next_step(faults, tunable=False)
    return replace(step, advice=f"Keep the prompt as it is. {step.advice}")
