"""An id that is somebody's e-mail address, phone number or IP address is stored as a keyed digest."""

import hashlib
import re
from functools import cached_property

from evalpipe.config.project import Project
from evalpipe.privacy.key import project_key
from evalpipe.store.engine import Connection, literal
from evalpipe.store.store import Store

# DuckDB and Python must both read it, and read it alike.
_PERSONAL = r"[^@ ](@|%40)[^@ ]+\.[A-Za-z]{2}"
_PERSONAL += r"|(^|[^0-9A-Za-z])\+[0-9][0-9 ()-]{7}|^([0-9]{1,3}\.){3}[0-9]{1,3}($|[^0-9.])"


def logs_key(project: Project) -> bytes:
    """The key behind the digests in `traffic`."""
    used = Store.of(project).read("log_files")["key_digest"].drop_nulls().to_list()
    return project_key(project, used[0] if used else None)


def define_stored_id(connection: Connection, key: bytes) -> None:
    connection.execute("set variable id_key = ?", [key.hex()])
    connection.execute(f"""
        create or replace temp macro stored_id(id) as case
            when regexp_matches(id, {literal(_PERSONAL)}) then 'id-' || left(sha256(getvariable('id_key') || id), 20)
            else id
        end
    """)


class RequestIds:
    """The same rule in Python, for the ids in labels, outputs and outcomes. The key is read only if one needs it."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def stored(self, written: str) -> str:
        written = written.strip()
        if self._project.config.logs is None or not re.search(_PERSONAL, written):
            return written
        return "id-" + hashlib.sha256((self._key + written).encode()).hexdigest()[:20]

    @cached_property
    def _key(self) -> str:
        return logs_key(self._project).hex()
