"""Proposes a mapping, strata and name columns from a survey of the logs. It quotes columns' names and no value."""

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalpipe.config.tables import TaskSetSettings
from evalpipe.conversations.bodies import request_in
from evalpipe.conversations.json_text import nested, parsed
from evalpipe.conversations.messages import Unreadable
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.finder import find
from evalpipe.store.engine import identifier
from evalpipe.traffic.fields import KeyPath, fold
from evalpipe.traffic.name_columns import holds_names
from evalpipe.traffic.survey import Survey
from evalpipe.traffic.topics.names import TEXTS_PER_TOPIC, TOPIC

# Each field's likely names, the likeliest first.
CALLED = {
    "id": "id|request_id|req_id|trace_id|uuid|message_id|event_id|ticket_id|idx",
    "input": "input|messages|user_message|user_input|question|query|prompt|input_text|note|instruction|request|message",
    "output": "output|response|completion|answer|reply|draft|output_text|assistant_message|generation|prediction",
    "timestamp": "timestamp|ts|created_at|time|start_time|started_at|datetime|date|created|logged_at",
    "context": "context|documents|contexts|retrieved_documents|retrieved|docs|chunks|passages|sources",
    "reference": "reference|expected|expected_output|expected_answer|expected_response|reference_answer|correct_answer|"
    "ideal_answer|gold_answer|ground_truth|gold|ideal",
    "latency_ms": "latency_ms|duration_ms|elapsed_ms|response_time_ms|latency_s|latency_seconds|duration_s",
    "cost_usd": "cost_usd|cost|total_cost|response_cost",
    "error": "error|error_message|exception",
    "session": "session|session_id|conversation_id|thread_id|chat_id",
    "system": "system|model|model_name|prompt_version",
    "input_tokens": "input_tokens|prompt_tokens",
    "output_tokens": "output_tokens|completion_tokens",
}
_TEXT_BELOW = ("messages", "text", "content", "message")
_TELLING = re.compile(r"intent|category|topic|task|use_case|tone|lang|locale|channel|feature|segment|tier|plan|countr")
_UNTELLING = re.compile(r"(^|_)(id|status|env|environment|model|version|host|level|score|label|rating|name|reason)$")
_MOST_KINDS = 100
# What 300 items can cover at 20 open items each, with room for rare values to be pooled.
_MOST_SLICES = 16
_FEWEST_TOPICS = 4


@dataclass(frozen=True)
class Proposal:
    format: str
    fields: dict[str, str]
    attributes: dict[str, str]
    strata: list[str]
    names: list[str]
    has_outputs: bool
    turns: str = "last"
    size: int = 300
    topics: int = 0
    """The number of topics that `freeze` is likely to fit."""
    prose: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """By tool, the arguments that are not to be compared with the logged ones."""


def propose(seen: Survey) -> Proposal:
    names = [path for path, values in seen.columns.items() if holds_names(_snake(path), values)]
    if seen.format == "table":
        paths = _fields(seen)
        # The answers to a quiz may all be people, and a model may be called Claude.
        names = [path for path in names if not _is_within(path, paths.values())]
        spare = [path for path in seen.columns if not _is_within(path, paths.values()) and path not in names]
    else:
        paths = {name: (name,) for name in ("input", "output", "context") if (name,) in seen.columns}
        names = [path for path in names if path[0] in ("metadata", "arguments")]
        spare = [
            path for path in seen.columns if path[0] in ("metadata", "arguments") and _TELLING.search(_snake(path))
        ]
    parts = {word for path in names for value in seen.columns[path] for word in _words(value)}
    spare = [path for path in spare if not (parts and _repeats_names(seen.columns[path], parts))]
    kinds = {_attribute(path): path for path in _strata(seen, spare)}
    topics = 0 if kinds else _topics(seen, paths)
    built_in = [*([TOPIC] if topics else []), *_varying(seen, paths)][: 2 - len(kinds)]
    fields = {name: _in_units(name, path) for name, path in paths.items() if path != (name,)}
    if instructions := _instructions(seen, paths.get("input", ())):
        key = "input" if paths["input"][-1] == "input" else "messages"
        fields["input"] = f"json_object('system', {_sql(instructions)}, '{key}', {_sql(paths['input'])})"
        if instructions == ("system",):
            fields.setdefault("system", "null")
    return Proposal(
        format=seen.format,
        fields=fields,
        attributes={name: _sql(path) for name, path in kinds.items() if _sql(path) != name},
        strata=[*kinds, *built_in] or ["input_length"],
        topics=topics,
        size=size_for(topics),
        names=list(map(_sql, names)),
        has_outputs="output" in paths or paths.get("input") in seen.bodies.conversations,
    )


