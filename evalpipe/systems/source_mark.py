"""Which code gave a mirrored answer. It imports nothing heavy, as it also runs inside the users' application."""

import hashlib
from pathlib import Path


def source_mark(file: Path) -> list[str]:
    """The file's name, and a digest to which line endings do not count."""
    return [file.name, hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]]
