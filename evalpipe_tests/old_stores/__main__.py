"""`python -m evalpipe_tests.old_stores` writes this version's store, as a fixture. Never rewrite a released one."""

import json
import os
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

from evalpipe.labelling.run import label_sheets
from evalpipe.labelling.run.labelling_session import LabellingSession
from evalpipe.labels.run import notes
from evalpipe.releases.run import release_tags
from evalpipe.store.contracts import contract, tables
from evalpipe.store.store import FORMAT
from evalpipe.tasksets.run import outcomes
from evalpipe_tests import lifetime
from evalpipe_tests.folders import Folder
from evalpipe_tests.old_stores.reading import RECORDED, gist, row_counts, values_digest
from evalpipe_tests.repositories import commit

_KEPT = ("app.py", "prompt.txt", "cases.jsonl", "evalpipe.yaml", "store/**/*")
_GATES = (["gate", "worse"], ["gate", "new", "--release", "v1.1", "--baseline", "old"])


def fill_other_tables(folder):
    """Those that the labelling page, the tag sensor and a classifier's project write."""
    session = LabellingSession(
        folder.project, label_sheets.SheetRequest(["c"], [], 3, False, on_page=True), label_sheets.run
    )
    session.answer(session.sheet().outputs[0].id, "tone", "held")
    [(item_id, system_id)] = folder.project.store.read("page_answers")["item_id", "system_id"].rows()
    notes.add(folder.project, item_id, system_id, "It greets nobody.", rater="c")
    config = (folder.root / "evalpipe.yaml").read_bytes()
    predictions = {"outcome": "action = 'dropped'", "wait_days": 1, "costs": {"miss": 2, "false_alarm": 1}}
    folder.configure(release={"system": "new"}, predictions=predictions, rubric={}, judges={}, gate={})
    commit(folder.root, "v0.9")
    release_tags.watch(folder.project)
    outcomes.run(folder.project)
    folder.write("evalpipe.yaml", config)


def record(folder):
    gates = [[arguments, gist(folder.run(*arguments, "--json").json)] for arguments in _GATES]
    columns = {table: {one.name: one.type for one in contract(table).columns} for table in tables()}
    stores = {"store": folder.project.store, "sealed": folder.project.sealed_store}
    return {
        "format": FORMAT,
        "columns": columns,
        "shown": row_counts(folder, columns),
        "values": {side: values_digest(store, columns) for side, store in stores.items()},
        "decisions": folder.sql("select decision_id, verdict from decisions order by decided_at"),
        "gates": gates,
    }


def main():
    os.environ["EVALPIPE_KEY"] = lifetime.KEY
    target = Path(__file__).with_name(f"{version('evalpipe')}.zip")
    with tempfile.TemporaryDirectory() as root:
        folder = lifetime.begin(Folder(root))
        # The model that `tune` needs is gone once this ends.
        for step in (step for step in lifetime.STEPS if step.command != "tune"):
            step.prepare(folder)
            if step.command == "rotate":
                fill_other_tables(folder)
            folder.json(*step.arguments, status=step.status)
        recorded = record(folder)
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(RECORDED, json.dumps(recorded, indent=1))
            for file in sorted(file for kept in _KEPT for file in folder.root.glob(kept) if file.is_file()):
                archive.write(file, file.relative_to(root))
    empty = [table for table in tables() if not any(table in side for side in recorded["values"].values())]
    print(f"Wrote {target}: {target.stat().st_size // 1000} kB. Tables with no row: {', '.join(empty) or 'none'}.")


if __name__ == "__main__":
    main()
