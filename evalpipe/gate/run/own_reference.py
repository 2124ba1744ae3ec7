"""Says so where the baseline is `logged` and the reference is the logged turn, since no system can then do better."""

import re
import shlex
from collections.abc import Iterator, Sequence

from evalpipe.checks.options import dimension_options
from evalpipe.config.project import CONFIG_FILE, LOGGED
from evalpipe.errors import either
from evalpipe.judging.judge import Judge
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial

_NAMES_IT = re.compile(r"\breference\b", re.IGNORECASE)


def notes(
    baseline: Trial, judge: Judge | None, command: str, candidates: Sequence[str], tag: str | None = None
) -> Iterator[str]:
    """Yield the note, with the command that compares the candidates with a system that can be called."""
    config = baseline.workspace.config
    if not (judge and baseline.system.kind == LOGGED and config.logs and config.logs.turns == "all"):
        return
    if not (names := [name for name in _using_the_reference(baseline.workspace) if name not in judge.retired]):
        return
    others = [name for name, system in config.systems.items() if name not in candidates and system.kind != "recorded"]
    served = config.gate.baseline if config.gate.baseline in others else next(iter(others), None)
    words = ["evalpipe", command, *candidates, *(["--release", tag] if tag else []), "--baseline"]
    advice = (
        f"Compare with the system that is served, as in: {shlex.join([*words, served])}"
        if served
        else f"Add the system that is served to {CONFIG_FILE}, and name it with --baseline."
    )
    yield (
        f"On {either(names, 'and')}, {LOGGED} is its own reference, and so is perfect by construction. Every departure "
        f"from the log counts as a drop, which would block even the served agent if it samples. {advice}"
    )


def _using_the_reference(workspace: Workspace) -> Iterator[str]:
    """A judge is always shown the reference, and is taken to compare with it if the dimension's wording names it."""
    options = dimension_options(workspace)
    for name, dimension in workspace.config.rubric.items():
        if dimension.check:
            uses = dimension.check.kind == "same_tool_calls" or _NAMES_IT.search(repr(options[name]))
        else:
            uses = _NAMES_IT.search(" ".join([dimension.question, *dimension.anchors.values()]))
        if uses:
            yield name
