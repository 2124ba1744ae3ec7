"""Looks for three signs that a score rises without the outputs getting better. None needs an online metric."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from evalpipe.config.goodhart import Goodhart
from evalpipe.config.rules import Dimension
from evalpipe.monitoring.goodhart.gaming import Release, rise
from evalpipe.monitoring.results import Alarm
from evalpipe.tasksets.contamination import words

# In a script without spaces each character counts as a word, and five of those anyone might write.
_LEAST_CHARACTERS_A_WORD = 3.5
_FEWEST_LENGTHS = 3
_IN_STEP = 0.7


def borrowed_wording(name: str, dimension: Dimension, tag: str, prompt: str, settings: Goodhart) -> Iterator[Alarm]:
    """Warn if a release's prompt shares a run of words with the dimension's question or an anchor."""
    written, texts = words(prompt), [dimension.question, *dimension.anchors.values()]
    run = max((_longest_run(words(text), written) for text in texts), key=len)
    phrase = " ".join(run)
    if len(run) >= settings.borrowed_words and len(phrase) >= _LEAST_CHARACTERS_A_WORD * settings.borrowed_words:
        message = (
            f'The prompt of {tag} borrows the wording of {name}: "{phrase}". '
            "A judge rewards an echo of its rubric, so say it in other words, or reword the dimension."
        )
        yield Alarm("borrowed_wording", message, name)


def widening_gap(name: str, releases: Sequence[Release], settings: Goodhart) -> Iterator[Alarm]:
    """Warn if the newest gap between open and sealed items is beyond noise, and has grown over these releases."""
    known = [release for release in releases if name in release.gaps]
    if not known:
        return
    gap = replace(known[-1].gaps[name], baseline_gap=known[0].gaps[name].baseline_gap)
    if gap.overfitted and gap.gap - gap.baseline_gap > settings.max_gap_growth:
        message = (
            f"On {name}, the open items' lead over the sealed ones has grown from {gap.baseline_gap:+z.2f} before "
            f"{known[0].tag} to {gap.gap:+.2f} ({gap.interval[0]:+.2f} to {gap.interval[1]:+.2f}) in {known[-1].tag}. "
            "That is the sign of tuning to the open items: run `evalpipe rotate`."
        )
        yield Alarm("widening_gap", message, name)


def growing_length(name: str, releases: Sequence[Release], settings: Goodhart) -> Iterator[Alarm]:
    """Warn if the outputs grew longer and the score rose, in the same releases."""
    known = [release for release in releases if release.lengthening is not None and name in release.offline]
    if len(known) < _FEWEST_LENGTHS or (risen := rise(name, known, settings)) is None:
        return
    lengths, scores = np.array([[release.lengthening, release.offline[name].value] for release in known]).T
    growth = math.expm1(lengths.sum())
    in_step = lengths @ scores >= _IN_STEP * np.linalg.norm(lengths) * np.linalg.norm(scores)
    if growth > settings.max_length_growth and in_step:
        message = (
            f"From {known[0].tag} to {known[-1].tag}, outputs grew {growth:.0%} longer while {name} rose by "
            f"{risen:.2f}, in the same releases. `evalpipe qualify` tests whether the judge rewards padding."
        )
        yield Alarm("growing_length", message, name)


def _longest_run(text: list[str], prompt: list[str]) -> list[str]:
    start, _, size = SequenceMatcher(None, text, prompt, autojunk=False).find_longest_match()
    return text[start : start + size]
