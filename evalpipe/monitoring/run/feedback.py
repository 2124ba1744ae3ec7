"""Whether people ask the candidate other things than they ask the incumbent. If so, the system shapes its traffic."""

from dataclasses import dataclass
from typing import Any

from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.online.periods import DAY_S, Pair, Period
from evalpipe.monitoring.shift import Asked, shift
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run.sampled_inputs import texts_at
from evalpipe.traffic.files import matching_files, shown
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run import ingest

_SAMPLE = 600
_LEVEL = 0.001
"""Low, as the test is made again each day."""


@dataclass(frozen=True, slots=True)
class Feedback:
    incumbent: str
    candidate: str
    share: float
    """At least this share of inputs differs."""
    interval: tuple[float, float]
    shifted: bool
    risen: tuple[str, ...]
    fallen: tuple[str, ...]

    @property
    def warning(self) -> Alarm:
        return Alarm(
            "feedback",
            f"At least {self.share:.0%} of the inputs under {self.candidate} are unlike those under {self.incumbent}. "
            "People may be adapting to it, so a task set drawn from the one's traffic may not stand for the other's.",
        )


def measure(workspace: Workspace, pair: Pair, period: Period) -> Feedback | None:
    """None if the logs no longer hold enough of either system's sessions."""
    sides = [_sample(workspace, system, period) for system in (pair.incumbent, pair.candidate)]
    texts = texts_at(workspace, {request_id: Location(*place) for side in sides for request_id, _, *place in side})
    found = shift(*([Asked(texts[one], session) for one, session, *_ in side if one in texts] for side in sides))
    if found is None:
        return None
    shifted = found.exceeds(workspace.config.monitor.max_input_shift, _LEVEL)
    return Feedback(pair.incumbent, pair.candidate, found.share, found.interval, shifted, found.risen, found.fallen)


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
