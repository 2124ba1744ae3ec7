"""Logs cut into shares of whole files, which are parsed side by side and then ingested together.

Only parsing is shared out. Duplicates, rejections and withheld attributes are settled over all the lines at once, so
the requests do not depend on the cut.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import Connection
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import file_state
from evalpipe.traffic.log_rows import Gaps
from evalpipe.traffic.mapping import LogMapping

LEAST_BYTES = 512 << 20
"""Less is read sooner than a run can start elsewhere."""
_MOST_BYTES_A_SHARE = 2 << 30
_ROWS_A_PARCEL = 200_000
_NONCE_BYTES = 12


def can_be_shared(workspace: Workspace, files: Sequence[Path]) -> bool:
    """A trace may have its spans in any file, so each share would have to read them all."""
    is_table = LogMapping.of(workspace).logs.format == "table"
    return is_table and len(files) > 1 and sum(file_state(workspace, path)[1] for path in files) >= LEAST_BYTES


def shares_of(workspace: Workspace, files: Sequence[Path], workers: int) -> list[dict[str, int]]:
    """Neighbouring files' sizes, by name. The shares are about equal, and a whole number of them goes to a worker."""
    sizes = {name: size for name, size, _ in (file_state(workspace, path) for path in files)}
    total = sum(sizes.values()) + 1
    count = workers * -(-total // (workers * _MOST_BYTES_A_SHARE))
    shares, before = [dict[str, int]() for _ in range(count)], 0
    for name, size in sizes.items():
        shares[(before + size // 2) * count // total][name] = size
        before += size
    return [share for share in shares if share]


def parcels(connection: Connection, key: bytes) -> Iterator[bytes]:
    """The staged lines, encrypted: until they are all together, none of their attributes is known to be impersonal."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    for batch in connection.sql("from log_lines").to_arrow_reader(_ROWS_A_PARCEL):
        packed, nonce = pa.BufferOutputStream(), os.urandom(_NONCE_BYTES)
        with pa.ipc.new_stream(packed, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
            stream.write_batch(batch)
        yield nonce + AESGCM(_parcel_key(key)).encrypt(nonce, packed.getvalue().to_pybytes(), None)


def unpack(connection: Connection, key: bytes, parcel: bytes) -> None:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    packed = AESGCM(_parcel_key(key)).decrypt(parcel[:_NONCE_BYTES], parcel[_NONCE_BYTES:], None)
    connection.register("parcel", pa.ipc.open_stream(packed).read_all())
    connection.execute("insert into log_lines by name from parcel")
    connection.unregister("parcel")


def together(gaps: Iterable[Gaps], *, check_columns: bool) -> Gaps:
    """A column is absent only if no share has it."""
    readable = [one for one in gaps if one.readable]
    absent = {
        column: complaint
        for first in readable[:1]
        for column, complaint in first.absent.items()
        if all(column in other.absent for other in readable)
    }
    if check_columns and absent:
        raise EvalpipeError(next(iter(absent.values())))
    return Gaps([note for one in readable for note in one.notes], absent, bool(readable))


def _parcel_key(key: bytes) -> bytes:
    return hashlib.sha256(b"parcels " + key).digest()
