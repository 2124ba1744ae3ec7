"""Puts media in place of their placeholders, as parts of their own, just before messages are sent to a model."""

import mimetypes
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from evalpipe.conversations.media import PLACEHOLDER, Media
from evalpipe.conversations.messages import Message, text_of

Parts = Mapping[str, dict[str, Any]]
"""Content parts in OpenAI's form, by the placeholders that stand for them."""

_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav", "wave": "wav"}


def parts_of(media: Mapping[str, Media]) -> dict[str, dict[str, Any]]:
    """Return a part for each of the media that can be sent: those whose bytes were logged, and pictures on the web."""
    parts: dict[str, dict[str, Any]] = {}
    for placeholder, medium in media.items():
        media_type = medium.media_type or ("image/png" if medium.kind == "image" else "application/octet-stream")
        url = f"data:{media_type};base64,{medium.data}" if medium.data else medium.url or ""
        if medium.kind == "image" and url.startswith(("data:", "https://")):
            parts[placeholder] = {"type": "image_url", "image_url": {"url": url}}
        elif medium.data and medium.kind == "audio":
            subtype = media_type.partition("/")[2]
            audio = {"data": medium.data, "format": _AUDIO_FORMATS.get(subtype, subtype)}
            parts[placeholder] = {"type": "input_audio", "input_audio": audio}
        elif medium.data:
            # The logged name may be a person's.
            name = f"{medium.kind}{mimetypes.guess_extension(media_type) or ''}"
            parts[placeholder] = {"type": "file", "file": {"filename": name, "file_data": url}}
    return parts


def mentioned_in(value: Any, parts: Parts | None) -> dict[str, dict[str, Any]]:
    """Return the parts whose placeholders the JSON value holds."""
    if not parts:
        return {}
    return {name: parts[name] for name in PLACEHOLDER.findall(orjson.dumps(value).decode()) if name in parts}


def with_media(messages: list[Message], parts: Parts | None) -> list[Message]:
    """Only a user's message can hold media. Those in tools' results follow in one, each after its placeholder."""
    if not parts:
        return messages
    sent: list[Message] = []
    returned: dict[str, dict[str, Any]] = {}
    for message, following in zip(messages, [*messages[1:], {}], strict=True):
        content = message.get("content")
        if message.get("role") == "user" and mentioned_in(content, parts):
            written = content if isinstance(content, list) else [{"type": "text", "text": content}]
            message = message | {"content": [piece for part in written for piece in _split(part, parts)]}
        sent.append(message)
        if message.get("role") == "tool":
            returned |= mentioned_in(content, parts)
        if returned and following.get("role") != "tool":
            labelled = [piece for name, part in returned.items() for piece in ({"type": "text", "text": name}, part)]
            sent.append({"role": "user", "content": labelled})
            returned = {}
    return sent


def _split(part: dict[str, Any], parts: Parts) -> list[dict[str, Any]]:
    """A text's other keys, such as the mark that ends a cached prefix, go to its last piece."""
    if part.get("type") != "text" or not (pieces := list(_pieces(text_of(part), parts))):
        return [part]
    return [*pieces[:-1], pieces[-1] | {key: value for key, value in part.items() if key not in ("type", "text")}]


def _pieces(text: str, parts: Parts) -> Iterator[dict[str, Any]]:
    done = 0
    for match in (match for match in PLACEHOLDER.finditer(text) if match[0] in parts):
        if before := text[done : match.start()].strip():
            yield {"type": "text", "text": before}
        yield parts[match[0]]
        done = match.end()
    if rest := text[done:].strip():
        yield {"type": "text", "text": rest}
