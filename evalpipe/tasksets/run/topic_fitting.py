"""Settles the topics of the version that is being drawn: the last version's, or ones fitted on the window's traffic."""

from collections.abc import Hashable
from functools import partial

import regex

from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.progress import track
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.population import attribute_value
from evalpipe.tasksets.records import VersionRecord
from evalpipe.tasksets.run import set_topics, topic_edits
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run.requests import read_inputs
from evalpipe.traffic.topics.asked import asked_in, gist
from evalpipe.traffic.topics.names import TOPIC, UNREAD, Topics
from evalpipe.wording import counted

_SAMPLE = 5000
# Where the logs name no session, so many repeats of an input are taken for one person's retries.
_RETRIES = 10
_PSEUDONYM = regex.compile(r"[A-Za-z]+-0\d\d(?!\d)")


def stratify(
    connection: Connection, workspace: Workspace, last: VersionRecord | None, *, moved: bool
) -> tuple[Topics | None, list[str]]:
    """Add the topic to the view `traffic` as an attribute, unless the logs have their own. Return notes too."""
    own = f"from traffic where (attributes ->> '{TOPIC}') is not null limit 1"
    if not LogMapping.of(workspace).may_fit_topics or connection.execute(own).fetchall():
        return None, []
    notes = []
    if last and last.topics and not is_refit_due(workspace, last):
        topics = topic_edits.edited(workspace, last.topics)
    else:
        topics = _fitted(connection, workspace, moved=moved)
        notes.append(f"Found {counted(len(topics.names), 'topic')}. `evalpipe topics` shows and renames them.")
    placed, is_unread = set_topics.traffic_relation(workspace, topics), f"{attribute_value(TOPIC)} = '{UNREAD}'"
    [(unread,)] = connection.execute(f"select count(*) from ({placed}) where {is_unread}").fetchall()
    if unread:
        notes.append(f"Left out: {counted(unread, 'request')} whose logs were gone before they got a topic.")
        placed = f"from ({placed}) where not {is_unread}"
    connection.execute(f"create or replace temp view traffic as {placed}")
    return topics, notes


def is_refit_due(workspace: Workspace, last: VersionRecord) -> bool:
    then, now = ((settings.topics, settings.topic_model) for settings in (last.settings, workspace.config.task_set))
    return last.topics is None or then != now or topic_edits.wants_refit(workspace, last.topics, last.set_version)


def _fitted(connection: Connection, workspace: Workspace, *, moved: bool) -> Topics:
    from evalpipe.traffic.run import topics as stored
    from evalpipe.traffic.topics.fitting import Sampled, fit
    from evalpipe.traffic.topics.sentences import embed

    settings, rules = workspace.config.task_set, PrivacyRules.of(workspace)
    with track("Finding the topics"):
        locations, people = _sample(connection, workspace, moved=moved)
        requests, sample = read_inputs(workspace, locations) if locations else {}, []
        for request_id in filter(requests.__contains__, locations):
            text = gist(asked_in(requests[request_id].input))
            cleaned = Pseudonymiser(None, names=requests[request_id].names, rules=rules).clean(text)
            sample.append(Sampled(text, _PSEUDONYM.sub(" ", cleaned), people[request_id]))
        sentences = partial(embed, settings.topic_model, workspace.root) if settings.topic_model else None
        model = fit(sample, settings.topics, settings.seed, sentences)
    return stored.save(workspace, model)


def _sample(
    connection: Connection, workspace: Workspace, *, moved: bool
) -> tuple[dict[str, Location], dict[str, set[Hashable]]]:
    """Return where a request with each sampled input lies, and who sent that input, both by the request's id."""
    settings = workspace.config.task_set
    connection.execute("set variable window_s = ?", [settings.window_days * 86400])
    readable = f"from ({select('recent_requests')})"
    if moved:
        readable = f"""
            select request_id, input_digest, session_digest, located.file, located.line
            {readable} inner join located using (request_id, input_digest)
        """
    sample = f"with readable as ({readable}) from ({select('topic_sample')})"
    rows = connection.execute(sample, {"seed": str(settings.seed), "size": _SAMPLE, "retries": _RETRIES}).fetchall()
    locations = {request_id: Location(*place) for request_id, _, *place in rows}
    return locations, {request_id: set(people) for request_id, people, *_ in rows}
