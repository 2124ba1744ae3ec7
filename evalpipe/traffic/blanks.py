"""Lists the ways in which programs write that there is no value or no error, for every kind of file alike."""

from evalpipe.store.engine import Connection, literal

NO_VALUE = ("", "nan", "nat", "null", "none", "na", "n/a", "#n/a", "<na>", "\\n")
"""These stand for an unknown number or time, in lower case. The last is the null of a database's dump."""

_NO_ERROR = (*NO_VALUE, "false", "0", "0.0", "no", "{}", "[]")
# "none" may be a kind of dispute, and NA is Namibia.
_NO_TEXT = tuple(word for word in NO_VALUE if word not in ("none", "na"))
_PADDING = " \t\r\n\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{IDEOGRAPHIC SPACE}"


def define_blanks(connection: Connection) -> None:
    """Define the SQL macros `stated`, for a number or a time, and `is_error`, for an error column."""
    connection.execute(f"""
        create or replace temp macro stated(x) as if(lower(trim(x)) in {_listed(NO_VALUE)}, null, trim(x));
        create or replace temp macro is_error(x) as lower(trim(coalesce(x, ''))) not in {_listed(_NO_ERROR)}
    """)


def unpadded(text: str) -> str:
    """Return SQL for a text without the spaces around it. It is null where the text says that there is no value."""
    bare = f"trim({text}, '{_PADDING}')"
    return f"if(lower({bare}) in {_listed(_NO_TEXT)}, null, {bare})"


def _listed(words: tuple[str, ...]) -> str:
    return f"({', '.join(map(literal, words))})"
