"""Loads a json_schema check's schema, with the files that it refers to. Nothing is fetched from a network."""

import json
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from evalpipe.config.project import CONFIG_FILE, Project
from evalpipe.errors import EvalpipeError


def load_schemas(project: Project, written: Any) -> dict[str, Any]:
    """Return each document by the address that `$ref` knows it under, the check's own first."""
    file = project.path(written if isinstance(written, str) else CONFIG_FILE)
    root = _read(project, written) if isinstance(written, str) else written
    declared = root.get("$id") if isinstance(root, dict) else None
    base = urldefrag(urljoin(file.absolute().as_uri(), declared if isinstance(declared, str) else "")).url
    documents = {base: root}
    waiting = [base]
    while waiting:
        address = waiting.pop()
        for reference in _references(documents[address]):
            target = urldefrag(urljoin(address, reference)).url
            if target not in documents and (sibling := _file_for(target, base, file)):
                documents[target] = _read(project, str(sibling))
                waiting.append(target)
    return documents


def _read(project: Project, written: str) -> Any:
    try:
        return json.loads(project.read_text(written, "a JSON schema"))
    except json.JSONDecodeError as error:
        raise EvalpipeError(
            f"{written}, line {error.lineno}: this schema is not valid JSON ({error.msg}). Correct that line."
        ) from None


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _references(inner)


def _file_for(address: str, base: str, base_file: Path) -> Path | None:
    """Return the file that lies relative to `base_file` as `address` does to `base`, if it exists."""
    target, origin = urlsplit(address), urlsplit(base)
    if target[:2] != origin[:2] or not target.path.startswith("/"):
        return None
    file = base_file.parent / unquote(posixpath.relpath(target.path, posixpath.dirname(origin.path) or "/"))
    return file if file.is_file() else None
