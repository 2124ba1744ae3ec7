"""A verdict as the UI shows it: metadata with no item's text, and a check that is green only for a promote."""

from dataclasses import replace
from typing import Any

import dagster as dg

from evalpipe.gate.result import GateResult
from evalpipe.identity import digest
from evalpipe.pipeline.cells import Cell, Contents
from evalpipe.privacy.quoted_examples import without_quote
from evalpipe.report.answer import answer_in_words, claim_in_words
from evalpipe.report.markdown import verdict_markdown

PROMOTED = "promoted"
"""The name of the check on `decisions`."""


def decision_metadata(result: GateResult) -> dict[str, Any]:
    reasons = tuple(replace(reason, message=without_quote(reason.message)) for reason in result.reasons)
    return {
        "verdict": result.verdict,
        "proven": result.proven,
        "claim": claim_in_words(result),
        "reserve_items": result.reserve_items,
        "report": dg.MetadataValue.md(verdict_markdown(replace(result, reasons=reasons))),
        "baseline": result.baseline.name,
        **({"release": result.release} if result.release else {}),
    }


def decision_version(result: GateResult) -> str:
    return digest(result.verdict, result.baseline.system_id, result.release, result.judgments)


def decision_contents(cell: Cell, result: GateResult) -> Contents:
    return Contents("decisions", decision_version(result), decision_metadata(result) | cell.system_tuple)


def headline(result: GateResult) -> str:
    """The verdict, its claim and its first reason, for a run's log."""
    answer = answer_in_words(result.verdict, result.proven)
    compared = f"{answer}: {result.candidate.name} against {result.baseline.name}."
    reasons = (without_quote(reason.message) for reason in result.reasons[:1])
    return " ".join(filter(None, [compared, claim_in_words(result), *reasons]))


def promoted_result(result: GateResult) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(check_name=PROMOTED, passed=result.verdict == "promote", description=headline(result))


def promoted_evaluation(cell: Cell, result: GateResult) -> dg.AssetCheckEvaluation:
    """The check's result, for a verdict that the step `decisions` did not give."""
    passed = result.verdict == "promote"
    return dg.AssetCheckEvaluation(
        dg.AssetKey("decisions"), PROMOTED, passed, description=headline(result), partition=cell.key
    )
