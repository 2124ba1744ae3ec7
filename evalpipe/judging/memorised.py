"""Finds the labelled outputs that a judge has been given in its prompt, anchors, code or files. They measure recall.

Case, spacing, punctuation and JSON's escapes do not count. A short text may be there for another reason, as each class
is in a classifier's list of classes, so it takes more than its presence to count.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from evalpipe.checks.subject import as_text
from evalpipe.judging.example import Example
from evalpipe.judging.split import opening_of
from evalpipe.tasksets.contamination import FEWEST_WORDS, Detector, last_asked, words
from evalpipe.tasksets.item import Item

_PHRASE_WORDS = 3
_START_WORDS = 20
"""A long output is often cut short when it is pasted, so its start is looked for too."""
_EXCERPT_SHARE = 1 / 3
"""An excerpt gives an output away if it has this share of the runs of words that no other labelled output has."""
_NEAR_CHARACTERS = 40
_LONG_ID = 12


class MemoryFinder:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        self._written = [
            (last_asked(example.case.item.input), _answer(example), " ".join(_answer(example).split()[:_START_WORDS]))
            for example in examples
        ]
        self._plain = [tuple(map(_plain, texts)) for texts in self._written]
        self._openings: dict[str, set[str]] = {}
        for example, texts in zip(examples, self._plain, strict=True):
            for text in texts:
                self._openings.setdefault(text, set()).add(opening_of(example.case.item))
        self._detectors = [
            Detector([Item(str(index), texts[side]) for index, texts in enumerate(self._written)]) for side in (0, 1)
        ]
        self._own_runs = _own_runs(examples)

    def found_in(self, text: str) -> set[int]:
        """Return the indices of the examples that the text gives away."""
        passage = _plain(text)
        asked, answered = ({*map(int, detector.found_in([text]))} for detector in self._detectors)
        # "Yes, please do that for me" may end many conversations, and then points to none of them.
        asked = {index for index in asked if self._is_distinctive(self._plain[index][0])}
        whole = {index for index in range(len(self._examples)) if self._holds(passage, index)}
        return asked | answered | whole | self._excerpted(passage)

    def _excerpted(self, passage: str) -> set[int]:
        copied_runs = set().union(*self._own_runs).intersection(_runs(passage.split()))
        return {
            index
            for index, own in enumerate(self._own_runs)
            if len(own & copied_runs) >= max(_EXCERPT_SHARE * len(own), 2)
        }

    def _holds(self, passage: str, index: int) -> bool:
        example, (asked, answer, _) = self._examples[index], self._plain[index]
        if asked.strip() and asked not in answer and asked in passage and (answer in passage or not answer.strip()):
            return True
        labels = {_plain(label) for label in example.labels.values()}
        for written, plain in zip(self._written[index], self._plain[index], strict=True):
            is_phrase = len(written.split()) >= _PHRASE_WORDS or len(plain.split()) >= 2 * FEWEST_WORDS
            if self._is_distinctive(plain) and plain in passage and (is_phrase or _beside(passage, plain, labels)):
                return True
        item = example.case.item
        # A small number would be found in any numbered list.
        ids = [name for name in (item.item_id, item.request_id) if name and (len(name) > 4 or not name.isdigit())]
        return any(
            plain.strip() and plain in passage and (len(plain) > _LONG_ID or _beside(passage, plain, labels))
            for plain in map(_plain, ids)
        )

    def _is_distinctive(self, plain: str) -> bool:
        return bool(plain.strip()) and len(self._openings[plain]) == 1


def _answer(example: Example) -> str:
    output = example.case.output
    return as_text(output.tool_calls) if output.only_calls_tools else output.text or ""


def _runs(plain: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return (tuple(plain[end - FEWEST_WORDS : end]) for end in range(FEWEST_WORDS, len(plain) + 1))


def _own_runs(examples: Sequence[Example]) -> list[set[tuple[str, ...]]]:
    """Return each output's runs of words, without those that an output for another input has too."""
    runs = [set(_runs(words(_answer(example)))) for example in examples]
    by_opening: dict[str, set[tuple[str, ...]]] = {}
    for example, of_output in zip(examples, runs, strict=True):
        by_opening.setdefault(opening_of(example.case.item), set()).update(of_output)
    inputs = Counter(run for of_input in by_opening.values() for run in of_input)
    return [{run for run in of_output if inputs[run] == 1} for of_output in runs]


def _plain(text: str) -> str:
    """The spaces at the ends make `in` match whole words."""
    return f" {' '.join(words(text))} "


def _beside(passage: str, text: str, labels: set[str]) -> bool:
    """Tell whether one of the labels stands near the text.

    >>> _beside(" output no label rude ", " no ", {" rude "}), _beside(" say yes or no ", " no ", {" rude "})
    (True, False)
    """
    return any(label in near for near, label in product(_surroundings(passage, text), labels) if label.strip())


def _surroundings(passage: str, text: str) -> Iterator[str]:
    start = -1
    while (start := passage.find(text, start + 1)) >= 0:
        end = start + len(text)
        yield passage[max(start - _NEAR_CHARACTERS, 0) : start + 1]
        yield passage[end - 1 : end + _NEAR_CHARACTERS]
