"""Records the privacy rules that stored text was cleaned under, and works out what has been added since."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace

from pydantic import BaseModel

from evalpipe.config.patterns import BUILT_IN_KINDS
from evalpipe.config.project import Project
from evalpipe.privacy.mention import Mention
from evalpipe.privacy.pseudonym_forms import find_pseudonyms
from evalpipe.privacy.rules import PrivacyRules


class Coverage(BaseModel, frozen=True):
    """The rules in force for a version of the task set. Patterns need no record, as the text itself shows a match."""

    names: list[str]
    model: str | None
    kept_kinds: list[str]
    kept_fields: list[str]

    @classmethod
    def of(cls, project: Project) -> "Coverage":
        rules = PrivacyRules.of(project)
        return cls(
            names=[] if rules.kept.has_kind("contact") else project.config.privacy.names,
            model=rules.model,
            kept_kinds=[kind for kind in BUILT_IN_KINDS if rules.kept.has_kind(kind)],
            kept_fields=sorted(rules.kept.fields),
        )

    def kinds_added_to(self, earlier: "Coverage") -> set[str]:
        """Return the built-in kinds that text which was cleaned under `earlier` may still hold as written."""
        added = set(earlier.kept_kinds)
        if set(earlier.kept_fields) - set(self.kept_fields):
            added.update(BUILT_IN_KINDS)
        if self.model not in (None, earlier.model):
            added.update(("contact", "address"))
        return added - set(self.kept_kinds)


@dataclass(frozen=True)
class AddedRules(PrivacyRules):
    """The rules for text that has been cleaned before. Applying them a second time changes nothing."""

    @classmethod
    def seeking(cls, project: Project, kinds: Iterable[str]) -> "AddedRules":
        present, sought = PrivacyRules.of(project), frozenset(kinds)
        settings = {field.name: getattr(present, field.name) for field in fields(present)}
        return replace(cls(**settings), sought=sought, model=present.model if "contact" in sought else None)

    def matches(self, text: str) -> Iterator[Mention]:
        """Yield the patterns' matches outside pseudonyms, since a pattern may also match its own pseudonym."""
        for match in super().matches(text):
            taken = find_pseudonyms(text, self.patterns)
            if not any(pseudonym.start < match.end and match.start < pseudonym.end for pseudonym in taken):
                yield match
