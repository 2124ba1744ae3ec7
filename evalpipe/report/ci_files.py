"""The files that CI reads after a gate. Once the gate has begun, they never hold an earlier run's verdict."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evalpipe.gate.result import GateResult
from evalpipe.report.junit import no_verdict_junit, verdict_junit
from evalpipe.report.markdown import verdict_markdown
from evalpipe.report.own_files import JUNIT, MARKDOWN, require_distinct

# An error's own words may quote the users' data, and these files travel further than the log.
_NO_VERDICT = "The gate ended before it reached a verdict. Its log says why."


@contextmanager
def for_ci(
    folder: Path, junit: Path | None, markdown: Path | None, html: Path | None
) -> Iterator[Callable[[GateResult], None]]:
    """Gives the function that writes a verdict. Until it is called, the files say that there is none.

    So a kill leaves no stale pass, and a bad path is found before any call is paid for.
    """
    junit, markdown, html = (path and (folder / path).resolve() for path in (junit, markdown, html))
    require_distinct({"--html": html, "--junit": junit, "--markdown": markdown})

    def write(result: GateResult) -> None:
        if junit:
            _write(junit, verdict_junit(result))
        if markdown:
            _write(markdown, verdict_markdown(result))

    if junit:
        JUNIT.require_replaceable(junit)
        _write(junit, no_verdict_junit(_NO_VERDICT))
    if markdown:
        MARKDOWN.require_replaceable(markdown)
        _write(markdown, f"## NO VERDICT\n\n{_NO_VERDICT}\n")
    try:
        yield write
    finally:
        summary = os.environ.get("GITHUB_STEP_SUMMARY")
        if markdown and summary and Path(summary).resolve() != markdown:
            with Path(summary).open("ab") as file:
                file.write(b"\n" + markdown.read_bytes())


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
