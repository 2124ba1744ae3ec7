"""Cases in, labels out. Whatever is not an anchor's label is missing evidence, never a score."""

from collections.abc import Sequence

from evalpipe.calls.missing import Missing
from evalpipe.calls.tally import Estimate, Tally
from evalpipe.config.project import Project
from evalpipe.judging.case import Case as Case
from evalpipe.judging.case import Labelled as Labelled
from evalpipe.judging.judge import Judge


def judge_cases(project: Project, judge: Judge, cases: Sequence[Case], tally: Tally) -> list[Labelled | Missing]:
    raise NotImplementedError


def estimate_judging(project: Project, judge: Judge, cases: Sequence[Case]) -> Estimate:
    raise NotImplementedError
