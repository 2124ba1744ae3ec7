"""Works out what one rater is asked on a sheet, from the labels as they are now."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from evalpipe.config.rules import Dimension
from evalpipe.display.html import judged
from evalpipe.labelling.page_state import ShownOutput
from evalpipe.labelling.run import label_sheets
from evalpipe.labels.agreement import disagreements
from evalpipe.labels.raters import GOLD
from evalpipe.labels.run.labelled_outputs import Key
from evalpipe.labels.run.labels import human_labels
from evalpipe.store.workspace import Workspace


@dataclass(frozen=True)
class PageRow:
    shown: ShownOutput
    ids: dict[str, str]
    """The sheet, item and system that an answer about it is stored with. The rater is never sent the last two."""

    @property
    def output(self) -> Key:
        return self.ids["item_id"], self.ids["system_id"]


def rows_of(
    workspace: Workspace, sheet: str, rubric: Mapping[str, Dimension], rater: str, given: pl.DataFrame
) -> Iterator[PageRow]:
    """Yield the sheet's rows, without the questions that the rater has answered in a file or on another sheet.

    `given` has the rater's own labels and answers, as `by_source` gives them. An adjudicator is asked only where the
    raters differ now, or where a gold label was given on this sheet and so can still be changed.
    """
    drawn = workspace.store.read("label_sheets", sheet).drop_nulls("id")
    question = ["item_id", "system_id", "dimension"]
    here = set(given.filter(sheet=sheet)[question].rows())
    done = set(given.filter(pl.col("label").is_not_null() | pl.col("final"))[question].rows()) - here
    in_files = {tuple(key): label for *key, label in given.drop_nulls("file")[*question, "label"].rows()}
    votes = _votes(human_labels(workspace, save=False)) if rater == GOLD else {}
    ids = {row["id"]: row for row in drawn["sheet", "id", "item_id", "system", "system_id"].to_dicts()}
    for row in label_sheets.in_order(label_sheets.sheet_rows(workspace, drawn, rubric, {}), rater):
        output = ids[row.id]["item_id"], ids[row.id]["system_id"]
        split = votes.get(output, {})
        wanted = [name for name in rubric if name in split or (*output, name) in here] if rater == GOLD else row.asked
        asked = [name for name in rubric if name in wanted and (*output, name) not in done]
        in_file = {name: in_files[*output, name] for name in asked if (*output, name) in in_files}
        if asked or not rubric:
            yield PageRow(ShownOutput(row.id, judged(row.case), asked, split, in_file), ids[row.id])


def _votes(labels: pl.DataFrame) -> dict[Key, dict[str, dict[str, int]]]:
    """Count the raters' labels by output and dimension, where they differ."""
    votes: dict[Key, dict[str, dict[str, int]]] = {}
    for (name,), of_dimension in labels.group_by("dimension"):
        for item_id, system_id, given in disagreements(of_dimension)["item_id", "system_id", "label"].rows():
            votes.setdefault((item_id, system_id), {})[name] = Counter(sorted(given))
    return votes
