"""Finds listed names by asking about one word at a time, so that digests of the names serve as well as the names."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import regex
from anyascii import anyascii

from evalpipe.privacy import name_words as words
from evalpipe.privacy.mention import Mention
from evalpipe.privacy.name_lists import fold
from evalpipe.privacy.pseudonym_forms import NAME_PART

Lookup = Callable[[str], str | None]
"""A lookup takes one of a name's `clues`, and returns the name's pseudonym if the name is known."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)([{_UNSPACED}]+)|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+")
_ASCII_WORD = re.compile("[A-Za-z]+")
_WITHIN_A_NAME = regex.compile(r"[ \xa0\u3000._・'’-]{0,2}")
_IRISH_PREFIX = regex.compile(r"(?<=\bO['’])")
# Alphabets that write their vowels. Arabic and Hebrew would turn David into dvd, and Han has several readings.
_ALPHABET = regex.compile(r"(\p{Latin}+)|[\p{Cyrillic}\p{Greek}\p{Georgian}\p{Armenian}]+")
# Where the usual ways to romanise differ.
_SPELLINGS = {"'": "", "y": "i", "j": "i", "kh": "h", "ks": "x", "ph": "f", "w": "v", "ie": "e", "ou": "u"}
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_LONGEST_UNSPACED = 16
_MOST_PARTS = 8


class _Reading(NamedTuple):
    clue: str
    part: str
    prefix: int
    ending: int
    """This many letters after the name stay as they are, and so does the `prefix` before it."""


class _Word(NamedTuple):
    start: int
    end: int
    folded: str
    pseudonym: str | None = None
    unspaced: bool = False


@lru_cache(maxsize=20_000)
def _sound(folded: str) -> str:
    """Return a spelling that is the same for a name in Latin letters and in another alphabet.

    >>> _sound("юлия") == _sound("julia") == _sound("yuliya")
    True
    """
    if not _ALPHABET.fullmatch(folded):
        return folded
    sound = anyascii(folded.replace("ου", "u"))
    for spelling, plain in _SPELLINGS.items():
        sound = sound.replace(spelling, plain)
    return regex.sub(r"(.)\1+", r"\1", sound)


@lru_cache(maxsize=20_000)
def _across_alphabets(folded: str, *, listed: bool) -> str | None:
    """Return the clue that a Latin word shares with a name in another alphabet. Two Latin words never share one."""
    written = _ALPHABET.fullmatch(folded)
    if not written or len(_sound(folded)) < 3:
        return None
    return f"{'latin' if bool(written[1]) == listed else 'other'} {_sound(folded)}"


def clues(name: str) -> list[str]:
    """Return what `find_names` may ask about this name. The first clue identifies the whole name, in any word order."""
    spelled_out = unicodedata.normalize("NFC", name).casefold().translate(_UMLAUTS)
    return list(dict.fromkeys([*_clues(name), *_clues(spelled_out)]))


def parts_of(name: str) -> list[str]:
    """Return the words of a name as they are written, without its titles, initials and particles."""
    fillers = words.TITLES | words.PARTICLES
    return [word[0] for word in _WORD.finditer(name) if word[1] or (len(word[0]) > 1 and fold(word[0]) not in fillers)]


def part_clues(part: str) -> list[str]:
    """Return what `find_parts` may ask about one word of a name."""
    folded = fold(part)
    return [folded, f"start {folded[0]}"] if regex.match(f"[{_UNSPACED}]", part) else [folded]


def joined_clue(first: str, second: str) -> str:
    """Return the clue that these two words are a name where an id joins them."""
    return f"joined {first} {second}"


