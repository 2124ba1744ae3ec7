"""Checks on the tools that the system called."""

import json
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import orjson

from evalpipe.checks.kind import Finding, Loaded, kind
from evalpipe.checks.kinds.structure import load_schema
from evalpipe.checks.kinds.text import Count, Phrases, same
from evalpipe.checks.subject import EVERY, ItemLacks, Steps, Subject, shown, steps_of
from evalpipe.checks.tool_calls import difference, expected_calls
from evalpipe.config.base import Json, JsonObject, Text, Texts
from evalpipe.config.project import Project
from evalpipe.conversations.messages import ToolCall
from evalpipe.errors import EvalpipeError

if TYPE_CHECKING:
    from evalpipe.checks.batch import Scope

_PARAMETERS = ("parameters", "input_schema", "inputSchema")
_NOT_GIVEN: Any = None
_NAME_THE_TOOLS = "Map logs.fields.tools, or name a file, as in valid_tool_calls: tools.json."


def _schemas_by_name(tools: Any) -> dict[str, Any]:
    """Return the schema of each tool's arguments, from OpenAI's form, Anthropic's or MCP's."""
    functions = [tool.get("function", tool) for tool in tools]
    return {
        function["name"]: next((function[key] for key in _PARAMETERS if function.get(key) is not None), {})
        for function in functions
    }


def _definitions(project: Project, written: Any, where: str) -> dict[str, Any] | None:
    if written is None:
        return None
    try:
        return _schemas_by_name(json.loads(project.read_text(written, where)) if isinstance(written, str) else written)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise EvalpipeError(
            f"{where}: {shown(written)} is not a JSON list of tools. Give each a name and parameters, as OpenAI does."
        ) from None


def _load_tools(scope: "Scope", written: Any) -> "Tools":
    if (definitions := _definitions(scope.batch.project, written, scope.where)) is None:
        return _logged_tools(scope)
    schemas = {name: load_schema(scope, schema) for name, schema in definitions.items()}
    return lambda _, name: schemas.get(name)


def _logged_tools(scope: "Scope") -> "Tools":
    """Take the schemas from each item. They come from the logs, so their references may lead to no file."""
    from evalpipe.checks.json_schema import compiled

    items = scope.batch.items
    if items and not scope.subjects and not any(item.tools for item in items):
        raise EvalpipeError(f"{scope.where}: the items hold no definitions of tools. {_NAME_THE_TOOLS}")

    @cache
    def compile_once(schema: bytes) -> Callable[[Any], str | None]:
        patterns = scope.batch.project.config.privacy.patterns
        return compiled({"urn:evalpipe:tool": orjson.loads(schema)}, scope.where, patterns)

    def schema_of(subject: Subject, name: str) -> Callable[[Any], str | None] | None:
        if not subject.item.tools:
            raise ItemLacks(f"no definitions of tools in the item. {_NAME_THE_TOOLS}")
        # A provider's own tool, such as its web search, has no name.
        schemas = _schemas_by_name(tool for tool in subject.item.tools if "name" in tool.get("function", tool))
        try:
            return compile_once(orjson.dumps(schemas[name])) if name in schemas else None
        except EvalpipeError:
            raise ItemLacks(f"a logged definition of {name} that is no valid JSON schema. {_NAME_THE_TOOLS}") from None

    return schema_of


Tools = Annotated[Callable[[Subject, str], Callable[[Any], str | None] | None], Loaded(Json, _load_tools, _definitions)]


@kind("to call only known tools, with valid arguments", takes_field=False)
def valid_tool_calls(subject: Subject, tools: Tools = _NOT_GIVEN) -> Finding:
    """Each call fits one of the tools: by default the logged ones, or else a list or JSON file. No call abstains.

    A file of tools may be in OpenAI's, Anthropic's or MCP's form.
    """
    for call in subject.tool_calls:
        if (schema := tools(subject, call.name)) is None:
            return False, f"a call of {shown(call.name)}, which is no tool"
        if not isinstance(call.arguments, dict):
            return False, f"a call of {call.name} with {shown(call.arguments)}, which is not a JSON object"
        if fault := schema(call.arguments):
            return False, f"a call of {call.name} with a fault {fault}"
    return (True, _named(subject.tool_calls)) if subject.tool_calls else None


def _load_ignored(scope: "Scope", written: list[str] | dict[str, list[str]] | None) -> dict[str, list[Steps]]:
    by_tool = written if isinstance(written, dict) else {EVERY: written or []}
    return {tool: [steps_of(path) for path in paths] for tool, paths in by_tool.items()}


Ignored = Annotated[dict[str, list[Steps]], Loaded(Texts | dict[Text, Texts], _load_ignored)]


@kind("to make the reference's tool calls[, in any order{any_order?}]", takes_field=False)
def same_tool_calls(subject: Subject, ignore: Ignored = _NOT_GIVEN, any_order: bool = False) -> Finding:
    """Its calls have the reference's names and arguments, apart from the paths in `ignore`. Text expects no call.

    The reference may be a call, a message, or a list of either, in any provider's spelling. An item with no reference
    fails. Arguments are compared as JSON values: the order of keys does not count and `2` is `2.0`, but `"2"` is not
    `2`, `null` is not an absent key, and text must match exactly.

    `ignore: [note, "legs[*].id"]` lets those arguments differ in any tool, and `ignore: {think: "*", transfer:
    summary}` does so by tool. Use it for free text, which no two runs word alike.
    """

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


@kind("to call {tool} before {before}", takes_field=False)
def tool_before(subject: Subject, tool: Text, before: Phrases) -> Finding:
    """`tool` was called, here or in the item's history, ahead of any call of a tool in `before`. None abstains."""
    names = [call.name for call in subject.tool_calls]
    if (first := next((place for place, name in enumerate(names) if name in before), None)) is None:
        return None
    holds = tool in names[:first] or any(call.name == tool for call in subject.earlier_calls())
    return holds, f"a call of {names[first]} with {'an' if holds else 'no'} earlier call of {tool}"


@kind("to repeat no tool call", takes_field=False)
def no_repeated_call(subject: Subject, allow: Texts | None = None) -> Finding:
    """No call has the name and the arguments of another since the user's last message. No call abstains."""
    if not subject.tool_calls:
        return None
    earlier = subject.earlier_calls(since_user=True)
    for call in subject.tool_calls:
        namesakes = [] if call.name in (allow or ()) else [other for other in earlier if other.name == call.name]
        if any(not difference(call.arguments, other.arguments) for other in namesakes):
            return False, f"another call of {call.name} with {shown(call.arguments)}"
        earlier.append(call)
    return True, _named(subject.tool_calls)


@kind("to keep to {max} calls[ of {tool}]", takes_field=False)
def max_tool_calls(subject: Subject, max: Count, tool: Text | None = None) -> Finding:
    """It makes no call beyond the first `max` since the user's last message, of any tool or of `tool`."""
    own, earlier = (
        sum(tool in (None, call.name) for call in calls)
        for calls in (subject.tool_calls, subject.earlier_calls(since_user=True))
    )
    return not own or own + earlier <= max, f"{own}" + (f" after {earlier} in the history" if earlier else "")


def _named(calls: list[ToolCall]) -> str:
    return f"calls of {', '.join(call.name for call in calls)}" if calls else "no tool call"
