import shutil
from pathlib import Path

import polars as pl
import pytest

from evalpipe.store import digests
from evalpipe.store.audit import check_contract, check_digests
from evalpipe.store.store import Store, frame, now

ROW = {"file": "a.jsonl", "line": 3, "reason": "it has no input", "ingested_at": now()}


def faults(folder):
    return {(fault["kind"], fault["file"]) for fault in folder.json("verify", status=2)["faults"]}


@pytest.mark.outside
def test_each_missing_damaged_or_foreign_file_is_named(frozen):
    assert frozen.json("verify")["sealed_store"]
    [outputs], [sealed], [traffic] = (
        list(frozen.root.glob(f"store/{table}/*/*")) for table in ("outputs", "sealed/items", "traffic")
    )
    shutil.rmtree(frozen.root / "store/outputs")
    pl.read_parquet(sealed).with_columns(weight=0.5).write_parquet(sealed)
    foreign = Path(shutil.copy(traffic, traffic.with_stem("copy")))
    expected = {"missing": outputs, "damaged": sealed, "unrecorded": foreign}
    assert faults(frozen) == {(kind, str(file.relative_to(frozen.root))) for kind, file in expected.items()}


def test_a_runner_without_the_sealed_store_verifies_the_rest_and_says_so(frozen):
    shutil.rmtree(frozen.root / "store/sealed")
    [(kind, file)] = faults(frozen)
    assert (kind, file.rpartition("/")[0]) == ("missing", "store/sealed/items/v1")
    frozen.configure(sealed_store="vault")
    ran = frozen.run("verify")
    assert (ran.status, "sealed store was not verified" in ran.out) == (0, True)
    assert "needs the sealed store" in frozen.error("forget", "r1")


def test_a_broken_contract_names_its_file_and_no_value(tmp_path):
    store = Store(tmp_path)
    store.create("rejections", "a", [ROW])
    store.create("rejections", "b", [ROW | {"line": -4673395}])
    store.create_with("rejections", "c", frame("rejections", [ROW]).drop("reason").write_parquet)
    found = {fault.file.stem: fault.message for fault in check_contract("rejections", store.files("rejections"))}
    assert found.keys() == {"b", "c"}
    assert "4673395" not in found["b"]
    assert "reason is absent" in found["c"]

    reading = {"reading": "one", "file": "a.csv", "read_at": now()}
    for name, rows in {"a": [reading], "b": [reading], "c": [reading, reading]}.items():
        store.create("label_files", name, rows)
    assert [fault.file.stem for fault in check_contract("label_files", store.files("label_files"))] == ["c"]


def test_a_writer_that_dies_on_either_side_of_its_link_leaves_no_fault(tmp_path):
    def die(draft, path):
        if path.stem == "after":
            path.hardlink_to(draft)
        raise KeyboardInterrupt

    store, draft = Store(tmp_path), tmp_path / "draft"
    store.create("rejections", "whole", [ROW])
    draft.write_bytes(b"rows")
    for name in ("before", "after"):
        with pytest.raises(KeyboardInterrupt):
            digests.place(store.disk, tmp_path, draft, store.path("rejections", name), die)
    assert store.create("rejections", "before", [ROW])
    assert check_digests(store, "rejections") == (store.files("rejections"), [])
