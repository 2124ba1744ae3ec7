"""In-memory DuckDB, set up so that it downloads nothing and reads every time as UTC.

The library is imported with the first connection, since many commands make none.
"""

import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import duckdb

Connection: TypeAlias = "duckdb.DuckDBPyConnection"


def connect() -> Connection:
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            # The default would spill users' log text into the working folder.
            "temp_directory": str(Path(tempfile.gettempdir()) / f"evalpipe-{uuid.uuid4().hex}"),
        }
    )
    connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
    return connection


def define_function(
    connection: Connection, name: str, function: Callable[..., object], texts: int, returns: str
) -> None:
    """Define or redefine a SQL function of that many texts. It takes and returns Arrow arrays, nulls included."""
    import duckdb
    from duckdb.func import FunctionNullHandling, PythonUDFType
    from duckdb.sqltypes import VARCHAR

    with suppress(duckdb.InvalidInputException):
        connection.remove_function(name)
    arrow, may_be_null = PythonUDFType.ARROW, FunctionNullHandling.SPECIAL
    connection.create_function(
        name, function, [VARCHAR] * texts, connection.dtype(returns), type=arrow, null_handling=may_be_null
    )


def literal(text: str) -> str:
    """Quote text as a SQL string, for the places that take no parameter."""
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def complaint(error: "duckdb.Error") -> str:
    """Return what DuckDB objects to, without the query that it quotes."""
    return " ".join(str(error).split("\n\n")[0].split())
