"""Lists the newest version's topics, after any edit. The examples are open items, so nothing sealed is shown."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from evalpipe.errors import EvalpipeError
from evalpipe.store.bundled import select
from evalpipe.store.engine import connect
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.population import attribute_value
from evalpipe.tasksets.run import set_topics, task_sets, topic_edits
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.tasksets.run.topic_fitting import is_refit_due
from evalpipe.traffic.topics.asked import asked_in, gist
from evalpipe.traffic.topics.names import TOPIC, Topics

_EXAMPLES = 3


@dataclass(frozen=True)
class Topic:
    name: str
    share: float
    """Its share of the requests in the window of traffic."""
    requests: int
    share_since: float | None
    """Its share of those that were ingested since the version was drawn, if there are any."""
    open_items: int
    examples: list[str]
    named_in_set: list[str]
    """What the version calls it. That differs from `name` until a rotation follows a rename or a merge."""


@dataclass(frozen=True)
class TopicList:
    task_set: str
    topics: list[Topic]
    requests_since: int
    edited: bool
    """Whether a rename or a merge waits for the next version."""
    refit: bool
    """Whether the next version will have its topics fitted afresh."""


def run(
    workspace: Workspace,
    rename: tuple[str, str] | None = None,
    merge: tuple[str, str] | None = None,
    *,
    refit: bool = False,
) -> TopicList:
    task_set = task_sets.drawn(workspace)
    if not (frozen := task_set.about.topics) or TOPIC not in workspace.config.task_set.strata:
        raise EvalpipeError(
            f"{task_set.version} has no fitted topics. Add {TOPIC} to task_set.strata, and run `evalpipe rotate`. "
            f"If the logs have a column {TOPIC}, that is used and none are fitted."
        )
    if bool(rename) + bool(merge) + refit > 1:
        raise EvalpipeError("Give one of --rename, --merge and --refit at a time.")
    if rename:
        topic_edits.rename(workspace, frozen, task_set.version, *rename)
    elif merge:
        topic_edits.merge(workspace, frozen, task_set.version, *merge)
    elif refit:
        topic_edits.refit(workspace, frozen, task_set.version)
    topics = topic_edits.edited(workspace, frozen)
    requests, since = _requests(task_set, topics)
    open_items, examples = _examples(task_set, topics)
    listed = [
        Topic(
            name=name,
            share=requests[name] / (requests.total() or 1),
            requests=requests[name],
            share_since=since[name] / since.total() if since.total() else None,
            open_items=open_items[name],
            examples=examples[name][:_EXAMPLES],
            named_in_set=sorted({old for old, new in zip(frozen.names, topics.names, strict=True) if new == name})
            or [name],
        )
        for name in sorted({*topics.names, *requests}, key=lambda name: (-requests[name], name))
    ]
    return TopicList(task_set.version, listed, since.total(), topics != frozen, is_refit_due(workspace, task_set.about))


def _requests(task_set: TaskSet, topics: Topics) -> tuple[Counter[str], Counter[str]]:
    """Count each topic's requests in the window, and those of them that came after the version."""
    workspace, read = task_set.workspace, task_set.about.traffic_read
    before = relation("traffic", workspace.store.files("traffic", read.mapping)[: read.parts])
    with connect() as connection:
        connection.execute(f"create temp view traffic as {set_topics.traffic_relation(workspace, topics)}")
        connection.execute("set variable window_s = ?", [workspace.config.task_set.window_days * 86400])
        rows = connection.execute(f"""
            select {attribute_value(TOPIC)}, count(*),
                   count(*) filter (request_id not in (select request_id from ({before})))
            from ({select("recent_requests")}) group by 1
        """).fetchall()
    return Counter({name: every for name, every, _ in rows}), Counter({name: since for name, _, since in rows})


def _examples(task_set: TaskSet, topics: Topics) -> tuple[Counter[str], dict[str, list[str]]]:
    """Count each topic's open items, and list their texts with the most typical first."""
    from evalpipe.traffic.run import topics as stored

    items = [item for item in task_set.items if item.subset == "rotating"]
    names = set_topics.topics_of(task_set.workspace, topics, items)
    texts = [" ".join(gist(asked_in(item.input)).split()) for item in items]
    likeness = stored.load(task_set.workspace, topics.model).likeness(texts)
    examples = defaultdict[str, list[str]](list)
    for _, name, text in sorted(zip(-likeness, names, texts, strict=True)):
        if text not in examples[name]:
            examples[name].append(text)
    return Counter(names), examples
