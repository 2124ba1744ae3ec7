"""Checks that what the output points to is in what the system was shown."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from evalpipe.checks.documents import documents_in, empty_places
from evalpipe.checks.kind import Finding, kind
from evalpipe.checks.kinds.text import PATTERN_SECONDS, Count, Pattern
from evalpipe.checks.numerals import in_digits
from evalpipe.checks.subject import Subject, Undecidable, leaves, shown
from evalpipe.config.base import Texts

_CITATION = r"[\[【]\^?([\w.:/#-]++(?:[,;] ?[\w.:/#-]++)*+)[\]】](?!\()"
_IN_LINK = r"[^\s<>\"'`\[\]\u3000-\u30ff\uff00-\uffef]"
_LINK = rf"(?i)\b(?:https?://|www\.){_IN_LINK}+"
_ANY_ADDRESS = rf"{_LINK}|(?<![\w.@/-])[a-z\d-]++(?:\.[a-z\d-]++)++(?:[/?]{_IN_LINK}*)?"
# Digits that follow a letter are part of a name: B12, kb-7, Contact-001.
_NUMBER = r"(?<![A-Za-z\d])(?<![A-Za-z]-)\d+(?:[.,]\d+|[ \u00a0\u202f']\d{3}(?!\d))*"
_LIST_MARK = r"(?m)^[ \t]*\d{1,2}[.)] "
_BRACKETS: Any = _CITATION


@kind("to cite only documents of its context[, and at least {min}]")
def citations_in_context(subject: Subject, min: Count | None = None, pattern: Pattern = _BRACKETS) -> Finding:
    """Every citation names a document of the context, and there are at least `min`.

    A citation is `[kb-7]` or `[1, 2]`, the last group of `pattern`, or each entry of a field that is a list. It may
    name a document's `id`, `doc_id`, `document_id`, `source`, `url` or `title`, also under `metadata`. It may also name
    its place from 1, unless the ids are numbers, or a `[label]` that starts a line of plain text. An empty passage
    cannot be cited.
    """
    if isinstance(subject.value, list):
        cited = list(leaves(subject.value))
    else:
        matches = pattern(subject, False).finditer(subject.prose, timeout=PATTERN_SECONDS)
        cited = [name.strip() for match in matches for name in re.split("[,;]", match[match.lastindex or 0])]
    if cited and subject.context is None:
        raise Undecidable(f"the citation {shown(cited[0])}, and no context")
    documents, empty = documents_in(subject.context), empty_places(subject.context)
    indices = [index for index in range(len(documents)) if index not in empty]
    known = {name for index in indices for name in documents[index]}
    if not any(name.isdigit() for names in documents for name in names):
        known.update(str(index + 1) for index in indices)
    # A passage that is plain text carries its label at the start of a line.
    known.update(label for name in list(known) for label in re.findall(r"(?m)^\W{0,3}?\[([^\]\n]{1,80})\]", name))
    if unknown := [name for name in cited if name not in known]:
        return False, f"the citation {shown(unknown[0])}"
    return len(set(cited)) >= (min or 0), f"{len(set(cited))} cited"


@kind("to hold only numbers from its context or input")
def numbers_in_context(subject: Subject, allow: Texts | None = None) -> Finding:
    """Every number is in the context, the input or the attributes.

    Numbers are compared by value and without their sign, so `1.200,5` is found in `1,200.50`, and `5 million` is not
    found in `5`. Both `5,000` and `5.000` are five thousand. List marks, citations, links and names such as `B12` hold
    no number. A sum or a rounded figure fails, as does a number that the context spells out in words. The results of
    tools count as context.
    """
    prose = re.sub(_LIST_MARK, " ", re.sub(_CITATION, " ", re.sub(_LINK, " ", subject.prose)))
    stated = re.findall(_NUMBER, in_digits(prose))
    if not stated:
        return True
    sources = "\n".join([subject.sources, *(allow or [])])
    given = set(re.findall(_NUMBER, f"{sources}\n{in_digits(sources)}"))
    if unseen := [number for number in stated if number not in given]:
        known = {value for number in given for reading in _readings(number) for value in reading}
        for number in unseen:
            if not any(known.issuperset(reading) for reading in _readings(number)):
                return False, number
    return True


def _readings(written: str) -> Iterator[list[Decimal]]:
    """Yield the numbers that these digits can stand for, whether the decimal mark is a point or a comma.

    >>> [[str(number) for number in reading] for reading in _readings("1.200,50")]
    [['1200.50']]
    """
    written, read = unicodedata.normalize("NFKC", written), False
    # Read as a fraction, 5,000 would be found in any context that holds a 5.
    written = re.sub(r"^([1-9]\d{0,2})[.,]000$", r"\g<1>000", written)
    for decimal, grouping in (".", ", '"), (",", ". '"):
        if re.fullmatch(rf"(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{decimal}]\d+)?", written):
            read = True
            yield [Decimal(re.sub(f"[{grouping}]", "", written).replace(decimal, "."))]
    if not read:
        # A date, a version or a list.
        yield [Decimal(part) for part in re.findall(r"\d+", written)]
    elif " " in written:
        yield [value for part in written.split() for value in next(_readings(part))]


@kind("to hold only links from its context or input")
def links_in_context(subject: Subject, allow: Texts | None = None) -> Finding:
    """Every link is in the context, the input or the attributes, or lies under an address in `allow`.

    Links are compared without their scheme, `www.`, fragment and final slash. The results of tools count as context.
    """
    links = re.findall(_LINK, subject.prose)
    given = {_address(link) for link in re.findall(_ANY_ADDRESS, subject.sources)} if links else set()
    for link in links:
        address = _address(link)
        if address not in given and not any(
            f"{address}/".startswith(f"{_address(allowed)}/") for allowed in allow or ()
        ):
            return False, shown(link)
    return True


def _address(link: str) -> str:
    """Reduce a link to what identifies its page.

    >>> _address("HTTPS://www.Shop.example/Help/#top).")
    'shop.example/Help'
    """
    host, slash, path = re.sub(r"(?i)^(https?://)?(www\.)?", "", link).partition("#")[0].partition("/")
    return (host.lower() + slash + path).rstrip(".,;:!?)*_/")
