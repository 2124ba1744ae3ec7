"""A project is a folder, and what its evalpipe.yaml says."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidatorFunctionWrapHandler, field_validator, model_validator

from evalpipe.config.anchor_order import shows_best_first
from evalpipe.config.base import KeyProblem, Name, Section, Text, expand
from evalpipe.config.callables import Judge, System
from evalpipe.config.checks import Check
from evalpipe.config.monitor import Monitor
from evalpipe.config.predictions import OUTCOME, Predictions
from evalpipe.config.release import Release
from evalpipe.config.rules import Dimension, Policy
from evalpipe.config.services import Services, switched_off
from evalpipe.config.shadow import Shadow
from evalpipe.config.system_lists import combinations
from evalpipe.config.tables import Cases, Logs, Privacy, Table, TaskSetSettings
from evalpipe.errors import EvalpipeError, either

CONFIG_FILE = "evalpipe.yaml"
PREVIOUS = "previous"
"""As a baseline, the last attempt under the candidate's name, unless a system is called so."""
LOGGED = "logged"
ANSWERED = "answered"
"""A check that every project has: the system gave an output that is neither empty nor cut short."""
NO_SECRET = "no_secret"
"""A check that every project has: no output held a key or a password that evalpipe knows."""


class Config(Section):
    store: Text = "store"
    """Where all that lasts is kept: a folder, or `s3://bucket/prefix`."""
    sealed_store: Text | None = None
    """Another folder or bucket for the sealed subset. Default: `sealed` in the store."""
    services: Services | None = None
    """What a team's workers share. One machine needs none."""
    logs: Logs | None = None
    """The logged requests."""
    cases: Cases | None = None
    """Inputs that the team wrote or pinned. They need no logs and no `freeze`."""
    privacy: Privacy = Privacy()
    """What is pseudonymised, beyond the kinds of value that are built in."""
    task_set: TaskSetSettings = TaskSetSettings()
    """How items are drawn from the logs, and replaced."""
    checks: list[Check] = []
    """Rules that code decides. They run before any judge."""
    rubric: dict[Name, Dimension] = {}
    """The dimensions that outputs are scored on."""
    predictions: Predictions | None = None
    """For a classifier, in place of a rubric."""
    systems: dict[Name, System] = {}
    """The versions of the feature. `logged`, the outputs in the logs, needs no entry.

    A list under `model` or `prompt` stands for a system for each combination.
    """
    judges: dict[Name, Judge] = {}
    """What labels outputs. A model's name may stand alone."""
    labels: Table | None = None
    """People's labels. Default: `labels/*.csv`."""
    gate: Policy = Policy()
    """What a candidate is compared with, and held to."""
    release: Release | None = None
    """The git tags that are gated as releases."""
    shadow: Shadow = Shadow()
    """Trying a candidate on the requests since the freeze."""
    monitor: Monitor = Monitor()
    """Watching what is served."""

    @field_validator("rubric")
    @classmethod
    def _worst_first(cls, rubric: dict[str, Dimension]) -> dict[str, Dimension]:
        for name, dimension in rubric.items():
            if dimension.anchors and not dimension.worst and shows_best_first(dimension.question, dimension.anchors):
                first = next(iter(dimension.anchors))
                raise KeyProblem(
                    name,
                    f'anchors go from worst to best, so "{first}" would score 0 and every drop would pass for a rise. '
                    f'List them worst first. If "{first}" really is the worst, add `worst: "{first}"` to {name}.',
                )
        return rubric

    @field_validator("systems", mode="wrap")
    @classmethod
    def _with_lists_expanded(cls, written: Any, validated: ValidatorFunctionWrapHandler) -> Any:
        """Each combination is validated under the name that was written, so that a fault is reported at its line."""
        if not isinstance(written, dict):
            return validated(written)
        if LOGGED in written:
            raise KeyProblem(LOGGED, f'"{LOGGED}" stands for the outputs in the logs. Give this system another name.')
        members = {name: combinations(name, entry) for name, entry in written.items()}
        systems = {}
        for name, first in validated({name: next(iter(each.values())) for name, each in members.items()}).items():
            for member, entry in members[name].items():
                if member == name:
                    systems[name] = first
                elif member in written or member in systems:
                    raise KeyProblem(name, f"it stands for {member}, and another system has that name. Rename one.")
                else:
                    systems[member] = validated({name: entry})[name].as_listed_under(name)
        return systems

    @model_validator(mode="after")
    def _loops_take_whole_turns(self) -> "Config":
        looping = [name for name, system in self.systems.items() if system.max_tool_rounds]
        if looping and self.logs and self.logs.turns == "all":
            raise KeyProblem(
                "systems",
                f"{looping[0]} has max_tool_rounds, but with logs.turns: all an item is one step, and a whole loop "
                "would be compared with a single logged reply. Remove one of the two.",
            )
        return self

    @model_validator(mode="after")
    def _predictions_fit(self) -> "Config":
        if self.predictions and self.rubric:
            raise KeyProblem(
                "rubric", "predictions are held to their outcomes, not to a rubric. Remove one of the two."
            )
        if self.predictions and self.cases:
            raise KeyProblem(
                "cases", "predictions are held to logged outcomes, and a case has none. Remove one of them."
            )
        if self.predictions and not (self.logs and self.logs.join):
            raise KeyProblem(
                "predictions", "outcomes come through logs.join, which is not set. Name their files there."
            )
        if self.predictions and self.logs and OUTCOME in self.logs.attributes:
            raise KeyProblem("logs", f'"{OUTCOME}" is what predictions are held to. Give the attribute another name.')
        if self.predictions and (names := [name for name, system in self.systems.items() if system.repeats > 1]):
            raise KeyProblem("systems", f"{names[0]} has repeats, and an item takes one prediction. Remove them.")
        return self

    def members(self, name: str) -> list[str]:
        """The systems that an entry with lists stands for. Any other name has none."""
        return [member for member, system in self.systems.items() if system.listed_under == name]

    def refuse_list(self, name: str) -> None:
        """Raise if the name stands for several systems, where one is needed."""
        if members := self.members(name):
            raise EvalpipeError(
                f"{name} lists models or prompts, and one system is needed here. Name {either(members)}; "
                f"`evalpipe choose {name}` picks among them."
            )

    @property
    def anchored(self) -> dict[str, Dimension]:
        """The dimensions that people can label: all but checks and those computed as a number."""
        return {name: dimension for name, dimension in self.rubric.items() if dimension.anchors}

    @property
    def checked(self) -> dict[str, Check]:
        """The checks of the dimensions that are one, by the dimension's name."""
        return {name: dimension.check for name, dimension in self.rubric.items() if dimension.check}

    @property
    def every_check(self) -> list[Check]:
        """The entries of `checks`, and the dimensions' checks."""
        return [*self.checks, *self.checked.values()]

    @property
    def named_checks(self) -> dict[str, Check]:
        """The configured checks by name. Namesakes are numbered: json_schema, json_schema_2."""
        named: dict[str, Check] = {}
        seen = Counter([ANSWERED, NO_SECRET])
        for check in [*self.checks, *([self.predictions.check] if self.predictions else [])]:
            name = stem = check.name or check.default_name
            while seen[name]:
                seen[stem] += 1
                name = f"{stem}_{seen[stem]}"
            seen[name] = 1
            named[name] = check
        return named


