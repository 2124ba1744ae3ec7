"""An export writes NULL or NaN where a system gave no output. Such a cell of a recorded file is no answer."""

from collections.abc import Mapping
from dataclasses import replace

from evalpipe.tasksets.output import Output
from evalpipe.traffic.blanks import NO_VALUE

_POSSIBLE_ANSWERS = ("none", "na", "n/a", "nat")


def without_placeholder(output: Output) -> Output:
    """Return the output without a text that only a program would write, such as NULL."""
    is_placeholder = _word(output) in NO_VALUE and _word(output) not in ("", *_POSSIBLE_ANSWERS)
    return replace(output, text=None) if is_placeholder else output


def without_placeholders(outputs: Mapping[str, Output]) -> dict[str, Output]:
    """Return the outputs without placeholders. A word such as None is one too if no output says anything else."""
    if all(_word(output) in NO_VALUE for output in outputs.values()):
        return {item_id: replace(output, text=None) for item_id, output in outputs.items()}
    return {item_id: without_placeholder(output) for item_id, output in outputs.items()}


def _word(output: Output) -> str:
    return (output.text or "").strip().lower()
