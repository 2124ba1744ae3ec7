import json

import polars as pl
import pytest

from evalpipe.errors import DamagedFile
from evalpipe.store.contracts import BrokenContract, contract, tables
from evalpipe.store.store import FORMAT, Store, frame, now
from evalpipe.store.validation import enforce

ROW = {"file": "a.jsonl", "line": 3, "reason": "it has no input", "ingested_at": now()}


def test_only_one_writer_gets_a_name(tmp_path):
    store = Store(tmp_path)

    def write_while_another_does(draft):
        assert store.create("rejections", "one", [ROW])
        frame("rejections", [ROW | {"line": 4}]).write_parquet(draft)

    assert not store.create_with("rejections", "one", write_while_another_does)
    assert store.read("rejections")["line"].to_list() == [3]


def test_a_write_that_fails_leaves_nothing(tmp_path):
    def fail(draft):
        draft.write_bytes(b"half")
        raise OSError("full")

    with pytest.raises(OSError, match="full"):
        Store(tmp_path).create_with("rejections", "one", fail)
    assert not list((tmp_path / "rejections").iterdir())


def test_a_damaged_file_is_named(tmp_path):
    store = Store(tmp_path)
    for name in "abc":
        store.create("rejections", name, [ROW])
    store.path("rejections", "b").write_bytes(b"PAR1")
    with pytest.raises(DamagedFile, match=r"b\.parquet is damaged"):
        store.read("rejections")


def test_a_store_of_a_later_format_is_refused(folder):
    folder.configure()
    folder.write("store/format.json", '{"format": 99}')
    assert "Upgrade" in folder.error("sql", "select 1")


def test_the_first_write_to_a_store_of_an_earlier_format_keeps_earlier_versions_out(folder):
    folder.configure()
    marker = folder.write("store/format.json", '{"format": 1}')
    folder.sql("select 1")
    assert json.loads(marker.read_text()) == {"format": 1}
    folder.project.store.append("rejections", [ROW])
    assert json.loads(marker.read_text()) == {"format": FORMAT}


def test_a_broken_contract_gives_counts_and_no_values():
    enforce("rejections", frame("rejections", [ROW]))
    with pytest.raises(BrokenContract, match=r"line fails .* in 1 rows") as raised:
        enforce("rejections", frame("rejections", [ROW, ROW | {"line": -4673395}]))
    assert "4673395" not in str(raised.value)
    with pytest.raises(BrokenContract, match="reason is empty"):
        frame("rejections", [ROW | {"reason": None}])


@pytest.mark.outside
def test_each_table_has_the_columns_and_types_of_its_contract(frozen):
    for table in tables():
        shown = {row["column_name"]: row["column_type"] for row in frozen.sql(f"describe {table}")}
        for column in contract(table).columns:
            assert shown[column.name] == column.type.replace("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"), table


def test_a_file_with_other_columns_is_a_clear_error_in_sql(frozen):
    frozen.project.store.create_with("scores", "stray", pl.DataFrame({"a": [1]}).write_parquet)
    assert "`evalpipe verify` names it" in frozen.error("sql", "from items")
    assert "stray.parquet" in frozen.run("verify").out
