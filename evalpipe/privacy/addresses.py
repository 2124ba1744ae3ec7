"""Finds street addresses around the places that a model has marked. A town or a country alone is no address."""

import re
from collections.abc import Container, Iterator

_TOKEN = re.compile(r"\d+(?:[.,:/-]\d+)+|[$€£#]?\w+(?:['’-]\w+)*%?|\n\s*|\S")
_STREET = re.compile(
    r"""st|street|rd|road|ave?|avenue|lane|drive|blvd|boulevard|square|rue|via|calle|avenida|rua|ul|u|út|sokak|caddesi
      | \w*(?:stra(?:ss|ß)e|straat|gasse|gatan|gata|gade|vägen|veien|katu)|\w{3,}(?:weg|platz|laan|vej|str)""",
    re.VERBOSE,
)
_ALSO_ORDINARY = frozenset(["street", "road", "lane", "drive", "square", "via", "u"])
_UNITS = frozenset(["apt", "apartment", "suite", "flat", "unit", "box"])
_HOUSE_NUMBER = re.compile(r"\d{1,5}[A-Za-z]?|\d[A-Z]{2}")
_COUNTED = re.compile(r" (?:[a-z]{3,}s|day|week|month|year|hour|am|pm)\b")
# One letter a token: Place, Street word, Unit word, Number, Year, any other Capitalised word, and a comma for a break.
_ADDRESS = re.compile(
    r"(?:N{0,2}(?:[NY][CP]{1,4}S|[NY]S[CP]|NC{0,2}P|NC{1,3}N|(?:[CP]{0,3}S,?[CP]{0,3}|P{1,4})N)"
    r"|U,?[NY],{0,2}[UP]|P,{0,2}U,?N)"
    r"(?:[PSUNYC,]{0,20}[PSN])?"
)


def find_addresses(text: str, places: Container[int]) -> Iterator[tuple[int, int]]:
    """Yield the span of each address. `places` holds the position of every character in a place's name.

    >>> text = "Send it to 14 Crown Street, London. I was in London 2 weeks ago."
    >>> [text[start:end] for start, end in find_addresses(text, {*range(28, 34), *range(45, 51)})]
    ['14 Crown Street, London']
    """
    tokens = list(_TOKEN.finditer(text))
    shape = ""
    for token in tokens:
        shape += _letter(token, places, after_abbreviation=shape.endswith(("S", "U")))
    for match in _ADDRESS.finditer(shape):
        if {"P", "S", "U"} & set(match[0]):
            yield tokens[match.start()].start(), tokens[match.end() - 1].end()


def _letter(token: re.Match[str], places: Container[int], *, after_abbreviation: bool) -> str:
    word = token[0]
    if word[0] in ",\n" or (word == "." and after_abbreviation):
        return ","
    if _HOUSE_NUMBER.fullmatch(word):
        if _COUNTED.match(token.string, token.end()):
            return "x"
        return "Y" if re.fullmatch(r"(?:19|20)\d\d", word) else "N"
    if word.casefold() in _UNITS:
        return "U"
    if _STREET.fullmatch(word.casefold()) and (word[0].isupper() or word not in _ALSO_ORDINARY):
        return "S"
    if token.start() in places and word[0].isalpha():
        return "P"
    return "C" if word[0].isupper() and word != "I" else "x"
