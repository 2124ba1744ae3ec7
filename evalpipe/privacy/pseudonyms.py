"""Gives each personal value one pseudonym throughout an item and its outputs. Only keyed digests of values are kept."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import partial
from types import MappingProxyType
from typing import Any

from evalpipe.privacy.finder import find, without_overlaps
from evalpipe.privacy.json_text import is_json, rewrite_json, rewrite_value, texts_in, unescaped, well_formed
from evalpipe.privacy.kept import KeptNames, texts_in_fields
from evalpipe.privacy.leak import Leak
from evalpipe.privacy.mention import Mention
from evalpipe.privacy.name_lists import fold
from evalpipe.privacy.passwords import is_distinctive
from evalpipe.privacy.phrases import find_phrases, opening, phrase
from evalpipe.privacy.pseudonym_forms import NAME_PART, find_pseudonyms, in_case_of, kind_of, pseudonym_for
from evalpipe.privacy.recogniser import recogniser
from evalpipe.privacy.rules import BUILT_IN, PrivacyRules, short_digest

_PART_CLUE = "name clue"


class Pseudonymiser:
    """Cleans one request, given its `names`, or one output, given its item's `replaced`.

    >>> Pseudonymiser(b"key", names=["Ayşe Kaya"]).clean("Ayşe'ye yaz: ayse@example.org")
    "Contact-001'ye yaz: Email-001"

    With `by_word`, each word of a guessed name has a pseudonym of its own. Then two texts are equal, or one holds the
    other, exactly when that was so before, wherever the name was guessed.

    >>> Pseudonymiser(b"key", by_word=True).clean(["Marie Curie", "Curie", "Irene Curie"])
    ['Name-001 Name-002', 'Name-002', 'Name-003 Name-002']

    With `in_ids`, names are also guessed inside ids, which tools take as arguments.

    >>> Pseudonymiser(b"key", by_word=True, in_ids=True).clean(["maria_li_3668", "credit_card_4421"])
    ['name-001_name-002_3668', 'credit_card_4421']

    `verbatim` holds the texts that stay as they are, each with the key under which it does.
    """

    def __init__(
        self,
        key: bytes | None,
        replaced: Mapping[str, str] = MappingProxyType({}),
        names: Iterable[str] = (),
        rules: PrivacyRules = BUILT_IN,
        *,
        by_word: bool = False,
        in_ids: bool = False,
        verbatim: Set[tuple[str, str]] = frozenset(),
    ) -> None:
        self._by_word, self._in_ids, self._verbatim = by_word, in_ids, verbatim
        self._rules = rules
        self._hash = None if key is None else hashlib.blake2b(key=hashlib.sha256(key).digest(), digest_size=12)
        self._replaced = dict(replaced)
        self._has_digests_alone = bool(replaced)
        """Whether it holds values that it has not met itself, which only their digests can find."""
        self._held = set(replaced.values())
        self._taken = set(self._held)
        self._numbers = Counter[str]()
        self._known: dict[tuple[str, str], str | None] = {}
        self._met: dict[str, Mention] = {}
        self._passed_over: set[tuple[str, str]] = set()
        self._kept_values: set[str] = set()
        self._kept_names = KeptNames()
        self._kinds = set() if key is None else {kind_of(pseudonym, rules.patterns) for pseudonym in self._held}
        """Values of these kinds can be looked up."""
        for name in names:
            self._add_name(well_formed(name))

    @property
    def replaced(self) -> dict[str, str]:
        """The pseudonyms that have been given, by the keyed digests of their values."""
        return dict(self._replaced)

    def reserve_pseudonyms_in(self, value: Any) -> None:
        """A pseudonym that is there already must not come to stand for a second value."""
        self._taken.update(mention.value for text, _ in texts_in(value) for mention in self._pseudonyms(text))

    def clean(self, value: Any, seen: Any = None, *, guess: bool = True) -> Any:
        """Replace the personal data in a JSON value. For an output, `seen` is what its item shows."""
        texts = [text for text, _ in texts_in(value)]
        self._taken.update(mention.value for text in texts for mention in self._pseudonyms(text))
        if self._rules.kept.fields:
            self._note_kept_fields([value, seen])
        for text in texts if self._rules.patterns else ():
            for mention in self._rules.find(text):
                stays = mention.value in self._rules.allowed or self._is_kept(mention)
                if mention.kind in self._rules.patterns and not stays:
                    self._add_phrase(mention.kind, mention.value)
        if guess:
            self._add_guesses(value, seen)
        self._passed_over.clear()
        cleaned = rewrite_value(value, "", self._clean_text)
        # A number or a password may be shown to be personal only by another mention of it.
        if self._add_passwords() or any(self._known.get(value) for value in self._passed_over):
            return rewrite_value(value, "", self._clean_text)
        return cleaned

    def leaks(self, seen: Any = None) -> tuple[Leak, ...]:
        """Return the cleaned values that the item did not hold, either in `replaced` or in its content, `seen`."""
        strange = {shown: mention for shown, mention in self._met.items() if shown not in self._held}
        if not strange:
            return ()
        in_item = {
            mention.value
            for text, label in texts_in(seen)
            for mention in (*self._pseudonyms(text), *self._rules.candidates(text, label))
        }
        return tuple(
            Leak(mention.kind, shown, short_digest(mention.value))
            for shown, mention in strange.items()
            if mention.value not in in_item
        )

    def _note_kept_fields(self, value: Any) -> None:
        for text, label in texts_in_fields(value, self._rules.kept.fields):
            self._kept_values.update(mention.value for mention in self._rules.candidates(text, label))
            self._kept_names.add(text)

    def _is_kept(self, mention: Mention) -> bool:
        return self._rules.kept.has_kind(mention.kind) or mention.value in self._kept_values

    def _add_guesses(self, value: Any, seen: Any) -> None:
        """Add the guessed names and addresses.

        A guess may be false, so it is never a leak, and it never overrules what the item or the project spells out.
        """
        texts = [
            (text, label)
            for text, label in dict.fromkeys(texts_in(value, keys=False))
            if (label, text) not in self._verbatim
        ]
        guesses = [guess for text, label in texts for guess in self._guesses(text, label)]
        if not (guesses or self._in_ids):
            return
        shown = " | ".join(phrase(text) for text, _ in texts_in(seen))
        public_words = self._rules.public_words.union(shown.split())
        public_text = f" {' | '.join(map(phrase, [self._rules.prompt, *self._rules.allow]))} | {shown} "
        # The whole name comes before its parts, which then share its pseudonym.
        for kind, written in sorted(guesses, key=lambda guess: -len(guess[1].split())):
            if kind == "contact":
                self._add_guessed_name(written, public_words, public_text)
            elif f" {phrase(written)} " not in public_text:
                self._held.add(self._add_phrase(kind, phrase(written)))
        if self._in_ids and self._rules.seeks("contact") and not self._rules.kept.has_kind("contact"):
            self._add_names_in_ids([text for text, _ in texts], public_words, public_text)

    def _add_names_in_ids(self, texts: list[str], public_words: Set[str], public_text: str) -> None:
        from evalpipe.privacy.names import joined_clue
        from evalpipe.privacy.names_in_ids import names_in_ids

        is_known = partial(self._lookup, _PART_CLUE if self._by_word else "contact")
        for given, surname in dict.fromkeys(name for text in texts for name in names_in_ids(text, is_known)):
            self._add_guessed_name(f"{given} {surname}".title(), public_words, public_text)
            if self._by_word and (pseudonym := is_known(given)):
                self._remember(_PART_CLUE, joined_clue(given, surname), pseudonym)

    def _guesses(self, text: str, label: str) -> Iterator[tuple[str, str]]:
        """Yield the kind and the text of each likely name or address that is not known as something else."""
        from evalpipe.privacy.name_guesses import guess_names, is_common_word

        rules, guesses = self._rules, list[Mention]()
        if rules.model:
            guesses += recogniser(rules.model, rules.root).find(text)
        if rules.seeks("contact") and not rules.kept.has_kind("contact"):
            guesses += guess_names(text, label)
        # "Contact-001", a listed name and the name in an e-mail address are no further people.
        sure = list(self._find(text, label, is_key=False)) if guesses else []
        for guess in without_overlaps(guesses):
            for piece in () if rules.kept.has_kind(guess.kind) else _outside(text, guess, sure):
                # What is left beside a known name needs to look like a name by itself.
                if piece == guess.value or any(len(word) > 1 and not is_common_word(word) for word in piece.split()):
                    yield guess.kind, piece

    def _add_guessed_name(self, name: str, public_words: Set[str], public_text: str) -> None:
        from evalpipe.privacy.names import part_clues, parts_of

        parts = parts_of(name)
        # In a script without spaces, a name is a piece of a longer run of letters.
        private = [
            part
            for part in parts
            if phrase(part) not in public_words and (part.lower() != part.upper() or part not in public_text)
        ]
        if self._by_word:
            for part in private:
                self._kinds.add(NAME_PART)
                pseudonym = self._name_part(part.casefold())
                for clue in part_clues(part):
                    self._remember(_PART_CLUE, clue, pseudonym)
        elif not all(self._lookup("contact", fold(part)) for part in private):
            self._add_name(name if private == parts else " ".join(private))

    def _name_part(self, spelling: str) -> str:
        pseudonym = self._pseudonym(NAME_PART, unicodedata.normalize("NFC", spelling))
        self._held.add(pseudonym)
        return pseudonym

    def _add_passwords(self) -> bool:
        """Let the passwords that have been replaced be found again without a cue, and tell whether there are any."""
        added = False
        for mention in self._met.values():
            pseudonym = self._lookup(mention.kind, mention.value) if mention.kind == "password" else None
            if pseudonym and is_distinctive(mention.value):
                self._remember("password", phrase(mention.value), pseudonym)
                self._remember("password", opening(phrase(mention.value)), pseudonym)
                self._kinds.add("password")
                added = True
        return added

    def _add_phrase(self, kind: str, value: str) -> str:
        pseudonym = self._pseudonym(kind, value)
        self._remember(kind, opening(value), pseudonym)
        self._kinds.add(kind)
        return pseudonym

    def _add_name(self, name: str) -> None:
        from evalpipe.privacy.names import clues

        if self._rules.kept.has_kind("contact"):
            return
        # An address in a name's place is replaced as an address; "com" is no part of a name.
        for mention in reversed(find(name)):
            name = name[: mention.start] + name[mention.end :]
        if its_clues := clues(name):
            pseudonym = self._pseudonym("contact", its_clues[0])
            self._held.add(pseudonym)
            self._kinds.add("contact")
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
        if self._has_digests_alone and (kind, value) not in self._known:
            self._known[kind, value] = self._replaced.get(self._digest(kind, value) or "")
        return self._known.get((kind, value))

    def _remember(self, kind: str, value: str, pseudonym: str) -> None:
        self._known[kind, value] = pseudonym
        if digest := self._digest(kind, value):
            self._replaced[digest] = pseudonym

    def _pseudonym(self, kind: str, value: str) -> str:
        if known := self._lookup(kind, value):
            return known
        while True:
            self._numbers[kind] += 1
            pseudonym = pseudonym_for(kind, self._numbers[kind])
            if pseudonym not in self._taken:
                self._remember(kind, value, pseudonym)
                return pseudonym

    def _pseudonyms(self, text: str) -> list[Mention]:
        return find_pseudonyms(text, self._rules.patterns)

    def _clean_text(self, text: str, label: str, *, is_key: bool = False) -> str:
        if (label, text) in self._verbatim:
            return text
        text = well_formed(text)
        if is_json(text):
            return rewrite_json(text, label, self._clean_text)
        mentions: list[Mention] = []
        if "\\" in text:
            # JSON in a code fence, or cut short, still has its escapes.
            plain, back = unescaped(text)
            mentions += (
                mention._replace(start=back(mention.start), end=back(mention.end))
                for mention in self._find(plain, label, is_key)
            )
        mentions += self._find(text, label, is_key)
        if not mentions:
            return text
        replaced = [
            mention
            for mention in without_overlaps(mentions)
            if mention.kind not in ("contact", NAME_PART, "address") or not self._kept_names.covers(text, mention)
        ]
        return _splice(text, replaced, self._replacement)

    def _find(self, text: str, label: str, is_key: bool) -> Iterator[Mention]:
        yield from self._pseudonyms(text)
        for mention in self._rules.candidates(text, label):
            if mention.certain or self._lookup(mention.kind, mention.value):
                yield mention
            else:
                self._passed_over.add((mention.kind, mention.value))
        for kind in ("address", "password", *self._rules.patterns):
            if kind in self._kinds:
                yield from find_phrases(text, kind, partial(self._lookup, kind))
        if "contact" in self._kinds:
            from evalpipe.privacy.names import find_names

            yield from find_names(text, partial(self._lookup, "contact"), is_key=is_key)
        if NAME_PART in self._kinds:
            from evalpipe.privacy.names import find_parts

            yield from find_parts(text, partial(self._lookup, _PART_CLUE), is_key=is_key)

    def _replacement(self, mention: Mention, written: str) -> str:
        if mention.kind == NAME_PART and NAME_PART not in self._rules.patterns and not kind_of(written):
            return in_case_of(written, self._name_part(mention.value))
        if kind_of(mention.value, self._rules.patterns):
            shown = mention.value
        elif mention.value in self._rules.published:
            return written
        elif mention.value in self._rules.allowed:
            if self._lookup(mention.kind, mention.value):
                return written
            # Still noted, so that no_pii sees it if it is ever taken off the list.
            shown = written
        elif known := self._lookup(mention.kind, mention.value):
            shown = known
        elif not self._rules.seeks(mention.kind):
            return written
        elif self._is_kept(mention):
            # Still noted, so that no_pii fails a value that the item did not hold.
            shown = written
        else:
            shown = self._pseudonym(mention.kind, mention.value)
        self._met.setdefault(shown, mention)
        return shown


def _outside(text: str, guess: Mention, sure: list[Mention]) -> Iterator[str]:
    start = guess.start
    for mention in sorted(sure, key=lambda mention: mention.start):
        if mention.start < guess.end and mention.end > start:
            yield text[start : mention.start]
            start = mention.end
    yield text[start : guess.end]


def _splice(text: str, mentions: list[Mention], replacement: Callable[[Mention, str], str]) -> str:
    pieces, done = [], 0
    for mention in mentions:
        pieces += [text[done : mention.start], replacement(mention, text[mention.start : mention.end])]
        done = mention.end
    return "".join(pieces) + text[done:]
