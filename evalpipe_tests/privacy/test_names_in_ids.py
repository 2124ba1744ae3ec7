"""A request id that holds a name is stored as a digest, which the id as it is written still finds."""

import pytest

from evalpipe.traffic.run import ingest
from evalpipe.traffic.run.ids import RequestIds
from evalpipe_tests import drafter
from evalpipe_tests.ingesting import traffic

NAMED = ["maria.lopez-17", "ticket_Maria_Lopez_3", "chatWithMariaLopez", "JOSÉ-GARCÍA-2", "josé42", "lopez/9"]
PLAIN = [
    "req-000123",
    "ticket_17",
    "550e8400-edda-41d4-a716-446655440000",
    "chatcmpl-9xAnna7Qz",
    "test-case-4",
    "订单-1",
]


def requests(ids):
    return [row | {"id": written} for row, written in zip(drafter.requests(len(ids)), ids, strict=True)]


@pytest.mark.outside
def test_an_id_with_a_name_is_stored_as_a_digest(folder):
    drafter.write(folder, requests(NAMED + PLAIN))
    ingest.run(folder.project)
    stored = list(map(RequestIds(folder.project).stored, NAMED + PLAIN))
    assert set(traffic(folder)) == set(stored)
    assert [one[:3] for one in stored[: len(NAMED)]] == ["id-"] * len(NAMED)
    assert stored[len(NAMED) :] == PLAIN
    assert folder.json("freeze")["items"] == len(stored)


def test_a_store_that_has_such_ids_as_written_counts_no_request_twice(folder):
    drafter.write(folder, requests(NAMED[:3]))
    folder.write("store/names_in_ids_hidden.json", '{"names_in_ids_hidden": false}')
    ingest.run(folder.project)
    (folder.root / "store/names_in_ids_hidden.json").unlink()
    drafter.write(folder, requests(NAMED))
    ingest.run(folder.project)
    assert set(traffic(folder)) == set(NAMED) == set(map(RequestIds(folder.project).stored, NAMED))
