"""Finds the items that fell to the worst anchor. A confirmed fall on a guarded item blocks.

A guarded item is adversarial, pinned, on a critical dimension, or a step of a tool that seems broken.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalpipe.errors import either
from evalpipe.gate.broken_tools import BrokenTool, broken_tools
from evalpipe.gate.confirmation import Retrial, Side, Suspect, Tries
from evalpipe.gate.decision import Fall, Falls, FallStatus, Reason, Role
from evalpipe.stats.scores import Scores
from evalpipe.stats.segments import Flags, Floats
from evalpipe.stats.sign_test import chance_of_lead
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted

_MOST_IDS = 3
# Four falls against no rise reach this, and so do six against one.
_ONE_SIDED = 0.07


@dataclass(frozen=True)
class WorstAnchors:
    """Where the candidate and one other system are at the worst anchor of one dimension."""

    against: Role
    dimension: str
    critical: bool
    items: Sequence[Item]
    baseline: Sequence[Scores]
    candidate: Sequence[Scores]
    """Each side has one entry per repeat."""
    baseline_is_callable: bool
    needs_no_baseline: bool
    """Whether an adversarial item that the baseline never saw is held to this dimension."""
    left_out: Collection[str] = ()
    contaminated: Collection[str] = ()
    """Having seen an item can only help a system, so a fall on such an item counts, and a rise does not."""
    tolerated: float = 0
    """The drop that the user allows in a group, and so in a tool's steps."""

    def suspects(self) -> list[Suspect]:
        """List the guarded items that fell, and those at the worst anchor for which the baseline has no score."""
        side: Side = "callable" if self.baseline_is_callable else "fixed"
        unseen = self._held_alone & (self._failures(self.candidate) > 0)
        return [
            Suspect(self.against, self.dimension, self.items[place].item_id, "absent" if unseen[place] else side)
            for place in sorted({*np.flatnonzero(self._guarded & self._fell | unseen).tolist(), *self._tool_at})
        ]

    @property
    def guarded_rises(self) -> int:
        return int((self._guarded & self._rose).sum())

    def summary(self, retrials: Mapping[Suspect, Retrial]) -> Falls:
        suspects = {suspect.item_id: suspect for suspect in self.suspects()}
        unguarded, untried = Retrial("counted", Tries(), Tries()), Retrial("suspected", Tries(), Tries())
        falls = [
            _fall(
                item,
                retrials.get(suspects[item.item_id], untried) if item.item_id in suspects else unguarded,
                self._tool_at.get(place),
            )
            for place, (item, fell) in enumerate(zip(self.items, self._fell, strict=True))
            if fell or item.item_id in suspects
        ]
        falls.sort(key=lambda fall: (fall.item_id is None, fall.item_id or "", fall.status, fall.tries, fall.failed))
        unjudged = np.any([scores.applicable & ~scores.judged for scores in self.candidate], axis=0)
        had_room = (self._failures(self.baseline) < 1) & self._scored(self.baseline)
        hidden = unjudged & (self._guarded & had_room | self._held_alone & self._guarded_anyway)
        applies = np.all([scores.applicable for scores in self.candidate], axis=0)
        escaped = self._counts & self.critical & had_room & ~applies
        rose, unjudged_count, escaped_count = (int(flags.sum()) for flags in (self._rose, hidden, escaped))
        doubtful = tuple(sorted({tool.name for tool in self._tool_at.values() if not tool.stands_out}))
        return Falls(
            self.against, self.dimension, self.critical, tuple(falls), rose, unjudged_count, escaped_count, doubtful
        )

    @cached_property
    def _tool_at(self) -> dict[int, BrokenTool]:
        """By place, the broken tool of each fallen step that is not guarded anyway."""
        compared = self._counts & self._scored(self.baseline) & self._scored(self.candidate)
        could_fall, guarded = compared & (self._failures(self.baseline) < 1), self._guarded
        tools = broken_tools(self.items, could_fall, self._fell, self._rose, self.tolerated)
        return {
            place: tool
            for tool in sorted(tools, key=lambda tool: tool.stands_out)
            for place in tool.fallen.tolist()
            if not guarded[place]
        }

    @property
    def _guarded_anyway(self) -> Flags:
        return np.array([item.is_guarded for item in self.items], dtype=np.bool_)

    @property
    def _counts(self) -> Flags:
        return ~self._among(self.left_out)

    def _among(self, item_ids: Collection[str]) -> Flags:
        return np.array([item.item_id in item_ids for item in self.items], dtype=np.bool_)

    @property
    def _guarded(self) -> Flags:
        return self._counts & (self._guarded_anyway | self.critical)

    @property
    def _held_alone(self) -> Flags:
        return self._guarded & ~self._scored(self.baseline) & self.needs_no_baseline

    @property
    def _change(self) -> Floats:
        """The change in the share of repeats at the worst anchor. It is 0 where either side has no score."""
        compared = self._counts & self._scored(self.baseline) & self._scored(self.candidate)
        return np.where(compared, self._failures(self.candidate) - self._failures(self.baseline), 0)

    @property
    def _fell(self) -> Flags:
        return self._change > 0

    @property
    def _rose(self) -> Flags:
        return (self._change < 0) & ~self._among(self.contaminated)

    @staticmethod
    def _scored(repeats: Sequence[Scores]) -> Flags:
        return np.asarray(np.any([scores.judged for scores in repeats], axis=0))

    @staticmethod
    def _failures(repeats: Sequence[Scores]) -> Floats:
        worst = np.sum([scores.at_worst for scores in repeats], axis=0)
        return np.asarray(worst / np.maximum(np.sum([scores.judged for scores in repeats], axis=0), 1))


