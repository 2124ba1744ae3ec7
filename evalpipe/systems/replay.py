"""Answers a system's tool calls from the log. No tool runs, and a result is given only to the call that earned it."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from evalpipe.conversations.json_text import nested
from evalpipe.conversations.messages import tool_calls_in
from evalpipe.conversations.trajectory import UNLOGGED, Entry, answered_calls
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

NOT_IN_THE_LOG = '{"error": "No result is available for this tool with these arguments."}'


class Replay:
    """One attempt at one item.

    >>> replay = Replay(Item("a", "Any left?", tool_results=[{"name": "stock", "arguments": {"n": 1}, "result": "7"}]))
    >>> replay.call_tool("stock", '{"n": 1.0}'), replay.call_tool("stock", {"n": True}) == NOT_IN_THE_LOG
    ('7', True)
    """

    def __init__(self, item: Item) -> None:
        history = answered_calls(item.input) if isinstance(item.input, list) else []
        self._earlier = {_key(call): call["result"] for call in history}
        self._of_the_turn: dict[Hashable, list[str]] = {}
        for call in item.tool_results or ():
            self._of_the_turn.setdefault(_key(call), []).append(call["result"])
        self._times_asked = Counter[Hashable]()
        self.trajectory: list[Entry] = []

    def call_tool(self, name: str, arguments: Any) -> str:
        """Return the call's result. A repeated call gets the turn's results in order, and then the last one again."""
        call = {"name": name, "arguments": nested(arguments)}
        result: str | None
        if results := self._of_the_turn.get(key := _key(call)):
            result = results[min(self._times_asked[key], len(results) - 1)]
            self._times_asked[key] += 1
        else:
            result = self._earlier.get(key)
        self.trajectory.append(
            call | ({"result": NOT_IN_THE_LOG, UNLOGGED: True} if result is None else {"result": result})
        )
        return NOT_IN_THE_LOG if result is None else result

    def note(self, text: str) -> None:
        if text.strip():
            self.trajectory.append({"text": text})

    def added_to(self, output: Output, *, may_restate: bool = False) -> Output:
        """Put the calls that were answered before the output's own. With `may_restate`, its own may list them again."""
        if not self.trajectory:
            return output
        answered = [entry for entry in self.trajectory if "name" in entry]
        restated = Counter(map(_key, answered) if may_restate else ())
        unanswered = []
        for call in tool_calls_in(output.tool_calls):
            entry = {"name": call["function"]["name"], "arguments": nested(call["function"]["arguments"])}
            restated[_key(entry)] -= 1
            unanswered += [entry] if restated[_key(entry)] < 0 else []
        calls = [{"name": entry["name"], "arguments": entry["arguments"]} for entry in answered] + unanswered
        return replace(output, tool_calls=calls, trajectory=[*self.trajectory, *unanswered])


def _key(call: Entry) -> Hashable:
    arguments = nested(call["arguments"])
    return call["name"], _json_value({} if arguments in (None, "") else arguments)


def _json_value(value: Any) -> Hashable:
    """Return a value that is equal where two JSON values are. To Python, true would be 1."""
    if isinstance(value, dict):
        return frozenset((key, _json_value(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return tuple(map(_json_value, value))
    return (bool, value) if isinstance(value, bool) else value
