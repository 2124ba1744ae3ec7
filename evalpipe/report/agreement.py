"""Prints how far the raters agree, where they differ, and what to do next: label, adjudicate or reword."""

from collections import Counter
from collections.abc import Mapping

from evalpipe.errors import either
from evalpipe.judging.qualification import MIN_ITEMS
from evalpipe.judging.results import AgreementResult, DimensionAgreement, QualifyResult
from evalpipe.labelling.run.label_sheets import ExportResult
from evalpipe.labels.agreement import Agreement
from evalpipe.labels.run.label_files import Reverted
from evalpipe.report.terminal import Styled, Terminal, number, span
from evalpipe.wording import counted

_MOST_PAIRS = 6
_MOST_LISTED = 3
_WIDEST_TABLE = 10


def coefficient(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.2f}"


def print_agreement(terminal: Terminal, result: AgreementResult) -> None:
    people = {name: dimension.people for name, dimension in result.dimensions.items()}
    rows = [
        [
            name,
            f"{agreement.items:,}",
            f"{len(agreement.raters)}",
            coefficient(agreement.kappa),
            span(agreement.interval, "z.2f"),
            coefficient(agreement.alpha),
            number(agreement.observed, ".0%"),
            _status(agreement),
        ]
        for name, agreement in people.items()
    ]
    terminal.table(["", "outputs", "raters", "kappa", "95% interval", "alpha", "same label", ""], rows, (1, 2, 3, 5, 6))
    terminal.say(
        f"Kappa is agreement beyond chance, from 0 (none) to 1 (perfect). The raters must reach {result.min_kappa:g}.",
        "dim",
    )
    if len(rows) > _MOST_LISTED and not result.in_project:
        terminal.say("--dimension NAME narrows this to the columns that hold labels.", "dim")
    for name, dimension in result.dimensions.items():
        if dimension.people.items or len(dimension.wordings or ()) > 1:
            terminal.say(f"\n{name}", "bold")
            _print_dimension(terminal, dimension)
    terminal.say()
    print_advice(terminal, result)
    print_labels_needed(terminal, {name: dimension.labels_needed for name, dimension in result.dimensions.items()})
    terminal.line(("Next: ", "bold"), _next(result))


def print_advice(terminal: Terminal, result: AgreementResult | QualifyResult | ExportResult) -> None:
    for advice in result.lint:
        terminal.line(("Rubric: ", "yellow"), advice.message)
    for note in result.notes:
        terminal.say(note)


def print_labels_needed(terminal: Terminal, by_dimension: Mapping[str, int]) -> None:
    if short := [f"{count:,} for {name}" for name, count in by_dimension.items() if count]:
        terminal.say(f"Labels still needed, for two raters on {MIN_ITEMS} items: {', '.join(short)}.")
    elif by_dimension:
        terminal.say(f"Labels still needed, for two raters on {MIN_ITEMS} items: none.")


def print_reverted(terminal: Terminal, result: Reverted) -> None:
    terminal.say(f"The labels of {result.file} now count as the file has them.")


def print_export(terminal: Terminal, result: ExportResult) -> None:
    if not result.outputs:
        terminal.say(
            "No output that both judges have labelled is waiting for review."
            if result.purpose == "review"
            else "No disagreement on an open item is waiting for a gold label."
        )
        terminal.line(
            ("Next: ", "bold"), f"`evalpipe {'gate CANDIDATE' if result.purpose == 'review' else 'agreement'}`."
        )
        return
    terminal.line(
        (counted(result.outputs, "output"), "bold"),
        f" of {counted(len(result.systems or ()), 'system')}, from {result.strata:,} of the strata. "
        "The sheets show neither the system nor any judge's label.",
    )
    for file in result.files:
        terminal.say(f"  {file.path}" + ("" if file.new else "  (already there, and left as it is)"))
    terminal.say(f"  {result.guide}  (the anchors, for the raters to read)")
    print_advice(terminal, result)
    print_labels_needed(terminal, result.labels_needed)
    then = "gate CANDIDATE" if result.purpose == "review" else "agreement"
    terminal.line(("Next: ", "bold"), f"have each rater fill in their sheet alone, then run `evalpipe {then}`.")


