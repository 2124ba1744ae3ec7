import importlib
import os
import sys
from pathlib import Path

import dagster as dg
import yaml

from evalpipe.config.project import Config
from evalpipe.pipeline.definitions import definitions
from evalpipe.pipeline.launch import Launch
from evalpipe.store.contracts import contract
from evalpipe.store.workspace import Workspace

SNAPSHOT = Path(__file__).with_name("asset_graph.txt")


def specs(folder):
    return definitions(Launch(Workspace(folder, Config()))).resolve_all_asset_specs()


def test_the_asset_graph_is_as_recorded(tmp_path):
    """After adding an asset, add its line to asset_graph.txt, or run this with UPDATE_SNAPSHOT=1."""
    lines = sorted(
        " ".join([f"{spec.group_name}/{spec.key.path[0]}", "<-", *sorted(dep.asset_key.path[0] for dep in spec.deps)])
        for spec in specs(tmp_path)
    )
    if os.environ.get("UPDATE_SNAPSHOT"):
        SNAPSHOT.write_text("\n".join(lines) + "\n")
    assert lines == SNAPSHOT.read_text().splitlines()


def test_every_asset_is_described_and_column_lineage_names_real_upstream_columns(tmp_path):
    links = 0
    for spec in specs(tmp_path):
        assert spec.description
        lineage = spec.metadata.get("dagster/column_lineage")
        for source in (one for own in (lineage.deps_by_column.values() if lineage else ()) for one in own):
            assert source.asset_key in {dep.asset_key for dep in spec.deps}
            assert source.column_name in {one.name for one in contract(source.asset_key.path[0]).columns}
            links += 1
    assert links > 30


def test_the_workspace_loads(frozen, monkeypatch):
    [entry] = yaml.safe_load((Path(__file__).parents[2] / "workspace.yaml").read_text())["load_from"]
    name = entry["python_module"]["module_name"]
    monkeypatch.chdir(frozen.root.parent)
    monkeypatch.setenv("EVALPIPE_PROJECT", frozen.root.name)
    monkeypatch.delitem(sys.modules, name, raising=False)
    loaded = importlib.import_module(name).defs
    dg.Definitions.validate_loadable(loaded)
    assert {sensor.name for sensor in loaded.sensors} >= {"store", "new_tags", "finished_backfills"}
    assert Path.cwd() == frozen.root
