"""Turns a request into a pseudonymised item. A conversation is searched once, however many of its steps are drawn."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evalpipe.conversations.json_text import as_text
from evalpipe.conversations.sending_media import mentioned_in, parts_of
from evalpipe.conversations.steps import as_reference
from evalpipe.conversations.tool_words import calls_of, tool_words
from evalpipe.conversations.trajectory import answered_calls
from evalpipe.identity import digest
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.tasksets.item import Item
from evalpipe.traffic.requests import Request

_VALUES = ("enum", "const", "default")
_PROSE = ("description", "title", "examples")


class ItemMaker:
    def __init__(self, key: bytes, rules: PrivacyRules, *, with_media: bool = False) -> None:
        self._key, self._rules, self._with_media = key, rules, with_media
        self._conversations: dict[int, tuple[Request, Item]] = {}

    def item(self, request_id: str, request: Request, built_in: Mapping[str, object] | None = None) -> Item:
        """Return an item that has no subset or weight yet."""
        item = self._step(request, request.conversation) if request.conversation else self._whole(request)
        item = replace(item, request_id=request_id, attributes={**item.attributes, **(built_in or {})})
        if self._with_media and request.media:
            item = replace(item, media=mentioned_in(item.content, parts_of(request.media)) or None)
        return replace(item, item_id=digest(request_id, *item.content))

    def _whole(self, request: Request, *, for_steps: bool = False) -> Item:
        # As JSON text, a call's arguments are searched just as those in a message are.
        results = [call | {"arguments": as_text(call["arguments"])} for call in answered_calls(request.turn)] or None
        raw = Item("", request.input, request.context, request.reference, request.attributes)
        raw = replace(raw, tools=request.tools, tool_results=results)
        by_word = for_steps or self._rules.is_compared(request.reference, results)
        return cleaned_item(raw, self._key, request.names, self._rules, by_word=by_word, in_ids=for_steps)

    def _step(self, request: Request, conversation: Request) -> Item:
        """A name that only a later message gives away is replaced in the earlier steps too."""
        if id(conversation) not in self._conversations:
            # The request is kept so that no other object can take its id.
            self._conversations[id(conversation)] = conversation, self._whole(conversation, for_steps=True)
        whole, place = self._conversations[id(conversation)][1], len(request.input)
        assert isinstance(whole.input, list)
        attributes = {
            name: value if conversation.attributes[name] is None else whole.attributes[name]
            for name, value in request.attributes.items()
        }
        reference = as_reference(whole.input[place]) if request.turn else None
        return replace(whole, input=whole.input[:place], reference=reference, attributes=attributes)


def cleaned_item(
    item: Item, key: bytes, names: Sequence[str], rules: PrivacyRules, *, by_word: bool, in_ids: bool = False
) -> Item:
    """Replace the personal data in all of an item's parts, with one pseudonym for each value."""
    expected = [item.reference] if isinstance(item.reference, dict) else item.reference
    messages = [entry for entry in expected if isinstance(entry, dict)] if isinstance(expected, list) else []
    calls = [*calls_of(item.input), *calls_of(messages), *(item.tools or ()), *(item.tool_results or ())]
    pseudonymiser = Pseudonymiser(
        key,
        item.replaced,
        names,
        rules,
        by_word=by_word,
        verbatim=tool_words(calls),
        in_ids=in_ids or bool(item.tools or item.tool_results),
    )
    parts = [item.input, item.context, item.reference, dict(item.attributes), item.tool_results]
    # This comes before any guess, or a customer called Noah would change a description that says "such as Noah".
    tools = _in_schemas(item.tools, (*_PROSE, *_VALUES), pseudonymiser, parts)
    text, context, reference, attributes, results = pseudonymiser.clean(parts)
    return replace(
        item,
        input=text,
        context=context,
        reference=reference,
        # Attributes' names are ours, whatever a contact is called.
        attributes=dict(zip(item.attributes, attributes.values(), strict=True)),
        tools=_in_schemas(tools, _VALUES, pseudonymiser, None),
        tool_results=results,
        replaced=pseudonymiser.replaced,
    )


def _in_schemas(tools: Any, keys: Collection[str], pseudonymiser: Pseudonymiser, beside: Any) -> Any:
    """Clean the texts under these keys of the tools' definitions. Their names and structure stay as they are."""
    if not tools:
        return tools
    pseudonymiser.reserve_pseudonyms_in(beside)

    def walked(value: Any, is_text: bool) -> Any:
        if isinstance(value, dict):
            return {key: walked(inner, key in keys) for key, inner in value.items()}
        if isinstance(value, list):
            return [walked(inner, is_text) for inner in value]
        return pseudonymiser.clean(value, guess=False) if is_text and isinstance(value, str) else value

    return walked(tools, False)
