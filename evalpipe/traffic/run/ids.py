"""An id that is somebody's e-mail address, phone number or IP address, or holds a name, is stored as a keyed digest."""

import hashlib
import re
from functools import cache, cached_property

from evalpipe.privacy.name_lists import fold, name_lists
from evalpipe.privacy.run.key import project_key
from evalpipe.store.engine import Connection, literal
from evalpipe.store.workspace import Workspace

# DuckDB and Python must both read it, and read it alike.
_PERSONAL = r"[^@ ](@|%40)[^@ ]+\.[A-Za-z]{2}"
_PERSONAL += r"|(^|[^0-9A-Za-z])\+[0-9][0-9 ()-]{7}|^([0-9]{1,3}\.){3}[0-9]{1,3}($|[^0-9.])"
_HUMP = r"([a-z]{3})([A-Z][a-z]{3})"
# Letters amid digits are a piece of a random id, and no word.
_WORD = r"(?<![0-9A-Za-z])([A-Za-z]{4,})[0-9]*(?![0-9A-Za-z])"
# With the Kelvin sign, which DuckDB alone would take for a K.
_ACCENTED = (*range(0xC0, 0x180), 0x212A)
_PLAIN = {letter: fold(letter) for letter in map(chr, _ACCENTED) if re.fullmatch("[a-z]", fold(letter))}
_PLAIN = {letter: plain.upper() if letter.isupper() else plain for letter, plain in _PLAIN.items()}
_TO_PLAIN = str.maketrans(_PLAIN)
_HIDES_NAMES = "names_in_ids_hidden"


def logs_key(workspace: Workspace) -> bytes:
    """Return the key behind the digests in `traffic`."""
    used = workspace.store.read("log_files")["key_digest"].drop_nulls().to_list()
    return project_key(workspace, used[0] if used else None)


def settle_ids(workspace: Workspace) -> None:
    """Record, before any log is stored, how this store spells ids. Labels and erasures depend on it never changing."""
    workspace.store.settle(_HIDES_NAMES, _hides_names(workspace))


def _hides_names(workspace: Workspace) -> bool:
    """Tell whether this store hides names in ids. One that holds traffic but lacks the setting does not."""
    store = workspace.store
    # In this order, since another machine's first ingest writes the setting and then the traffic.
    is_empty, settled = not store.names("traffic"), store.setting(_HIDES_NAMES, bool)
    return is_empty if settled is None else settled


@cache
def _names() -> frozenset[str]:
    lists = name_lists()
    names = lists.familiar | lists.familiar_surnames
    return frozenset(name for name in names if re.fullmatch("[a-z]{4,}", name) and not re.fullmatch("[a-f]+", name))


def define_stored_id(connection: Connection, workspace: Workspace, key: bytes) -> None:
    connection.execute("set variable id_key = ?", [key.hex()])
    is_personal = f"regexp_matches(id, {literal(_PERSONAL)})"
    if _hides_names(workspace):
        letters = f"{literal(''.join(_PLAIN))}, {literal(''.join(_PLAIN.values()))}"
        plain = f"if(strlen(id) = length(id), id, translate(id, {letters}))"
        words = rf"regexp_replace({plain}, '{_HUMP}', '\1 \2', 'g')"
        # DuckDB's engine reads an id once, however many names the pattern has.
        a_name = f"(^|[^0-9A-Za-z])(?i:{'|'.join(sorted(_names()))})[0-9]*($|[^0-9A-Za-z])"
        is_personal += f" or regexp_matches({words}, '{a_name}')"
    connection.execute(f"""
        create or replace temp macro stored_id(id) as case
            when {is_personal} then 'id-' || left(sha256(getvariable('id_key') || id), 20)
            else id
        end
    """)


class RequestIds:
    """Applies the rule of `stored_id` in Python, to the ids in labels, outputs and outcomes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def stored(self, written: str) -> str:
        written, step = self.split(written.strip())
        if self._workspace.config.logs is None or not (re.search(_PERSONAL, written) or self._holds_a_name(written)):
            return written + step
        return "id-" + hashlib.sha256((self._key + written).encode()).hexdigest()[:20] + step

    def split(self, request_id: str) -> tuple[str, str]:
        """Split a step's id into its row's id and the rest, such as #3. Any other id has no such rest."""
        logs = self._workspace.config.logs
        step = re.search(r"#\d+$", request_id) if logs and logs.turns == "all" else None
        return (request_id[: step.start()], step[0]) if step else (request_id, "")

    def of_row(self, written: str) -> str:
        """Return the stored id of a row of the logs, which may itself end as a step's does."""
        logs = self._workspace.config.logs
        return (
            self.split(self.stored(written.strip() + "#0"))[0] if logs and logs.turns == "all" else self.stored(written)
        )

    def _holds_a_name(self, written: str) -> bool:
        words = re.findall(_WORD, re.sub(_HUMP, r"\1 \2", written.translate(_TO_PLAIN)))
        return any(word.lower() in _names() for word in words) and self._hides_names

    @cached_property
    def _hides_names(self) -> bool:
        return _hides_names(self._workspace)

    @cached_property
    def _key(self) -> str:
        return logs_key(self._workspace).hex()
