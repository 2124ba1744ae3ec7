"""Expands a system that lists several models or prompts into one system for each combination."""

import re
from collections import Counter
from itertools import product
from pathlib import PurePosixPath
from typing import Any

from evalpipe.config.base import KeyProblem
from evalpipe.config.callables import System

_LISTABLE = ("model", "prompt")


def combinations(name: str, written: Any) -> dict[str, Any]:
    """Return the systems that an entry stands for, by name. An entry that lists nothing stands for itself.

    >>> list(combinations("try", {"model": ["openai/gpt-5.5", "ollama/llama"], "prompt": ["prompts/short.txt"]}))
    ['try.gpt-5.5.short', 'try.llama.short']
    """
    listed = [key for key in _LISTABLE if isinstance(written, dict) and isinstance(written.get(key), list)]
    if not listed:
        return {name: written}
    if kind := next((kind for kind in System.KINDS if kind != "model" and written.get(kind) is not None), None):
        raise KeyProblem(
            name,
            f"a {kind} system is not told its {listed[0]}, so all that this list stands for would answer alike. "
            "Write one system for each.",
        )
    systems = {}
    for combination in product(*(_alternatives(name, key, written[key]) for key in listed)):
        member = ".".join([name, *(label for label, _ in combination)])
        if member in systems:
            raise KeyProblem(name, f"two of its combinations would both be named {member}. Rename a prompt's file.")
        systems[member] = written | {key: value for _, keys in combination for key, value in keys.items()}
    return systems


def _alternatives(name: str, key: str, entries: list[Any]) -> list[tuple[str, dict[str, Any]]]:
    """Return each entry's part of the name, and its keys. Only namesakes keep their provider or folder in it."""
    mappings = [entry if isinstance(entry, dict) else {key: entry} for entry in entries]
    if not mappings or not all(isinstance(mapping.get(key), str) and mapping[key] for mapping in mappings):
        raise KeyProblem(
            name, f"write each entry under {key} as a text, or as a mapping with `{key}:`, and give at least one."
        )
    paths = [PurePosixPath(mapping[key]) for mapping in mappings]
    short = [_label(path.stem if key == "prompt" else path.name) for path in paths]
    labels = [
        _label(str(path)) if short.count(label) > 1 or not label else label
        for label, path in zip(short, paths, strict=True)
    ]
    [(label, count)] = Counter(labels).most_common(1)
    if count > 1:
        raise KeyProblem(name, f"the {key} {label} is listed twice. Remove one, or give it a system of its own.")
    return list(zip(labels, mappings, strict=True))


def _label(text: str) -> str:
    """Keep what is safe in a shell, a path and a partition key.

    >>> _label("llama3.1:8b"), _label("${MODEL}")
    ('llama3.1-8b', 'MODEL')
    """
    return re.sub(r"[^\w.]+", "-", text).strip("-.")
