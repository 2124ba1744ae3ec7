"""`forget` reaches the team's instance as it does one in .evalpipe/: a failed check's event may quote an item."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.services import locks
from evalpipe.privacy.run import erasures
from evalpipe.store.engine import identifier
from evalpipe.store.tombstones import Tombstones
from evalpipe.store.workspace import Workspace

_TEXT_COLUMNS = """
    select table_name, column_name from information_schema.columns
    where table_schema = current_schema() and data_type = 'text'
"""


@contextmanager
def erasing_from_the_team(workspace: Workspace, erased: Tombstones | None = None) -> Iterator[None]:
    """Wrap an erasure from the store, and then remove the quotes of `erased`, or else of all that is forgotten."""
    if (services := workspace.services) is None:
        yield
        return
    with locks.exclusively(services, locks.ERASING):
        if locks.any_holding(services):
            raise EvalpipeError("A run is under way on one of the team's machines. Let it end, and run this again.")
        yield
        tombstones = erased or erasures.tombstones(workspace)
        with closing(locks.connect(services)) as connection:
            (cursor := connection.cursor()).execute(_TEXT_COLUMNS)
            for table, column in cursor.fetchall():
                _sweep(connection, identifier(table), identifier(column), tombstones)


def _sweep(connection: Any, table: str, column: str, tombstones: Tombstones) -> None:
    with connection.cursor("texts", withhold=True) as texts:
        texts.execute(f"select {column} from {table} where {column} like '{{%'")
        quoting = {
            text: json.dumps(tombstones.scrubbed(json.loads(text))) for (text,) in texts if tombstones.may_be_in(text)
        }
    for text, clean in quoting.items():
        connection.cursor().execute(f"update {table} set {column} = %s where {column} = %s", [clean, text])
    if quoting:
        # A row's old version stays in the table's file until that is rewritten.
        connection.cursor().execute(f"vacuum full {table}")
