"""Converts one message, whose content is text or any provider's parts, to chat messages."""

import re
from dataclasses import asdict
from typing import Any

from evalpipe.conversations.json_text import REDACTED, as_text, parsed, verbatim
from evalpipe.conversations.media import media_in
from evalpipe.conversations.messages import Message, Unreadable, call_id_of, tool_calls_in

MEDIA = "_media"
"""The key under which a message carries its media, by placeholder, until `Exchange.media` takes them."""

# The Responses API has tools that the application runs, and that have no name but their type.
_BUILT_IN = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call")
_CALLS = (
    *("tool_call", "invalid_tool_call", "tool_use", "function_call", "tool-call", "custom_tool_call", "mcp_tool_use"),
    *_BUILT_IN,
)
_RESULTS = (
    *("tool_call_response", "tool_result", "tool-result", "mcp_tool_result", "function_call_result"),
    *(f"{call}_output" for call in ("function_call", "custom_tool_call", *_BUILT_IN)),
)
# Reasoning, sources, marks for a cache, and what the provider's own tools did are not what anyone said.
_UNSAID = re.compile(
    r"reasoning.*|thinking|redacted[_-](thinking|reasoning)|source(-.*)?|data-.*|tool-approval-.*|compaction.*"
    r"|server_tool_.*|(?!mcp).*_tool_result|(web_search|file_search|code_interpreter|tool_search)_(call|output)"
    r"|mcp_(list_tools|approval_.*)|additional_tools|tool_reference"
)
_UNSAID_KEYS = (
    *("thought", "reasoningContent", "cachePoint", "toolAddition", "toolRemoval"),
    *("executableCode", "executable_code", "codeExecutionResult", "code_execution_result"),
)
_SIGNATURES = ("thoughtSignature", "thought_signature")


def is_item(value: dict[str, Any]) -> bool:
    """Tell whether this is a part that stands among the messages, as calls and results do in the Responses API."""
    kind = str(value.get("type"))
    is_unsaid = _UNSAID.fullmatch(kind) and not kind.startswith(("source", "data-"))
    return kind in (*_CALLS, *_RESULTS, "mcp_call", "image_generation_call") or bool(is_unsaid)


def messages_of(role: str, source: dict[str, Any], *, strict: bool = False) -> list[Message]:
    """Make a chat message. Tool results that a provider put inside it come out as messages of their own.

    If `strict`, a part of an unknown kind raises Unreadable. Otherwise its type stands in its place.
    """
    text = source.get("content")
    # Most messages are only a role and a text, which need no draft.
    if text and isinstance(text, str) and len(source) == 2 and "role" in source and role != "tool":
        return [] if text in REDACTED else [{"role": role, "content": text}]
    extra = source["additional_kwargs"] if isinstance(source.get("additional_kwargs"), dict) else {}
    # LangChain lists apart the calls that it could not parse. Its additional_kwargs repeat both kinds.
    invalid = tool_calls_in(parsed(source.get("invalid_tool_calls")))
    extra = {} if invalid else extra
    listed = source.get("tool_calls") or source.get("toolCalls") or extra.get("tool_calls")
    spelled = listed or source.get("function_call") or extra.get("function_call")
    draft = _Draft(role, strict, has_listed_calls=bool(listed or invalid))
    draft.calls = tool_calls_in(parsed(verbatim(spelled) if strict else spelled)) + invalid
    draft.media |= source.get(MEDIA) or {}
    for part in _parts(source):
        draft.add(part)
    if role != "tool":
        return draft.finished()
    words = draft.words()
    if not source.get("tool_call_id") and '"parameters"' in words and words.startswith('{"type":"function"'):
        return []  # LangChain's handler logs the tools' definitions as messages
    call_id = source.get("tool_call_id") or source.get("toolCallId") or source.get("id")
    # A tool that returned nothing has still answered its call.
    is_result = words or (strict and not draft.results)
    return [*draft.results, *([draft.message(words, tool_call_id=call_id)] if is_result else [])]


