"""The settings that the users' code takes from the environment and from .env files."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from io import StringIO
from pathlib import Path

from evalpipe.calls.settings import settings_among


class _GivenEnvironment:
    """The environment without what the users' code has put there, as `load_dotenv()` does.

    Otherwise importing a system would change its id in the middle of a run.
    """

    def __init__(self) -> None:
        self._running = 0
        self._before: dict[str, str] = {}
        self._set_by_code: dict[str, str | None] = {}
        self._dotenv_settings: dict[Path, dict[str, str]] = {}

    def variables(self) -> dict[str, str]:
        if self._running:
            return self._before
        now = dict(os.environ)
        changed = {name for name, value in self._set_by_code.items() if now.get(name) == value}
        return {name: value for name, value in now.items() if name not in changed} | {
            name: self._before[name] for name in changed & self._before.keys()
        }

    @contextmanager
    def while_code_runs(self) -> Iterator[None]:
        self._before = self.variables()
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            now = dict(os.environ)
            self._set_by_code = {name: now.get(name) for name, _ in now.items() ^ self._before.items()}

    def unload_edited(self, dotenv: Path, settings: dict[str, str]) -> None:
        """Unset what code loaded from an earlier state of the file, since `load_dotenv()` replaces no variable."""
        earlier, self._dotenv_settings[dotenv] = self._dotenv_settings.get(dotenv, {}), settings
        for name, _ in earlier.items() - settings.items():
            if name not in self.variables():
                os.environ.pop(name, None)


given_environment = _GivenEnvironment()


@contextmanager
def variables_set(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables inside the block, and put back what was there."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def settings_read(root: Path, patterns: Collection[str], dotenv_files: Sequence[Path]) -> dict[str, list[str]]:
    """Return the values of each setting that fits a pattern or is in one of the files: the environment's, then theirs.

    Either may be the one that the code uses. A variable that is not set is left out.
    """
    in_files = [settings_among(_parsed(file), root) for file in dotenv_files]
    names = set(patterns)
    for file, settings in zip(dotenv_files, in_files, strict=True):
        given_environment.unload_edited(file, settings)
        names.update(settings, re.findall(r"\$\{(\w+)", " ".join(settings.values())))
    wildcards = [name for name in names if "*" in name]
    named = {
        name: value
        for name, value in given_environment.variables().items()
        if name in names or any(fnmatchcase(name, wildcard) for wildcard in wildcards)
    }
    sources = [settings_among(named, root), *in_files]
    return {
        name: list(dict.fromkeys(source[name] for source in sources if name in source))
        for name in set[str]().union(*sources)
    }


def _parsed(file: Path) -> dict[str, str | None]:
    from dotenv.parser import parse_stream

    text = file.read_text(encoding="utf-8-sig", errors="replace")
    # A line that is no assignment, such as one of a shell's commands, counts for nothing.
    return {line.key: line.value for line in parse_stream(StringIO(text)) if line.key}
