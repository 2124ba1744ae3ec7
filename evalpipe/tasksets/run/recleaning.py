"""Applies today's privacy rules to stored text, so that a rule also protects what was stored before it was added.

Items and the rows about them come through here whenever they are read, and `evalpipe clean` stores the same result.
Text that no added rule touches comes back as it was, so that nothing is paid for again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.coverage import AddedRules, Coverage
from evalpipe.privacy.json_text import texts_in
from evalpipe.privacy.leak import Leak
from evalpipe.privacy.pseudonym_forms import kind_of
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.quoted_examples import EXAMPLE
from evalpipe.privacy.run.key import key_if_here
from evalpipe.store.store import frame, records
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output, cleaned
from evalpipe.tasksets.pseudonymising import cleaned_item
from evalpipe.tasksets.records import VersionRecord

QUOTING = ("reason", "reply", "detail", "note")
"""The columns in which a judge, a check or a rater may quote the row's item or its output."""
_OUTPUT_PARTS = ("context", "tool_calls", "trajectory", "error")
# Without the project's key, digests still tie an item's new pseudonyms to its outputs. They are never stored.
_STAND_IN_KEY = b"in memory only"


@dataclass(frozen=True)
class Recleaner:
    workspace: Workspace

    @property
    def has_work(self) -> bool:
        return bool(self.rules.patterns or self.rules.sought or self.has_new_names)

    @cached_property
    def rules(self) -> AddedRules:
        present = Coverage.of(self.workspace)
        earlier = (version.privacy for version in self._versions if version.privacy)
        return AddedRules.seeking(
            self.workspace, (kind for coverage in earlier for kind in present.kinds_added_to(coverage))
        )

    @cached_property
    def has_new_names(self) -> bool:
        """Whether `privacy.names` may list a field that it did not list when an item was drawn."""
        names = set(Coverage.of(self.workspace).names)
        if not (names and self.workspace.config.logs):
            return False
        added = any(version.privacy and names - set(version.privacy.names) for version in self._versions)
        unrecorded = {version.traffic_read.mapping for version in self._versions if not version.privacy}
        if not (added or unrecorded):
            return False
        from evalpipe.tasksets.run.logged_names import logs_are_here
        from evalpipe.traffic.mapping import LogMapping

        is_readable = logs_are_here(self.workspace)
        if added and not is_readable:
            raise EvalpipeError(
                "privacy.names has gained a field since the task set was drawn, and the logs that hold its names are "
                "not here. Run `evalpipe clean` where they are, or take the field out."
            )
        # A version with no record of its rules still tells whether its logs were read under other settings.
        return added or (is_readable and unrecorded != {LogMapping.of(self.workspace).version})

    def items(self, items: list[Item]) -> list[Item]:
        """Clean the items. Each keeps its id, and so its outputs and its labels."""
        if not self.workspace.config.privacy.media:
            items = [replace(item, media=None) if item.media else item for item in items]
        if not self.has_work:
            return items
        names: Mapping[str, list[str] | None] = {}
        if self.has_new_names:
            from evalpipe.tasksets.run.logged_names import names_of

            logged = (item for item in items if not (item.is_beside_traffic or item.is_case))
            names = names_of(self.workspace, {item.request_id for item in logged if item.request_id})
        return [self._item(item, names.get(item.request_id or "") or ()) for item in items]

    def rows(self, table: str, rows: pl.DataFrame, items: Sequence[Item]) -> pl.DataFrame:
        """Clean a table's rows about these items, which must have been cleaned already."""
        quoting = [name for name in QUOTING if name in rows.columns]
        if rows.is_empty() or not ((quoting or table == "outputs") and self.has_work):
            return rows
        by_id, stored = {item.item_id: item for item in items}, records(table, rows)
        clean = []
        for row in stored:
            item = by_id.get(row["item_id"]) or Item(row["item_id"], "")
            parts = {name: self.text(row[name], item) for name in quoting}
            clean.append(row | (self._output_columns(row, item) if table == "outputs" else parts))
        return rows if clean == stored else frame(table, clean)

    def output(self, output: Output, item: Item) -> Output:
        """Clean an output. What a new pattern finds is a leak unless the item held it, and earlier leaks stay noted."""
        if not self._may_change(
            [output.text, output.tool_calls, output.trajectory, output.context, output.error], item
        ):
            return output
        clean = cleaned(output, item, self._key, rules=self.rules)
        by_value = {(leak.kind, leak.fingerprint): leak for leak in clean.leaks}
        # A value that was kept is noted as it is written.
        noted = [
            leak if kind_of(leak.pseudonym, self.rules.patterns) else by_value.get((leak.kind, leak.fingerprint), leak)
            for leak in output.leaks
        ]
        shown = {leak.pseudonym for leak in noted}
        new = [leak for leak in clean.leaks if leak.kind in self.rules.patterns and leak.pseudonym not in shown]
        return replace(clean, leaks=(*noted, *new))

    def text(self, value: Any, item: Item) -> Any:
        """Clean text or JSON that may quote the item."""
        if not self._may_change(value, item):
            return value
        seen = [item.input, item.context, dict(item.attributes)]
        return Pseudonymiser(self._key, item.replaced, rules=self.rules).clean(value, seen)

    def quotes(self, value: Any, items: Mapping[str, Item]) -> Any:
        """Clean the examples in a verdict or another stored result. Its names and figures stay."""
        if isinstance(value, list):
            return [self.quotes(inner, items) for inner in value]
        if isinstance(value, dict):
            if item := items.get(str(value.get("item_id"))):
                value = value | {name: self.text(value[name], item) for name in ("output", *QUOTING) if name in value}
            return {name: self.quotes(inner, items) for name, inner in value.items()}
        if isinstance(value, str) and (example := EXAMPLE.search(value)):
            item = items.get(example["item_id"]) or Item(example["item_id"], "")
            return value[: example.start("quote")] + self.text(example["quote"], item)
        return value

    def _item(self, item: Item, names: Sequence[str]) -> Item:
        if not (names or self.rules.sought or self._has_match(item.content)):
            return item
        by_word = self.rules.is_compared(item.reference, item.tool_results)
        return cleaned_item(item, self._key, names, self.rules, by_word=by_word)

    def _output_columns(self, row: Mapping[str, Any], item: Item) -> dict[str, Any]:
        leaks = tuple(Leak(*leak) for leak in row["leaks"])
        clean = self.output(Output(row["output"], **{name: row[name] for name in _OUTPUT_PARTS}, leaks=leaks), item)
        columns = {name: getattr(clean, name) for name in _OUTPUT_PARTS}
        return columns | {"output": clean.text, "leaks": [list(astuple(leak)) for leak in clean.leaks]}

    def _may_change(self, value: Any, item: Item) -> bool:
        """Tell whether cleaning could change the value.

        What a pattern found in the item may recur without matching it.
        """
        if not value:
            return False
        patterns = self.rules.patterns
        held = any(kind_of(pseudonym, patterns) in patterns for pseudonym in item.replaced.values())
        return bool(self.rules.sought or self.has_new_names or held or self._has_match(value))

    def _has_match(self, value: Any) -> bool:
        return any(next(self.rules.matches(text), None) for text, _ in texts_in(value))

    @cached_property
    def _versions(self) -> list[VersionRecord]:
        return [VersionRecord.from_row(row) for row in records("task_sets", self.workspace.store.read("task_sets"))]

    @cached_property
    def _key(self) -> bytes:
        return key_if_here(self.workspace) or _STAND_IN_KEY
