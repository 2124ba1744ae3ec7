"""Measures how far the raters agree, on a project's labels or on any label files, and sets a judge beside them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.judging.lint import lint
from evalpipe.judging.qualification import MIN_ITEMS
from evalpipe.judging.results import (
    AgreementResult,
    DimensionAgreement,
    DimensionQualification,
    QualifyResult,
    WordingAgreement,
)
from evalpipe.judging.run.model_families import same_family_systems
from evalpipe.judging.run.qualification import JudgeQualification
from evalpipe.labels.agreement import Scale, labels_needed, measure
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.label_history import older_copy_note
from evalpipe.labels.label_table import TableLabel, anchored, is_blank, once_each, plain
from evalpipe.labels.raters import FIRST_SPELLING
from evalpipe.labels.run import label_files
from evalpipe.labels.run.label_tables import written_labels
from evalpipe.labels.run.labels import all_labels, late_label_notes
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import matching_files
from evalpipe.wording import counted

_MOST_LABELS = 20
"""A column with more distinct values is taken for text, unless it is asked for by name."""
_MOST_ASKED_FOR = 1000


def of_project(workspace: Workspace, only: Sequence[str] = ()) -> AgreementResult:
    """Measure the project's labels under each wording that a dimension has had."""
    rubric, min_kappa = workspace.config.anchored, workspace.config.gate.min_kappa
    labels, wordings = all_labels(workspace, save=False), label_files.wordings(workspace)
    _require_known(only, rubric)
    dimensions = {}
    for name in only or rubric:
        current, measured, history = wording_of(name, rubric[name]), {}, []
        for wording, (owner, dimension) in wordings.items():
            if owner == name and (len(given := labels.filter(wording=wording)) or wording == current):
                people = measured[wording] = measure(given, Scale.ranked(list(dimension.anchors)), min_kappa)
                figures = people.items, people.kappa, people.interval, people.agreed
                history.append(WordingAgreement(wording, dimension.question, wording == current, *figures))
        if not rubric[name].python or measured[current].items:
            needed = labels_needed(labels.filter(wording=current), MIN_ITEMS)
            dimensions[name] = DimensionAgreement(measured[current], history, needed)
    notes = [older_copy_note(file) for file in label_files.older_copies(workspace)] + late_label_notes(workspace)
    return AgreementResult(dimensions, min_kappa, lint(rubric), notes, in_project=True)


def with_judge(qualification: JudgeQualification) -> QualifyResult:
    """Set the judge's stored qualification beside the raters' agreement. Nothing is judged."""
    workspace, judge = qualification.workspace, qualification.judge
    people, dimensions = of_project(workspace, list(qualification.evidence)), {}
    for name, agreement in people.dimensions.items():
        if (report := qualification.report(name)) is None:
            raise EvalpipeError(f"The labels of {name} changed while {judge.name} was being measured. Run this again.")
        dimensions[name] = DimensionQualification(agreement, report, list(qualification.caveats(name)))
    notes = list(people.notes)
    if same_family := same_family_systems(workspace, judge):
        notes.append(
            f"{judge.name} is of the same model family as {either(same_family, 'and')}. However well it agrees with "
            "people, the gate will not let it decide alone on those: use a judge of another family, or add one as "
            "gate.second_judge."
        )
    return QualifyResult(
        judge=judge.described,
        qualified=all(dimension.judge.qualified for dimension in dimensions.values()),
        same_family=same_family,
        dimensions=dimensions,
        min_kappa=people.min_kappa,
        lint=people.lint,
        notes=notes,
        judgments=sum(dimension.judge.judgments for dimension in dimensions.values()),
        next=qualification.next_step([fault for dimension in dimensions.values() for fault in dimension.judge.faults]),
    )


def require_labels(workspace: Workspace) -> None:
    if not workspace.config.rubric:
        raise EvalpipeError(
            "There is no rubric. Add one, start one from notes with `evalpipe label --notes`, or name a label file, "
            "as in `evalpipe agreement labels.csv`."
        )
    if all_labels(workspace, save=False).is_empty():
        if files := label_files.present(workspace):
            raise EvalpipeError(f"There is no label yet in {either(files)}. Have the raters fill in their sheets.")
        raise EvalpipeError(
            f"There are no labels in {either(label_files.table_of(workspace).path)} or in the store. "
            "`evalpipe labels export` writes sheets for people to fill in, and `evalpipe label` serves a page."
        )


