"""Remembers which lines of each log hold which traces, so that a few traces can be read without the rest.

It is disposable: a log that it does not know, or that has changed, is read whole. It holds checksums, and no ids.
"""

import sqlite3
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evalpipe.config.project import Project
from evalpipe.traffic.files import file_state

_READERS = 2
"""Raise this when a format learns to read lines that it passed over, since an older index leaves those out."""


def checksum(trace: str) -> int:
    """Return a number for a trace's id. Two traces that share one are both read, which does no harm."""
    return zlib.crc32(trace.encode())


class Index:
    def __init__(self, project: Project, format_name: str) -> None:
        self._project, self._format = project, format_name
        self._database = sqlite3.connect(project.local / "traces.sqlite", timeout=60, isolation_level=None)
        self._database.execute("pragma synchronous = off")
        self._database.execute("create table if not exists logs (file text primary key, state text, places blob)")

    def state(self, path: Path) -> tuple[str, str]:
        name, *state = file_state(self._project, path)
        return name, f"{self._format} {_READERS} {state}"

    def lines(self, path: Path, checksums: NDArray[np.int64]) -> set[int] | None:
        """Return the lines that hold any of the sorted checksums, or None if the log is not known as it is now."""
        rows = self._database.execute("select places from logs where file = ? and state = ?", self.state(path))
        for (packed,) in rows.fetchall():
            traces, lines = np.frombuffer(packed, np.int64).reshape(-1, 2).T
            nearest = checksums[np.searchsorted(checksums, traces).clip(max=len(checksums) - 1)]
            return set(lines[nearest == traces].tolist())
        return None

    def note(self, state: tuple[str, str], places: Sequence[int]) -> None:
        """Remember a log's places, each of which is two numbers: a trace's checksum, and a line."""
        packed = np.array(places, np.int64).tobytes()
        self._database.execute("insert or replace into logs values (?, ?, ?)", (*state, packed))

    def close(self) -> None:
        self._database.close()
