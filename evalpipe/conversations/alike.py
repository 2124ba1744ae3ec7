"""Rewrites chat messages so that one conversation reads the same, whichever provider's spelling it came in."""

from typing import Any

from evalpipe.conversations.json_text import as_text, verbatim
from evalpipe.conversations.media import DATA_URL, Media, media_in
from evalpipe.conversations.messages import Message, without_thoughts
from evalpipe.conversations.parts import MEDIA, unwrapped_result

# A log may hold no results at all, and the time to read it must not grow with the square of its calls.
_MOST_WAITING = 100


class Alike:
    """Rewrites the messages of one conversation, in order, and keeps their media."""

    def __init__(self) -> None:
        self.media: dict[str, Media] = {}
        self._ids = 0
        self._unanswered: list[tuple[Any, str, str]] = []
        """The logged id, the tool and the new id of each call that has no result yet, the latest turn's first."""

    def rewritten(self, messages: list[Message]) -> list[Message]:
        """Number the calls, tie each result to its call, and write JSON without spaces."""
        done: list[Message] = []
        for message in messages:
            self.media |= {name: Media(**media) for name, media in message.get(MEDIA, {}).items()}
            role, content = message["role"], message["content"]
            if role == "tool":
                done.append(self._result(message))
                continue
            if role == "assistant" and content:
                content = without_thoughts(content)
            if not (calls := message.get("tool_calls")):
                done.append({"role": role, "content": content})
                continue
            # The Responses API has an item for the text of a turn and one for each of its calls.
            if content or not done or done[-1]["role"] != role:
                done.append({"role": role, "content": content or None})
                self._unanswered = [call for call in self._unanswered[:_MOST_WAITING] if call[0] != call[1]]
            done[-1]["content"] = done[-1]["content"] or None
            listed = done[-1].setdefault("tool_calls", [])
            for call in calls:
                listed.append(self._call(call, len(listed)))
        return done

    def _call(self, call: dict[str, Any], place: int) -> dict[str, Any]:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        self._unanswered.insert(place, (call["id"], name, new_id := self._new_id()))
        return call | {"id": new_id, "function": {"name": name, "arguments": as_text(verbatim(arguments or "{}"))}}

    def _result(self, message: Message) -> Message:
        given, waiting = message.get("tool_call_id"), self._unanswered
        named = [call for call in waiting if given == call[0]] or [call for call in waiting if given == call[1]]
        # Where the call or the result has no id, their order ties them.
        call = next(iter(named or [call for call in waiting if given is None or call[0] == call[1]]), None)
        result = verbatim(message["content"] or "")
        if call:
            waiting.remove(call)
            # A trace keeps Gemini's and Bedrock's envelopes. Only Gemini ties a result by the tool's name.
            result = unwrapped_result(result) if given == call[1] else result
        if isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict) and [*result[0]] == ["json"]:
            result = result[0]["json"]
        text = as_text(verbatim(result))
        if "base64" in text or '"mimeType"' in text:
            text = as_text(self._without_media(verbatim(text)))
        return {"role": "tool", "content": text, "tool_call_id": call[2] if call else self._new_id()}

    def _without_media(self, value: Any) -> Any:
        """Replace the media inside a result, as a tool of the Model Context Protocol returns a screenshot."""
        if isinstance(value, str):
            return DATA_URL.sub(lambda url: self._kept(media_in({"type": "file", "url": url[0]})), value)
        if isinstance(value, list):
            return [self._without_media(entry) for entry in value]
        if not isinstance(value, dict):
            return value
        if "content" not in value and "text" not in value and (media := media_in(value)) and media.data:
            return self._kept(media)
        return {key: self._without_media(entry) for key, entry in value.items()}

    def _kept(self, media: Media | None) -> str:
        assert media is not None
        self.media[media.placeholder] = media
        return media.placeholder

    def _new_id(self) -> str:
        """Mistral takes only ids of nine letters and digits."""
        self._ids += 1
        return f"call{self._ids:05}"
