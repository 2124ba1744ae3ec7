"""Gets a judgment for each case. An answer that is not an anchor's label is missing evidence, and never a score."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from evalpipe.calls.forecast import ENOUGH_CALLS
from evalpipe.calls.journal import Answer, open_journal
from evalpipe.calls.missing import Missing
from evalpipe.calls.runner import Call, Callee, run_calls, submitted, unanswered
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.dimensions import check_dimension
from evalpipe.config.callables import Limits
from evalpipe.config.rules import FAIL, PASS
from evalpipe.errors import EvalpipeError
from evalpipe.judging.askers import Prompter, Subject, function_judge, model_judge
from evalpipe.judging.case import Abstained, Case, Labelled
from evalpipe.judging.judge import Judge, judgment_keys
from evalpipe.judging.run.model_guard import ModelGuard
from evalpipe.labels.label_table import TableLabel, require_same_label
from evalpipe.labels.run.label_tables import read_labels
from evalpipe.store.workspace import Workspace
from evalpipe.systems.view import view_of


def judge_cases(
    workspace: Workspace,
    judge: Judge,
    cases: Sequence[Case],
    call_usage: CallUsage,
    keep: Callable[[dict[str, Labelled]], None] = lambda _: None,
) -> list[Labelled | Missing]:
    """Return each case's judgment, in order. Computed dimensions and recorded labels are not counted as calls.

    `keep` is called from time to time with the judge's labels so far, by judgment key.
    """

    if not call_usage.batch:
        require_none_in_batches(workspace, judge, cases)
    answers: dict[int, Answer] = {}
    for computed, indices in _by_labeller(judge, cases).items():
        chosen = [cases[index] for index in indices]
        if computed in judge.checked:
            given = _checked(workspace, chosen)
        elif computed:
            given = run_calls(workspace, _callee(workspace, judge, computed), _calls(judge, chosen), CallUsage())
        elif judge.kind == "recorded":
            given = list(_recorded(workspace, judge, chosen))
        else:
            given = _ask_judge(workspace, judge, _calls(judge, chosen), call_usage, keep)
        answers.update(zip(indices, given, strict=True))
    return [_judgment(workspace, case, answers[index]) for index, case in enumerate(cases)]


def _checked(workspace: Workspace, cases: Sequence[Case]) -> list[Answer]:
    """Run one dimension's check on all the cases that share a system's prompt at once."""
    answers: dict[int, Answer] = {}
    for prompt in dict.fromkeys(case.system_prompt for case in cases):
        places = [place for place, case in enumerate(cases) if case.system_prompt == prompt]
        items, outputs = [cases[place].item for place in places], [cases[place].output for place in places]
        results = check_dimension(workspace, cases[0].dimension, items, outputs, prompt)
        for row, (place, passed) in enumerate(zip(places, results.passed, strict=True)):
            if passed is None:
                answers[place] = Answer(Abstained("the check found nothing to decide in this output"))
            elif row in results.item_lacks:
                answers[place] = Answer(Missing(results.detail(row)))
            else:
                label = {"label": PASS} if passed else {"label": FAIL, "reason": results.detail(row)}
                answers[place] = Answer(label, 0.0)
    return [answers[place] for place in range(len(cases))]


def _ask_judge(
    workspace: Workspace,
    judge: Judge,
    calls: list[Call[Case]],
    call_usage: CallUsage,
    keep: Callable[[dict[str, Labelled]], None],
) -> list[Answer]:
    """Make the calls. Journalled answers are held to the judge's model too, as another machine may have set it."""
    callee, guard = _callee(workspace, judge, batch=call_usage.batch), ModelGuard(workspace, judge.name, judge.served)
    guarded = replace(callee, prepare=lambda run: guard.around(callee.prepare(run), run.pacer))

    def keep_labels(so_far: dict[int, Answer]) -> None:
        for_calls = ((calls[index], guard.admit(answer)) for index, answer in so_far.items())
        judgments = {call.key: _judgment(workspace, call.request, answer) for call, answer in for_calls}
        keep({key: judgment for key, judgment in judgments.items() if isinstance(judgment, Labelled)})

    try:
        return [guard.admit(answer) for answer in run_calls(workspace, guarded, calls, call_usage, keep_labels)]
    finally:
        guard.record()


