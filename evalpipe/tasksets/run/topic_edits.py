"""Renames and merges topics. An edit waits for the next version, so nothing that was decided on this one changes."""

import unicodedata

import regex

from evalpipe.errors import EvalpipeError, suggest
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.topics.names import TOPIC, UNFITTED, UNREAD, Topics

TABLE = "topic_edits"
_NAME = regex.compile(r"\w[\w -]{0,59}")


def edited(workspace: Workspace, topics: Topics) -> Topics:
    """Return the topics as the next version is to name them."""
    renamed = dict(workspace.store.read(TABLE, topics.model).select("topic", "name").drop_nulls().iter_rows())
    return Topics(topics.model, [renamed.get(number, name) for number, name in enumerate(topics.names)])


def wants_refit(workspace: Workspace, topics: Topics, version: str) -> bool:
    rows = workspace.store.read(TABLE, topics.model)
    return rows.filter(set_version=version)["topic"].has_nulls()


def refit(workspace: Workspace, topics: Topics, version: str) -> None:
    workspace.store.append(TABLE, [{"model": topics.model, "set_version": version, "edited_at": now()}], topics.model)


def rename(workspace: Workspace, topics: Topics, version: str, old: str, new: str) -> None:
    names, new = edited(workspace, topics).names, unicodedata.normalize("NFC", new.strip())
    if not _NAME.fullmatch(new) or new in (*UNFITTED, UNREAD):
        raise EvalpipeError(
            f'A topic cannot be called "{new}". Use at most 60 letters, digits, spaces and hyphens, and none of the '
            f"names {', '.join(UNFITTED)} and {UNREAD}."
        )
    if PrivacyRules.of(workspace).hidden(new, TOPIC):
        raise EvalpipeError("That name looks like personal data, and a topic's name is shown everywhere. Use another.")
    if new in names and new != old:
        raise EvalpipeError(f'There is a topic "{new}" already. To make one of the two, use --merge.')
    _record(workspace, topics, version, _numbers(names, old), new)


def merge(workspace: Workspace, topics: Topics, version: str, source: str, target: str) -> None:
    names = edited(workspace, topics).names
    _record(workspace, topics, version, _numbers(names, source), names[_numbers(names, target)[0]])


def _numbers(names: list[str], name: str) -> list[int]:
    if name in (*UNFITTED, UNREAD):
        raise EvalpipeError(f'"{name}" holds the requests that fit no topic. Use --refit to find topics for them.')
    if name not in names:
        raise EvalpipeError(f'There is no topic "{name}". {suggest(name, dict.fromkeys(names))}')
    return [number for number, other in enumerate(names) if other == name]


def _record(workspace: Workspace, topics: Topics, version: str, numbers: list[int], name: str) -> None:
    shared = {"model": topics.model, "set_version": version, "name": name, "edited_at": now()}
    workspace.store.append(TABLE, [shared | {"topic": number} for number in numbers], topics.model)
