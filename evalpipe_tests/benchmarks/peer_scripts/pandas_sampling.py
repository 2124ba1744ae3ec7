"""pandas reads logs and draws a sample stratified by intent and language: folder, size, way of reading."""

import sys
from pathlib import Path

import pandas as pd


def whole(file):
    return pd.read_json(file, lines=True)


def in_chunks(file):
    with pd.read_json(file, lines=True, chunksize=10_000, dtype=False) as chunks:
        return pd.concat(chunks)


def with_pyarrow(file):
    return pd.read_json(file, lines=True, engine="pyarrow", dtype_backend="pyarrow")


def main(folder, size, read):
    logs = pd.concat(map(read, sorted(folder.iterdir())), ignore_index=True)
    inside = logs["meta"].struct.field if read is with_pyarrow else logs["meta"].str.get
    sample = logs.groupby([inside("intent"), inside("language")]).sample(frac=size / len(logs), random_state=0)
    sample.to_json(folder.with_name("sample.jsonl"), orient="records", lines=True, date_format="iso")
    print(len(logs), len(sample))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), globals()[sys.argv[3]])
