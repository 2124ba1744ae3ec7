"""Pictures, sound and files in a conversation. Each stands in the text as a placeholder, and never as base64."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, cast

from evalpipe.conversations.json_text import as_text

Kind = Literal["image", "audio", "video", "file"]

PLACEHOLDER = re.compile(r"\[(?:image|audio|video|file):[b-t]{10}\]")
DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)?(?:;[\w-]+=[^;,]*)*;base64,([\w+/=-]*)", re.ASCII)
# With no digit and no vowel, a digest cannot be taken for a phone number, a key or a name, and be replaced.
_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjklmnpqrst")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("image", "image_url", "input_image", "image_file", "computer_screenshot"), "image"),
    **dict.fromkeys(("image-data", "image-url", "image-file-id"), "image"),
    **dict.fromkeys(("audio", "input_audio", "output_audio", "audio_url"), "audio"),
    **dict.fromkeys(("video", "video_url"), "video"),
    **dict.fromkeys(("file", "input_file", "document", "container_upload", "media", "blob", "uri"), "file"),
    **dict.fromkeys(("file-data", "file-url", "file-id", "inline_data", "inlineData", "file_data", "fileData"), "file"),
}
_INNER = (*_KINDS, "source", "s3Location", "data")
_MEDIA_TYPES = ("media_type", "mediaType", "mime_type", "mimeType", "contentType")
_DATA = ("data", "base64", "bytes", "file_data", "image", "content")
_URLS = ("url", "image_url", "file_url", "uri", "file_uri", "fileUri")


@dataclass(frozen=True, slots=True)
class Media:
    """It is raw: neither its data nor its URL is pseudonymised. With neither, only the provider has the file."""

    kind: Kind
    media_type: str | None = None
    data: str | None = None
    """In base64."""
    url: str | None = None
    file_id: str | None = None

    @property
    def placeholder(self) -> str:
        """The text that stands for it, which is the same for the same bytes in any spelling.

        >>> Media("image", data="AAAA").placeholder
        '[image:jfqcrrmhct]'
        """
        digest = hashlib.sha256((self.data or self.url or self.file_id or "").encode()).hexdigest()
        return f"[{self.kind}:{digest[:10].translate(_CONSONANTS)}]"


def media_in(part: Mapping[str, Any]) -> Media | None:
    """Return the media that a part of a message holds, or None if it is another kind of part."""
    named = part.get("type") or next((key for key in _KINDS if isinstance(part.get(key), dict)), None)
    if not isinstance(named, str) or named not in _KINDS:
        return None
    facts = _flat(part)
    media_type, data, url = (_first(facts, keys) for keys in (_MEDIA_TYPES, _DATA, _URLS))
    if data and re.match(r"data:|[a-z][a-z0-9]*://", data):
        data, url = None, data
    if url and (inline := DATA_URL.match(url)):
        media_type, data, url = inline[1] or media_type, url[inline.start(2) :], None
    if text := _text_of_document(facts):
        media_type, data = "text/plain", base64.b64encode(text.encode()).decode()
    if not media_type and isinstance(extension := facts.get("format"), str):
        guessed = mimetypes.types_map.get(f".{extension}")
        media_type = guessed if _KINDS[named] == "file" else f"{_KINDS[named]}/{extension}"
    family = (media_type or "").partition("/")[0] or facts.get("modality")
    kind = cast(Kind, family) if family in ("image", "audio", "video") else _KINDS[named]
    file_id = None if data or url else _first(facts, ("file_id", "fileId", "id")) or as_text(part)[:500]
    return Media(kind, media_type, _standard(data) if data else None, url, file_id)


def _flat(part: Mapping[str, Any]) -> dict[str, Any]:
    """Gather the values from the objects that providers nest them in. The innermost count."""
    facts = {key: value for key, value in part.items() if value is not None}
    for key in dict.fromkeys(_INNER):
        if isinstance(inner := part.get(key), dict):
            facts |= {key: _from_buffer(inner)} if inner.get("type") == "Buffer" or "0" in inner else _flat(inner)
    return facts


def _from_buffer(buffer: Mapping[str, Any]) -> str:
    """JavaScript writes a Buffer or a Uint8Array as JSON with a number for each byte."""
    return base64.b64encode(bytes(buffer.get("data") or buffer.values())).decode()


def _text_of_document(facts: Mapping[str, Any]) -> str | None:
    if facts.get("type") == "content":
        return as_text(facts.get("content"))
    return _first(facts, ("data", "text") if facts.get("type") == "text" else ("text",))


def _first(facts: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((facts[key] for key in keys if isinstance(facts.get(key), str) and facts[key]), None)


def _standard(data: str) -> str:
    """Google's SDKs write base64 in its URL-safe alphabet, and some encoders break lines or leave the padding out."""
    data = "".join(data.split()).replace("-", "+").replace("_", "/").rstrip("=")
    return data + "=" * (-len(data) % 4)
