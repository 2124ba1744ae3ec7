"""Whether people ask the candidate other things than they ask the incumbent. If so, the system shapes its traffic."""

from dataclasses import dataclass

from evalpipe.config.project import Project
from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.online.periods import DAY_S, Pair, Period
from evalpipe.monitoring.shift import Asked, shift
from evalpipe.steps.logged_items import read_items, traffic_in_reach
from evalpipe.store.engine import Connection
from evalpipe.tasksets.freezing import plain_input
from evalpipe.tasksets.population import Logged
from evalpipe.traffic.ids import logs_key
from evalpipe.traffic.requests import Location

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


def measure(project: Project, pair: Pair, period: Period) -> Feedback | None:
    """None if the logs no longer hold enough of either system's sessions."""
    key = logs_key(project)
    with traffic_in_reach(project, key) as (connection, moved):
        before, after = (_sample(connection, moved, system, period) for system in (pair.incumbent, pair.candidate))
    items, _ = read_items(project, key, [*before, *after])
    asked = [Asked(plain_input(item), one.session) for item, one in zip(items, [*before, *after], strict=True)]
    found = shift(asked[: len(before)], asked[len(before) :])
    if found is None:
        return None
    shifted = found.exceeds(project.config.monitor.max_input_shift, _LEVEL)
    return Feedback(pair.incumbent, pair.candidate, found.share, found.interval, shifted, found.risen, found.fallen)


def _sample(connection: Connection, moved: bool, system: str, period: Period) -> list[Logged]:
    """Each request is kept with its day's weight, so that both samples have the same mix of days."""
    weights = {day: weight for (name, day), weight in period.weights.items() if name == system}
    rows = "select traffic.* replace (located.file as file, located.line as line) from traffic "
    rows += "inner join located using (request_id, input_digest)"
    found = connection.execute(
        f"""
        select request_id, session_digest, file, line, input_digest
        from ({rows if moved else "from traffic"})
        inner join (select unnest($days::int[]) as day, unnest($weights::double[]) as weight)
            on day = floor(coalesce(epoch("timestamp"), 0) / {DAY_S})::int
        where system = $system order by hash(request_id) / weight limit {_SAMPLE}
        """,
        {"days": list(weights), "weights": list(weights.values()), "system": system},
    ).fetchall()
    return [Logged(request_id, (), session, Location(*place), None, None) for request_id, session, *place in found]
