"""Checks on the tools that the system called."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from evalpipe.checks.kind import Finding, Loaded, kind
from evalpipe.checks.kinds.structure import load_schema
from evalpipe.checks.kinds.text import Phrases, same
from evalpipe.checks.subject import EVERY, Steps, Subject, ToolCall, shown, steps_of
from evalpipe.checks.tool_calls import difference, expected_calls
from evalpipe.config.base import Json, JsonObject, Text, Texts
from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError

if TYPE_CHECKING:
    from evalpipe.checks.batch import Scope

_PARAMETERS = ("parameters", "input_schema", "inputSchema")


def _definitions(project: Project, written: Any, where: str) -> dict[str, Any]:
    """Return the schema of each tool's arguments, from OpenAI's form, Anthropic's or MCP's."""
    try:
        tools = json.loads(project.read_text(written, where)) if isinstance(written, str) else written
        functions = [tool.get("function", tool) for tool in tools]
        return {
            function["name"]: next((function[key] for key in _PARAMETERS if key in function), {})
            for function in functions
        }
    except (ValueError, TypeError, KeyError, AttributeError):
        raise EvalpipeError(
            f"{where}: {shown(written)} is not a JSON list of tools. Give each a name and parameters, as OpenAI does."
        ) from None


def _load_tools(scope: "Scope", written: Any) -> "Tools":
    definitions = _definitions(scope.batch.project, written, scope.where)
    return {name: load_schema(scope, schema) for name, schema in definitions.items()}


Tools = Annotated[dict[str, Callable[[Any], str | None]], Loaded(Json, _load_tools, _definitions)]


@kind("to call only known tools, with valid arguments", takes_field=False)
def valid_tool_calls(subject: Subject, tools: Tools) -> Finding:
    """Each call fits one of the tools: a list or JSON file in OpenAI's, Anthropic's or MCP's form. No call abstains."""
    for call in subject.tool_calls:
        if call.name not in tools:
            return False, f"a call of {shown(call.name)}, which is no tool"
        if not isinstance(call.arguments, dict):
            return False, f"a call of {call.name} with {shown(call.arguments)}, which is not a JSON object"
        if fault := tools[call.name](call.arguments):
            return False, f"a call of {call.name} with a fault {fault}"
    return (True, _named(subject.tool_calls)) if subject.tool_calls else None


def _load_ignored(scope: "Scope", written: list[str] | dict[str, list[str]] | None) -> dict[str, list[Steps]]:
    by_tool = written if isinstance(written, dict) else {EVERY: written or []}
    return {tool: [steps_of(path) for path in paths] for tool, paths in by_tool.items()}


Ignored = Annotated[dict[str, list[Steps]], Loaded(Texts | dict[Text, Texts], _load_ignored)]
_NOT_GIVEN: Any = None


@kind("to make the reference's tool calls[, in any order{any_order?}]", takes_field=False)
def same_tool_calls(subject: Subject, ignore: Ignored = _NOT_GIVEN, any_order: bool = False) -> Finding:
    """Its calls have the reference's names and arguments, apart from the paths in `ignore`. Text expects no call."""

    def fault(call: ToolCall, wanted: ToolCall) -> str | None:
        return difference(call.arguments, wanted.arguments, [*ignore.get(EVERY, ()), *ignore.get(call.name, ())])

    made, expected = subject.tool_calls, expected_calls(subject.item.reference)
    names, expected_names = ([call.name for call in calls] for calls in (made, expected))
    if sorted(names) != sorted(expected_names) if any_order else names != expected_names:
        return False, f"{_named(made)}, where the reference has {_named(expected)}"
    if any_order:
        made, expected = _without_matches(made, expected, lambda call, wanted: not fault(call, wanted))
    for call, wanted in zip(made, expected, strict=True):
        if found := fault(call, wanted):
            return False, f"a call of {call.name} with {found}"
    return True, _named(subject.tool_calls)


def _without_matches(
    made: list[ToolCall], expected: list[ToolCall], fits: Callable[[ToolCall, ToolCall], bool]
) -> tuple[list[ToolCall], list[ToolCall]]:
    """Strike out the calls that match one of the other list, and line up the rest by their tools."""
    unmatched, waiting = [], list(expected)
    for call in made:
        match = next((i for i, wanted in enumerate(waiting) if wanted.name == call.name and fits(call, wanted)), None)
        if match is None:
            unmatched.append(call)
        else:
            del waiting[match]
    return sorted(unmatched, key=lambda call: call.name), sorted(waiting, key=lambda call: call.name)


@kind("to call {tool}[ with {arguments}]", takes_field=False)
def tool_called(subject: Subject, tool: Text, arguments: JsonObject | None = None) -> Finding:
    """Some call of the tool has these arguments, and perhaps others."""
    given = [call.arguments for call in subject.tool_calls if call.name == tool]
    if not given or not arguments:
        return bool(given), _named(subject.tool_calls)
    holds = any(
        isinstance(actual, dict) and all(key in actual and same(actual[key], value) for key, value in arguments.items())
        for actual in given
    )
    return holds, f"{tool} called with {', '.join(map(shown, given))}"


@kind("to call {tools} in that order[, and nothing else{exact?}]", takes_field=False)
def tool_order(subject: Subject, tools: Phrases, exact: bool = False) -> Finding:
    """The tools were called in this order, with any others between unless `exact`."""
    names = [call.name for call in subject.tool_calls]
    later = iter(names)
    return names == tools if exact else all(tool in later for tool in tools), _named(subject.tool_calls)


def _named(calls: list[ToolCall]) -> str:
    return f"calls of {', '.join(call.name for call in calls)}" if calls else "no tool call"
