"""Turns each staged conversation into its steps, which are then requests like any other."""

from evalpipe.privacy.run import erasures
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.mapping import LogMapping


def split_into_steps(connection: Connection, workspace: Workspace) -> None:
    """Make the view `logged_requests` hold a row for each step, in place of one for each line."""
    mapping = LogMapping.of(workspace)
    stored = relation("traffic", workspace.store.files("traffic", mapping.version))
    values = [f"attribute_values[{index + 1}]" for index in range(len(mapping.attributes) + 1)]
    for index, field in mapping.by_step.items():
        values[index] = f"coalesce({values[index]}, left(step.{field}::varchar, 100))"
    connection.execute(f"create or replace temp view stored_steps as {stored}")
    steps = select("logged_steps")
    if (tombstones := erasures.tombstones(workspace)).digests:
        steps = select("unforgotten_steps").replace("has_tombstone", tombstones.step_condition(connection))
        steps = f"with all_steps as ({select('logged_steps')}) from ({steps})"
    connection.execute(f"""
        create or replace temp table logged_steps as
        select * exclude (step) replace ([{", ".join(values)}] as attribute_values) from ({steps});
        create or replace temp view logged_requests as from logged_steps
    """)