def _fall(item: Item, retrial: Retrial, tool: BrokenTool | None) -> Fall:
    return Fall(
        item_id=None if item.subset == "sealed" else item.item_id,
        subset=item.subset,
        status=retrial.status,
        tries=retrial.candidate.made,
        failed=retrial.candidate.failed,
        baseline_failed=retrial.baseline.failed if retrial.baseline.made else None,
        tool=tool.name if tool else None,
    )


def blocks(falls: Falls) -> Iterator[Reason]:
    for tool, confirmed in _by_tool(falls, "confirmed").items():
        if tool not in falls.doubtful_tools:
            yield Reason("regression", falls.dimension, _group(tool), f"{_confirmed(falls, confirmed)}.")


def _confirmed(falls: Falls, confirmed: Sequence[Fall]) -> str:
    failed, baseline_failed = sum(fall.failed for fall in confirmed), sum(f.baseline_failed or 0 for f in confirmed)
    return (
        f"{_subject(falls)} fell to its worst anchor on {_listed(confirmed)}. Judged afresh, the candidate failed "
        f"{failed:,} times in {sum(fall.tries for fall in confirmed):,} and the {falls.against} "
        f"{counted(baseline_failed, 'time')}, which is beyond chance"
    )


def doubts(falls: Falls) -> Iterator[Reason]:
    for tool, confirmed in _by_tool(falls, "confirmed").items():
        if tool in falls.doubtful_tools:
            message = (
                f"{_confirmed(falls, confirmed)}. But other steps fell too, and these are too few to tell whether the "
                "tool is broken. Read them, and mend them or log more of them."
            )
            yield Reason("within_noise", falls.dimension, _group(tool), message)
    for tool, suspected in _by_tool(falls, "suspected").items():
        if tool:
            message = f"{_subject(falls)} fell to its worst anchor on {_listed(suspected)}."
            yield Reason("within_noise", falls.dimension, _group(tool), message)
    if unmatched := _having(falls, "no_baseline"):
        way_out = "name it with --baseline" if falls.against == "baseline" else "name it in gate.floor"
        message = (
            f"{_subject(falls)} is at its worst anchor on {_listed(unmatched)}, and was again in "
            f"{sum(fall.failed for fall in unmatched):,} of {sum(fall.tries for fall in unmatched):,} tries. The "
            f"{falls.against} has no tries to set beside those: it cannot be called, or has no score there. Configure "
            f"the system that is served, and {way_out}; or mend it, if it failed on those items."
        )
        yield Reason("missing", falls.dimension, None, message)
    if unfinished := _having(falls, "unfinished"):
        message = (
            f"{_subject(falls)} is at its worst anchor on {_listed(unfinished)}, and too many of the tries that would "
            "confirm or clear that lack an output or a judgment. Run again to retry them."
        )
        yield Reason("missing", falls.dimension, None, message)
    scattered = _having(falls, "chance")
    if falls.critical and chance_of_lead(len(scattered), falls.rose) <= _ONE_SIDED:
        message = (
            f"{_subject(falls)} fell to its worst anchor on {_listed(scattered)}, and rose from it on {falls.rose:,}. "
            "No one of those falls recurs, but so many point to a fault that strikes at random. Read them. To settle "
            "it, raise the candidate's `repeats` and compare it with a system that can be called."
        )
        yield Reason("within_noise", falls.dimension, None, message)
    if falls.escaped:
        message = (
            f"{_subject(falls)} was not judged on {counted(falls.escaped, 'item')} where it applies to the "
            f"{falls.against}, as the candidate's context does not meet its `when`. Mend the retrieval, or make the "
            "condition independent of the context."
        )
        yield Reason("missing", falls.dimension, None, message)
    if falls.unjudged:
        kind = "item" if falls.critical else "pinned or adversarial item"
        message = (
            f"{_subject(falls)} lacks the candidate's output or judgment for {counted(falls.unjudged, kind)}, where a "
            "single fall would block. Run again to retry them. If a content filter refuses them, read those outputs."
        )
        yield Reason("missing", falls.dimension, None, message)


def unsettled(falls: Falls) -> Iterator[Reason]:
    """Yield a reason for falls that were passed over because something else blocked, for when it no longer does."""
    if suspected := _having(falls, "suspected"):
        message = f"{_subject(falls)} is at its worst anchor on {_listed(suspected)}, which may not be chance."
        yield Reason("within_noise", falls.dimension, None, message)


def _having(falls: Falls, status: FallStatus) -> list[Fall]:
    return [fall for fall in falls.items if fall.status == status]


def _by_tool(falls: Falls, status: FallStatus) -> dict[str | None, list[Fall]]:
    having = _having(falls, status)
    return {tool: [fall for fall in having if fall.tool == tool] for tool in dict.fromkeys(f.tool for f in having)}


def _group(tool: str | None) -> str | None:
    return f"step={tool}" if tool else None


def _subject(falls: Falls) -> str:
    critical = ", which is critical," if falls.critical else ""
    return f"{falls.dimension}{critical}{' against the floor' if falls.against == 'floor' else ''}"


def _listed(falls: Sequence[Fall]) -> str:
    noun = "adversarial item" if all(fall.subset == "adversarial" for fall in falls) else "item"
    ids = [fall.item_id for fall in falls if fall.item_id][:_MOST_IDS]
    names = ", ".join([*ids, "..."] if len(ids) < len(falls) else ids) if ids else "sealed"
    if all(fall.tool for fall in falls):
        tools = either(sorted({fall.tool or "" for fall in falls}))
        return f"{counted(len(falls), 'step')} that should call {tools} ({names})"
    return f"{counted(len(falls), noun)} ({names})"