def size_for(groups: int) -> int:
    """Return a round size of the set, the usual one at least, that gives so many groups their minimum."""
    usual = TaskSetSettings()
    return max(usual.size, 50 * math.ceil(groups * usual.min_per_group / (1 - usual.sealed_fraction) / 50))


def _topics(seen: Survey, paths: dict[str, KeyPath]) -> int:
    """Return how many topics these requests would get, or 0 if that is too few or a column has the name."""
    sent = paths.get("input", ())
    inputs = (values for path, values in seen.columns.items() if sent and path[: len(sent)] == sent)
    distinct = max((len(set(map(str, values))) for values in inputs), default=0)
    count = min(TaskSetSettings().topics, distinct // TEXTS_PER_TOPIC)
    return count if count >= _FEWEST_TOPICS and not any(_snake(path[:1]) == TOPIC for path in seen.columns) else 0


def _fields(seen: Survey) -> dict[str, KeyPath]:
    paths: dict[str, KeyPath] = {}
    for field, called in CALLED.items():
        taken = [*paths.values(), _instructions(seen, paths.get("input", ()))]
        fitting = (path for name in called.split("|") for path in _called(seen, name, field))
        named = next((path for path in fitting if path not in taken and _fits(field, seen.columns[path])), None)
        if path := _body(seen, field, named) or named:
            paths[field] = path
    if "input" not in paths:
        for path, why in seen.bodies.unreadable:
            if not _is_within(path, paths.values()):
                raise EvalpipeError(
                    f"The column {'.'.join(path)} holds conversations that cannot be read: {why}. Mend them, or name "
                    "another column in evalpipe.yaml with `logs: {path: FILE, fields: {input: COLUMN}}`."
                )
        # The wordiest of the other columns.
        words = {
            path: sum(value.count(" ") for value in values if isinstance(value, str))
            for path, values in seen.columns.items()
            if path not in paths.values()
        }
        if not any(words.values()):
            columns = ", ".join(map(".".join, list(seen.columns)[:30]))
            raise EvalpipeError(
                f"No column looks like what users sent. There are {columns}. Write evalpipe.yaml with "
                "`logs: {path: FILE, fields: {input: COLUMN}}`."
            )
        paths = {"input": max(words, key=words.__getitem__)} | paths
    return paths


def _body(seen: Survey, field: str, named: KeyPath | None) -> KeyPath | None:
    """Return the column that holds a provider's whole request or response, unless another is called like the field."""
    bodies = {"input": seen.bodies.requests, "output": seen.bodies.replies}.get(field, ())
    around = (path for path in bodies if named and named[: len(path)] == path)
    # A column of text that has the field's name holds what the application made of the body.
    is_apart = named and len(named) == 1
    return next(around, None) or (bodies[0] if bodies and not is_apart else None)


def _instructions(seen: Survey, messages: KeyPath) -> KeyPath | None:
    """Return the column of system prompts beside a column of messages, as ShareGPT and a flattened request have."""
    if messages not in seen.bodies.requests or messages not in seen.columns:
        return None
    beside = ((*messages[:-1], name) for name in ("system", "instructions", "system_prompt"))
    is_list = isinstance(nested(seen.columns[messages][0]), list)
    return next((path for path in beside if is_list and str(seen.columns.get(path, [""])[0]).count(" ") > 1), None)


def _is_within(path: KeyPath, fields: Iterable[KeyPath]) -> bool:
    """A request's metadata is the application's own, and no part of what was said."""
    return any(path[: len(field)] == field and path[len(field) :][:1] != ("metadata",) for field in fields)


def _called(seen: Survey, name: str, field: str) -> Iterator[KeyPath]:
    """Yield the columns of that name, the shallowest first. For text, columns such as response.text count too."""
    for path in sorted(seen.columns, key=len):
        # A user's id is not the request's.
        if _snake(path) == name or (_snake(path[-1:]) == name and field not in ("id", "system")):
            yield path
    if field in ("input", "output"):
        yield from (path for path in seen.columns if _snake(path[:1]) == name and path[-1] in _TEXT_BELOW)


def _fits(field: str, values: list[Any]) -> bool:
    if field == "id":
        # Exports may overlap.
        return 3 * len(set(map(str, values))) > len(values)
    if field in ("latency_ms", "cost_usd", "timestamp", "input_tokens", "output_tokens"):
        return bool(re.search(r"\d", str(values[0])))
    return True


def _strata(seen: Survey, spare: Sequence[KeyPath]) -> list[KeyPath]:
    counts = {}
    for path in spare:
        values = seen.columns[path]
        kinds = {str(value) for value in values}
        few = 2 <= len(kinds) <= min(_MOST_KINDS, len(values) / 3) and len(values) >= seen.rows / 2
        labels = few and all(len(kind) <= 60 and not re.match(r"[\[{]|\d+[-/.,]\d", kind) for kind in kinds)
        if labels and not _UNTELLING.search(_snake(path)) and not any(find(kind, path[-1]) for kind in kinds):
            telling = bool(_TELLING.search(_snake(path)))
            if telling or (len(kinds) <= 12 and not all(kind.isdigit() for kind in kinds)):
                counts[path] = (not telling, len(kinds))
    ranked = sorted(counts, key=lambda path: counts[path][0])
    second = [path for path in ranked[1:] if counts[ranked[0]][1] + counts[path][1] <= _MOST_SLICES]
    return ranked[:1] + second[:1]


def _varying(seen: Survey, paths: dict[str, KeyPath]) -> Iterator[str]:
    """Yield the built-in attributes that differ from one of these requests to another."""
    sent = paths.get("input", ())
    inputs = [values for path, values in seen.columns.items() if sent and path[: len(sent)] == sent]
    if any(len({_user_turns(value) for value in values[:: len(values) // 500 + 1]} - {0}) > 1 for values in inputs):
        yield "turns"
    if "context" in paths and 0 < sum(bool(parsed(context)) for context in seen.columns[paths["context"]]) < seen.rows:
        yield "retrieval_hit"


def _user_turns(value: Any) -> int:
    with suppress(Unreadable):
        request = request_in(value)
        return sum(message["role"] == "user" for message in request.messages) if request else 1
    return 0


def _repeats_names(values: list[Any], parts: set[str]) -> bool:
    return 2 * sum(not parts.isdisjoint(_words(value)) for value in values[:500]) > len(values[:500])


def _words(value: Any) -> list[str]:
    return re.findall(r"[^\W\d_]{3,}", str(value).casefold())


def _snake(path: KeyPath) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", " ", " ".join(path)))


def _attribute(path: KeyPath) -> str:
    name = _snake(path[-1:])
    return f"{name}_kind" if name in (*CALLED, "attributes", "tool_calls") else name


def _sql(path: KeyPath) -> str:
    return ".".join(key if re.fullmatch(r"[A-Za-z_]\w*", key) else identifier(key) for key in path)


def _in_units(field: str, path: KeyPath) -> str:
    return f"{_sql(path)} * 1000" if field == "latency_ms" and not _snake(path).endswith("ms") else _sql(path)
