"""Names who gave the scores."""

from collections.abc import Iterable

from evalpipe.judging.judge import COMPUTED


def judged_by(names: Iterable[str]) -> str:
    """A rubric of checks and functions has no judge to name.

    >>> judged_by(["sonnet", "gemini"]), judged_by(["computed"])
    ('judged by sonnet and gemini', 'scored without a judge')
    """
    judges = [name for name in names if name != COMPUTED]
    return f"judged by {' and '.join(judges)}" if judges else "scored without a judge"