def _status(agreement: Agreement) -> Styled:
    if not agreement.items:
        return "no output has two raters", "yellow"
    if agreement.kappa is None:
        return "only one label was used", "yellow"
    return ("agreed", "green") if agreement.agreed else ("not agreed", "bold red")


def _print_dimension(terminal: Terminal, dimension: DimensionAgreement) -> None:
    agreement = dimension.people
    if agreement.items:
        _print_pairs(terminal, agreement)
        _print_confusion(terminal, agreement)
    if agreement.ac1 is not None:
        terminal.say(f"  One label dominates, which holds kappa down. Gwet's AC1 is {agreement.ac1:.2f}.")
    if confused := agreement.confused[:_MOST_LISTED]:
        pairs = [f"{' or '.join(pair.labels)} ({pair.share:.0%})" for pair in confused]
        terminal.say(f"  The disagreements are over: {', '.join(pairs)}.")
    if waiting := agreement.disagreements:
        terminal.say(
            f"  Disputed outputs with no gold label: {len(waiting):,} of {len(waiting) + agreement.adjudicated:,}."
        )
        for disagreement in waiting[:_MOST_LISTED]:
            terminal.say(f"    {disagreement.id}: {_votes(disagreement.labels)}")
    if len(wordings := dimension.wordings or []) > 1:
        steps = [
            (f"{coefficient(wording.kappa)} on {wording.items:,}" if wording.items else "no labels")
            + " (now)" * wording.current
            for wording in wordings
        ]
        terminal.say(f"  Kappa across wordings: {' → '.join(steps)}.")


def _votes(labels: Mapping[str, str]) -> str:
    if len(labels) <= _MOST_LISTED:
        return ", ".join(f"{rater} says {label}" for rater, label in labels.items())
    return ", ".join(f"{label} ({votes})" for label, votes in Counter(labels.values()).most_common())


def _print_pairs(terminal: Terminal, agreement: Agreement) -> None:
    pairs = agreement.pairs
    if len(pairs) > _MOST_PAIRS:
        terminal.say(f"  --json has each of the {len(pairs):,} pairs of raters.")
        return
    for pair in pairs:
        quadratic = f", quadratic {coefficient(pair.quadratic)}" if agreement.ordered else ""
        terminal.say(
            f"  {either(pair.raters, 'and')}: kappa {coefficient(pair.cohen)}{quadratic}; "
            f"the same label on {pair.observed:.0%} of {pair.items:,}."
        )


def _print_confusion(terminal: Terminal, agreement: Agreement) -> None:
    labels, raters = agreement.labels, agreement.raters
    if len(labels) > _WIDEST_TABLE:
        return
    down, across = raters if len(raters) == 2 else ("one rater", "another")
    rows = [
        [f"  {label}", *(f"{count:,}" for count in row)] for label, row in zip(labels, agreement.confusion, strict=True)
    ]
    terminal.table([f"  {down} ↓  {across} →", *labels], rows, range(1, len(labels) + 1))


def _next(result: AgreementResult) -> str:
    dimensions = {name: dimension.people for name, dimension in result.dimensions.items()}
    in_project = result.in_project
    if split := [
        (name, agreement) for name, agreement in dimensions.items() if agreement.confused and not agreement.agreed
    ]:
        name, agreement = split[0]
        how = " (`evalpipe labels export --rater gold`)" if in_project else " as the rater gold"
        settle = f"adjudicate the disagreements{how}, then " if agreement.disagreements else ""
        between = either(agreement.confused[0].labels, "and")
        return f"{settle}reword {name} so that one can see the line between {between}, and label afresh."
    if short := [name for name, agreement in dimensions.items() if agreement.items < MIN_ITEMS or not agreement.agreed]:
        how = " `evalpipe labels export` writes the sheets." if in_project else ""
        return f"for {either(short, 'and')}, have two raters label {MIN_ITEMS} items or more, failures among them.{how}"
    if not in_project:
        return "the raters agree, so a judge can be held against them: name these files under `labels` in a project."
    waiting = any(agreement.disagreements for agreement in dimensions.values())
    gold = " `evalpipe labels export --rater gold` writes the disagreements out for adjudication." if waiting else ""
    return f"the raters agree, so a judge can be held against them: `evalpipe qualify JUDGE`.{gold}"
