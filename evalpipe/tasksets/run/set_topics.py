"""Gives traffic and items the topics of a version of the task set. Without topics, nothing is imported or read."""

from collections.abc import Sequence
from dataclasses import replace

from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.traffic.run import ingest
from evalpipe.traffic.topics.asked import asked_in, gist
from evalpipe.traffic.topics.names import TOPIC, Topics


def traffic_relation(workspace: Workspace, topics: Topics | None) -> str:
    """Return SQL for `traffic`, with each request's topic among its attributes if these topics are in use."""
    if topics is None or TOPIC not in workspace.config.task_set.strata:
        return ingest.traffic_relation(workspace)
    from evalpipe.traffic.run import topics as stored

    return stored.traffic_relation(workspace, topics)


def catch_up(workspace: Workspace, topics: Topics | None) -> None:
    """Give newly ingested requests their topics now, as their logs may be gone by the time that anything asks."""
    traffic_relation(workspace, topics)


def topics_of(workspace: Workspace, topics: Topics, items: Sequence[Item]) -> list[str]:
    """Return each item's topic: that of its input in the traffic, or else that of its own text."""
    if not items:
        return []
    from evalpipe.traffic.run import topics as stored

    digests = [item.input_digest for item in items if item.input_digest is not None]
    known = stored.numbers_of(workspace, topics.model, digests) if digests else {}
    by_text = stored.load(workspace, topics.model).numbers([gist(asked_in(item.input)) for item in items])
    return [topics.name(known.get(item.input_digest or 0, number)) for item, number in zip(items, by_text, strict=True)]


def with_written_ones_placed(workspace: Workspace, topics: Topics | None, items: list[Item]) -> list[Item]:
    """Give a topic to each case and adversarial item whose file names none."""
    if topics is None:
        return items
    lacking = [item for item in items if item.is_beside_traffic and item.attributes.get(TOPIC) is None]
    names = dict(zip((item.item_id for item in lacking), topics_of(workspace, topics, lacking), strict=True))
    return [
        replace(item, attributes={**item.attributes, TOPIC: names[item.item_id]}) if item.item_id in names else item
        for item in items
    ]


def carried_over(workspace: Workspace, topics: Topics, items: Sequence[Item]) -> list[Item]:
    """Give the last version's items their topics in the next, after a rename, a merge or a new fit."""
    return [
        replace(item, attributes={**item.attributes, TOPIC: name}, logged_values={**item.logged_values, TOPIC: name})
        for item, name in zip(items, topics_of(workspace, topics, items), strict=True)
    ]
