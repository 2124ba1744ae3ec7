"""Writes the demo and the starting projects."""

from pathlib import Path

from evalpipe.errors import EvalpipeError, suggest
from evalpipe.templates import agent, classifier, copy, drafting, qc, rag, year
from evalpipe.templates.template import Tour

_OFFLINE = {
    "agent": agent.build,
    "classifier": classifier.build,
    "copy": copy.build,
    "qc": qc.build,
    "rag": rag.build,
    "year": year.build,
}
TEMPLATES = ("drafting", *_OFFLINE)


def write_template(name: str, folder: Path, model: str | None = None, api_base: str | None = None) -> Tour:
    """Write a whole project into `folder`. Writing it twice is harmless, and nobody's file is overwritten."""
    if name not in TEMPLATES:
        raise EvalpipeError(f'There is no template "{name}". {suggest(name, TEMPLATES)}')
    if api_base and not model:
        raise EvalpipeError("An endpoint was given without a model. Name the model that it serves with --model.")
    if model and name in _OFFLINE:
        raise EvalpipeError(f"The template {name} calls no model. Leave out --model, or use the template drafting.")
    template = _OFFLINE[name]() if name in _OFFLINE else drafting.build(model, api_base)
    files = {folder / path: text.encode() for path, text in template.files.items()}
    # The tour copies these folders over the project, and starts again from the first version.
    edits = [folder / step.copied_in for step in template.tour.steps if step.copied_in]
    try:
        if template.tour.story and any(folder.glob("*")):
            raise EvalpipeError(
                f"{folder} is not empty, and the template {name} starts from nothing. Name a new folder."
            )
        existing = {file: file.read_bytes() for file in files if file.exists()}
        for file, content in existing.items():
            if content not in [files.get(place / file.relative_to(folder)) for place in (folder, *edits)]:
                raise EvalpipeError(f"{file} exists, and is not the template's. Name a new or empty folder.")
        for file, content in files.items():
            if existing.get(file) != content:
                file.parent.mkdir(parents=True, exist_ok=True)
                # Half a file would pass for somebody else's on the next run.
                (draft := file.with_name(f".{file.name}.partial")).write_bytes(content)
                draft.replace(file)
    except OSError as error:
        raise EvalpipeError(
            f"{error.filename or folder} cannot be written: {error.strerror}. Name another folder."
        ) from None
    return template.tour
