"""Stores topic models, and the topic of each distinct input. An input is read once for a model, and keeps its topic."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from evalpipe.identity import digest
from evalpipe.progress import track
from evalpipe.store.engine import connect, literal
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.asked_texts import load_texts
from evalpipe.traffic.files import matching_files, shown
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run import ingest
from evalpipe.traffic.topics.model import Features, TopicModel
from evalpipe.traffic.topics.names import TOPIC, UNFITTED, UNREAD, Topics

MODELS, INPUTS = "topic_models", "input_topics"
_BATCH = 5000


def save(workspace: Workspace, model: TopicModel) -> Topics:
    """Store a model that has just been fitted, and give the traffic that is there its topics."""
    row = {
        "names": model.names,
        "ngrams": model.features.ngrams.tolist(),
        "rarity": model.features.rarity.tolist(),
        "weights": model.weights.ravel().tolist(),
        "centres": model.centres.ravel().tolist(),
        "least_likeness": model.least_likeness,
    }
    name = digest(row)
    workspace.store.create(MODELS, name, [row | {"model": name}])
    _assign(workspace, name, at_fit=True)
    return Topics(name, model.names)


def load(workspace: Workspace, name: str) -> TopicModel:
    [row] = workspace.store.read_files(MODELS, [workspace.store.path(MODELS, name)]).to_dicts()
    weights, centres = (np.reshape(row[part], (-1, len(row["names"]))) for part in ("weights", "centres"))
    features = Features(np.array(row["ngrams"], np.int64), np.array(row["rarity"]))
    return TopicModel(row["names"], features, weights, centres, row["least_likeness"])


def traffic_relation(workspace: Workspace, topics: Topics) -> str:
    """Return SQL for `traffic` with the topic among its attributes. The inputs that have none yet are read first."""
    _assign(workspace, topics.model)
    names = ", ".join(map(literal, (*UNFITTED, *topics.names)))
    name = f"coalesce([{names}][topic + {len(UNFITTED) + 1}], '{UNREAD}')"
    return f"""from (
        select requests.* replace (json_merge_patch(attributes, json_object('{TOPIC}', {name})) as attributes)
        from ({ingest.traffic_relation(workspace)}) as requests
        left join (select input_digest, max(topic) as topic from ({_assigned(workspace, topics.model)}) group by all)
            using (input_digest)
    )"""


def numbers_of(workspace: Workspace, model: str, input_digests: Sequence[int | None]) -> dict[int, int]:
    """Return the stored topic of those inputs that have one."""
    rows = workspace.store.read(INPUTS, model, where=pl.col("input_digest").is_in(list(input_digests)))
    return dict(rows.sort("topic").select("input_digest", "topic").iter_rows())


def _assigned(workspace: Workspace, model: str) -> str:
    return relation(INPUTS, workspace.store.files(INPUTS, model))


def _assign(workspace: Workspace, name: str, *, at_fit: bool = False) -> None:
    """Read the inputs that have no topic from the logs that they were ingested from, and failing that from the rest."""
    files = matching_files(workspace, LogMapping.of(workspace).logs.path)
    for _ in ("where they were", "elsewhere"):
        with connect() as connection:
            connection.execute(f"""
                create temp table wanted as
                select input_digest, min(request_id) as request_id, min(file) as file
                from ({ingest.traffic_relation(workspace)})
                anti join ({_assigned(workspace, name)}) using (input_digest)
                group by input_digest
            """)
            if not (named := {file for (file,) in connection.execute("select distinct file from wanted").fetchall()}):
                return
            to_read: list[Path] = [path for path in files if shown(workspace, path) in named] or files
            files = [path for path in files if path not in to_read]
            if not to_read:
                return
            [(count,)] = connection.execute("select count(*) from wanted").fetchall()
            with track("Giving each request its topic", count) as advance:
                load_texts(connection, workspace, to_read, into="texts", wanted="select input_digest from wanted")
                model, parts = load(workspace, name), []
                texts = connection.sql(
                    "select request_id, input_digest, text from texts join wanted using (input_digest)"
                )
                for batch in texts.to_arrow_reader(_BATCH):
                    numbers = model.numbers(batch["text"].to_pylist(), at_fit=at_fit)
                    parts.append(pl.DataFrame(batch.drop_columns("text")).with_columns(topic=pl.Series(numbers)))
                    advance(len(batch))
        if parts:
            rows = pl.concat(parts).unique("input_digest").sort("input_digest")
            workspace.store.append(INPUTS, rows.with_columns(model=pl.lit(name)), name)
