"""Gets a choice for each matchup from a model, a function or a table. Any other answer is missing evidence."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalpipe.calls.journal import Answer
from evalpipe.calls.missing import Missing
from evalpipe.calls.prompt_cache import PromptPrefix
from evalpipe.calls.runner import Call, Callee, run_calls, unanswered
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.judging.askers import Subject, function_judge, model_judge
from evalpipe.judging.judge import Judge
from evalpipe.pairwise.matchup import CHOICES, Matchup, instructions
from evalpipe.pairwise.run.recorded import Recorded, once_each, read_recorded
from evalpipe.store.workspace import Workspace
from evalpipe.systems.view import view_of

Calls = Sequence[Call[Matchup]]


def judge_matchups(
    workspace: Workspace, judge: Judge, systems: tuple[str, str], calls: Calls, call_usage: CallUsage
) -> list[Answer]:
    """Return each matchup's answer in order, with the choice as its `label`. Recorded verdicts are not calls."""
    if judge.kind == "recorded":
        return list(_looked_up(workspace, judge, systems, [call.request for call in calls]))
    return run_calls(workspace, _callee(workspace, judge), calls, call_usage)


def estimate_matchups(workspace: Workspace, judge: Judge, calls: Calls) -> Estimate:
    """Estimate what `judge_matchups` would still have to pay for."""
    pending = [] if judge.kind == "recorded" else unanswered(workspace, calls)
    return _callee(workspace, judge).cost_of([call.request for call in pending]) if pending else Estimate()


def _callee(workspace: Workspace, judge: Judge) -> Callee[Matchup]:
    def subject_of(matchup: Matchup) -> Subject:
        return CHOICES, matchup.first.item

    def prefix_of(matchup: Matchup) -> PromptPrefix:
        name = matchup.first.dimension
        return PromptPrefix(sys.intern(instructions(name, workspace.config.rubric[name], judge.prompt_text)))

    if (config := workspace.config.judges[judge.name]).python:
        return function_judge(workspace, config.python, f"judges.{judge.name}", config, _arguments, subject_of)
    return model_judge(workspace, judge, lambda matchup: (prefix_of(matchup), matchup.blocks), prefix_of, subject_of)


def _arguments(matchup: Matchup) -> list[object]:
    cases, item = (matchup.first, matchup.second), matchup.first.item
    contexts, tool_calls = [case.context for case in cases], [case.output.tool_calls for case in cases]
    view = view_of(
        item,
        reference=item.reference,
        contexts=contexts,
        tool_calls=tool_calls,
        trajectories=[case.output.trajectory for case in cases],
    )
    return [view, *(case.output.text or "" for case in cases), matchup.first.dimension]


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