def estimate_judging(
    workspace: Workspace,
    judge: Judge,
    cases: Sequence[Case],
    paid: Sequence[tuple[Case, float]] = (),
    *,
    batch: bool = False,
) -> Estimate:
    """Estimate what `judge_cases` would still pay for.

    `paid` has stored judgments' costs, used if there is no journal.
    """
    if judge.kind == "recorded":
        return Estimate()
    calls = unanswered(workspace, _calls(judge, [case for case in cases if case.dimension not in judge.computed]))
    if batch:
        sent = submitted(workspace, calls)
        calls = [call for call in calls if call.key not in sent]
    if not calls:
        return Estimate()
    forecast = _callee(workspace, judge, batch=batch).cost_of([call.request for call in calls])
    if forecast.guessed and forecast.cost_usd and len(paid) >= ENOUGH_CALLS:
        foreseen = _callee(workspace, judge).cost_of([case for case, _ in paid])
        ratio = sum(cost for _, cost in paid) / (foreseen.cost_usd or math.inf)
        # Far lower costs may be a batch's, or those of another price.
        if ratio > 0.7:
            return Estimate(forecast.calls, forecast.cost_usd * ratio)
    return forecast


def require_none_in_batches(workspace: Workspace, judge: Judge, cases: Sequence[Case]) -> None:
    """Raise if a provider's batch holds some of these calls. It has been paid for, and may take a day to return."""
    if (
        judge.kind == "model"
        and _has_batches(workspace)
        and (sent := submitted(workspace, unanswered(workspace, _calls(judge, cases))))
    ):
        raise EvalpipeError(
            f"A batch with the provider holds {len(sent):,} of these calls, which would be paid for twice. "
            f"Collect them with `evalpipe backfill {judge.name} --batch`, and run this again. "
            "To go on sooner, first cancel the batch at the provider."
        )


def _has_batches(workspace: Workspace) -> bool:
    with open_journal(workspace) as journal:
        return not journal.ledger.is_empty()


def _by_labeller(judge: Judge, cases: Sequence[Case]) -> dict[str | None, list[int]]:
    """Return the indices of each computed dimension's cases, and under None those that the judge labels."""
    indices: dict[str | None, list[int]] = {}
    for index, case in enumerate(cases):
        indices.setdefault(case.dimension if case.dimension in judge.computed else None, []).append(index)
    return indices


def _calls(judge: Judge, cases: Sequence[Case]) -> list[Call[Case]]:
    key_of = judgment_keys(judge)
    return [Call(key_of(case), case.item.item_id, case, case.may_be_sealed) for case in cases]


def _callee(workspace: Workspace, judge: Judge, computed: str | None = None, *, batch: bool = False) -> Callee[Case]:
    """Return the function of a `computed` dimension, or else the judge's function or model."""
    rubric = workspace.config.rubric

    def subject_of(case: Case) -> Subject:
        return rubric[case.dimension], case.item

    def arguments_of(case: Case) -> list[object]:
        item, output = case.item, case.output
        view = view_of(
            item,
            context=case.context,
            reference=item.reference,
            tool_calls=output.tool_calls,
            trajectory=output.trajectory,
        )
        return [view, output.text or "", *([] if computed else [case.dimension])]

    if computed:
        function = rubric[computed].python or ""
        return function_judge(workspace, function, f"rubric.{computed}", Limits(), arguments_of, subject_of, 0.0)
    if (config := workspace.config.judges[judge.name]).python:
        return function_judge(workspace, config.python, f"judges.{judge.name}", config, arguments_of, subject_of)
    prompter = Prompter(workspace, judge)
    return model_judge(workspace, judge, prompter, prompter.opening, subject_of, batch=batch)


def recorded_labels(workspace: Workspace, judge: Judge) -> dict[tuple[str, str, str], TableLabel]:
    """Return a recorded judge's labels, by the id of an item or request, the system's name and the dimension."""
    table = workspace.config.judges[judge.name].recorded
    assert table is not None
    return {(label.id, label.system, label.dimension): label for label in read_labels(workspace, table)}


def _recorded(workspace: Workspace, judge: Judge, cases: Sequence[Case]) -> Iterator[Answer]:
    labels = recorded_labels(workspace, judge)
    for case in cases:
        keys = [
            (known_id or "", case.system_name, case.dimension) for known_id in (case.item.item_id, case.item.request_id)
        ]
        if matches := [labels[key] for key in keys if key in labels]:
            require_same_label(matches[0], matches[-1])
            yield Answer({"label": matches[0].label})
        else:
            yield Answer(
                Missing(f"the recorded labels have none for this item, {case.system_name} and {case.dimension}")
            )


def _judgment(workspace: Workspace, case: Case, answer: Answer) -> Labelled | Missing:
    if isinstance(answer.value, Missing):
        return answer.value
    label = answer.value["label"]
    score = workspace.config.rubric[case.dimension].score(label)
    return Labelled(label, score, answer.value.get("reason"), answer.cost_usd, answer.value.get("model"))
