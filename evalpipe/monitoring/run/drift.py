"""Compares recent traffic with the traffic that the newest task set was drawn from. Nothing sealed is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from evalpipe.config.predictions import OUTCOME
from evalpipe.errors import EvalpipeError, either
from evalpipe.judging.run import scores
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.monitoring.drift.coverage import Coverage, coverage_of
from evalpipe.monitoring.drift.periods import Periods, Sampled, recent_span
from evalpipe.monitoring.drift.reweighting import reweighted
from evalpipe.monitoring.drift.rule import drifted
from evalpipe.monitoring.results import Alarm, MeasuredDrift, ReweightedScores, UnknownDrift
from evalpipe.monitoring.shift import SampledInput
from evalpipe.progress import track
from evalpipe.results import as_json
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import baseline_of
from evalpipe.tasksets.contamination import last_asked
from evalpipe.tasksets.outcomes import without_outcome
from evalpipe.tasksets.population import attribute_value, length_band
from evalpipe.tasksets.run import set_topics, task_sets
from evalpipe.tasksets.run.sampled_inputs import texts_at
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.topics.asked import gist
from evalpipe.wording import counted

TABLE = "drift"
_MEMORY = "768MB"
_FEWEST_REQUESTS = 50


class _Unknown(Exception):
    """Its message says why there is nothing to compare."""


def run(workspace: Workspace) -> tuple[MeasuredDrift | UnknownDrift, list[Alarm]]:
    try:
        with track("Comparing the task set with recent traffic"):
            return _measured(workspace)
    except _Unknown as why:
        return UnknownDrift("unknown", [str(why)]), []


def save(workspace: Workspace, monitored_at: datetime, result: MeasuredDrift | UnknownDrift) -> None:
    if isinstance(result, UnknownDrift):
        return
    rows = [
        as_json(stratum)
        | {f"content_{name}": value for name, value in (as_json(stratum.content) or {}).items()}
        | {"monitored_at": monitored_at, "set_version": result.task_set, "recent_until": result.recent[1]}
        | {"share_then": stratum.then, "share_now": stratum.now}
        for stratum in result.strata
    ]
    workspace.store.append(TABLE, rows)


def _measured(workspace: Workspace) -> tuple[MeasuredDrift, list[Alarm]]:
    if not task_sets.versions(workspace) or task_sets.as_stored(workspace).about.cases:
        raise _Unknown("There is no task set yet. `evalpipe freeze` draws one.")
    task_set, settings = task_sets.as_stored(workspace), workspace.config.monitor.drift
    version, until = task_set.version, task_set.about.newest_request_at
    if until is None:
        raise _Unknown(
            f"The requests that {version} was drawn from have no time. Set logs.fields.timestamp, and rotate."
        )
    window = until - timedelta(days=min(task_set.about.settings.window_days, 36500)), until
    with connect() as connection:
        connection.execute(f"set memory_limit = '{_MEMORY}'")
        traffic = set_topics.traffic_relation(workspace, task_set.about.topics)
        connection.execute(f"create temp view traffic as {traffic}")
        if (recent := recent_span(connection, until, settings.days)) is None:
            raise _Unknown(f"No request is newer than the traffic that {version} was drawn from.")
        values = _values(task_set)
        periods = Periods(connection, list(values.values()), window, recent)
        combinations = periods.combinations()
        if not any(combination.then for combination in combinations):
            raise _Unknown(f"The requests that {version} was drawn from are no longer in `traffic`. Rotate the set.")
        if (count := sum(combination.now for combination in combinations)) < _FEWEST_REQUESTS:
            raise _Unknown(f"It takes {_FEWEST_REQUESTS} recent requests that are newer than {version}, not {count}.")
        slices = {name for of_stratum in task_set.slices.values() for name in of_stratum}
        coverage = coverage_of(list(values), _by_stratum(task_set, "open_items"), slices, combinations)
        periods.divide(coverage.parts)
        mixes = periods.mixes(len(coverage.strata) + 1)
        sampled = periods.sample(mixes, settings.sample)

    inputs, notes = _inputs(task_set, coverage, sampled)
    drift = drifted(coverage, mixes, inputs, settings)
    if drift.content is None:
        notes.append("Too few inputs could be read to compare their words.")
    today = _scores_today(task_set, {row.stratum: row.now for row in drift.strata if row.represented})
    if today is None and workspace.config.rubric:
        notes.append(f"No score is reweighted, as the baseline has none on {version}. `evalpipe score` gives it some.")
    result = MeasuredDrift(
        status="drifted" if drift.alarms else "steady",
        task_set=version,
        drawn_until=until.isoformat(),
        recent=(recent[0].isoformat(), recent[1].isoformat()),
        requests=int(mixes[1].requests.sum()),
        unrepresented=drift.unrepresented,
        mix=drift.mix,
        content=drift.content,
        shifted=drift.shifted,
        strata=drift.strata,
        scores=today,
        rotate=bool(drift.alarms),
        notes=[*notes, _advice(task_set)] if drift.alarms else notes,
    )
    return result, drift.alarms


def _values(task_set: TaskSet) -> dict[str, str]:
    """Return SQL for each value that the set was stratified on, but for the outcome, which is still pending."""
    workspace, names = task_set.workspace, task_set.about.settings.strata
    attributes = list(LogMapping.of(workspace).attributes)
    names = [name for name in names if not (name == OUTCOME and workspace.config.predictions)]
    cuts = task_set.about.length_cuts
    known = {"failed": "failed::varchar", **({"input_length": length_band(cuts)} if cuts else {})}
    known |= {name: attribute_value(name) for name in attributes}
    if gone := [name for name in names if name not in known]:
        raise _Unknown(
            f"{task_set.version} is stratified by {either(gone, 'and')}, which is no longer read. Rotate it."
        )
    return {name: known[name] for name in names}


def _name(task_set: TaskSet, stratum: str) -> str:
    return without_outcome(task_set.slices[stratum]) if task_set.workspace.config.predictions else stratum


def _by_stratum(task_set: TaskSet, column: str) -> Counter[str]:
    totals = Counter[str]()
    for row in task_set.strata:
        totals[_name(task_set, row.stratum)] += getattr(row, column)
    return totals


def _inputs(
    task_set: TaskSet, coverage: Coverage, sampled: Sequence[Sampled]
) -> tuple[tuple[list[SampledInput], list[SampledInput]], list[str]]:
    texts = texts_at(task_set.workspace, {request.request_id: request.location for request in sampled})
    sides: tuple[list[SampledInput], list[SampledInput]] = [], []
    for request in (request for request in sampled if request.request_id in texts):
        sides[request.is_recent].append(
            SampledInput(texts[request.request_id], request.session, coverage.strata[request.part], request.weight)
        )
    notes, wanted = [], Counter(request.is_recent for request in sampled)
    if len(sides[True]) < wanted[True]:
        notes.append(
            f"The logs of {counted(wanted[True] - len(sides[True]), 'sampled recent request')} have gone or moved."
        )
    if 2 * len(sides[False]) >= wanted[False]:
        return sides, notes
    items = [
        SampledInput(gist(last_asked(item.input)), item.session_digest, _name(task_set, item.stratum), item.weight)
        for item in task_set.items
        if item.weight
    ]
    notes.append(f"Most logs that {task_set.version} was drawn from have gone, so its open items' words stand in.")
    return (items, sides[True]), notes


def _scores_today(task_set: TaskSet, shares: Mapping[str, float]) -> ReweightedScores | None:
    """Reweight the default baseline's stored scores to today's traffic, or return None if it has no scores."""
    try:
        trial, judge = baseline_of(task_set, None), resolve_judge(task_set.workspace, None)
    except EvalpipeError:
        # Monitoring may run where no system or judge can be resolved.
        return None
    stored = scores.batch_of(trial, judge, outputs.load(trial)).scores() if judge else {}
    if not any(column.judged.any() for column in stored.values()):
        return None
    cells = reweighted(task_set.items, stored, _by_stratum(task_set, "weight"), shares)
    return ReweightedScores(trial.system.name, trial.system.system_id, cells)


def _advice(task_set: TaskSet) -> str:
    settings = task_set.workspace.config.task_set
    return (
        f"Rotate early: `evalpipe rotate` redraws {settings.rotate_fraction:.0%} of {task_set.version} from the last "
        f"{settings.window_days:g} days. To follow traffic faster, change task_set.rotate_fraction and window_days."
    )
