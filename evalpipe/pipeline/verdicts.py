"""A verdict as the UI shows it: metadata with no item's text, and a check that is green only for a promote."""

from dataclasses import replace
from typing import Any

import dagster as dg

from evalpipe.gate.result import GateResult
from evalpipe.identity import digest
from evalpipe.pipeline.cells import Cell, Contents
from evalpipe.privacy.quoted_examples import without_quote
from evalpipe.report.markdown import verdict_markdown

PROMOTED = "promoted"
"""The name of the check on `decisions`."""


def decision_metadata(answer: GateResult) -> dict[str, Any]:
    reasons = tuple(replace(reason, message=without_quote(reason.message)) for reason in answer.reasons)
    return {
        "verdict": answer.verdict,
        "report": dg.MetadataValue.md(verdict_markdown(replace(answer, reasons=reasons))),
        "baseline": answer.baseline.name,
        **({"release": answer.release} if answer.release else {}),
    }


def decision_version(answer: GateResult) -> str:
    return digest(answer.verdict, answer.baseline.system_id, answer.release, answer.judgments)


def decision_contents(cell: Cell, answer: GateResult) -> Contents:
    return Contents("decisions", decision_version(answer), decision_metadata(answer) | cell.system_tuple)


def headline(answer: GateResult) -> str:
    """The verdict and its first reason, for a run's log."""
    reason = f" {without_quote(answer.reasons[0].message)}" if answer.reasons else ""
    return f"{answer.verdict.upper()}: {answer.candidate.name} against {answer.baseline.name}.{reason}"


def promoted_result(answer: GateResult) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(check_name=PROMOTED, passed=answer.verdict == "promote", description=headline(answer))


def promoted_evaluation(cell: Cell, answer: GateResult) -> dg.AssetCheckEvaluation:
    """The check's result, for a verdict that the step `decisions` did not give."""
    passed = answer.verdict == "promote"
    return dg.AssetCheckEvaluation(
        dg.AssetKey("decisions"), PROMOTED, passed, description=headline(answer), partition=cell.key
    )
