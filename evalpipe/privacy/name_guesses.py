"""Guesses people's names without a model: from the words around them, and from lists of given names and surnames.

Capitalised words that stand side by side form a run. A name is the part of a run that has enough evidence: a cue such
as "my name is", a given name with a surname, a middle initial, or a given name that is no ordinary word.
"""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from evalpipe.privacy.mention import Mention
from evalpipe.privacy.name_lists import NameLists, fold, name_lists
from evalpipe.privacy.name_words import ADDRESSING, AFTER_A_VERB, MONTHS, NOT_A_PERSON, ORDINARY, PLACES_AND_PRODUCTS


def _character_class(belongs: Callable[[str], bool]) -> str:
    """Spell these letters of the alphabets with capitals as ranges, which compile far sooner than a list."""
    characters = map(chr, (*range(0x41, 0x591), *range(0x1E00, 0x1F00)))
    runs = (list(run) for is_in, run in groupby(characters, belongs) if is_in)
    return "".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs)


_UPPER = _character_class(str.isupper)
_LETTER = _character_class(str.isalpha) + "\u0300-\u036f"
# A word that touches a digit, a bracket or a path is code or an id, and Contact-001 is a pseudonym.
_END = rf"(?![{_LETTER}\d_(@=]|-\d|[./][a-z])"
_CAPITALISED = rf"(?:[OD]['’])?[{_UPPER}][{_LETTER}]{{0,30}}+(?:-[{_UPPER}][{_LETTER}]{{1,30}}+)?{_END}"
_PARTICLE = r"(?:van|von|de|der|den|del|della|di|da|dos|du|la|le|ten|ter|bin|al|el)"
_RUN = re.compile(
    rf"(?<![{_LETTER}\d_@/\\#$]){_CAPITALISED}"
    rf"(?:(?:(?<![{_LETTER}]{{2}})\.)?[ \xa0](?:{_PARTICLE} ){{0,2}}{_CAPITALISED}){{0,7}}"
)
_WORD = re.compile(rf"(?:[OD]['’])?[{_UPPER}][{_LETTER}-]*")
_LETTERS = re.compile(r"[^\W\d_]+")
_LOWER_CASE_WORD = re.compile(rf"(?<![\w@/.-])[^\W\d_]{{2,30}}+{_END}")
_UNSPACED_RUN = re.compile("[\u4e00-\u9fff]{2,}|[\uac00-\ud7a3]{3,}")
_UNSPACED_CUE = ("我叫", "我是", "名字是", "姓名:", "姓名：", "저는 ", "이름은 ")
_UNSPACED_HONORIFIC = ("さん", "様", "さま", "と申します", "先生", "女士", "小姐", "님", "씨", " 님", " 씨", "입니다")

