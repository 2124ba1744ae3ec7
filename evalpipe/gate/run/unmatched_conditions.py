"""A `when` that matches no item tests nothing. It is usually a slip, such as 'eng' where the logs say 'en'."""

from collections.abc import Iterator, Mapping, Sequence

from evalpipe.checks.conditions import applies
from evalpipe.checks.existing_values import existing_values
from evalpipe.checks.unmatched import unmatched_checks
from evalpipe.config.project import CONFIG_FILE
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Evidence
from evalpipe.judging.run.scores import ScoringBatch
from evalpipe.store.workspace import Workspace


def of_checks(workspace: Workspace, evidence: Evidence) -> Iterator[Reason]:
    given = {item.item_id: output for item, output in zip(evidence.items, evidence.outputs, strict=True) if output}
    for message in unmatched_checks(workspace, evidence.checks, evidence.items, given):
        yield Reason("missing", None, None, message)


def of_dimensions(baseline: ScoringBatch, candidate: ScoringBatch) -> Iterator[Reason]:
    rubric, items = candidate.trial.workspace.config.rubric, candidate.trial.task_set.items
    for name, before in baseline.applicable.items():
        if any(before):
            continue
        when, where = rubric[name].when, f"{CONFIG_FILE}, rubric.{name}.when"
        if rubric[name].check and (not when or any(applies(when, items, baseline.outputs, where))):
            why = "its check has nothing to decide in any output of the baseline. Make it one of the checks instead."
            yield Reason("missing", name, None, f"{name} compared nothing: {why}")
        elif when:
            yield Reason(
                "missing", name, None, _explained(name, when, existing_values(when, items), candidate.applicable)
            )


def _explained(name: str, when: str, values: str, for_candidate: Mapping[str, Sequence[bool]]) -> str:
    if any(for_candidate[name]):
        return (
            f'{name} compared nothing: its condition "{when}" matches no item with the baseline\'s context. '
            "Map the logged context in logs.fields.context, or name a baseline that returns its own with --baseline."
        )
    return (
        f'{name} compared nothing: its condition "{when}" matches no item. {values} '
        "Correct the condition, or remove the dimension."
    )
