"""Holds what one project counts as personal beyond the built-in kinds, and what it says is not personal."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evalpipe.config.patterns import compiled
from evalpipe.config.project import Config, Project
from evalpipe.identity import digest
from evalpipe.privacy.finder import candidates, without_overlaps
from evalpipe.privacy.json_text import texts_in
from evalpipe.privacy.kept import Kept
from evalpipe.privacy.mention import Mention
from evalpipe.privacy.phrases import phrase

# What a business prints on its letterhead. A card or a key in a prompt is a mistake, and must not be repeated.
_PUBLISHED_KINDS = ("email", "phone", "iban")


@dataclass(frozen=True)
class PrivacyRules:
    patterns: Mapping[str, str] = field(default_factory=dict)
    allow: tuple[str, ...] = ()
    """The values that any of the project's `no_pii` checks allows."""
    prompt: str = ""
    """The prompt of the system whose outputs are cleaned."""
    model: str | None = None
    root: Path = Path()
    kept: Kept = field(default_factory=Kept)
    sought: frozenset[str] | None = None
    """In text that has been cleaned before, only these built-in kinds are looked for. None means all of them."""
    quoted: tuple[str, ...] = ()
    """The texts in the project's checks and conditions. A guess leaves their words alone, so that they still match."""

    @classmethod
    def of(cls, project: Project, prompt: str | None = None) -> "PrivacyRules":
        config = project.config
        allow = tuple(value.strip() for check in config.every_check for value in check.allow)
        privacy = config.privacy
        kept = Kept(not privacy.enabled, frozenset(privacy.keep.kinds), frozenset(privacy.keep.fields))
        model = privacy.model if privacy.enabled else None
        return cls(privacy.patterns, allow, prompt or "", model, project.root, kept, quoted=_quoted(config))

    @cached_property
    def digest(self) -> str:
        kept = [self.kept.identity] if self.kept else []
        return digest(list(self.patterns.items()), self.allow, self.prompt, self.model, *kept)

    @cached_property
    def public_words(self) -> frozenset[str]:
        """The words that the project itself spells out, which are never taken for a name."""
        return frozenset(phrase(" ".join([self.prompt, *self.allow, *self.quoted])).split())

    def quoting(self, checks: str | None) -> "PrivacyRules":
        """Return the rules for a case with these checks of its own."""
        return replace(self, quoted=(*self.quoted, checks)) if checks else self

    def is_compared(self, reference: object, tool_results: object = None) -> bool:
        """Tell whether outputs are compared with an item's own values: its reference, its calls, or a `{{ name }}`."""
        return reference is not None or bool(tool_results) or any("{{" in text for text in self.quoted)

    def seeks(self, kind: str) -> bool:
        """Tell whether values of this kind are looked for, beyond those that are known from the item or a list."""
        return self.sought is None or kind in self.sought or kind in self.patterns

    @cached_property
    def allowed(self) -> dict[str, str]:
        """The entries of `allow` as they are written, by their normalised values."""
        return {self._value(written): written for written in self.allow}

    @cached_property
    def published(self) -> frozenset[str]:
        """The normalised values of the contact details in the prompt."""
        return frozenset(mention.value for mention in candidates(self.prompt) if mention.kind in _PUBLISHED_KINDS)

    def find(self, text: str, label: str = "") -> list[Mention]:
        """Return the personal values in the text, of the built-in kinds and the project's patterns alike."""
        return without_overlaps(mention for mention in self.candidates(text, label) if mention.certain)

    def hidden(self, text: str, label: str = "") -> list[Mention]:
        """Return the personal values in the text that the project does not keep."""
        if label in self.kept.fields:
            return []
        return [mention for mention in self.find(text, label) if not self.kept.has_kind(mention.kind)]

    def candidates(self, text: str, label: str = "") -> Sequence[Mention]:
        """Return every possible mention. A pattern's match comes first, unless it is only a piece of another value."""
        built_in = candidates(text, label)
        if not (self.patterns and (matches := list(self.matches(text)))):
            return built_in
        around = {at: mention for mention in built_in if mention.certain for at in range(mention.start, mention.end)}

        def is_a_piece(match: Mention) -> bool:
            outer = around.get(match.start)
            return outer is not None and match.end <= outer.end and outer.end - outer.start > match.end - match.start

        return [*(match for match in matches if not is_a_piece(match)), *built_in]

    def matches(self, text: str) -> Iterator[Mention]:
        for kind, pattern in self._compiled.items():
            for match in pattern.finditer(text):
                start, end = match.span(pattern.groupindex.get("value", 0))
                if start < end:
                    yield Mention(kind, start, end, phrase(text[start:end]))

    def fingerprint(self, written: str) -> str:
        """Return the `Leak.fingerprint` of a value, however it is spelled.

        >>> fingerprint = PrivacyRules().fingerprint
        >>> fingerprint("+44 20 7946 0958") == fingerprint("020 7946 0958") != fingerprint("020 7946 0959")
        True
        """
        return short_digest(self._value(written.strip()))

    def _value(self, written: str) -> str:
        for label in ("phone", "card", "passport", "api_key"):
            if mentions := self.find(written, label):
                return mentions[0].value
        return phrase(written)

    @cached_property
    def _compiled(self) -> dict[str, Any]:
        return {kind: compiled(pattern) for kind, pattern in self.patterns.items()}


BUILT_IN = PrivacyRules()


def _quoted(config: Config) -> tuple[str, ...]:
    checks = [[check.value, list(check.options.values()), check.when] for check in config.every_check]
    conditions = [dimension.when for dimension in config.rubric.values()]
    classes = config.predictions and config.predictions.model_dump(mode="json")
    return tuple(text for text, _ in texts_in([checks, conditions, classes], keys=False))


def short_digest(value: str) -> str:
    # It has no key, so it must fit a great many values: 16 bits.
    return hashlib.sha256(value.encode()).hexdigest()[:4]