def _clues(name: str) -> list[str]:
    written = [(fold(word[0]), bool(word[1])) for word in _WORD.finditer(name)]
    written = [word for word in written if word[0] not in words.TITLES] or written
    parts = [
        part
        for at, (part, unspaced) in enumerate(written)
        if unspaced or (len(part) > 1 and (part not in words.PARTICLES or at in (0, len(written) - 1)))
    ]
    if not parts:
        return []
    whole = "whole " + " ".join(sorted(parts))
    joined = ["".join(part for part, _ in written)]
    if len(parts) == 1 and regex.fullmatch(r"[\p{Han}\p{Hangul}]{2,5}", parts[0]):
        # Nothing marks where the family name ends.
        cut = (len(parts[0]) + 1) // 2 if len(parts[0]) > 3 else 1
        parts = [parts[0][:cut], parts[0][cut:], *([parts[0][:2]] if len(parts[0]) == 3 else [])]
    pairs = [_pair(first, second) for first, second in combinations(parts[:_MOST_PARTS], 2)]
    starts = [f"start {part[0]}" for part in parts + joined if regex.match(f"[{_UNSPACED}]", part)]
    across = filter(None, (_across_alphabets(part, listed=True) for part in parts))
    return [whole, *parts, *joined, *pairs, *starts, *across]


def find_names(text: str, lookup: Lookup, *, is_key: bool = False) -> Iterator[Mention]:
    """Yield each mention of a known name, with its pseudonym as the value. A lower-case key is not a person."""
    text_words = list(_words(text, lookup))
    at = 0
    while at < len(text_words):
        first = last = text_words[at]
        if first.pseudonym:
            pseudonym = first.pseudonym
            while longer := _next_part(text, text_words, at, lookup):
                at, pseudonym = longer
                last = text_words[at]
            if last is not first or (_stands_alone(text, first) and not (is_key and text[first.start].islower())):
                prefixed = bool(_IRISH_PREFIX.match(text, first.start))
                yield Mention("contact", first.start - 2 * prefixed, last.end, pseudonym)
        at += 1


def find_parts(text: str, lookup: Lookup, *, is_key: bool = False) -> Iterator[Mention]:
    """Yield each known word of a name by itself. Its value is its spelling, which only case does not change."""
    known = [word for word in _words(text, lookup) if word.pseudonym]
    for at, word in enumerate(known):
        is_one_of_two = any(
            (gap := text[left.end : right.start]) == " "
            or (len(gap) == 1 and lookup(joined_clue(left.folded, right.folded)))
            for left, right in pairwise(known[max(0, at - 1) : at + 2])
        )
        if is_one_of_two or (_stands_alone(text, word) and not (is_key and text[word.start].islower())):
            yield Mention(
                NAME_PART, word.start, word.end, unicodedata.normalize("NFC", text[word.start : word.end]).casefold()
            )


def _pair(first: str, second: str) -> str:
    return "pair " + " ".join(sorted((_sound(first), _sound(second))))


def _words(text: str, lookup: Lookup) -> Iterator[_Word]:
    # Most texts name nobody, which their distinct words show sooner than each word in its place.
    if text.isascii() and not any(
        lookup(reading.clue) for word in set(_ASCII_WORD.findall(text)) for reading in _readings(word)
    ):
        return
    for match in _WORD.finditer(text):
        if match[1]:
            yield from _unspaced_words(text, *match.span(), lookup)
        else:
            yield _spaced_word(match[0], match.start(), lookup)


def _unspaced_words(text: str, start: int, stop: int, lookup: Lookup) -> Iterator[_Word]:
    while start < stop:
        ends = range(min(stop, start + _LONGEST_UNSPACED), start, -1) if lookup(f"start {fold(text[start])}") else ()
        for end in ends:
            part = fold(text[start:end])
            if pseudonym := lookup(part):
                yield _Word(start, end, part, pseudonym, unspaced=True)
                start = end - 1
                break
        start += 1


def _spaced_word(word: str, start: int, lookup: Lookup) -> _Word:
    end, readings = start + len(word), _readings(word)
    for clue, part, prefix, ending in readings:
        if pseudonym := lookup(clue):
            return _Word(start + prefix, end - ending, part, pseudonym)
    return _Word(start, end, readings[0].part)


