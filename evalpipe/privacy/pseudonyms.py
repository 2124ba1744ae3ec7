"""One value, one pseudonym, throughout an item and every output for it. Only keyed digests of the values are kept."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

from evalpipe.privacy.finder import Found, candidates, find, without_overlaps
from evalpipe.privacy.json_text import Rewrite, is_json, rewrite_json, unescaped
from evalpipe.privacy.leak import Leak

_PREFIXES = {
    "contact": "Contact",
    "email": "Email",
    "phone": "Phone",
    "card": "Card",
    "iban": "Iban",
    "national_id": "NationalId",
    "ip_address": "IpAddress",
    "api_key": "ApiKey",
}
_KINDS = {prefix: kind for kind, prefix in _PREFIXES.items()}
_PSEUDONYM = re.compile(rf"(?<![A-Za-z])(?:{'|'.join(_KINDS)})-0\d\d(?!\d)")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def fingerprint(value: str) -> str:
    """The `Leak.fingerprint` of a value, however it is spelled.

    >>> fingerprint("+44 20 7946 0958") == fingerprint("020 7946 0958") != fingerprint("020 7946 0959")
    True
    """
    value = value.strip()
    for label in ("phone", "card", "passport", "api_key"):
        if found := find(value, label):
            return _short_digest(found[0].value)
    return _short_digest(value)


def _short_digest(value: str) -> str:
    # It has no key, so it must fit a great many values: 16 bits.
    return hashlib.sha256(value.encode()).hexdigest()[:4]


class Pseudonymiser:
    """For one request, given its `names`, or for one output, given its item's `replaced`.

    >>> Pseudonymiser(b"key", names=["Ayşe Kaya"]).clean("Ayşe'ye yaz: ayse@example.org")
    "Contact-001'ye yaz: Email-001"
    """

    def __init__(
        self, key: bytes | None, replaced: Mapping[str, str] = MappingProxyType({}), names: Iterable[str] = ()
    ) -> None:
        self._hash = None if key is None else hashlib.blake2b(key=hashlib.sha256(key).digest(), digest_size=12)
        self._replaced = dict(replaced)
        self._held = set(replaced.values())
        self._taken = set(self._held)
        self._numbers = dict.fromkeys(_PREFIXES, 0)
        self._known: dict[tuple[str, str], str | None] = {}
        self._met: dict[str, Found] = {}
        self._passed_over: set[tuple[str, str]] = set()
        self._has_names = key is not None and any(pseudonym.startswith("Contact") for pseudonym in self._held)
        for name in names:
            self._add_name(_well_formed(name))

    @property
    def replaced(self) -> dict[str, str]:
        """Each pseudonym by its value's keyed digest."""
        return dict(self._replaced)

    def clean(self, value: Any) -> Any:
        """A JSON value with its personal data replaced."""
        # A pseudonym that is there already must not come to stand for a second value.
        _walk(value, "", self._reserve)
        self._passed_over.clear()
        cleaned = _walk(value, "", self._clean_text)
        # A number may be shown to be personal only by a later mention of it.
        if any(self._known[value] for value in self._passed_over):
            return _walk(value, "", self._clean_text)
        return cleaned

    def leaks(self, seen: Any = None) -> tuple[Leak, ...]:
        """What has been cleaned that the item did not hold, neither in `replaced` nor in its content, `seen`."""
        strange = {pseudonym: found for pseudonym, found in self._met.items() if pseudonym not in self._held}
        if not strange:
            return ()
        shown: set[str] = set()

        def note(text: str, label: str, *, is_key: bool = False) -> str:
            plain = unescaped(text)[0]
            shown.update(found.value for found in (*_pseudonyms(plain), *candidates(plain, label)))
            return text

        _walk(seen, "", note)
        return tuple(
            Leak(found.kind, pseudonym, _short_digest(found.value))
            for pseudonym, found in strange.items()
            if found.value not in shown
        )

    def _add_name(self, name: str) -> None:
        from evalpipe.privacy.names import clues

        # An address in a name's place is replaced as an address; "com" is no part of a name.
        for found in reversed(find(name)):
            name = name[: found.start] + name[found.end :]
        if its_clues := clues(name):
            pseudonym = self._pseudonym("contact", its_clues[0])
            self._held.add(pseudonym)
            self._has_names = True
            for clue in its_clues:
                if not self._lookup("contact", clue):
                    self._remember("contact", clue, pseudonym)

    def _digest(self, kind: str, value: str) -> str | None:
        if self._hash is None:
            return None
        keyed = self._hash.copy()
        keyed.update(f"{kind} {value}".encode(errors="replace"))
        return keyed.hexdigest()

    def _lookup(self, kind: str, value: str) -> str | None:
        if (kind, value) not in self._known:
            self._known[kind, value] = self._replaced.get(self._digest(kind, value) or "")
        return self._known[kind, value]

    def _remember(self, kind: str, value: str, pseudonym: str) -> None:
        self._known[kind, value] = pseudonym
        if digest := self._digest(kind, value):
            self._replaced[digest] = pseudonym

    def _pseudonym(self, kind: str, value: str) -> str:
        if known := self._lookup(kind, value):
            return known
        while True:
            self._numbers[kind] += 1
            pseudonym = f"{_PREFIXES[kind]}-{self._numbers[kind]:03}"
            if pseudonym not in self._taken:
                self._remember(kind, value, pseudonym)
                return pseudonym

    def _reserve(self, text: str, label: str, *, is_key: bool = False) -> str:
        self._taken.update(found.value for found in _pseudonyms(unescaped(text)[0] if "\\" in text else text))
        return text

    def _clean_text(self, text: str, label: str, *, is_key: bool = False) -> str:
        text = _well_formed(text)
        if is_json(text):
            return rewrite_json(text, label, self._clean_text)
        finds: list[Found] = []
        if "\\" in text:
            # JSON in a code fence, or cut short, still has its escapes.
            plain, back = unescaped(text)
            finds += (
                one._replace(start=back(one.start), end=back(one.end)) for one in self._find(plain, label, is_key)
            )
        finds += self._find(text, label, is_key)
        return _splice(text, without_overlaps(finds), self._replace) if finds else text

    def _find(self, text: str, label: str, is_key: bool) -> Iterator[Found]:
        yield from _pseudonyms(text)
        for found in candidates(text, label):
            if found.certain or self._lookup(found.kind, found.value):
                yield found
            else:
                self._passed_over.add((found.kind, found.value))
        if self._has_names:
            from evalpipe.privacy.names import find_names

            yield from find_names(text, lambda clue: self._lookup("contact", clue), is_key=is_key)

    def _replace(self, found: Found) -> str:
        is_pseudonym = found.kind == "contact" or _PSEUDONYM.fullmatch(found.value)
        pseudonym = found.value if is_pseudonym else self._pseudonym(found.kind, found.value)
        self._met.setdefault(pseudonym, found)
        return pseudonym


