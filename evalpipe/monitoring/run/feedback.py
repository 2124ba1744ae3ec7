"""Tests whether people ask the candidate other things than the incumbent, which means that it shapes its traffic."""

from typing import Any

from evalpipe.monitoring.online.periods import DAY_S, Pair, Period
from evalpipe.monitoring.results import Feedback
from evalpipe.monitoring.shift import SampledInput, shift
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run.sampled_inputs import texts_at
from evalpipe.traffic.files import matching_files, shown
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run import ingest

_SAMPLE = 600
_LEVEL = 0.001
"""The level is low because the test is made again each day."""


def measure(workspace: Workspace, pair: Pair, period: Period) -> Feedback | None:
    """Measure the shift in inputs, or return None if the logs hold too few sessions of either system."""
    sides = [_sample(workspace, system, period) for system in (pair.incumbent, pair.candidate)]
    texts = texts_at(workspace, {request_id: Location(*place) for side in sides for request_id, _, *place in side})
    before, after = (
        [SampledInput(texts[request_id], session) for request_id, session, *_ in side if request_id in texts]
        for side in sides
    )
    change = shift(before, after)
    if change is None:
        return None
    shifted = change.exceeds(workspace.config.monitor.max_input_shift, _LEVEL)
    return Feedback(pair.incumbent, pair.candidate, change.share, change.interval, shifted, change.risen, change.fallen)


def _sample(workspace: Workspace, system: str, period: Period) -> list[tuple[Any, ...]]:
    """Each request is drawn with its day's weight, so that both samples have the same mix of days."""
    weights = {day: weight for (name, day), weight in period.weights.items() if name == system}
    files = [shown(workspace, path) for path in matching_files(workspace, LogMapping.of(workspace).logs.path)]
    with connect() as connection:
        return connection.execute(
            f"""
            select request_id, session_digest, file, line, input_digest
            from ({ingest.traffic_relation(workspace)})
            inner join (select unnest($days::int[]) as day, unnest($weights::double[]) as weight)
                on day = floor(coalesce(epoch("timestamp"), 0) / {DAY_S})::int
            where system = $system and file in (select unnest($files::varchar[]))
            order by hash(request_id) / weight limit {_SAMPLE}
            """,
            {"days": list(weights), "weights": list(weights.values()), "system": system, "files": files},
        ).fetchall()
