"""Says how the rows of a project's logs become requests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from evalpipe.config.predictions import OUTCOME
from evalpipe.config.project import CONFIG_FILE, Project
from evalpipe.config.tables import LOG_FIELDS, Logs
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy.kept import Kept
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.engine import Connection, identifier
from evalpipe.traffic.built_in import BY_STEP, DERIVED
from evalpipe.traffic.fields import Field, parse_field
from evalpipe.traffic.topics.names import TOPIC

BUILT_IN = ("input_length", "failed")
_STRUCTURED = ("context", "reference", "tool_calls", "tools")


@dataclass(frozen=True)
class LogMapping:
    logs: Logs
    names: tuple[str, ...]
    attributes: dict[str, tuple[str, str]]
    """Each attribute's SQL, and the key of evalpipe.yaml that asks for it. A stratum's column is an attribute too."""
    patterns: Mapping[str, str]
    """The patterns of `privacy`, which decide which attribute values are withheld."""
    kept: Kept

    @classmethod
    def of(cls, project: Project) -> Self:
        config = project.config
        if config.logs is None:
            raise EvalpipeError(f"{CONFIG_FILE} names no logs. Add `logs: {{path: logs/*.jsonl}}`.")
        attributes = {name: (sql, f"logs.attributes.{name}") for name, sql in config.logs.attributes.items()}
        for name in config.task_set.strata:
            if name not in attributes and name not in BUILT_IN and not (name == OUTCOME and config.predictions):
                attributes[name] = config.logs.fields.get(name, name), "task_set.strata"
        kept = PrivacyRules.of(project).kept
        names = () if kept.has_kind("contact") else tuple(config.privacy.names)
        return cls(config.logs, names, attributes, config.privacy.patterns, kept)

    @property
    def version(self) -> str:
        """A digest of the mapping.

        Traffic that was read under another mapping holds other things, and is kept apart.
        """
        attributes = {name: sql for name, (sql, _) in self.attributes.items()}
        joined = self.logs.join.fields if self.logs.join else {}
        private = self.names, sorted(self.patterns.values()), *([self.kept.identity] if self.kept else [])
        steps = ["steps"] if self.has_steps else []
        return digest(self.logs.format, self.logs.fields, self.logs.where, joined, attributes, *private, *steps)

    @property
    def has_steps(self) -> bool:
        return self.logs.turns == "all"

    @property
    def may_fit_topics(self) -> bool:
        """Whether `topic` is a stratum that nothing maps. It is then fitted, unless the logs have such a column."""
        return self.attributes.get(TOPIC) == (TOPIC, "task_set.strata")

    @property
    def derived(self) -> dict[str, str]:
        """The built-in attribute that fills each of these columns in rows that have no column of that name."""
        return {f"attribute_{index}": sql for index, (sql, _) in enumerate(self.attributes.values()) if sql in DERIVED}

    @property
    def by_step(self) -> dict[int, str]:
        """By an attribute's place, the field of a step that it is taken from where rows are split into steps."""
        named = enumerate(sql for sql, _ in self.attributes.values())
        return {index: BY_STEP[sql] for index, sql in named if sql in BY_STEP and self.has_steps}

    def fields(self, connection: Connection, *, whole: bool) -> Mapping[str, Field]:
        """Return the fields to read from each row: all of them if `whole`, or else those that `traffic` needs."""
        given = self.logs.fields
        unread = {"tools"} if self.has_steps else {"tools", "tool_calls"}
        fields = {
            name: parse_field(
                connection,
                given.get(name, identifier(name)),
                f"logs.fields.{name}",
                expected=name == "input" or name in given,
                typed=name in _STRUCTURED,
            )
            for name in LOG_FIELDS
            if whole or name in given or name not in unread
        }
        # Text that only an item needs is still looked for, so that a misspelling shows at once.
        fields |= {name: replace(field, used=whole) for name, field in fields.items() if name in unread}
        for index, (sql, role) in enumerate(self.attributes.values()):
            is_built_in = sql in DERIVED and (self.has_steps or sql != "step")
            is_built_in |= (sql, role) == (TOPIC, "task_set.strata")
            fields[f"attribute_{index}"] = parse_field(connection, sql, role, expected=not is_built_in, typed=whole)
        for index, sql in enumerate(self.names):
            fields[f"name_{index}"] = parse_field(connection, sql, "privacy.names", typed=whole)
        if self.logs.where and not whole:
            fields["wanted"] = parse_field(connection, f"({self.logs.where}\n)::boolean", "logs.where")
        return fields
