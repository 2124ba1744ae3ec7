"""The first version of the task set, drawn from `traffic`. Only the chosen rows are read from the logs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, get_args

from evalpipe.config.project import LOGGED, Project
from evalpipe.errors import EvalpipeError, either
from evalpipe.privacy.key import key_digest, project_key
from evalpipe.progress import track
from evalpipe.steps import ingest, outputs, task_sets
from evalpipe.steps.task_sets import TaskSet
from evalpipe.store.engine import Connection, connect
from evalpipe.store.views import relation
from evalpipe.systems.output import Output, cleaned
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.allocation import Quota, allocate
from evalpipe.tasksets.freezing import placed, pseudonymised
from evalpipe.tasksets.item import Item, Subset
from evalpipe.tasksets.population import Logged, Population
from evalpipe.tasksets.sampling import draw
from evalpipe.traffic.files import matching_files
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import read_requests
from evalpipe.traffic.staging import stage_logs

FIRST = "v1"


@dataclass(frozen=True)
class Drawn:
    items: list[Item]
    quotas: Sequence[Quota]
    logged_outputs: dict[str, Output]
    """By item id. Empty if the logs hold no outputs."""
    notes: list[str]


def run(project: Project) -> TaskSet:
    if task_sets.versions(project):
        return task_sets.load(project)
    key = project_key(project)
    with track("Drawing the task set"):
        drawn = draw_items(project, key)
        sealed = frozenset(item.item_id for item in drawn.items if item.subset == "sealed")
        if drawn.logged_outputs:
            # Saved first, so that no version exists without them. They count only for the items of a version.
            outputs.save(project, resolve_system(project, LOGGED), drawn.logged_outputs, sealed)
        requests = sum(quota.stratum.requests for quota in drawn.quotas)
        strata = [
            {"stratum": one.name, "slices": one.slices, "requests": one.requests, "weight": one.requests / requests}
            for one in (quota.stratum for quota in drawn.quotas)
        ]
        about = {
            "requests": requests,
            "has_logged_outputs": bool(drawn.logged_outputs),
            "key_digest": key_digest(key) if any(item.replaced for item in drawn.items) else None,
            "settings": project.config.task_set.model_dump(),
            "notes": drawn.notes,
        }
        task_sets.save(project, FIRST, drawn.items, strata, about)
    return task_sets.load(project, FIRST)


def subset_sizes(task_set: TaskSet) -> Counter[str]:
    sizes = Counter[str](item.subset for item in task_set.items)
    sizes["sealed"] = sum(row["sealed_items"] for row in task_set.strata)
    return sizes


def summary(task_set: TaskSet) -> dict[str, Any]:
    """What `freeze --json` prints."""
    sizes = subset_sizes(task_set)
    shown = ("stratum", "weight", "requests", "open_items", "sealed_items")
    return {
        "task_set": task_set.version,
        "set_digest": task_set.about["set_digest"],
        "requests": task_set.about["requests"],
        "items": sizes.total(),
        "subsets": {subset: sizes[subset] for subset in get_args(Subset)},
        "pseudonymised": sum(bool(item.replaced) for item in task_set.items),
        "strata": [{name: row[name] for name in shown} for row in task_set.strata],
        "notes": task_set.about["notes"],
    }


def draw_items(project: Project, key: bytes) -> Drawn:
    settings = project.config.task_set
    with traffic_in_reach(project, key) as (connection, moved):
        population = Population(connection, settings, list(LogMapping.of(project).attributes), moved=moved)
        strata = population.strata()
        if not any(stratum.distinct for stratum in strata):
            raise EvalpipeError("The logs that were ingested are gone, and items are read from them. Put them back.")
        allocation = allocate(strata, settings)
        picks = draw(allocation.quotas, population.candidates(allocation.quotas))
        has_outputs = population.has_outputs()
    items, logged = read_items(project, key, [pick.request for pick in picks])
    items = placed(items, picks, allocation.quotas)
    kept = {item.item_id: logged[item.item_id] for item in items if has_outputs and item.item_id in logged}
    return Drawn(items, allocation.quotas, kept, [*allocation.notes, *_shortfalls(project, items, allocation.quotas)])


@contextmanager
def traffic_in_reach(project: Project, key: bytes) -> Iterator[tuple[Connection, bool]]:
    """A connection with `traffic`, and whether any log has changed since it was read.

    If one has, the places in `traffic` cannot be trusted, and the view `located` gives each request's place now.
    """
    files = matching_files(project, LogMapping.of(project).logs.path)
    read = ingest.log_files(project).select("file", "size_bytes", "modified_ns").iter_rows()
    moved = not set(read) <= {ingest.file_state(project, path) for path in files}
    with connect() as connection:
        connection.execute(f"create temp view traffic as {relation('traffic', ingest.traffic_files(project))}")
        if moved:
            stage_logs(connection, project, files, key, check_columns=False)
            connection.execute("""
                create temp table located as
                select distinct on (request_id, input_digest) request_id, input_digest, file, line
                from logged_requests order by file, line
            """)
        yield connection, moved


def read_items(project: Project, key: bytes, chosen: Sequence[Logged]) -> tuple[list[Item], dict[str, Output]]:
    """The requests as items, in order, and by item id the outputs that were served for them."""
    requests = read_requests(project, {one.request_id: one.location for one in chosen})
    items, served = [], {}
    for one in chosen:
        request = requests[one.request_id]
        items.append(item := pseudonymised(one.request_id, request, key, _built_in(project, one, request.attributes)))
        # With neither an output nor an error, the log does not say what was served.
        if (request.output, request.tool_calls, request.error) != (None, None, None):
            output = Output(request.output, None, request.tool_calls, request.error, one.latency_ms, one.cost_usd)
            served[item.item_id] = cleaned(output, item, key, request.names)
    return items, served


def _built_in(project: Project, request: Logged, attributes: Mapping[str, object]) -> dict[str, object]:
    values = dict(zip(project.config.task_set.strata, request.values, strict=False))
    return {
        name: value == "true" if name == "failed" else value for name, value in values.items() if name not in attributes
    }


def _shortfalls(project: Project, items: Sequence[Item], quotas: Sequence[Quota]) -> Iterator[str]:
    size, distinct = project.config.task_set.size, sum(quota.stratum.distinct for quota in quotas)
    if distinct < size:
        yield f"The logs hold {distinct:,} distinct inputs, fewer than size ({size:,})."
    if len(items) < min(size, distinct):
        yield (
            f"The set has {len(items):,} items, as a session gives only one, and so do inputs that differ only in "
            "personal data."
        )
    drawn = {item.stratum for item in items if item.subset == "rotating"}
    if empty := [quota.stratum.name for quota in quotas if quota.stratum.name not in drawn]:
        yield f"No open item stands for {either(empty, 'and')}: its logs are gone, or its sessions gave other items."
