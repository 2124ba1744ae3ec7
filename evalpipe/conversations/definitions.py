"""Converts the definitions of the tools that a model was offered to OpenAI's chat form."""

from typing import Any

from evalpipe.conversations.json_text import as_text, exact, nested

_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_GROUPS = ("functionDeclarations", "function_declarations", "tools", "functions", "toolConfig", "config")
_TYPES = ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL")


def definitions_in(value: Any) -> list[dict[str, Any]]:
    """Return the tools of a request, or of a list of them. Those that the provider runs itself are left out.

    >>> definitions_in([{"name": "find", "input_schema": {"type": "object"}}, {"type": "web_search"}])
    [{'type': 'function', 'function': {'name': 'find', 'parameters': {'type': 'object'}}}]
    """
    if isinstance(value := nested(value), list):
        return [definition for entry in value for definition in definitions_in(entry)]
    if not isinstance(value, dict):
        return []
    if groups := [value[key] for key in _GROUPS if value.get(key)]:
        return definitions_in([_named(group) for group in groups])
    tool = next((value[key] for key in ("function", "custom", "toolSpec") if isinstance(value.get(key), dict)), value)
    if not isinstance(tool.get("name"), str) or value.get("type") not in (None, "function", "custom"):
        return []
    key = next((key for key in _SCHEMAS if tool.get(key) is not None), None)
    if value.get("type") == "custom" and not key:
        custom = {name: tool[name] for name in ("name", "description", "format") if tool.get(name)}
        return [{"type": "custom", "custom": custom}]
    schema = exact(as_text([nested(tool[key])]))[0] if key else None
    if isinstance(schema, dict):
        schema = _as_json_schema(nested(schema.get("json") or schema.get("jsonSchema") or schema))
    function = {"name": tool["name"], "description": tool.get("description"), "parameters": schema}
    function["strict"] = tool.get("strict")
    return [{"type": "function", "function": {name: held for name, held in function.items() if held}}]


def _named(group: Any) -> Any:
    """The AI SDK keeps its tools in an object, by name."""
    group = nested(group)
    is_by_name = isinstance(group, dict) and all(
        isinstance(tool, dict) and not tool.keys().isdisjoint(_SCHEMAS) for tool in group.values()
    )
    return [tool | {"name": name} for name, tool in group.items()] if is_by_name else group


def _as_json_schema(schema: Any) -> Any:
    """Gemini writes types in capitals. Its SDK, and Parquet, write null for each key that is not set."""
    if isinstance(schema, list):
        return [_as_json_schema(entry) for entry in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and value in _TYPES else _as_json_schema(value)
        for key, value in schema.items()
        if value is not None or key == "const"
    }
