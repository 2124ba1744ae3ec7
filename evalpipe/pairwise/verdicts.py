"""Matchups in, choices out, from a model, a function or a table. Whatever is not a choice is missing evidence."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from evalpipe.calls.journal import Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.model import Model
from evalpipe.calls.prompt_cache import PromptPrefix
from evalpipe.calls.runner import Ask, Call, Callee, Run, run_calls, unanswered
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.judging.askers import Prompt, cleaned_answer, consult_function, consult_model, estimate_model
from evalpipe.judging.judge import Judge
from evalpipe.pairwise.matchup import CHOICES, Matchup, instructions
from evalpipe.pairwise.recorded import Recorded, once_each, read_recorded
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.systems.view import view_of

Calls = Sequence[Call[Matchup]]


def judge_matchups(
    project: Project, judge: Judge, systems: tuple[str, str], calls: Calls, call_usage: CallUsage
) -> list[Answer]:
    """Each matchup's answer, in order, whose `label` is the choice. Recorded verdicts are not counted as calls."""
    if judge.kind == "recorded":
        return list(_looked_up(project, judge, systems, [call.request for call in calls]))
    prepare = partial(_ask_function if judge.kind == "python" else _ask_model, project, judge)
    estimate = None if judge.kind == "python" else partial(_estimate_model, project, judge)
    callee = Callee(
        "judge",
        f"judges.{judge.name}",
        project.config.judges[judge.name],
        prepare,
        estimate,
        partial(_opening, project, judge),
    )
    return run_calls(project, callee, calls, call_usage)


def estimate_matchups(project: Project, judge: Judge, calls: Calls) -> Estimate:
    """What `judge_matchups` would still have to pay for."""
    pending = [] if judge.kind == "recorded" else unanswered(project, calls)
    if not pending:
        return Estimate()
    if judge.kind == "python":
        return Estimate(len(pending), None)
    return _estimate_model(project, judge, [call.request for call in pending])


def _estimate_model(project: Project, judge: Judge, matchups: Sequence[Matchup]) -> Estimate:
    return estimate_model(project, judge, partial(_prompt, project, judge), matchups)


def _prompt(project: Project, judge: Judge, matchup: Matchup) -> Prompt:
    return _opening(project, judge, matchup), matchup.blocks


def _opening(project: Project, judge: Judge, matchup: Matchup) -> PromptPrefix:
    name = matchup.first.dimension
    return PromptPrefix(sys.intern(instructions(name, project.config.rubric[name], judge.prompt_text)))


def _ask_model(project: Project, judge: Judge, run: Run) -> Ask[Matchup]:
    model = Model(run, project.config.judges[judge.name], f"judges.{judge.name}")
    rules = PrivacyRules.of(project)
    return lambda matchup: consult_model(model, _prompt(project, judge, matchup), CHOICES, matchup.first.item, rules)


def _ask_function(project: Project, judge: Judge, run: Run) -> Ask[Matchup]:
    written = project.config.judges[judge.name].python or ""
    function, rules, secrets = run.function(written, f"judges.{judge.name}"), PrivacyRules.of(project), Secrets()

    async def ask(matchup: Matchup) -> Answer:
        cases, item = (matchup.first, matchup.second), matchup.first.item
        contexts, tool_calls = [case.context for case in cases], [case.output.tool_calls for case in cases]
        view = view_of(item, reference=item.reference, contexts=contexts, tool_calls=tool_calls)
        arguments = [view, *(case.output.text or "" for case in cases), matchup.first.dimension]
        verdict = await consult_function(run, lambda: function(*arguments), written, CHOICES)
        return cleaned_answer(verdict, item, rules, secrets, None)

    return ask


def _looked_up(project: Project, judge: Judge, systems: tuple[str, str], matchups: list[Matchup]) -> Iterator[Answer]:
    table = project.config.judges[judge.name].recorded
    assert table is not None
    items = {one.first.item.request_id: one.first.item.item_id for one in matchups}
    judged = [name for name in project.config.rubric if name not in judge.computed]
    verdicts = once_each(
        [
            replace(one, id=items.get(one.id, one.id), dimension=_dimension_of(one, judged))
            for one in read_recorded(project, table, systems, judge.name)
        ]
    )
    for case in (matchup.first for matchup in matchups):
        found = verdicts.get((case.item.item_id, case.dimension, case.system_name))
        if found and found.choice:
            yield Answer({"label": found.choice})
        else:
            lack = "no readable verdict" if found else "no row with the id of the item or of its request"
            yield Answer(Missing(f"the recorded verdicts have {lack}, for {case.dimension}"))


def _dimension_of(verdict: Recorded, judged: list[str]) -> str:
    if verdict.dimension is None and len(judged) > 1:
        raise EvalpipeError(f"{verdict.where} has no dimension. Add that column, with {either(judged)}.")
    name = verdict.dimension or judged[0]
    if name not in judged:
        raise EvalpipeError(f'{verdict.where}: "{name[:60]}" is not a judged dimension. {suggest(name, judged)}')
    return name