def unwrapped_result(response: Any) -> Any:
    """Gemini takes only an object as a tool's result, so applications put any other under one of a few keys."""
    if isinstance(response, dict):
        held = {key: value for key, value in response.items() if value is not None}
        if held.keys() in ({"result"}, {"output"}, {"content"}, {"name", "content"}):
            return held.get("content", next(iter(held.values())))
    return response


def _parts(source: dict[str, Any]) -> list[Any]:
    # The AI SDK's version 4 has the text under content too, and before 4.2 only there.
    has_both = isinstance(source.get("content"), str) and isinstance(source.get("parts"), list)
    keys = ("parts", "content") if has_both else ("content", "parts", "contents")
    content = next((source[key] for key in keys if source.get(key)), source.get("refusal"))
    if isinstance(content, dict) and content is source.get("parts"):
        content = [content]
    parts = content if isinstance(content, list) else [] if content is None else [as_text(content)]
    invoked = [] if source.get("parts") else source.get("toolInvocations") or []
    audio = [{"type": "audio", **source["audio"]}] if isinstance(source.get("audio"), dict) else []
    return [
        *({"type": "tool-invocation", "toolInvocation": invocation} for invocation in invoked),
        *parts,
        *({"type": "file", **attached} for attached in source.get("experimental_attachments") or []),
        *({"type": "image", "data": one} if isinstance(one, str) else one for one in source.get("images") or []),
        *(sound.get("transcript") or sound for sound in audio),
    ]


class _Draft:
    """The message that is being put together, and those that its earlier parts have already made."""

    def __init__(self, role: str, strict: bool, *, has_listed_calls: bool = False) -> None:
        self._role, self._strict, self._has_listed_calls = role, strict, has_listed_calls
        self._done: list[Message] = []
        self._texts: list[str] = []
        self.media: dict[str, Any] = {}
        self._joiner = "\n"
        self.calls: list[dict[str, Any]] = []
        self.results: list[Message] = []

    def add(self, part: Any) -> None:
        if not isinstance(part, dict):
            self._say(as_text(part))
        elif part.get("type") == "step-start":
            self._end_step()
        elif not (self._add_tool_part(part) or _is_unsaid(part)):
            self._say(self._words(part.get("message_content", part)))

    def words(self) -> str:
        return self._joiner.join(text for text in self._texts if text and text not in REDACTED)

    def message(self, content: str | None, **more: Any) -> Message:
        return {"role": self._role, "content": content, **more} | ({MEDIA: self.media} if self.media else {})

    def finished(self) -> list[Message]:
        self._end_step()
        return self._done

    def _say(self, text: str) -> None:
        if text and self.results and self._role == "assistant":
            self._end_step()
        self._texts.append(text)

    def _end_step(self) -> None:
        words, calls = self.words(), {"tool_calls": self.calls} if self.calls else {}
        said = [self.message(words or None, **calls)] if words or calls else []
        self._done += [*said, *self.results] if self._role == "assistant" else [*self.results, *said]
        self._texts, self.media, self.calls, self.results = [], {}, [], []

    def _add_tool_part(self, part: dict[str, Any]) -> bool:
        kind = str(part.get("type"))
        if kind in _CALLS or part.get("function_call") or part.get("functionCall") or part.get("toolUse"):
            named = {"name": kind.removesuffix("_call")} if kind in _BUILT_IN else {}
            self.calls += [] if self._has_listed_calls else tool_calls_in(part | named)
        elif kind in _RESULTS or part.get("toolResult"):
            result = part.get("toolResult") or part
            self._add_result(result, _body(result))
        elif result := part.get("function_response") or part.get("functionResponse"):
            self._add_result(result, unwrapped_result(_body(result)) if self._strict else _body(result))
        elif kind in ("mcp_call", "dynamic-tool") or (kind.startswith("tool-") and not _is_unsaid(part)):
            # These hold a call together with its result.
            both = part.get("toolInvocation") or part
            name = both.get("name") or both.get("toolName") or kind.removeprefix("tool-")
            self.calls += tool_calls_in(both | {"name": name})
            outcomes = (both.get(key) for key in ("output", "result", "errorText", "error"))
            outcome = next((value for value in outcomes if value is not None), None)
            if outcome is not None or both.get("state") in ("result", "output-available"):
                self._add_result(both, outcome)
        else:
            return False
        return True

    def _add_result(self, source: dict[str, Any], body: Any) -> None:
        result = _Draft("tool", self._strict)
        entries = [body] if isinstance(body, dict) and body.get("type") in ("computer_screenshot", "image") else body
        if not (isinstance(entries, list) and _are_parts(entries, strict=self._strict)):
            entries = [as_text(body)]
        entries = [*entries, *(source.get("parts") or ())]
        texts = [entry if isinstance(entry, str) else result._words(entry) for entry in entries]
        self.results.append(result.message("\n".join(texts), tool_call_id=call_id_of(source)))

    def _words(self, part: dict[str, Any]) -> str:
        if part.get("type") == "image_generation_call":
            part = {"type": "image", "data": part.get("result")}
        if media := media_in(part):
            self.media[media.placeholder] = asdict(media)
            return media.placeholder
        if part.get("citations") or part.get("citationsContent"):
            self._joiner = ""  # a cited passage is a part of its own, even in the middle of a sentence
        words = next((part[key] for key in ("text", "content", "refusal") if part.get(key) is not None), None)
        if isinstance(words, str):
            return words
        if part.get("json") is not None:
            return as_text(part["json"])
        inner = part.get("citationsContent") or part.get("searchResult") or part.get("guardContent")
        if isinstance(held := inner or words, dict) and (inner or "value" in held or "text" in held):
            return str(held["value"]) if "value" in held else self._words(held)
        if isinstance(words, list) and _are_parts(words, strict=True):
            return "\n".join(map(self._words, words))
        if self._strict:
            raise Unreadable("a message has a part of an unknown kind")
        return f"[{part['type']}]" if part.get("type") else as_text(part)


