"""Tells from a survey whether the logs are an agent's, and how large a set its steps need."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from evalpipe.conversations.exchange import Unreadable
from evalpipe.conversations.json_text import nested, parsed
from evalpipe.conversations.messages import ToolCall, tool_calls_in
from evalpipe.conversations.spellings import messages_in
from evalpipe.conversations.streams import chunks_in
from evalpipe.traffic.built_in import DERIVED
from evalpipe.traffic.proposal import Proposal, size_for
from evalpipe.traffic.readers.traces.span import MISSHAPEN
from evalpipe.traffic.survey import Survey
from evalpipe.traffic.topics.names import TOPIC

_LARGEST_SET = 2000
_SENTENCE = re.compile(r"\A[A-Z][a-z']*,? (?:\S+ ){7,40}?\S+[.!?:](?:\s|$)")


def calls_in(seen: Survey) -> list[ToolCall]:
    calls = []
    for path, values in seen.columns.items():
        for value in (nested(chunks_in(one) or parsed(one)) if isinstance(one, str) else one for one in values):
            with suppress(Unreadable, *MISSHAPEN):
                if path[-1] in ("tool_calls", "function_call"):
                    calls += tool_calls_in(value)
                elif isinstance(value, list | dict):
                    calls += [call for turn in messages_in(value) or [] for call in turn.get("tool_calls", ())]
    return [ToolCall.of(call) for call in calls if isinstance(call["function"]["name"], str)]


def by_steps(proposal: Proposal, calls: Sequence[ToolCall]) -> Proposal:
    """Propose a step for each assistant turn, in a set that has room for every tool's minimum and for the replies."""
    fitted = [TOPIC] if proposal.topics else []
    own = [name for name in proposal.strata if name not in (*DERIVED, "input_length", *fitted)]
    size = min(size_for(len({call.name for call in calls}) + 1), _LARGEST_SET)
    strata = ["step", *own[:1]]
    return replace(proposal, turns="all", strata=strata, size=size, topics=0, has_outputs=True, prose=_prose(calls))


def _prose(calls: Sequence[ToolCall]) -> dict[str, list[str]]:
    """By tool, the arguments that mostly hold sentences, which no two runs word alike. A query or code is none."""
    seen = defaultdict[tuple[str, str], list[bool]](list)
    for call in calls:
        for name, value in call.arguments.items() if isinstance(call.arguments, dict) else ():
            seen[call.name, name].append(isinstance(value, str) and bool(_SENTENCE.search(value)))
    prose = defaultdict[str, list[str]](list)
    for (tool, name), are_sentences in sorted(seen.items()):
        if 2 * sum(are_sentences) > len(are_sentences) and name.isidentifier():
            prose[tool].append(name)
    return dict(prose)
