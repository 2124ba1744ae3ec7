"""How far the raters agree, what they trip over, and the next turn of the loop: label, measure, adjudicate, rewrite."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from evalpipe.errors import either
from evalpipe.judging.qualification import MIN_ITEMS
from evalpipe.report.terminal import Styled, Terminal, number, span
from evalpipe.wording import counted

Result = Mapping[str, Any]
_MOST_PAIRS = 6
_MOST_LISTED = 3
_WIDEST_TABLE = 10


def coefficient(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.2f}"


def print_agreement(terminal: Terminal, result: Result) -> None:
    rows = [
        [
            name,
            f"{found['items']:,}",
            f"{len(found['raters'])}",
            coefficient(found["kappa"]),
            span(found["interval"], "z.2f"),
            coefficient(found["alpha"]),
            number(found["observed"], ".0%"),
            _standing(found),
        ]
        for name, found in result["dimensions"].items()
    ]
    terminal.table(["", "outputs", "raters", "kappa", "95% interval", "alpha", "same label", ""], rows, (1, 2, 3, 5, 6))
    terminal.say(
        f"Kappa is the mean over pairs of raters, quadratic for ordered labels. Agreed takes {result['min_kappa']:g}.",
        "dim",
    )
    if len(rows) > _MOST_LISTED and not result["in_project"]:
        terminal.say("--dimension NAME narrows this to the columns that hold labels.", "dim")
    for name, found in result["dimensions"].items():
        if found["items"] or len(found.get("wordings", ())) > 1:
            terminal.say(f"\n{name}", "bold")
            _print_dimension(terminal, found)
    terminal.say()
    print_advice(terminal, result)
    terminal.line(("Next: ", "bold"), _next(result))


def print_advice(terminal: Terminal, result: Result) -> None:
    for advice in result["lint"]:
        terminal.line(("Rubric: ", "yellow"), advice["message"])
    for note in result["notes"]:
        terminal.say(note)


def print_reverted(terminal: Terminal, result: Result) -> None:
    terminal.say(f"The labels of {result['file']} now count as the file has them.")


def print_export(terminal: Terminal, result: Result) -> None:
    if not result["outputs"]:
        terminal.say(
            "No output that both judges have labelled is waiting for review."
            if result["purpose"] == "review"
            else "No disagreement on an open item is waiting for a gold label."
        )
        return
    terminal.line(
        (counted(result["outputs"], "output"), "bold"),
        f" of {counted(len(result['systems']), 'system')}, from {result['strata']:,} of the strata. "
        "The sheets show neither the system nor any judge's label.",
    )
    for file in result["files"]:
        terminal.say(f"  {file['path']}" + ("" if file["new"] else "  (already there, and left as it is)"))
    terminal.say(f"  {result['guide']}  (the anchors, for the raters to read)")
    print_advice(terminal, result)
    then = "gate CANDIDATE" if result["purpose"] == "review" else "agreement"
    terminal.line(("Next: ", "bold"), f"have each rater fill in their sheet alone, then run `evalpipe {then}`.")


def _standing(found: Result) -> Styled:
    if not found["items"]:
        return "no output has two raters", "yellow"
    if found["kappa"] is None:
        return "only one label was used", "yellow"
    return ("agreed", "green") if found["agreed"] else ("not agreed", "bold red")


def _print_dimension(terminal: Terminal, found: Result) -> None:
    if found["items"]:
        _print_pairs(terminal, found)
        _print_confusion(terminal, found)
    if found["ac1"] is not None:
        terminal.say(f"  One label dominates, which holds kappa down. Gwet's AC1 is {found['ac1']:.2f}.")
    if confused := found["confused"][:_MOST_LISTED]:
        pairs = [f"{' or '.join(one['labels'])} ({one['share']:.0%})" for one in confused]
        terminal.say(f"  The disagreements are over: {', '.join(pairs)}.")
    if waiting := found["disagreements"]:
        terminal.say(
            f"  Disputed outputs with no gold label: {len(waiting):,} of {len(waiting) + found['adjudicated']:,}."
        )
        for one in waiting[:_MOST_LISTED]:
            terminal.say(f"    {one['id']}: {_votes(one['labels'])}")
    if len(wordings := found.get("wordings", ())) > 1:
        steps = [
            (f"{coefficient(one['kappa'])} on {one['items']:,}" if one["items"] else "no labels")
            + " (now)" * one["current"]
            for one in wordings
        ]
        terminal.say(f"  Kappa across wordings: {' → '.join(steps)}.")


def _votes(labels: Mapping[str, str]) -> str:
    if len(labels) <= _MOST_LISTED:
        return ", ".join(f"{rater} says {label}" for rater, label in labels.items())
    return ", ".join(f"{label} ({votes})" for label, votes in Counter(labels.values()).most_common())


def _print_pairs(terminal: Terminal, found: Result) -> None:
    pairs = found["pairs"]
    if len(pairs) > _MOST_PAIRS:
        terminal.say(f"  --json has each of the {len(pairs):,} pairs of raters.")
        return
    for pair in pairs:
        quadratic = f", quadratic {coefficient(pair['quadratic'])}" if found["ordered"] else ""
        terminal.say(
            f"  {either(pair['raters'], 'and')}: kappa {coefficient(pair['cohen'])}{quadratic}; "
            f"the same label on {pair['observed']:.0%} of {pair['items']:,}."
        )


def _print_confusion(terminal: Terminal, found: Result) -> None:
    labels, raters = found["labels"], found["raters"]
    if len(labels) > _WIDEST_TABLE:
        return
    down, across = raters if len(raters) == 2 else ("one rater", "another")
    rows = [
        [f"  {label}", *(f"{count:,}" for count in row)] for label, row in zip(labels, found["confusion"], strict=True)
    ]
    terminal.table([f"  {down} ↓  {across} →", *labels], rows, range(1, len(labels) + 1))


def _next(result: Result) -> str:
    dimensions, in_project = result["dimensions"], result["in_project"]
    if split := [(name, found) for name, found in dimensions.items() if found["confused"] and not found["agreed"]]:
        name, found = split[0]
        how = " (`evalpipe labels export --rater gold`)" if in_project else " as the rater gold"
        settle = f"adjudicate the disagreements{how}, then " if found["disagreements"] else ""
        between = either(found["confused"][0]["labels"], "and")
        return f"{settle}reword {name} so that one can see the line between {between}, and label afresh."
    if short := [name for name, found in dimensions.items() if found["items"] < MIN_ITEMS or not found["agreed"]]:
        how = " `evalpipe labels export` writes the sheets." if in_project else ""
        return f"for {either(short, 'and')}, have two raters label {MIN_ITEMS} items or more, failures among them.{how}"
    if not in_project:
        return "the raters agree, so a judge can be held against them: name these files under `labels` in a project."
    waiting = any(found["disagreements"] for found in dimensions.values())
    gold = " `evalpipe labels export --rater gold` writes the disagreements out for adjudication." if waiting else ""
    return f"the raters agree, so a judge can be held against them: `evalpipe qualify JUDGE`.{gold}"
