"""Which upstream columns each table's columns are made from."""

from collections.abc import Iterable

from evalpipe.store.contracts import contract, tables

# These mean the same in every table, so each comes from whichever upstream table has it.
_KEYS = ("set_version", "system_id", "judge_version", "item_id", "request_id", "stratum")
_DERIVED = {
    "strata.stratum": "traffic.attributes",
    "strata.requests": "traffic.attributes traffic.timestamp",
    "strata.weight": "traffic.attributes traffic.timestamp",
    "items.input": "traffic.file traffic.line",
    "items.context": "traffic.file traffic.line",
    "items.reference": "traffic.file traffic.line",
    "items.tools": "traffic.file traffic.line",
    "items.tool_results": "traffic.file traffic.line",
    "items.media": "traffic.file traffic.line",
    "items.attributes": "traffic.attributes",
    "items.weight": "strata.weight traffic.input_digest",
    "items.release_weight": "strata.weight traffic.input_digest",
    "reserve_items.item_id": "traffic.request_id",
    "reserve_items.request_id": "traffic.request_id",
    "reserve_items.place": "traffic.request_id",
    "reserve_items.input": "traffic.file traffic.line",
    "reserve_items.context": "traffic.file traffic.line",
    "reserve_items.reference": "traffic.file traffic.line",
    "reserve_items.tools": "traffic.file traffic.line",
    "reserve_items.tool_results": "traffic.file traffic.line",
    "reserve_items.media": "traffic.file traffic.line",
    "reserve_items.attributes": "traffic.attributes",
    "outputs.output": "items.input items.context items.attributes systems.system_id",
    "check_results.passed": "outputs.output outputs.error outputs.leaks",
    "check_results.detail": "outputs.output outputs.error outputs.leaks",
    "scores.label": "outputs.output outputs.context outputs.tool_calls outputs.trajectory judges.dimension_versions",
    "scores.score": "outputs.output outputs.context outputs.tool_calls outputs.trajectory judges.dimension_versions",
    "scores.reason": "outputs.output outputs.context outputs.tool_calls outputs.trajectory judges.dimension_versions",
    "decisions.verdict": "scores.score check_results.passed qualifications.qualified",
    "decisions.candidate_id": "scores.system_id",
    "decisions.baseline_id": "scores.system_id",
}


def sources(table: str, column: str, upstream: Iterable[str]) -> list[tuple[str, str]]:
    """The columns that this one is made from, each as its table and its name.

    >>> sources("check_results", "item_id", ["outputs"])
    [('outputs', 'item_id')]
    """
    if written := _DERIVED.get(f"{table}.{column}"):
        return [(source, name) for source, _, name in (qualified.partition(".") for qualified in written.split())]
    stored = (source for source in upstream if column in _KEYS and source in tables())
    return [(source, column) for source in stored if column in contract(source).schema]
