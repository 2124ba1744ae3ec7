"""Locks that every machine of a team can see: PostgreSQL's advisory ones, which end with their holder's connection."""

import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from evalpipe.config.services import NEEDS_THE_EXTRA, Services
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest

RETAKEN_WITHIN_S = 5
"""How soon after a lost connection, or a restart of the server, a living holder has its lock again."""
ERASING = "erasing"
"""While this lock is held `exclusively`, no `holding` begins."""
_HEARTBEAT_S = 1
# A machine that loses power closes no connection. With these, either end gives the other up after a minute.
_SERVER_KEEPALIVE = "set tcp_keepalives_idle = 30; set tcp_keepalives_interval = 10; set tcp_keepalives_count = 3"
_CLIENT_KEEPALIVE = {"keepalives_idle": 30, "keepalives_interval": 10, "tcp_user_timeout": 60_000}
_HELD = """
    select classid::bigint << 32 | objid::bigint from pg_locks
    where locktype = 'advisory' and mode = 'ShareLock' and granted
        and database = (select oid from pg_database where datname = current_database())
"""


def connect(services: Services) -> Any:
    try:
        import psycopg2
    except ImportError:
        raise EvalpipeError(NEEDS_THE_EXTRA) from None
    try:
        connection = psycopg2.connect(services.url("postgres"), connect_timeout=10, **_CLIENT_KEEPALIVE)
        connection.autocommit = True
        connection.cursor().execute(_SERVER_KEEPALIVE)
    except psycopg2.Error as error:
        raise services.unusable("postgres", error) from None
    return connection


@contextmanager
def holding(services: Services, name: str) -> Iterator[None]:
    """Hold a shared lock throughout the block, and take it again if the connection breaks."""
    done = threading.Event()
    # In this order, an erasure either finds the lock or is over before the block begins.
    connection = _take_shared(services, name)
    connection.cursor().execute("select pg_advisory_xact_lock_shared(%s)", [_number(ERASING)])
    heartbeat = threading.Thread(target=_keep_held, args=(services, name, connection, done), daemon=True)
    heartbeat.start()
    try:
        yield
    finally:
        done.set()
        heartbeat.join(_HEARTBEAT_S)


@contextmanager
def exclusively(services: Services, name: str) -> Iterator[None]:
    with closing(connect(services)) as connection:
        connection.cursor().execute("select pg_advisory_lock(%s)", [_number(name)])
        yield


def claimed(services: Services, name: str) -> Any:
    """Return a connection that holds the lock, or None if another has it."""
    cursor = (connection := connect(services)).cursor()
    cursor.execute("select pg_try_advisory_lock(%s)", [_number(name)])
    return connection if cursor.fetchone()[0] else connection.close()


def free(services: Services, names: Collection[str]) -> set[str]:
    """Return the names that nobody is `holding`."""
    held = _held(services)
    return {name for name in names if _number(name) not in held}


def any_holding(services: Services) -> bool:
    return bool(_held(services))


def _held(services: Services) -> set[int]:
    with closing(connect(services)) as connection:
        (cursor := connection.cursor()).execute(_HELD)
        return {number for (number,) in cursor.fetchall()}


def _take_shared(services: Services, name: str) -> Any:
    # Shared, so that it never waits for the server to give up its holder's earlier connection.
    (connection := connect(services)).cursor().execute("select pg_advisory_lock_shared(%s)", [_number(name)])
    return connection


def _keep_held(services: Services, name: str, connection: Any, done: threading.Event) -> None:
    import psycopg2

    while not done.wait(_HEARTBEAT_S):
        try:
            connection.cursor().execute("select 1")
        except psycopg2.Error:
            connection.close()
            with suppress(EvalpipeError, psycopg2.Error):
                connection = _take_shared(services, name)
    connection.close()


def _number(name: str) -> int:
    return int(digest("lock", name)[:15], 16)
