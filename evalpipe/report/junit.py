"""A verdict as JUnit XML. A block is a failure and inconclusive is an error, so only promote shows as green."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from evalpipe.checks.summary import CheckSummary
from evalpipe.gate.decision import Budget, Cell
from evalpipe.gate.result import GateResult
from evalpipe.report.answer import answer_in_words, claim_in_words, items_in_words
from evalpipe.report.cells import bound_in_words, group_name
from evalpipe.report.terminal import number, span

_OF_VERDICT = {"promote": None, "block": "failure", "inconclusive": "error"}
_OF_BUDGET = {"ok": None, "over": "failure", "unknown": "error"}
_OF_CELL = {
    "ok": None,
    "stopped": "skipped",
    "regression": "failure",
    "within_noise": "error",
    "missing": "error",
    "not_gated": "skipped",
}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class _Case:
    """Its names stay the same from run to run, so that a CI service can follow it."""

    section: str
    name: str
    outcome: str | None
    message: str
    details: Sequence[str] = ()


def verdict_junit(result: GateResult) -> str:
    answer, claim = answer_in_words(result.verdict, result.proven).lower(), claim_in_words(result)
    reasons = [reason.message for reason in result.reasons]
    headline = f"{answer}: {result.candidate.name} against {result.baseline.name}."
    summary = " ".join(filter(None, [headline, claim, *reasons[:1]]))
    details = [*reasons[1:], f"It rests on {items_in_words(result)}.", *result.notes]
    of_gate = [
        _Case("gate", "verdict", _OF_VERDICT[result.verdict], summary, details),
        _Case("gate", "proof", None if result.proven else "skipped", claim),
    ]
    return _document([*of_gate, *_checks(result.checks), *_budgets(result.budgets), *map(_cell, result.cells)])


def no_verdict_junit(why: str) -> str:
    return _document([_Case("gate", "verdict", "error", why)])


def _checks(checks: Sequence[CheckSummary]) -> Iterator[_Case]:
    for check in checks:
        outcome = "failure" if check.blocks else None if check.checked else "skipped"
        message = f"Failed on {check.failed:,} of {check.checked:,}."
        yield _Case("checks", check.name, outcome, message, check.examples)


def _budgets(budgets: Sequence[Budget]) -> Iterator[_Case]:
    for budget in (budget for budget in budgets if budget.limit is not None):
        message = (
            f"{number(budget.measured, 'g')} against a budget of {budget.limit:g}, "
            f"known for {budget.known:,} of {budget.total:,}."
        )
        yield _Case("budgets", budget.name, _OF_BUDGET[budget.status], message)


def _cell(cell: Cell) -> _Case:
    message = (
        f"{cell.status.replace('_', ' ')}: {number(cell.baseline, '.3f')} to {number(cell.candidate, '.3f')} "
        f"(95% interval of the change: {span(cell.interval, '+z.3f')}), "
        f"on {cell.items:,} of {cell.total:,} pairs."
    )
    if bound := bound_in_words(cell):
        message += f" {'Proven' if cell.proven else 'Not proven'}: the bound against the tolerance is {bound}."
    section = f"dimensions.{cell.dimension}"
    if not cell.qualified:
        return _Case(section, group_name(cell), "skipped", f"The judge is not qualified. It would be {message}")
    return _Case(section, group_name(cell), _OF_CELL[cell.status], message)


def _document(cases: Sequence[_Case]) -> str:
    outcomes = [case.outcome for case in cases]
    counts = {
        "tests": str(len(cases)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="evalpipe", skipped=str(outcomes.count("skipped")))
    for case in cases:
        element = ElementTree.SubElement(suite, "testcase", classname=f"evalpipe.{case.section}", name=case.name)
        said = ElementTree.SubElement(element, case.outcome or "system-out")
        said.text = "\n".join([case.message, *case.details])
        if case.outcome:
            said.set("message", case.message)
    ElementTree.indent(root)
    # XML has no way to write these, and one of them makes a reader refuse the whole file.
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_XML.sub(" ", ElementTree.tostring(root, "unicode"))}\n'
