"""Words a judge's error rates, for the terminal and the report alike."""

from evalpipe.report.terminal import span
from evalpipe.stats.misclassification import ErrorRate, JudgeErrors


def errors_in_words(errors: JudgeErrors) -> dict[str, str]:
    """Return a sentence for each figure, by its heading."""
    return {
        "misses": f"It passes {_rate(errors.missed, 'bad')}.",
        "false fails": f"It marks down {_rate(errors.failed, 'good')}.",
        "drops": f"It shows at least {errors.least_drop_shown:.0%} of a drop (95%). The gate's bounds allow for that.",
    }


def _rate(rate: ErrorRate, kind: str) -> str:
    return f"{rate.rate:.0%} of {kind} outputs ({span(rate.interval, '.0%')}, from {rate.outputs:,} labelled)"
