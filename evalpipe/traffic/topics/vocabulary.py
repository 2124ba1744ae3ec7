"""Decides which words a topic model may learn from, and names topics. Neither may rest on a person's name.

The texts are pseudonymised already. These rules are for the names that this has missed.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set

import regex

from evalpipe.privacy.name_lists import fold, name_lists
from evalpipe.traffic.topics.names import UNFITTED, UNREAD
from evalpipe.traffic.topics.words import UNSPACED_RUN, as_written, folded

FEWEST_PEOPLE = 5
"""Whatever fewer people have written is left out of the model."""
_WORDS_IN_A_NAME = 3
_LEAST_SHARE_IN_A_NAME = 0.15
_GERMAN_NOUN = regex.compile(r"\b(?i:der|die|das|dem|den|[mk]?eine?[mnrs]?|zu[mr]) (\p{Lu}\p{Ll}+)")
_UNSPACED_WORDS = regex.compile(r"\p{Han}{2,}|[\p{Katakana}ー]{2,}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{2,}")
_LONGEST_UNSPACED = 6


class Vocabulary:
    """Tells ordinary words from what may be names, by how these texts write them and by the lists of names."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._lists = name_lists()
        self._uncapitalised, self._within = set[str](), set[str]()
        for text in texts:
            words = as_written(text)
            self._uncapitalised.update(folded(word) for word in words if not word.istitle())
            self._uncapitalised.update(map(folded, _GERMAN_NOUN.findall(text)))
            self._within.update(map(folded, words[1:]))

    def may_learn(self, word: str) -> bool:
        """A word that always has a capital may be a name, unless it only ever starts a text."""
        is_familiar = fold(word) in self._lists.familiar or fold(word) in self._lists.familiar_surnames
        return not is_familiar and (self._is_plain(word) or word not in self._within)

    def may_show(self, word: str) -> bool:
        lists, listed_as = self._lists, fold(word)
        is_name = listed_as in lists.given or listed_as in lists.surnames
        if is_name and listed_as not in lists.words and listed_as not in lists.foreign_words:
            return False
        return bool(UNSPACED_RUN.match(word)) or (len(word) > 2 and self._is_plain(word))

    def _is_plain(self, word: str) -> bool:
        return word in self._uncapitalised or word in self._lists.words


def topic_names(
    texts: Sequence[str], people: Sequence[Set[Hashable]], numbers: Sequence[int], vocabulary: Vocabulary
) -> list[str]:
    """Name each topic by the words that many of its texts have and few others do, as in `transfer-pending-long`."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    sizes, everywhere = Counter(numbers), Counter[str]()
    within = [Counter[str]() for _ in sizes]
    users, spellings = defaultdict[str, set[Hashable]](set), dict[str, str]()
    for text, its_people, number in zip(texts, people, numbers, strict=True):
        terms = {folded(term): term.lower().replace("i̇", "i") for term in _terms(text)}
        spellings |= terms
        everywhere.update(terms.keys())
        within[number].update(terms.keys())
        for term in terms:
            users[term] |= its_people
    fillers = ENGLISH_STOP_WORDS - {"top", "back", "amount", "bill", "call", "empty", "interest", "name", "system"}
    fillers |= {"does", "did", "doesn", "didn", "don", "isn", "hasn", "haven", "wasn", "won"}
    names: list[str] = []
    for number, counts in enumerate(within):
        merits = {
            term: count**2 / everywhere[term]
            for term, count in counts.items()
            if count >= _LEAST_SHARE_IN_A_NAME * sizes[number] and len(users[term]) >= FEWEST_PEOPLE
            if term not in fillers and vocabulary.may_show(term)
        }
        chosen: list[str] = []
        for term in sorted(merits, key=lambda term: (-merits[term], -len(term), term)):
            if len(chosen) < _WORDS_IN_A_NAME and not any(_overlap(term, other) for other in chosen):
                chosen.append(term)
        name = "-".join(spellings[term] for term in chosen)
        is_usable = name and name not in (*names, *UNFITTED, UNREAD)
        names.append(name if is_usable else f"{name or 'topic'}-{number + 1}")
    return names


def _terms(text: str) -> Iterator[str]:
    yield from as_written(UNSPACED_RUN.sub(" ", text))
    for run in _UNSPACED_WORDS.findall(text):
        for start in range(len(run) - 1):
            yield from (run[start:end] for end in range(start + 2, min(start + _LONGEST_UNSPACED, len(run)) + 1))


def _overlap(one: str, other: str) -> bool:
    """Tell whether two terms are forms or pieces of one word."""
    if UNSPACED_RUN.match(one):
        return any(one[at : at + 2] in other for at in range(len(one) - 1))
    return one[:4] == other[:4] or one in other or other in one