def _well_formed(text: str) -> str:
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _pseudonyms(text: str) -> list[Found]:
    matches = _PSEUDONYM.finditer(text) if "-0" in text else ()
    return [Found(_KINDS[match[0][:-4]], *match.span(), match[0]) for match in matches]


def _splice(text: str, finds: list[Found], replace: Callable[[Found], str]) -> str:
    pieces, done = [], 0
    for found in finds:
        pieces += [text[done : found.start], replace(found)]
        done = found.end
    return "".join(pieces) + text[done:]


def _walk(value: Any, label: str, rewrite: Rewrite) -> Any:
    if isinstance(value, str):
        return rewrite(value, label)
    if isinstance(value, Mapping):
        walked: dict[Any, Any] = {}
        for key, inner in value.items():
            new = rewrite(key, "", is_key=True) if isinstance(key, str) else key
            # Two spellings of one value have one pseudonym, and neither entry may be lost.
            while new in walked:
                new = f"{new}'"
            walked[new] = _walk(inner, str(key), rewrite)
        return walked
    if isinstance(value, list | tuple):
        return [_walk(inner, label, rewrite) for inner in value]
    if isinstance(value, int | float) and 1e5 <= value < 1e19 and value == int(value):
        digits = str(int(value))
        return value if (new := rewrite(digits, label)) == digits else new
    return value
