"""What is recorded of a store when it is written, and must read the same in every later version."""

import hashlib

RECORDED = "recorded.json"


def row_counts(folder, columns):
    """Through `sql`, which must find each column."""
    selects = (
        f"select '{table}' as name, count(*) as n, max(hash({', '.join(f'{table}.{name}' for name in names)})) "
        f"from {table}"
        for table, names in columns.items()
    )
    return {row["name"]: row["n"] for row in folder.sql(" union all ".join(selects))}


def values_digest(store, columns):
    """For each table with rows."""
    found = {table: store.read(table).select(*names).rows() for table, names in columns.items()}
    texts = {table: sorted("\t".join(map(str, row)) for row in rows) for table, rows in found.items() if rows}
    return {table: hashlib.sha256("\n".join(rows).encode()).hexdigest()[:16] for table, rows in texts.items()}


def gist(answer):
    """Of a gate's answer, what follows from the stored scores and weights alone."""
    overall = (cell for cell in answer["cells"] if cell["scope"] == "overall")
    scores = [[cell["items"], round(cell["baseline"], 9), round(cell["candidate"], 9)] for cell in overall]
    return {"verdict": answer["verdict"], "overall": scores}