def _is_unsaid(part: dict[str, Any]) -> bool:
    return (
        bool(_UNSAID.fullmatch(str(part.get("type"))))
        or any(part.get(key) for key in _UNSAID_KEYS)
        or all(value is None or key in _SIGNATURES for key, value in part.items())
    )


def _body(result: dict[str, Any]) -> Any:
    keys = [key for key in ("response", "result", "output", "content") if key in result]
    body: Any = next((result[key] for key in keys if result[key] is not None), None if keys else "")
    # The AI SDK from version 5, and OpenAI's Agents SDK, say what kind of value the tool returned.
    is_typed = result.get("type") in ("tool-result", "function_call_result") and isinstance(body, dict)
    if is_typed and body.get("type") in ("text", "json", "error-text", "error-json", "content"):
        return next((body[key] for key in ("value", "text") if key in body), body)
    return body


def _are_parts(entries: list[Any], *, strict: bool) -> bool:
    """Tell a list of parts from a list that is itself a tool's result, such as rows that each have a text."""
    if not all(isinstance(entry, dict) for entry in entries):
        return False
    if not strict and all(isinstance(entry.get("text"), str) for entry in entries):
        return True
    keys = [{key for key, value in entry.items() if value is not None} for entry in entries]
    is_text = [
        held in ({"text"}, {"searchResult"})
        or (strict and held == {"json"})
        or entry.get("type") in ("text", "input_text", "output_text", "search_result")
        for entry, held in zip(entries, keys, strict=True)
    ]
    others = [entry for entry, text in zip(entries, is_text, strict=True) if not text and entry.keys() != {"json"}]
    has_media = bool(others) and all((media := media_in(entry)) and _is_media(entry, media.data) for entry in others)
    return bool(entries) and (all(is_text) or has_media)


def _is_media(entry: dict[str, Any], data: str | None) -> bool:
    """A listing of files may give each the type "file", so a tool's result holds media only with their source."""
    return (bool(data) and "content" not in entry) or not {"source", "image_url", "file_id", "image"}.isdisjoint(entry)
