import gzip
import random

import pytest

from evalpipe.traffic.files import TOO_LONG
from evalpipe.traffic.readers import json_lines
from evalpipe.traffic.readers.json_lines import TOO_DEEP, blocks_of, lines_in

LONGEST = 400
LINES = {b"": None, b'{"a": 1}\r': None, b"[]" * 150: None, b"[" * 101: TOO_DEEP, b"x" * 3 * LONGEST: TOO_LONG}


@pytest.mark.parametrize("block_bytes", [7, 500, 1 << 20])
@pytest.mark.parametrize(("name", "packed"), [("log.jsonl", bytes), ("log.jsonl.gz", gzip.compress)])
def test_where_a_block_ends_changes_no_line_and_no_number(tmp_path, monkeypatch, block_bytes, name, packed):
    monkeypatch.setattr(json_lines, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(json_lines, "MOST_ROW_BYTES", LONGEST)
    written = random.Random(0).choices(list(LINES), k=20)
    (path := tmp_path / name).write_bytes(packed(b"\n".join([*written, b"{}"])))
    expected = [*(LINES[line] or line + b"\n" for line in written), b"{}"]
    for only in (None, {1, 2, 13}, {21, 99}):
        assert [line for block in blocks_of(name, path, only) for line in lines_in(block)] == [
            (name, number, line) for number, line in enumerate(expected, 1) if only is None or number in only
        ]
