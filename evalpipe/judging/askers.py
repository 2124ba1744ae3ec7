"""Putting one case to a model or to a function. What either says is cleaned before it goes anywhere."""

from collections.abc import Callable, Sequence
from functools import cache

from evalpipe.calls.completion import Messages
from evalpipe.calls.failures import Failed, Transient
from evalpipe.calls.journal import Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.model import Bill, Model, estimate
from evalpipe.calls.runner import Ask, Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.tally import Estimate
from evalpipe.config.project import Project
from evalpipe.errors import either
from evalpipe.judging.case import Case, Phrasing
from evalpipe.judging.judge import Judge
from evalpipe.judging.label_table import spelled_label
from evalpipe.judging.prompt import case_blocks, instructions, reply_form, reply_schema
from evalpipe.judging.reading import read_verdict
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.systems.view import view_of

_USUAL_REPLY_TOKENS = 60

_Verdict = tuple[str, str | None] | Missing


def ask_model(project: Project, judge: Judge, run: Run) -> Ask[Case]:
    rubric = project.config.rubric
    model = Model(run, project.config.judges[judge.name], f"judges.{judge.name}")
    shared = _instructions(project, judge)
    schemas = {name: reply_schema(dimension) for name, dimension in rubric.items()}

    async def ask_once(case: Case, data: str, reminder: str, bill: Bill) -> _Verdict:
        name = case.dimension
        reply = await model.complete(_messages(shared(name, case.phrasing), data + reminder), bill, schemas[name])
        return read_verdict(reply.text, rubric[name], data) if reply.text.strip() else Missing(reply.why_empty, "")

    async def ask(case: Case) -> Answer:
        data, bill = case_blocks(case), Bill()
        verdict: _Verdict = Missing("not asked")
        try:
            verdict = await ask_once(case, data, "", bill)
            if isinstance(verdict, Missing):
                # The very same request would often get the very same reply.
                verdict = await ask_once(case, data, f"\n\n{reply_form(rubric[case.dimension])}", bill)
        except (Failed, Transient) as failure:
            verdict = Missing(str(failure), verdict.reply if isinstance(verdict, Missing) else None)
        return _cleaned(verdict, case, model.secrets, bill.usd)

    return ask


def estimate_model(project: Project, judge: Judge, cases: Sequence[Case]) -> Estimate:
    shared = _instructions(project, judge)
    prompts = (_messages(shared(case.dimension, case.phrasing), case_blocks(case)) for case in cases)
    return estimate(project.config.judges[judge.name], f"judges.{judge.name}", prompts, _USUAL_REPLY_TOKENS)


def ask_function(project: Project, written: str, where: str, run: Run, *, computed: bool) -> Ask[Case]:
    function = run.function(written, where)
    secrets = Secrets()

    async def label(case: Case) -> _Verdict:
        dimension, output = project.config.rubric[case.dimension], case.output
        item = view_of(case.item, context=case.context, reference=case.item.reference, tool_calls=output.tool_calls)
        arguments = [item, output.text or "", *([] if computed else [case.dimension])]
        try:
            value, _ = await run.pacer.attempt(lambda: function(*arguments))
        except Failed as failure:
            return Missing(f"{written}: {failure}")
        found = None if value is None else spelled_label(dimension, value)
        if found is None:
            return Missing(f"{written} returned something other than {either(dimension.anchors)}", str(value))
        return found, None

    async def ask(case: Case) -> Answer:
        # A judge's function may call a model, at a cost that cannot be seen from here.
        return _cleaned(await label(case), case, secrets, 0.0 if computed else None)

    return ask


def _instructions(project: Project, judge: Judge) -> Callable[[str, Phrasing | None], str]:
    return cache(lambda name, phrasing: instructions(name, project.config.rubric[name], judge.prompt_text, phrasing))


def _messages(shared: str, data: str) -> Messages:
    return [{"role": "system", "content": shared}, {"role": "user", "content": data}]


def _cleaned(verdict: _Verdict, case: Case, secrets: Secrets, cost_usd: float | None) -> Answer:
    def clean(text: str | None) -> str | None:
        return text and Pseudonymiser(None, case.item.replaced).clean(secrets.hide(text))

    if isinstance(verdict, Missing):
        return Answer(Missing(clean(verdict.why) or "", clean(verdict.reply)), cost_usd)
    return Answer({"label": verdict[0], "reason": clean(verdict[1])}, cost_usd)
