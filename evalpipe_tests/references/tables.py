"""Every stored table with its columns, from its contract."""

from evalpipe.store.contracts import contract, tables
from evalpipe_tests.references.markdown import explained, link, table

INTRODUCTION = """\
# Tables

These are the tables as [the store](store.md) holds them, from their Great Expectations suites in
[`data_contracts/`](../../data_contracts). In `evalpipe sql` they are in the schema `stored`. The view of the same name
shows each row once, and some views add names or leave out columns: `evalpipe sql "describe scores"` lists one's own.
A type that ends in `?` may be null."""


def parts():
    contracts = [contract(name) for name in tables()]
    yield INTRODUCTION
    yield table(["Table", "Rows"], [(link(f"`{one.table}`", one.table), one.grain) for one in contracts])
    for one in contracts:
        yield f"## {one.table}"
        if one.keys:
            yield " ".join(f"Unique: {_listed(key)}." for key in one.keys)
        yield table(["Column", "Type", "Meaning"], [_row(one, column) for column in one.columns])


def _row(one, column):
    meaning = explained(column.description, f"{one.table}.{column.name}")
    for rule in one.value_rules:
        if rule["kwargs"]["column"] == column.name and (values := rule["kwargs"].get("value_set")):
            meaning += f" One of {_listed(values)}."
    return f"`{column.name}`", column.type.lower() + ("" if column.required else "?"), meaning


def _listed(names):
    return ", ".join(f"`{name}`" for name in names)
