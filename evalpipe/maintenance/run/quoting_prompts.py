"""Finds the prompts that quote a request which is being erased, whether or not it was ever drawn."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.sweeping import Hit
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.contamination import Detector
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import reserve_rows, task_sets
from evalpipe.tasksets.run.logged_items import traffic_in_reach
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run.requests import read_requests


def quoting_prompts(workspace: Workspace, key: bytes, hits: Sequence[Hit]) -> set[str]:
    """Return the digests of the prompts that quote an erased request.

    A configured prompt counts even if it is not stored, or the next gate would store it.
    """
    texts = [*workspace.store.read("prompts").select("prompt", "text").unique().rows(), *_configured(workspace)]
    if not (texts and hits):
        return set()
    drawn = (item for hit in hits for item in items_in(hit))
    detector = Detector([*drawn, *_as_logged(workspace, key, hits)])
    return {prompt for prompt, text in texts if detector.found_in([text])}


def _configured(workspace: Workspace) -> Iterator[tuple[str, str]]:
    for name in workspace.config.systems:
        # A system that cannot be run must not hold up an erasure.
        with suppress(EvalpipeError):
            if (system := resolve_system(workspace, name)).prompt_text:
                yield system.elements["prompt"], system.prompt_text or ""


def items_in(hit: Hit) -> list[Item]:
    """Read the items that a hit names in a task set or its reserve, leaving out those that the file only lists."""
    items_of = {"items": task_sets.items_of, reserve_rows.RESERVE_ITEMS: reserve_rows.items_of}.get(hit.table)
    if items_of is None:
        return []
    rows = hit.store.read_files(hit.table, [hit.file]).join(hit.rows, on="item_id", how="semi")
    return items_of(rows.drop_nulls("input"))


def _as_logged(workspace: Workspace, key: bytes, hits: Sequence[Hit]) -> Iterator[Item]:
    """Yield each request as it was written, and again as a stored prompt would have it, with only its names kept."""
    ids = [request_id for hit in hits if hit.table == "traffic" for request_id in hit.rows["request_id"]]
    if not (ids and workspace.config.logs):
        return
    with traffic_in_reach(workspace, key) as (connection, moved):
        places = f"select request_id, file, line, input_digest from {'located' if moved else 'traffic'}"
        rows = connection.execute(f"{places} where request_id in (select unnest(?))", [ids]).fetchall()
    locations, rules = {request_id: Location(*place) for request_id, *place in rows}, PrivacyRules.of(workspace)
    for request_id, request in read_requests(workspace, locations).items() if locations else ():
        yield Item(f"raw {request_id}", request.input)
        yield Item(f"clean {request_id}", Pseudonymiser(None, rules=rules).clean(request.input))
