"""Reads people's labels from the store, each with the output and the wording that it was given for."""

import polars as pl

from evalpipe.identity import digest
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.raters import FIRST_SPELLING, PERSON
from evalpipe.labels.run import label_files, page_answers
from evalpipe.labels.run.page_answers import SUBJECT
from evalpipe.store.store import frame
from evalpipe.store.workspace import Workspace
from evalpipe.wording import counted


def human_labels(workspace: Workspace, *, save: bool = True) -> pl.DataFrame:
    """Return the labels for the rubric's current wording: one row per item_id, system_id, dimension and rater.

    `label` is an anchor's label, and the rater `gold` is the adjudicated one. They come from the labelling page and
    from label files; those that have changed are read first, and stored if `save`.

    Where `is_open` is false the label is on a logged request that is not an open item. Its `item_id` is then no id of
    the task set, sealed or not, and its text and its single judgments must never be shown. `id` and `system` are as
    the rater wrote them.
    """
    current = [wording_of(name, dimension) for name, dimension in workspace.config.rubric.items()]
    return all_labels(workspace, save=save).filter(pl.col("wording").is_in(current))


def all_labels(workspace: Workspace, *, save: bool = True) -> pl.DataFrame:
    """Return the same rows as `human_labels`, for every `wording` that there has been."""
    rows = by_source(workspace, save=save)
    on_page = rows.filter(pl.col("file").is_null())
    overruled = on_page.select(*SUBJECT, label="overrules")
    in_files = rows.drop_nulls("file").join(overruled, on=[*SUBJECT, "label"], how="anti", maintain_order="left")
    # Once a rater has seen the judges' verdicts, nothing that they say later counts, in whatever way it comes.
    final = on_page.filter("final").sort("recorded_at", descending=True)
    standing = pl.concat([in_files, on_page.drop_nulls("label"), final])
    standing = standing.unique(SUBJECT, keep="last", maintain_order=True).drop_nulls("label")
    return standing.select("item_id", "system_id", "dimension", "rater", "label", "wording", "is_open", "id", "system")


def late_label_notes(workspace: Workspace) -> list[str]:
    """Say of each file that it has labels which do not count, as their rater had seen the judges' verdicts."""
    rows = by_source(workspace, save=False)
    final = rows.filter("final").select(*SUBJECT, final_label="label")
    late = rows.drop_nulls("file").join(final, on=SUBJECT).filter(pl.col("label").ne_missing(pl.col("final_label")))
    return [
        f"{file}: {counted(count, 'label')} came after the rater had seen the judges' verdicts on that output, "
        "and the answer that they had given before counts."
        for file, count in late.group_by("file").len().sort("file").rows()
    ]


def by_source(workspace: Workspace, *, save: bool) -> pl.DataFrame:
    """Return the files' labels, and then the page's answers, which have no `file`. A rater's two may differ."""
    if save := save and label_files.may_be_stored():
        label_files.run(workspace)
    pending = [] if save else label_files.read(workspace)
    store = workspace.store
    last = label_files.last_readings(workspace).filter(~pl.col("file").is_in([reading.file for reading in pending]))
    rows = last.select("reading").join(store.read("labels"), on="reading", maintain_order="left_right")
    unsaved = (frame("labels", reading.rows) for reading in pending)
    rows = pl.concat([rows, *unsaved, page_answers.standing(workspace)], how="diagonal")
    # A request may have been labelled first, and drawn into a set afterwards.
    requests = rows.filter(pl.col("item_id").is_null())["id"].unique().to_list()
    items = {item.request_id: key for key, item in label_files.open_items(workspace).items()} if requests else {}
    ids = {request: items.get(request) or outside_id(request) for request in requests}
    return rows.with_columns(
        PERSON,
        rater=FIRST_SPELLING,
        wording=pl.col("wording").replace(_reversed_wordings(workspace)),
        is_open=pl.col("item_id").is_not_null()
        | pl.col("id").is_in([request for request in requests if request in items]),
        item_id=pl.coalesce("item_id", pl.col("id").replace(ids)),
    )


def _reversed_wordings(workspace: Workspace) -> dict[str, str]:
    """Map each wording with its anchors reversed to the current one. A rater's choice means the same in both."""
    wordings = {}
    for name, dimension in workspace.config.anchored.items():
        reverse = dimension.model_copy(update={"anchors": dict(reversed(dimension.anchors.items()))})
        wordings[wording_of(name, reverse)] = wording_of(name, dimension)
    return wordings


def outside_id(request_id: str) -> str:
    """Return the id for a request that is not an open item. Its id as an item would tell whether it is sealed."""
    return digest("request", request_id)


def inclusion_probabilities(workspace: Workspace, system_id: str) -> dict[str, float]:
    """Return by item id the chance that this system's output had of being on a sample sheet for the current wording.

    Sheets are enriched with likely failures, so weigh a labelled output by one over this. Every output that could
    have been drawn is here, drawn or not. One that is labelled and was never drawn (`drawn_items`) was chosen by
    someone else, by an unknown rule. Sheets for adjudication and review are no samples, and do not count.

    For one sheet the figure is exact. Several are combined as independent draws, which is close while they hold a
    small part of the outputs.
    """
    missed = _samples(workspace, system_id).group_by("item_id").agg((1 - pl.col("probability")).product())
    return {item_id: 1 - chance for item_id, chance in missed.rows()}


def drawn_items(workspace: Workspace, system_id: str) -> set[str]:
    """Return the items whose output by this system was on one of the sheets that `inclusion_probabilities` covers."""
    return set(_samples(workspace, system_id).drop_nulls("id")["item_id"])


def chances_of_drawn(workspace: Workspace, system_id: str) -> dict[str, float]:
    """Return `inclusion_probabilities` for the outputs that were drawn."""
    drawn = drawn_items(workspace, system_id)
    return {key: chance for key, chance in inclusion_probabilities(workspace, system_id).items() if key in drawn}


def _samples(workspace: Workspace, system_id: str) -> pl.DataFrame:
    current = [wording_of(name, dimension) for name, dimension in workspace.config.rubric.items()]
    is_sample = (pl.col("system_id") == system_id) & (pl.col("purpose") == "sample")
    return workspace.store.read("label_sheets", where=is_sample & pl.col("wordings").str.contains_any(current))
