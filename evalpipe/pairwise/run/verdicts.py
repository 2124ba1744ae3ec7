"""Gets a choice for each matchup from a model, a function or a table. Any other answer is missing evidence."""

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
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.judging.askers import Prompt, cleaned_answer, consult_function, consult_model, estimate_model
from evalpipe.judging.judge import Judge
from evalpipe.pairwise.matchup import CHOICES, Matchup, instructions
from evalpipe.pairwise.run.recorded import Recorded, once_each, read_recorded
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.workspace import Workspace
from evalpipe.systems.view import view_of

Calls = Sequence[Call[Matchup]]


def judge_matchups(
    workspace: Workspace, judge: Judge, systems: tuple[str, str], calls: Calls, call_usage: CallUsage
) -> list[Answer]:
    """Return each matchup's answer in order, with the choice as its `label`. Recorded verdicts are not calls."""
    if judge.kind == "recorded":
        return list(_looked_up(workspace, judge, systems, [call.request for call in calls]))
    prepare = partial(_ask_function if judge.kind == "python" else _ask_model, workspace, judge)
    estimate = None if judge.kind == "python" else partial(_estimate_model, workspace, judge)
    callee = Callee(
        "judge",
        f"judges.{judge.name}",
        workspace.config.judges[judge.name],
        prepare,
        estimate,
        partial(_prefix, workspace, judge),
    )
    return run_calls(workspace, callee, calls, call_usage)


def estimate_matchups(workspace: Workspace, judge: Judge, calls: Calls) -> Estimate:
    """Estimate what `judge_matchups` would still have to pay for."""
    pending = [] if judge.kind == "recorded" else unanswered(workspace, calls)
    if not pending:
        return Estimate()
    if judge.kind == "python":
        return Estimate(len(pending), None)
    return _estimate_model(workspace, judge, [call.request for call in pending])


def _estimate_model(workspace: Workspace, judge: Judge, matchups: Sequence[Matchup]) -> Estimate:
    return estimate_model(workspace, judge, partial(_prompt, workspace, judge), matchups)


def _prompt(workspace: Workspace, judge: Judge, matchup: Matchup) -> Prompt:
    return _prefix(workspace, judge, matchup), matchup.blocks


def _prefix(workspace: Workspace, judge: Judge, matchup: Matchup) -> PromptPrefix:
    name = matchup.first.dimension
    return PromptPrefix(sys.intern(instructions(name, workspace.config.rubric[name], judge.prompt_text)))


def _ask_model(workspace: Workspace, judge: Judge, run: Run) -> Ask[Matchup]:
    model = Model(run, workspace.config.judges[judge.name], f"judges.{judge.name}")
    rules = PrivacyRules.of(workspace)
    return lambda matchup: consult_model(model, _prompt(workspace, judge, matchup), CHOICES, matchup.first.item, rules)


def _ask_function(workspace: Workspace, judge: Judge, run: Run) -> Ask[Matchup]:
    written = workspace.config.judges[judge.name].python or ""
    function, rules, secrets = run.function(written, f"judges.{judge.name}"), PrivacyRules.of(workspace), Secrets()

    async def ask(matchup: Matchup) -> Answer:
        cases, item = (matchup.first, matchup.second), matchup.first.item
        contexts, tool_calls = [case.context for case in cases], [case.output.tool_calls for case in cases]
        view = view_of(item, reference=item.reference, contexts=contexts, tool_calls=tool_calls)
        arguments = [view, *(case.output.text or "" for case in cases), matchup.first.dimension]
        verdict = await consult_function(run, lambda: function(*arguments), written, CHOICES)
        return cleaned_answer(verdict, item, rules, secrets, None)

    return ask


def _looked_up(
    workspace: Workspace, judge: Judge, systems: tuple[str, str], matchups: list[Matchup]
) -> Iterator[Answer]:
    table = workspace.config.judges[judge.name].recorded
    assert table is not None
    items = {matchup.first.item.request_id: matchup.first.item.item_id for matchup in matchups}
    judged = [name for name in workspace.config.rubric if name not in judge.computed]
    verdicts = once_each(
        [
            replace(verdict, id=items.get(verdict.id, verdict.id), dimension=_dimension_of(verdict, judged))
            for verdict in read_recorded(workspace, table, systems, judge.name)
        ]
    )
    for case in (matchup.first for matchup in matchups):
        recorded = verdicts.get((case.item.item_id, case.dimension, case.system_name))
        if recorded and recorded.choice:
            yield Answer({"label": recorded.choice})
        else:
            lack = "no readable verdict" if recorded else "no row with the id of the item or of its request"
            yield Answer(Missing(f"the recorded verdicts have {lack}, for {case.dimension}"))


def _dimension_of(verdict: Recorded, judged: list[str]) -> str:
    if verdict.dimension is None and len(judged) > 1:
        raise EvalpipeError(f"{verdict.where} has no dimension. Add that column, with {either(judged)}.")
    name = verdict.dimension or judged[0]
    if name not in judged:
        raise EvalpipeError(f'{verdict.where}: "{name[:60]}" is not a judged dimension. {suggest(name, judged)}')
    return name
