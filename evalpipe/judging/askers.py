"""Puts one case to a model or to a function. What either says is cleaned of personal data and secrets."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from numbers import Real
from typing import Any, TypeVar

import orjson

from evalpipe.calls.failures import Failed, Transient
from evalpipe.calls.forecast import Prompts, forecast
from evalpipe.calls.journal import Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.model import Bill, Model
from evalpipe.calls.prompt_cache import PromptPrefix, plain_messages
from evalpipe.calls.runner import Ask, Callee, Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.usage import Estimate
from evalpipe.config.callables import Limits
from evalpipe.config.project import Project
from evalpipe.config.rules import Dimension
from evalpipe.conversations.sending_media import with_media
from evalpipe.errors import either
from evalpipe.judging.case import Case
from evalpipe.judging.judge import Judge
from evalpipe.judging.prompt import (
    case_blocks,
    instructions,
    instructions_after,
    instructions_before,
    is_long,
    item_blocks,
    output_blocks,
    reply_form,
    reply_schema,
)
from evalpipe.judging.reading import read_verdict
from evalpipe.labels.label_table import spelled_label
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.tasksets.item import Item

_USUAL_REPLY_TOKENS = 60

Prompt = tuple[PromptPrefix, str]
"""The prefix that other calls may share, and the rest of the prompt."""
Subject = tuple[Dimension, Item]
"""The scale that a request is answered on, and the item that it is about."""
Request = TypeVar("Request")
_Verdict = tuple[str, str | None] | Missing


class Prompter:
    """Builds one judge's prompts. A prefix that cases share is built once, and is one object."""

    def __init__(self, project: Project, judge: Judge) -> None:
        rubric = project.config.rubric
        self._first = cache(
            lambda name, words: PromptPrefix(instructions(name, rubric[name], judge.prompt_text, words))
        )
        self._after = cache(lambda name, words: instructions_after(name, rubric[name], words))
        self._before = instructions_before(judge.prompt_text)
        self._long: dict[tuple[int, int], tuple[Case, PromptPrefix | None]] = {}

    def opening(self, case: Case) -> PromptPrefix:
        key = id(case.item), id(case.context)
        if key not in self._long:
            # The case is kept so that no other object can take these ids.
            self._long[key] = case, PromptPrefix(self._before, item_blocks(case)) if is_long(case.item) else None
        return self._long[key][1] or self._first(case.dimension, case.phrasing)

    def __call__(self, case: Case) -> Prompt:
        prefix = self.opening(case)
        if prefix.common:
            return prefix, output_blocks(case) + self._after(case.dimension, case.phrasing)
        return prefix, case_blocks(case)


def model_judge(
    project: Project,
    judge: Judge,
    prompt_of: Callable[[Request], Prompt],
    prefix_of: Callable[[Request], PromptPrefix],
    subject_of: Callable[[Request], Subject],
    *,
    batch: bool = False,
) -> Callee[Request]:
    config, where = project.config.judges[judge.name], f"judges.{judge.name}"

    def prepare(run: Run) -> Ask[Request]:
        model, rules = Model(run, config, where), PrivacyRules.of(project)
        return lambda request: _consult_model(model, prompt_of(request), *subject_of(request), rules)

    def estimate(requests: Sequence[Request]) -> Estimate:
        prompts = Prompts(
            list(map(prefix_of, requests)),
            lambda place: with_media(plain_messages(*prompt_of(requests[place])), subject_of(requests[place])[1].media),
            lambda: _USUAL_REPLY_TOKENS,
            schema=orjson.dumps(reply_schema(None)).decode(),
        )
        return forecast(project, config, where, prompts, batch=batch)

    return Callee("judge", where, config, prepare, estimate, prefix_of)


def function_judge(
    project: Project,
    written: str,
    where: str,
    limits: Limits,
    arguments_of: Callable[[Request], Sequence[object]],
    subject_of: Callable[[Request], Subject],
    cost_usd: float | None = None,
) -> Callee[Request]:
    """A judge's function may call a model, at a cost that cannot be seen from here. So by default it is unknown."""

    def prepare(run: Run) -> Ask[Request]:
        function, rules, secrets = run.function(written, where), PrivacyRules.of(project), Secrets()

        async def ask(request: Request) -> Answer:
            (scale, item), arguments = subject_of(request), arguments_of(request)
            verdict = await _consult_function(run, lambda: function(*arguments, **scale.options), written, scale)
            return _cleaned_answer(verdict, item, rules, secrets, cost_usd)

        return ask

    return Callee("judge", where, limits, prepare)


async def _consult_model(model: Model, prompt: Prompt, scale: Dimension, item: Item, rules: PrivacyRules) -> Answer:
    """Ask the model for one of the scale's labels. A reply that cannot be read is asked for once more."""
    (prefix, rest), bill = prompt, Bill()
    schema = reply_schema(None if prefix.common else scale)
    named_model: str | None = None

    async def ask_once(reminder: str) -> _Verdict:
        nonlocal named_model
        reply = await model.complete_from(prefix, rest + reminder, bill, schema, item.media)
        named_model = reply.model and model.secrets.hide(reply.model)
        if not reply.text.strip():
            return Missing(reply.why_empty, "")
        return read_verdict(reply.text, scale, prefix.common, rest)

    verdict: _Verdict = Missing("not asked")
    try:
        verdict = await ask_once("")
        if isinstance(verdict, Missing):
            # The very same request would often get the very same reply.
            verdict = await ask_once(f"\n\n{reply_form(scale)}")
    except (Failed, Transient) as failure:
        verdict = Missing(str(failure), verdict.reply if isinstance(verdict, Missing) else None)
    return _cleaned_answer(verdict, item, rules, model.secrets, bill.usd, named_model)


async def _consult_function(
    run: Run, call: Callable[[], Awaitable[tuple[Any, float]]], written: str, scale: Dimension
) -> _Verdict:
    try:
        value, _ = await run.pacer.attempt(call)
    except Failed as failure:
        return Missing(f"{written}: {failure}")
    if not scale.anchors:
        # Written so that NaN fails it.
        if isinstance(value, Real) and 0 <= float(value) <= 1:
            return repr(float(value)), None
        return Missing(f"{written} returned something other than a number from 0 to 1", str(value))
    label = None if value is None else spelled_label(scale, value)
    if label is None:
        return Missing(f"{written} returned something other than {either(scale.anchors)}", str(value))
    return label, None


def _cleaned_answer(
    verdict: _Verdict,
    item: Item,
    rules: PrivacyRules,
    secrets: Secrets,
    cost_usd: float | None,
    model: str | None = None,
) -> Answer:
    def clean(text: str | None) -> str | None:
        return text and Pseudonymiser(None, item.replaced, rules=rules).clean(secrets.hide(text))

    if isinstance(verdict, Missing):
        return Answer(Missing(clean(verdict.why) or "", clean(verdict.reply)), cost_usd)
    return Answer({"label": verdict[0], "reason": clean(verdict[1]), "model": model}, cost_usd)