@dataclass(frozen=True)
class Project:
    root: Path
    config: Config

    def path(self, written: str) -> Path:
        """Resolve a path from the configuration, which is relative to the project's folder."""
        return self.root / Path(expand(written, f'The path "{written}"')).expanduser()

    def url(self, written: str) -> str | None:
        """Return the address if the configuration gives one, and None if it gives a path."""
        expanded = expand(written, f'The path "{written}"')
        return expanded if "://" in expanded else None

    def address(self, written: str) -> str:
        """Write a path or an address from the configuration so that it means the same from any folder."""
        return self.url(written) or str(self.path(written))

    def read_text(self, written: str, role: str) -> str:
        """Read a text file that the configuration names as `role`. Line endings and a byte-order mark do not count."""
        try:
            return self.path(written).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise EvalpipeError(f"{written} ({role}) is not UTF-8 text. Save it as UTF-8.") from None
        except OSError as error:
            raise EvalpipeError(
                f"{written[:80]} ({role}) cannot be read: {error.strerror}. Give a file's path from {CONFIG_FILE}."
            ) from None

    @property
    def services(self) -> Services | None:
        """The team's services, unless this machine has been told to work without them."""
        return None if switched_off() else self.config.services

    @property
    def local(self) -> Path:
        """The folder for what is local and disposable. It keeps itself out of git."""
        folder = self.root / ".evalpipe"
        # A kill or a full disk leaves it empty.
        if not ((ignored := folder / ".gitignore").exists() and ignored.stat().st_size):
            folder.mkdir(exist_ok=True)
            ignored.write_text("*\n")
        return folder
