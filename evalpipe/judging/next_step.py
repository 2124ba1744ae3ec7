"""Says how many labels a judge still needs, and which command comes next."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from evalpipe.judging.judge import Judge
from evalpipe.judging.qualification import Fault
from evalpipe.wording import counted

_NEEDS_ANOTHER_JUDGE = {"judge_disagrees", "verbosity", "order"}


@dataclass(frozen=True, slots=True)
class NextStep:
    labels_needed: int
    """About how many more items two raters must label."""
    command: str
    advice: str
    """Both of those in a sentence."""


def next_step(judge: Judge, faults: Sequence[Fault], raters: Sequence[str], *, tunable: bool) -> NextStep:
    """`faults` are those of every dimension, as one sheet serves them all. `raters` has the busiest first."""
    kinds, needed = {fault.kind for fault in faults}, max((fault.labels_needed for fault in faults), default=0)
    name = shlex.quote(judge.name)
    if not faults:
        command, sentence = f"evalpipe gate CANDIDATE --judge {name}", "`{}`."
    elif "raters_disagree" in kinds:
        command, sentence = "evalpipe agreement", "Sharpen the anchors that `{}` names, and label again."
    elif needed:
        command = f"evalpipe labels export{_for_raters(raters)} --size {needed}"
        sentence = f"Have two raters label {counted(needed, 'more item')}: `{{}}`."
    elif "judge_disagrees" in kinds and judge.kind == "model" and tunable:
        command, sentence = f"evalpipe tune {name}", "No more labels are needed yet. Improve the judge with `{}`."
    else:
        first = "Change the judge, and run" if kinds & _NEEDS_ANOTHER_JUDGE else "Put that right, and run"
        command, sentence = f"evalpipe qualify {name}", f"No more labels are needed yet. {first} `{{}}`."
    return NextStep(needed, command, sentence.format(command))


def _for_raters(raters: Sequence[str]) -> str:
    """A second rater who is named later gets the outputs that the first one has labelled.

    >>> _for_raters(["ana", "ben", "cy"]), _for_raters(["ana"]), _for_raters([])
    (' --rater ana --rater ben', ' --rater SECOND_RATER', '')
    """
    if len(raters) == 1:
        return " --rater SECOND_RATER"
    return "".join(f" --rater {rater}" for rater in raters[:2] if re.fullmatch(r"\w[\w.+-]*", rater))
