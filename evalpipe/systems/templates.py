"""Renders prompts, URLs and bodies from an item. Only the template is rendered: data that looks like one stays text."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evalpipe.calls.completion import Messages
from evalpipe.config.project import Project
from evalpipe.conversations.transcript import said
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.systems.view import for_a_system, view_of
from evalpipe.tasksets.item import Item

_INSTRUCTING = ("system", "developer")
_LONE_EXPRESSION = re.compile(r"\{\{([^{}]*)\}\}")


class Conversation(list[dict[str, Any]]):
    """Chat messages, which a template can loop over, or print as a transcript."""

    def __str__(self) -> str:
        turns = _without_instructions(self)
        if len(turns) == 1:
            return said(turns[0])
        return "\n\n".join(f"{turn.get('role')}: {said(turn)}" for turn in turns)


def _without_instructions(messages: Messages) -> Messages:
    """Drop the opening system messages. They are the prompt of the system that served the request, not of this one."""
    first = next((index for index, turn in enumerate(messages) if turn.get("role") not in _INSTRUCTING), 0)
    return messages[first:]


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list) and not isinstance(value, Conversation):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _environment(finalize: Callable[[Any], str]) -> jinja2.Environment:
    environment = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, finalize=finalize)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    return environment


_TEXT = _environment(_as_text)
_URL = _environment(lambda value: quote(_as_text(value), safe=""))


def variables_of(project: Project, item: Item) -> dict[str, Any]:
    """Return the template's variables. An attribute that the project declares and this item lacks is empty.

    The media are none of them, since a template would print them as base64.
    """
    declared = project.config.logs.attributes if project.config.logs else {}
    variables = dict.fromkeys(["tools", *declared]) | view_of(replace(for_a_system(project, item), media=None))
    if isinstance(item.input, list):
        variables["input"] = Conversation(item.input)
    return variables


class Template:
    def __init__(self, source: str, where: str, *, url: bool = False) -> None:
        self._where = where
        environment = _URL if url else _TEXT
        try:
            self._template = environment.from_string(source)
            self.names = meta.find_undeclared_variables(environment.parse(source))
        except jinja2.TemplateSyntaxError as error:
            raise EvalpipeError(
                f"{where}, line {error.lineno}: this is not valid Jinja ({error.message}). "
                "Put literal braces between {% raw %} and {% endraw %}."
            ) from None
        lone = _LONE_EXPRESSION.fullmatch(source)
        self._expression = (
            environment.compile_expression(lone[1].strip("-+"), undefined_to_none=False) if lone else None
        )

    def text(self, variables: dict[str, Any]) -> str:
        try:
            return self._template.render(variables)
        except Exception as error:  # an expression can raise whatever Python can
            raise self._explained(error, variables) from None

    def value(self, variables: dict[str, Any]) -> Any:
        """Render it as text, unless the template is one expression: then return that value, so that a list stays a
        list.
        """
        text = self.text(variables)
        value = self._expression(variables) if self._expression else text
        return value if value is None or isinstance(value, dict | list | int | float) else text

    def _explained(self, error: Exception, variables: dict[str, Any]) -> EvalpipeError:
        unknown = sorted(self.names - variables.keys())
        if isinstance(error, jinja2.UndefinedError) and unknown:
            advice = "A system never sees it." if unknown[0] == "reference" else suggest(unknown[0], variables)
            return EvalpipeError(f'{self._where} uses "{unknown[0]}", which items do not give a system. {advice}')
        return EvalpipeError(f"{self._where} cannot be filled in for item {variables['id']}: {error}. Correct it.")


def messages_for(project: Project, prompt: Template | None, item: Item) -> Messages:
    """A prompt that uses `input` is the whole request. Any other is the system message, and the input follows it."""
    turns = item.input if isinstance(item.input, list) else [{"role": "user", "content": item.input}]
    if prompt is None:
        return turns
    text = prompt.text(variables_of(project, item))
    if "input" in prompt.names:
        return [{"role": "user", "content": text}]
    return [{"role": "system", "content": text}, *_without_instructions(turns)]