def of_files(
    workspace: Workspace, paths: Sequence[str], mapped: dict[str, str], only: Sequence[str]
) -> AgreementResult:
    """Measure label files without storing them. A dimension that the rubric has is held to its anchors."""
    rubric, min_kappa = workspace.config.rubric, workspace.config.gate.min_kappa
    by_dimension: dict[str, list[TableLabel]] = {}
    for label in _written(workspace, paths, mapped):
        by_dimension.setdefault(label.dimension, []).append(label)
    if not by_dimension:
        raise EvalpipeError(f"{either(paths, 'and')}: no row has a label yet. Fill some in.")
    _require_known(only, by_dimension)
    dimensions, skipped = {}, []
    for name in only or by_dimension:
        if name in rubric:
            labels = once_each(filter(None, (anchored(label, rubric[name]) for label in by_dimension[name])))
            scale = Scale.ranked(list(rubric[name].anchors))
        else:
            labels = _plain(by_dimension[name])
            scale = Scale.guessed(list({label.label for label in labels}))
            if not 0 < len(scale.labels) <= (_MOST_ASKED_FOR if only else _MOST_LABELS):
                skipped.append(f"{name} ({counted(len(scale.labels), 'distinct value')})")
                continue
            _refuse_strays(labels, scale)
            labels = once_each(labels)
        given = _frame(labels)
        dimensions[name] = DimensionAgreement(measure(given, scale, min_kappa), None, labels_needed(given, MIN_ITEMS))
    left_out = f"Not taken for labels: {either(skipped, 'and')}.{'' if only else ' --dimension NAME asks for one.'}"
    if not dimensions:
        raise EvalpipeError(left_out)
    notes = [left_out] if skipped else []
    return AgreementResult(dimensions, min_kappa, [], notes, in_project=False)


def _written(workspace: Workspace, paths: Sequence[str], mapped: dict[str, str]) -> Iterator[TableLabel]:
    if absent := [path for path in paths if not matching_files(workspace, [path])]:
        raise EvalpipeError(f'No file matches "{absent[0]}". Give the path of a table of labels.')
    for file in matching_files(workspace, paths):
        beside = replace(workspace, root=file.parent)
        try:
            yield from written_labels(workspace if file.is_relative_to(workspace.root) else beside, file, mapped, None)
        except EvalpipeError as error:
            # There is no evalpipe.yaml here to set a field in.
            message = re.sub(r"Set fields\.(\S+) to the column", r"Pass --field \1=COLUMN for the column", str(error))
            raise EvalpipeError(message) from None


def _plain(labels: list[TableLabel]) -> list[TableLabel]:
    spelling = cache(lambda written: None if is_blank(written) else plain(written))
    return [
        label if text == label.label else replace(label, label=text)
        for label in labels
        if (text := spelling(label.label))
    ]


def _refuse_strays(labels: list[TableLabel], scale: Scale) -> None:
    """Raise for a stray word among numbers, which would make the scale unordered and change every figure."""
    words = {text for text in scale.labels if Scale.guessed([text]).positions is None}
    strays = [label for label in labels if label.label in words]
    if strays and len(strays) < len(labels) / 2:
        raise EvalpipeError(
            f'{strays[0].where}: "{strays[0].label[:60]}" is not a number, as the other labels of '
            f"{strays[0].dimension} are. Correct it, or leave the cell empty."
        )


def _frame(labels: list[TableLabel]) -> pl.DataFrame:
    names = ("id", "system", "round", "rater", "label")
    columns = {name: [getattr(label, name) for label in labels] for name in names}
    rows = pl.DataFrame(columns, dict.fromkeys(names, pl.String))
    return rows.with_columns(FIRST_SPELLING, item_id="id", system_id=pl.concat_str("system", "round", separator="\n"))


def _require_known(only: Sequence[str], dimensions: Mapping[str, object]) -> None:
    for name in only:
        if name not in dimensions:
            raise EvalpipeError(f'There is no dimension "{name}". {suggest(name, dimensions)}')
