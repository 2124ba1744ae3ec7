"""Prints a draft of a rubric. All of the output is YAML, so that it can be pasted into evalpipe.yaml as it is."""

import textwrap
from collections.abc import Iterator

import yaml

from evalpipe.calls.spending import CostEstimate, Paid
from evalpipe.config.project import CONFIG_FILE
from evalpipe.labelling.drafting.draft import Example, RubricDraft
from evalpipe.report.labelling import notes_needed_line
from evalpipe.report.spending import print_guessed
from evalpipe.report.terminal import Terminal, dollars
from evalpipe.wording import counted

_QUOTED = 80
_MOST_LISTED = 3


def print_draft(terminal: Terminal, paid: Paid[RubricDraft]) -> None:
    for line in _lines(paid):
        terminal.say(line, "dim" if line.lstrip().startswith("#") else "")


def print_draft_estimate(terminal: Terminal, estimate: CostEstimate) -> None:
    terminal.say(f"{counted(estimate.calls['judge'], 'call')} to the judge's model; cost {dollars(estimate.cost_usd)}.")
    terminal.say("Nothing was called. A note that fits no failure, or that a reply leaves out, is asked about again.")
    print_guessed(terminal, estimate.guessed)


def _lines(paid: Paid[RubricDraft]) -> Iterator[str]:
    draft, spending = paid.result, paid.spending
    yield _comment(
        f"A model's draft: {draft.drafted_by} wrote it from {counted(draft.notes, 'note')}. Edit it before use."
    )
    yield "rubric:"
    for name, dimension in draft.dimensions.items():
        seen = f"Seen in {dimension.seen:,} of the {counted(draft.outputs_read, 'output')} read."
        for remark in [" ".join([seen, *dimension.remarks]), *map(_quoted, dimension.examples)]:
            yield f"  {_comment(remark)}"
        entry = yaml.safe_dump({name: draft.rubric[name]}, sort_keys=False, allow_unicode=True, width=110)
        yield from textwrap.indent(entry, "  ").splitlines()
    yield from map(_comment, _closing(draft))
    yield _comment(
        f"Calls: {spending.calls.judge:,}, and {spending.calls.reused:,} reused; cost {dollars(spending.cost_usd)}."
    )
    yield _comment(notes_needed_line(draft.notes_needed))
    yield _comment(_next(draft))


def _closing(draft: RubricDraft) -> Iterator[str]:
    if draft.unassigned:
        yield f"Notes that fit none of these: {len(draft.unassigned):,}."
        yield from map(_quoted, draft.unassigned[:_MOST_LISTED])
    if draft.unread:
        yield f"Notes in no count, as the model gave no usable answer: {draft.unread:,}. Run this again to ask again."


def _next(draft: RubricDraft) -> str:
    more = "write more notes with `evalpipe label --notes`, or " if draft.notes_needed else ""
    place = f"the entries under the rubric in {CONFIG_FILE}" if draft.has_rubric else f"this into {CONFIG_FILE}"
    needs_labels = any("anchors" in dimension for dimension in draft.rubric.values())
    then = "label --rater NAME --rater OTHER" if needs_labels else "gate CANDIDATE"
    return f"Next: {more}paste {place}, and run `evalpipe {then}`."


def _quoted(example: Example) -> str:
    return f"  {example.item_id}: {example.note[:_QUOTED]}{'…' * (len(example.note) > _QUOTED)}"


def _comment(text: str) -> str:
    """YAML ends a comment at any of several line breaks, and refuses characters that cannot be printed."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)
