"""Identifies the code that gave a mirrored answer. It imports nothing heavy, as it also runs in users' applications."""

import hashlib
from pathlib import Path


def source_mark(file: Path) -> list[str]:
    """Return the file's name, and a digest of it that ignores line endings."""
    return [file.name, hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]]
