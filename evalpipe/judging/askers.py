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
from evalpipe.calls.runner import Ask, Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.usage import Estimate
from evalpipe.config.project import Project
from evalpipe.config.rules import Dimension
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
from evalpipe.systems.view import view_of
from evalpipe.tasksets.item import Item

_USUAL_REPLY_TOKENS = 60

Prompt = tuple[PromptPrefix, str]
"""The prefix that other calls may share, and the rest of the prompt."""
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


def ask_model(project: Project, judge: Judge, prompter: Prompter, run: Run) -> Ask[Case]:
    model, rules = Model(run, project.config.judges[judge.name], f"judges.{judge.name}"), PrivacyRules.of(project)
    return lambda case: consult_model(model, prompter(case), project.config.rubric[case.dimension], case.item, rules)


async def consult_model(model: Model, prompt: Prompt, scale: Dimension, item: Item, rules: PrivacyRules) -> Answer:
    """Ask the model for one of the scale's labels. A reply that cannot be read is asked for once more."""
    (prefix, rest), bill = prompt, Bill()
    schema = reply_schema(None if prefix.common else scale)
    named_model: str | None = None

    async def ask_once(reminder: str) -> _Verdict:
        nonlocal named_model
        reply = await model.complete_from(prefix, rest + reminder, bill, schema)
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
    return cleaned_answer(verdict, item, rules, model.secrets, bill.usd, named_model)


def estimate_model(
    project: Project,
    judge: Judge,
    prompter: Callable[[Request], Prompt],
    requests: Sequence[Request],
    *,
    batch: bool = False,
) -> Estimate:
    prompts = Prompts(
        [prompter(request)[0] for request in requests],
        lambda place: plain_messages(*prompter(requests[place])),
        lambda: _USUAL_REPLY_TOKENS,
        schema=orjson.dumps(reply_schema(None)).decode(),
    )
    return forecast(project, project.config.judges[judge.name], f"judges.{judge.name}", prompts, batch=batch)


def ask_function(project: Project, written: str, where: str, run: Run, *, computed: bool) -> Ask[Case]:
    function = run.function(written, where)
    rules, secrets = PrivacyRules.of(project), Secrets()

    async def ask(case: Case) -> Answer:
        dimension, output = project.config.rubric[case.dimension], case.output
        item = view_of(case.item, context=case.context, reference=case.item.reference, tool_calls=output.tool_calls)
        arguments = [item, output.text or "", *([] if computed else [case.dimension])]
        verdict = await consult_function(run, lambda: function(*arguments, **dimension.options), written, dimension)
        # A judge's function may call a model, at a cost that cannot be seen from here.
        return cleaned_answer(verdict, case.item, rules, secrets, 0.0 if computed else None)

    return ask


async def consult_function(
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


def cleaned_answer(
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