@lru_cache(maxsize=20_000)
def _readings(word: str) -> tuple[_Reading, ...]:
    """Return the ways in which the word could be part of a name, the plainest first."""
    folded = fold(word)
    readings = [_Reading(folded, folded, 0, 0)]
    if word[0] in words.JOINED_PREPOSITIONS and len(word) > 3:
        readings.append(_Reading(folded[1:], folded[1:], 1, 0))
    forms = _uninflected(folded, word[0].isupper())
    readings += [_Reading(part, part, 0, ending) for part, ending in forms]
    # A likeness of sound is too little for a short word in lower case.
    for part, ending in ((folded, 0), *forms) if word[0].isupper() or len(folded) > 4 else ():
        if clue := _across_alphabets(part, listed=False):
            readings.append(_Reading(clue, part, 0, ending))
    return tuple(readings)


def _uninflected(folded: str, capital: bool) -> tuple[tuple[str, int], ...]:
    """Return the names that a word may be a form of, each with the number of letters that stay after its pseudonym."""
    forms: list[tuple[str, int]] = []
    for length in (1, 2, 3):
        stem, ending = folded[:-length], folded[-length:]
        if len(stem) < (3 if capital else 4):
            break
        if ending in words.CYRILLIC_ENDINGS:
            forms += [(stem + last, 0) for last in words.CYRILLIC_NOMINATIVES]
        elif ending in words.LATIN_ENDINGS and (ending == "s" or len(stem) > 3):
            forms.append((stem, length))
        elif ending in words.GREEK_ENDINGS:
            forms.append((stem + words.GREEK_ENDINGS[ending], 0))
    return tuple(forms)


def _next_part(text: str, text_words: list[_Word], at: int, lookup: Lookup) -> tuple[int, str] | None:
    """Return the position and pseudonym of a further part of the same name, past any initials and particles."""
    for ahead in range(at + 1, min(at + 5, len(text_words))):
        word, previous = text_words[ahead], text_words[ahead - 1]
        gap = text[previous.end : word.start]
        if not _WITHIN_A_NAME.fullmatch(gap) or (gap == ". " and len(previous.folded) > 1):
            return None
        if word.pseudonym and (pseudonym := lookup(_pair(text_words[at].folded, word.folded))):
            return ahead, pseudonym
        if len(word.folded) > 1 and word.folded not in words.PARTICLES:
            return None
    return None


def _stands_alone(text: str, word: _Word) -> bool:
    """Tell whether one part of a name, with no other part beside it, means the person."""
    if word.unspaced:
        return len(word.folded) > 1 or text.startswith(words.HONORIFICS, word.end)
    if word.folded not in words.ORDINARY and len(word.folded) > 2:
        return True
    before, after = text[max(0, word.start - 24) : word.start], text[word.end : word.end + 24]
    previous = regex.search(r"(\w+)\.? $", before)
    previous_word = fold(previous[1]) if previous else ""
    following = regex.match(r" (\w+)", after)
    following_word = fold(following[1]) if following else ""
    if regex.match(r"['’]t\b", after):
        return False
    if text[word.start].islower():
        return previous_word in words.ADDRESSING
    if word.folded in words.MONTHS and previous_word not in words.ADDRESSING:
        dated = regex.search(r"\d(?:st|nd|rd|th|\.)? $", before) or following_word[:1].isdigit()
        if dated or previous_word in words.BEFORE_A_MONTH:
            return False
    opens_sentence = regex.search(r"""(?:^|[.!?:\n])[\s"“'(]*$""", before) and previous_word not in words.TITLES
    if opens_sentence or text[word.start : word.end].isupper():
        return following_word not in words.AFTER_A_VERB and following_word not in words.AFTER_AN_ADJECTIVE
    return True
