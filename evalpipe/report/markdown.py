"""Results as Markdown, for Dagster's UI or a pull request. Users' text stays text: no link, image, HTML or mention."""

import re
from collections.abc import Iterable, Sequence

from evalpipe.checks.summary import CheckSummary
from evalpipe.gate.decision import Cell
from evalpipe.gate.result import GateResult
from evalpipe.report.answer import answer_in_words, claim_in_words, items_in_words
from evalpipe.report.cells import bound_in_words, figure, figures, group_name, is_flagged, passed_unproven
from evalpipe.report.falls import cases_in_words, falls_in_words
from evalpipe.report.judges import judged_by
from evalpipe.report.predictions import compared_in_words
from evalpipe.shadow.result import ShadowResult
from evalpipe.wording import counted

_MOST_CELLS = 40
_MOST_REASONS = 20
_STATUSES = {
    "regression": "beyond noise",
    "within_noise": "unsettled",
    "missing": "missing",
    "not_gated": "too few",
    "stopped": "not judged to the end",
}
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$!#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[ -])|(?<=^\d)[.)](?= )")
# A bare address is made a link even when it is escaped. In a code span it is not.
_ADDRESS = re.compile(r"([^\s`|\\]*(?:://|www\.|@)[^\s`|\\]*)", re.IGNORECASE)


def escaped(text: object) -> str:
    r"""
    >>> print(escaped("<b>no_pii</b> | *a*\nhttp://x.example"))
    \<b\>no_pii\</b\> \| \*a\* `http://x.example`
    """
    parts = _ADDRESS.split(" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text)).split()))
    return "".join(f"`{part}`" if place % 2 else _MARKUP.sub(r"\\\g<0>", part) for place, part in enumerate(parts))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(escaped, header), ["---"] * len(header), *(map(escaped, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def verdict_markdown(result: GateResult) -> str:
    candidate, baseline = result.candidate, result.baseline
    release = f", release {result.release}" if result.release else ""
    release += f", in shadow at look {result.shadow.look}" if isinstance(result, ShadowResult) else ""
    judge = f", {judged_by([result.judge.name])}" if result.judge else ""
    elements = [[name, baseline.tuple[name] or "-", element or "-"] for name, element in candidate.tuple.items()]
    unshown = len(result.reasons) - _MOST_REASONS
    answer = answer_in_words(result.verdict, result.proven)
    blocks = [
        f"## {answer}: {escaped(candidate.name)} against {escaped(baseline.name)}",
        escaped(claim_in_words(result)),
        escaped(f"Task set {result.task_set}, {items_in_words(result)}{release}{judge}."),
        _listed(reason.message for reason in result.reasons[:_MOST_REASONS]),
        f"Not shown: {counted(unshown, 'reason')}." if unshown > 0 else "",
        *_cells(result.cells),
        _listed(cases_in_words(result)),
        _listed(sentence for _, sentence in falls_in_words(result)),
        _listed([*compared_in_words(result), *_checks(result.checks), *result.notes]),
        table(["element", baseline.name, candidate.name], elements),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _listed(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _cells(cells: Sequence[Cell]) -> Iterable[str]:
    """The whole subsets, and the groups that call for attention."""
    wanted = [cell for cell in cells if not cell.group or is_flagged(cell) or passed_unproven(cell)]
    shown = sorted(wanted, key=lambda cell: (bool(cell.group), bool(cell.group) and not is_flagged(cell)))[:_MOST_CELLS]
    if shown:
        has_bounds = any(map(bound_in_words, shown))
        header = ["dimension", "where", "pairs", "baseline", "candidate", "change", "95% interval"]
        header += ["bound, tolerance" if has_bounds else "detectable", ""]
        yield table(header, (_row(cell, has_bounds) for cell in shown))
        if has_bounds:
            yield "The bound is the largest drop that the evidence still allows, at 95%."
    if len(shown) < len(cells):
        yield f"Not shown: {counted(len(cells) - len(shown), 'cell')} of groups, {len(wanted) - len(shown)} flagged."


def _row(cell: Cell, among_bounds: bool) -> list[str]:
    detectable = figure(cell, cell.detectable) + (" detectable" if among_bounds and cell.detectable else "")
    return [
        cell.dimension,
        group_name(cell),
        f"{cell.items:,}" + (f" of {cell.total:,}" if cell.items != cell.total else ""),
        figure(cell, cell.baseline),
        figure(cell, cell.candidate),
        figure(cell, cell.change, "+"),
        figures(cell, cell.interval, "+"),
        bound_in_words(cell) or detectable,
        "not proven" if passed_unproven(cell) else _STATUSES.get(cell.status, ""),
    ]


def _checks(checks: Sequence[CheckSummary]) -> Iterable[str]:
    if passed := [check.name for check in checks if check.checked and not check.failed]:
        yield f"Checks passed: {', '.join(passed)}."
    for check in (check for check in checks if check.failed and not check.blocks):
        yield f"Check {check.name} failed on {check.failed:,} of {check.checked:,}, which is tolerated."