_PERSON = "customer|contact|client|passenger|patient|guest|sender|recipient|employee|holder|author|person|member"
_NAME_FIELD = rf"(?:first|last|full|given|family|middle|maiden|sur|{_PERSON})[ _-]?name"
_NAMES_A_PERSON = re.compile(rf"(?:{_NAME_FIELD}|vorname|nachname)s?\Z", re.IGNORECASE)
_MAY_NAME_A_PERSON = re.compile(rf"(?:\bname|{_PERSON}|\bfrom|\bto|user|agent|assignee|owner)s?\Z", re.IGNORECASE)
_SURE_CUE = re.compile(
    rf"""\b(?:
        (?:(?:my|his|her|your)\ name|{_NAME_FIELD})(?:\ is|\ was|'s|’s|["']?\ ?[:?])
      | (?-i:Mrs?|Ms|Mx|Dr|Prof|Mme|Mlle|Sra?|Herrn?|Frau|Miss|Sir|Madame?|Monsieur|Señora?)\.? | (?:mrs?|ms|dr)\.
      | (?:calls?|called|named)\ (?:me|him|her)
      | ich\ hei(?:ß|ss)e | mein\ name\ ist | je\ m['’]appelle | mon\ nom\ est | me\ llamo | mi\ nombre\ es | mi\ chiamo
      | meu\ nome\ é | mijn\ naam\ is | ik\ heet | jag\ heter | nazywam\ się | benim\ adım | меня\ зовут | мене\ звати
      | με\ λένε
    )\ {{1,3}}["']?\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_WEAK_CUE = re.compile(
    rf"""\b(?:
        hi|hello|hey|dear|thanks|thank\ you|regards|sincerely|cheers|best|i\ am|i['’]m|this\ is|name|named|called|by
      | (?:spoke|speak|speaking|talked|talk)\ (?:to|with)|ask|tell|cc|attn|from:|to:|{_PERSON}
      | wife|husband|son|daughter|mother|father|brother|sister|friend|colleague|manager
      | hallo|liebe|lieber|grüßen?|ich\ bin|bonjour|cordialement|je\ suis|hola|soy|saludos|ciao|olá|merhaba
      | привет|здравствуйте|уважением
    )[,:]?\s{{1,4}}\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_BEFORE_A_THING = re.compile(r"\b(?:the|a|an|in|at|near|using|import|class|new)\ \Z", re.IGNORECASE)
_OPENS_SENTENCE = re.compile(r"""(?:\A|[.!?:\n])[\s"“'(*-]*\Z""")
_ACTS_AS_A_PERSON = re.compile(r" (?:said|says|told|asked|wrote|lives|lived|works|worked|called|spent|is from|here)\b")
_SURNAME_ENDING = re.compile(r"...(?:ova|eva|sson|dottir|[sc]k[ia]|escu|enko|[oe]vic|oglu|ова|ева|ов|ев|енко)\Z")
_ENGLISH_ENDING = re.compile(r"...(?:[st]ion|ment|ness|ity|ing|ical|ive|able|ed|ware|ship|ogy|ure|[ae]nce)s?\Z")
_NEVER_A_NAME = ADDRESSING | AFTER_A_VERB | NOT_A_PERSON
_LOOK_BACK = 32
_MOST_WORDS = 4


class _Cue(IntEnum):
    NONE = 0
    WEAK = 1
    """A name often follows, but so do other things: "Dear", "this is"."""
    SURE = 2
    """Hardly anything but a name follows: "my name is", "Mrs"."""


class _Word(NamedTuple):
    start: int
    end: int
    folded: str


@lru_cache(maxsize=1024)  # A prompt or a document recurs in many items.
def guess_names(text: str, label: str = "") -> tuple[Mention, ...]:
    """Return the likely names in the text, each with its text as the value. `label` is the field that holds the text.

    >>> [name.value for name in guess_names("Hi, this is Maria Lopez. Will Apple Pay work in Georgia?")]
    ['Maria Lopez']
    """
    spans = [span for run in _RUN.finditer(text) for span in _names_in_run(run, label)]
    if text[1:].islower() or "name is " in text:
        spans += _names_in_lower_case(text, label)
    if not text.isascii():
        spans += _unspaced_names(text)
    return tuple(Mention("contact", start, end, text[start:end]) for start, end in spans)


def is_common_word(word: str) -> bool:
    """Tell whether the word is a common one in any language."""
    return _is_english(fold(word), name_lists()) or fold(word) in name_lists().foreign_words


def _cue_before(text: str, start: int, label: str) -> _Cue:
    if start == 0:
        if _NAMES_A_PERSON.search(label):
            return _Cue.SURE
        return _Cue.WEAK if _MAY_NAME_A_PERSON.search(label) else _Cue.NONE
    earliest = max(0, start - _LOOK_BACK)
    if _SURE_CUE.search(text, earliest, start):
        return _Cue.SURE
    return _Cue.WEAK if _WEAK_CUE.search(text, earliest, start) else _Cue.NONE


def _names_in_run(run: re.Match[str], label: str) -> Iterator[tuple[int, int]]:
    if len(run[0]) == 1:
        return
    text, lists = run.string, name_lists()
    words = [_Word(*word.span(), fold(word[0])) for word in _WORD.finditer(text, *run.span())]
    at = 0
    while at < len(words):
        name = _longest_name(words[at:], lists)
        neighbours = words[max(0, at - 1) : at] + words[at + len(name) : at + len(name) + 1]
        is_a_place = " ".join(word.folded for word in name) in lists.places and len(name) > 1
        if is_a_place or any(word.folded in NOT_A_PERSON for word in neighbours):
            at += len(name) or 1
        elif name and _is_a_name(name, text, label, lists):
            yield name[0].start, name[-1].end
            at += len(name)
        else:
            at += 1


def _longest_name(words: list[_Word], lists: NameLists) -> list[_Word]:
    """Return the words from the first onwards that could be one name."""
    first = words[0].folded
    if first in _NEVER_A_NAME or len(first) == 1:
        return []
    name = words[:1]
    # What stands before a given name is a verb or a rank: "Notify Sarah", "Tsar Nicholas".
    before_a_given_name = len(words) > 1 and words[1].folded in lists.familiar
    if first not in lists.given and first not in lists.surnames and (before_a_given_name or _is_english(first, lists)):
        return name
    for word in words[1:_MOST_WORDS]:
        is_only_a_word = _is_english(word.folded, lists) and word.folded not in lists.surnames
        if is_only_a_word or (word.folded in _NEVER_A_NAME and len(word.folded) > 1):
            break
        name.append(word)
    while len(name[-1].folded) == 1:
        name.pop()
    return name


def _is_english(word: str, lists: NameLists) -> bool:
    """Tell whether it is an English word. The list is short, so plurals and telling endings count too."""
    if len(word) == 1 or word in lists.familiar:
        return False
    return word in lists.words or word.removesuffix("s") in lists.words or bool(_ENGLISH_ENDING.search(word))


def _is_a_name(name: list[_Word], text: str, label: str, lists: NameLists) -> bool:
    first, last = name[0].folded.partition("-")[0], name[-1].folded.rpartition("-")[2]
    is_given = first in lists.given
    is_word = first in lists.words if is_given else _is_english(first, lists)
    if is_word and not is_given and first not in lists.surnames:
        return False
    cue = _cue_before(text, name[0].start, label)
    is_shouted = text[name[0].start : name[0].end].isupper()
    if cue == _Cue.SURE:
        return is_given or not is_shouted or len(name) > 1
    if len(name) == 1:
        return not is_shouted and _is_a_name_alone(name[0], text, cue, lists)
    is_surname = last in lists.surnames or bool(_SURNAME_ENDING.search(last))
    if is_shouted:
        return is_given and is_surname and not is_word
    if any(len(word.folded) == 1 for word in name):
        return is_given or not is_word
    if is_word and not is_surname and text[name[-1].start : name[-1].end].isupper():
        return False
    if is_word:
        # Mark Lopez and Victoria Nowak are people. Will Revolut and Golden Gate are not.
        is_usual = first in ORDINARY or first in PLACES_AND_PRODUCTS
        within_a_sentence = not _OPENS_SENTENCE.search(text, max(0, name[0].start - _LOOK_BACK), name[0].start)
        is_marked = cue == _Cue.WEAK or (within_a_sentence and first in ORDINARY and first not in MONTHS)
        return is_given and ((is_surname and is_usual) or ((is_surname or is_marked) and not _is_english(last, lists)))
    if first in lists.familiar or (is_given and (is_surname or cue == _Cue.WEAK)):
        return True
    if first in lists.places or first in lists.foreign_words or last in lists.foreign_words or _is_english(last, lists):
        return False
    return is_given or is_surname or (cue == _Cue.WEAK and text[name[-1].end : name[-1].end + 1] in ("", ",", "\n"))


def _is_a_name_alone(word: _Word, text: str, cue: _Cue, lists: NameLists) -> bool:
    name, earliest = word.folded.partition("-")[0], max(0, word.start - _LOOK_BACK)
    if name not in lists.given or len(name) < 3:
        return name not in lists.words and bool(_ACTS_AS_A_PERSON.match(text, word.end)) and name in lists.surnames
    if name in lists.words:
        is_greeted = cue == _Cue.WEAK and text[word.end : word.end + 1] in ("", ",", ".", "!", "\n")
        is_usual = name in ORDINARY or name in PLACES_AND_PRODUCTS
        return is_greeted and is_usual and name not in MONTHS and name not in lists.places
    if cue == _Cue.WEAK or _ACTS_AS_A_PERSON.match(text, word.end):
        return True
    # A text of one word is a label or a class, and "in Florence" is a place.
    if word.end - word.start == len(text.strip()) or _BEFORE_A_THING.search(text, earliest, word.start):
        return False
    if name in lists.familiar:
        return True
    return len(name) >= 5 and name not in lists.foreign_words and not _OPENS_SENTENCE.search(text, earliest, word.start)


def _names_in_lower_case(text: str, label: str) -> Iterator[tuple[int, int]]:
    """Many people type no capitals. Then a given name needs a cue before it or a surname after it."""
    lists = name_lists()
    # Most texts hold no given name, which is far sooner seen from their runs of letters than from their words.
    if lists.given.intersection(map(fold, _LETTERS.findall(text))) <= lists.words:
        return
    words = list(_LOWER_CASE_WORD.finditer(text))
    for at, word in enumerate(words):
        given = fold(word[0])
        if given not in lists.given or given in lists.words or not word[0].islower():
            continue
        following = words[at + 1] if at + 1 < len(words) and text[word.end() : words[at + 1].start()] == " " else None
        surname = fold(following[0]) if following else ""
        is_surname = surname in lists.surnames and surname not in lists.foreign_words
        cue = _cue_before(text, word.start(), label)
        is_named = cue == _Cue.SURE or (cue == _Cue.WEAK and given in lists.familiar)
        is_plain_name = len(given) > 2 and given not in lists.foreign_words
        if following and (is_named or (is_plain_name and is_surname)) and surname not in lists.words:
            yield word.start(), following.end() if is_surname or cue == _Cue.SURE else word.end()
        elif is_named:
            yield word.span()


def _unspaced_names(text: str) -> Iterator[tuple[int, int]]:
    """In Chinese, Japanese and Korean a name begins with a known surname, and a cue or an honorific marks it."""
    for run in _UNSPACED_RUN.finditer(text):
        lists = name_lists()
        for start in range(run.start(), run.end() - 1):
            surname = next((size for size in (3, 2, 1) if text[start : start + size] in lists.surnames), 0)
            if surname and (end := _end_of_unspaced_name(text, start, start + surname, run.end(), lists)):
                yield start, end
                break


def _end_of_unspaced_name(text: str, start: int, given: int, stop: int, lists: NameLists) -> int | None:
    is_introduced = text.endswith(_UNSPACED_CUE, 0, start)
    for end in range(min(stop, given + 2), given - 1, -1):
        is_honoured = text.startswith(_UNSPACED_HONORIFIC, end)
        is_known = text[given:end] in lists.given
        # One character is a surname and a word alike, so it needs a known given name or an introduction.
        if (is_honoured and (given - start > 1 or is_known)) or (is_introduced and end > given and end == stop):
            return end
    return None
