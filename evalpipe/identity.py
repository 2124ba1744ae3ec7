"""Content digests. Equal content has an equal digest on every machine and in every release."""

import hashlib
from pathlib import Path

import orjson

_LENGTH = 16


def digest(*parts: object) -> str:
    """The digest of JSON values or dataclasses. Mapping order does not count; pass a list where it should.

    >>> digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1}) != digest({"a": 2, "b": 1})
    True
    """
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:_LENGTH]


def file_digest(path: Path) -> str:
    """The digest of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
