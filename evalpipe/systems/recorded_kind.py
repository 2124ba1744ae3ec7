"""A system whose outputs are in a file already."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evalpipe.calls.failures import Failed, Transient
from evalpipe.calls.model import Bill
from evalpipe.calls.runner import Run
from evalpipe.calls.secrets import Secrets
from evalpipe.calls.usage import Estimate
from evalpipe.conversations.json_text import nested
from evalpipe.errors import EvalpipeError
from evalpipe.systems.kind import Answerer, Kind
from evalpipe.systems.placeholders import without_placeholder
from evalpipe.systems.replies import amount, from_fields
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.traffic.run.tables import read_rows
from evalpipe.traffic.spellings import AMBIGUOUS
from evalpipe.traffic.tables import Row

_OPTIONAL = {
    **dict.fromkeys(("context", "tool_calls"), "if(stated({text}) is null, null, {text})"),
    **dict.fromkeys(("latency_ms", "cost_usd", "finish_reason"), "stated({text})"),
    "error": "if(is_error({text}), trim({text}), null)",
}
"""Each optional column, with SQL that reads it as a log's column is read."""


class RecordedKind(Kind):
    def request(self, item: Item) -> list[str]:
        return [item.item_id, item.request_id or item.item_id]

    def prepare(self, run: Run) -> tuple[Answerer, Secrets]:
        assert self.config.recorded is not None
        rows: dict[str, tuple[str, Output]] = {}
        for row in read_rows(self.workspace, self.config.recorded, ["id", "output"], list(_OPTIONAL), _OPTIONAL):
            if not (row_id := row.values["id"]):
                raise EvalpipeError(f"{row.where} has no id. Give it the id of an item or of a logged request.")
            located = (row.where, _output(row))
            _require_same_output(rows.setdefault(row_id, located), located, row_id)

        async def answer(_item: Item, ids: list[str], _: Bill) -> Output:
            matches = [rows[known_id] for known_id in ids if known_id in rows]
            if not matches:
                raise Transient("the recorded outputs have no row with this item's id or its request's")
            _require_same_output(matches[0], matches[-1], ids[0])
            return matches[0][1]

        return answer, Secrets()

    def estimate(self, requests: Sequence[Any], like: Sequence[Output]) -> Estimate:
        return Estimate()


def _require_same_output(first: tuple[str, Output], second: tuple[str, Output], row_id: str) -> None:
    if first[1] != second[1]:
        raise EvalpipeError(f'{first[0]} and {second[0]} give different outputs for "{row_id}". Remove one.')


def _output(row: Row) -> Output:
    values = row.values
    try:
        fields = {
            "output": values["output"],
            **{name: nested(values[name] or None) for name in ("context", "tool_calls")},
        }
        output = from_fields(fields | {"finish_reason": values["finish_reason"]})
    except Failed as failure:
        raise EvalpipeError(f"{row.where}: {failure}. Correct it, or leave it empty.") from None
    return replace(
        without_placeholder(output),
        error=values["error"] or output.error,
        latency_ms=_number(row, "latency_ms"),
        cost_usd=_number(row, "cost_usd"),
    )


def _number(row: Row, column: str) -> float | None:
    written = row.values[column]
    number = amount(written)
    if written and written.endswith(AMBIGUOUS):
        raise EvalpipeError(
            f"{row.where}: {column} could have decimals or thousands after its comma or point. "
            "Save it without grouping."
        )
    if written and number is None:
        # In a row whose cells have slipped, this one holds a piece of the output, with its real names.
        quoted = "text" if any(map(str.isalpha, written)) else f'"{written[:8]}"'
        raise EvalpipeError(f"{row.where}: {column} is {quoted}. Give a number from 0 up, or leave it empty.")
    return number
