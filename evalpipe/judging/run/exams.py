"""Reads what an exam depends on: the earlier sittings, and every text that the judge has been given."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from evalpipe.calls.modules import function_files
from evalpipe.calls.named_files.finding import inputs_of
from evalpipe.errors import EvalpipeError
from evalpipe.judging.example import Example
from evalpipe.judging.judge import Judge
from evalpipe.judging.memorised import MemoryFinder
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.sittings import SeenOutput, Sitting
from evalpipe.labels.run import label_files
from evalpipe.results import from_json
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import shown, text_lines

SITTING = "sitting"
"""The key of a stored report under which its sitting lies."""
_LARGEST_FILE_BYTES = 20_000_000
"""A larger file is taken for a model's weights."""


def history(workspace: Workspace, dimension: str) -> list[Sitting]:
    """Return the dimension's sittings, oldest first, whatever the judge and the wording."""
    stored = workspace.store.read("qualifications").filter(dimension=dimension).sort("created_at")
    reports = [row["report"] for row in records("qualifications", stored)]
    sittings = [from_json(Sitting, report[SITTING]) for report in reports if SITTING in report]
    # A report without a sitting listed all its mistakes. If the last of them failed, the next judge answers to it.
    unrecorded = [report for report in reports if SITTING not in report]
    if unrecorded and not unrecorded[-1]["qualified"]:
        listed = [SeenOutput(mistake["item_id"], "", held_out=False) for mistake in unrecorded[-1].get("wrong", [])]
        sittings.insert(0, Sitting("", "", [], listed, "", made_mistakes=bool(listed)))
    return sittings


def configured_judges(workspace: Workspace) -> list[Judge]:
    """Return the judges that give labels. One that cannot be resolved here must not hold up another's exam."""
    judges = []
    for name in workspace.config.judges:
        with suppress(EvalpipeError):
            judges.append(resolve_judge(workspace, name))
    return [judge for judge in judges if judge]


def memorised(workspace: Workspace, judge: Judge, examples: Sequence[Example]) -> dict[int, str]:
    """Return by index where the judge has been given each example, if it has."""
    if not examples or judge.kind == "recorded":
        return {}
    config = workspace.config.judges[judge.name]
    texts = {"its prompt": judge.prompt_text or ""}
    if config.python:
        sources = function_files(workspace.root, config.python, f"judges.{judge.name}")
        # An installed library has not seen the labels.
        own = [file for file in sources if not any(part.endswith("-packages") for part in file.parts)]
        files = [*own, *inputs_of(workspace, sources, entry=config.python.partition(":")[2]).files]
        texts |= {shown(workspace, file): _text_of(workspace, file) for file in files}
        if label_file := _label_file_named(workspace, [texts[shown(workspace, file)] for file in own]):
            return dict.fromkeys(range(len(examples)), f"{label_file}, which its code names")
    texts["the rubric"] = "\n".join(_rubric_texts(workspace, examples[0].case.dimension))
    finder, places = MemoryFinder(examples), dict[int, str]()
    for place, text in texts.items():
        places = dict.fromkeys(finder.found_in(text) if text else (), place) | places
    return places


def _rubric_texts(workspace: Workspace, name: str) -> Iterator[str]:
    dimension = workspace.config.rubric[name]
    yield dimension.question
    yield from (f"{label}: {description}" for label, description in dimension.anchors.items())
    yield str(dimension.options or "")


def _text_of(workspace: Workspace, file: Path) -> str:
    if file.stat().st_size > _LARGEST_FILE_BYTES:
        return ""
    return "\n".join(text_lines(shown(workspace, file), file))


def _label_file_named(workspace: Workspace, sources: Sequence[str]) -> str | None:
    """Label files are no part of a judge's version, so `inputs_of` does not list them."""
    for written in [*label_files.present(workspace), *label_files.table_of(workspace).path]:
        name = written if "*" in Path(written).name else Path(written).name
        if any(re.search(rf"""["'/]{re.escape(name)}["']""", source) for source in sources):
            return written
    return None
