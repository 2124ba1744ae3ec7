"""Putting one case to a model or to a function. What either says is cleaned before it goes anywhere."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cache
from numbers import Real
from typing import Any

from evalpipe.calls.completion import Messages
from evalpipe.calls.failures import Failed, Transient
from evalpipe.calls.journal import Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.model import Bill, Model, estimate
from evalpipe.calls.runner import Ask, Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.tally import Estimate
from evalpipe.config.project import Project
from evalpipe.config.rules import Dimension
from evalpipe.errors import either
from evalpipe.judging.case import Case, Phrasing
from evalpipe.judging.judge import Judge
from evalpipe.judging.label_table import spelled_label
from evalpipe.judging.prompt import case_blocks, instructions, reply_form, reply_schema
from evalpipe.judging.reading import read_verdict
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.systems.view import view_of
from evalpipe.tasksets.item import Item

_USUAL_REPLY_TOKENS = 60

Prompt = tuple[str, str]
"""What all cases share, and the case."""
_Verdict = tuple[str, str | None] | Missing


def ask_model(project: Project, judge: Judge, run: Run) -> Ask[Case]:
    model = Model(run, project.config.judges[judge.name], f"judges.{judge.name}")
    shared, rules = _instructions(project, judge), PrivacyRules.of(project)

    async def ask(case: Case) -> Answer:
        prompt = shared(case.dimension, case.phrasing), case_blocks(case)
        return await consult_model(model, prompt, project.config.rubric[case.dimension], case.item, rules)

    return ask


async def consult_model(model: Model, prompt: Prompt, scale: Dimension, item: Item, rules: PrivacyRules) -> Answer:
    """One of the scale's labels. A reply that cannot be read is asked for once more."""
    (shared, data), bill = prompt, Bill()

    async def ask_once(reminder: str) -> _Verdict:
        reply = await model.complete(_messages(shared, data + reminder), bill, reply_schema(scale))
        return read_verdict(reply.text, scale, data) if reply.text.strip() else Missing(reply.why_empty, "")

    verdict: _Verdict = Missing("not asked")
    try:
        verdict = await ask_once("")
        if isinstance(verdict, Missing):
            # The very same request would often get the very same reply.
            verdict = await ask_once(f"\n\n{reply_form(scale)}")
    except (Failed, Transient) as failure:
        verdict = Missing(str(failure), verdict.reply if isinstance(verdict, Missing) else None)
    return cleaned_answer(verdict, item, rules, model.secrets, bill.usd)


def estimate_model(project: Project, judge: Judge, cases: Sequence[Case]) -> Estimate:
    shared = _instructions(project, judge)
    return estimate_prompts(project, judge, ((shared(one.dimension, one.phrasing), case_blocks(one)) for one in cases))


def estimate_prompts(project: Project, judge: Judge, prompts: Iterable[Prompt]) -> Estimate:
    messages = (_messages(*prompt) for prompt in prompts)
    return estimate(project.config.judges[judge.name], f"judges.{judge.name}", messages, _USUAL_REPLY_TOKENS)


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
    found = None if value is None else spelled_label(scale, value)
    if found is None:
        return Missing(f"{written} returned something other than {either(scale.anchors)}", str(value))
    return found, None


def _instructions(project: Project, judge: Judge) -> Callable[[str, Phrasing | None], str]:
    return cache(lambda name, phrasing: instructions(name, project.config.rubric[name], judge.prompt_text, phrasing))


def _messages(shared: str, data: str) -> Messages:
    return [{"role": "system", "content": shared}, {"role": "user", "content": data}]


def cleaned_answer(
    verdict: _Verdict, item: Item, rules: PrivacyRules, secrets: Secrets, cost_usd: float | None
) -> Answer:
    def clean(text: str | None) -> str | None:
        return text and Pseudonymiser(None, item.replaced, rules=rules).clean(secrets.hide(text))

    if isinstance(verdict, Missing):
        return Answer(Missing(clean(verdict.why) or "", clean(verdict.reply)), cost_usd)
    return Answer({"label": verdict[0], "reason": clean(verdict[1])}, cost_usd)
