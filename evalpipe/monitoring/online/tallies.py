"""Metrics by system and stratum over a period. DuckDB takes the sums, so the number of requests hardly matters here.

It reads the table `served`: `system`, `stratum`, `session`, `at_s`, `day`, and a column for each part of a metric.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from evalpipe.monitoring.online.figures import OVERALL
from evalpipe.monitoring.online.metrics import Kind
from evalpipe.monitoring.online.periods import Period
from evalpipe.stats import clustered
from evalpipe.stats.clustered import Measured, Sums
from evalpipe.stats.segments import Floats
from evalpipe.store.engine import Connection

Cell = tuple[str, str]
"""A system, and a stratum or OVERALL."""
_LEVEL = 0.95
_BINS_PER_E = 1000
"""A quantile is found to a thousandth of its value."""
_REQUESTS_AT_ONCE = 2_500_000


@dataclass(frozen=True, slots=True)
class Term:
    """A metric as SQL over a request."""

    name: str
    kind: Kind
    y: str
    n: str = "1"
    counts: str = "true"
    """Whether the request is measured."""
    pending: str = "false"


@dataclass(frozen=True, slots=True)
class Tally:
    measured: Measured | None
    requests: int
    pending: int
    unknown: int


def tally(
    connection: Connection,
    period: Period,
    terms: Sequence[Term],
    *,
    by_stratum: bool,
    unit: Literal["session", "day"] = "session",
    table: str = "served",
) -> dict[Cell, dict[str, Tally]]:
    """With each `unit` as one piece of evidence."""
    found: dict[Cell, dict[str, Tally]] = {}
    define_period(connection, period, table)
    for stratum in [f"'{OVERALL}'", *["stratum"] * by_stratum] if terms else []:
        rows = f"select *, {stratum} as cell from in_period"
        counts = _counts(connection, rows, terms)
        curves = {term.name: _curves(connection, rows, term) for term in terms if term.kind == "p95"}
        parts = math.ceil(sum(own[0] for own in counts.values()) / _REQUESTS_AT_ONCE) if unit == "session" else 1
        sums = _sums(connection, _with_quantiles(connection, rows, curves), terms, unit, parts)
        for cell, (requests, *own) in counts.items():
            found[cell] = {}
            for at, term in enumerate(terms):
                known, pending = own[2 * at : 2 * at + 2]
                clusters, *totals = map(float, sums[cell][at])
                measured = _measured(term, Sums(round(clusters), known, *totals), curves.get(term.name, {}).get(cell))
                found[cell][term.name] = Tally(measured, requests, pending, requests - known - pending)
    return found


def define_period(connection: Connection, period: Period, table: str = "served") -> None:
    """Make the view `in_period`, with each request's `weight`."""
    schema = {"system": pl.String(), "day": pl.Int32(), "weight": pl.Float64()}
    weights = pl.DataFrame([(*key, weight) for key, weight in period.weights.items()], schema, orient="row")
    connection.register("given_weights", weights)
    connection.execute(f"""
        create or replace temp table day_weights as select * replace (system::systems as system) from given_weights;
        create or replace temp view in_period as
        from {table} inner join day_weights using (system, day)
        where at_s between {period.start} and '{period.end}'::double
    """)


def _measured(term: Term, sums: Sums, curve: tuple[Floats, Floats] | None) -> Measured | None:
    if curve is not None:
        return clustered.quantile(*curve, _LEVEL, sums)
    return clustered.rate(sums) if term.kind == "rate" else clustered.ratio(sums)


def _counts(connection: Connection, rows: str, terms: Sequence[Term]) -> dict[Cell, list[int]]:
    counts = ", ".join(f"count(*) filter ({one.counts}), count(*) filter ({one.pending})" for one in terms)
    found = connection.execute(f"select system, cell, count(*), {counts} from ({rows}) group by 1, 2").fetchall()
    return {(system, cell): own for system, cell, *own in found}


def _curves(connection: Connection, rows: str, term: Term) -> dict[Cell, tuple[Floats, Floats]]:
    """Each cell's distribution, as ascending values and their weights."""
    bins: pl.DataFrame = connection.sql(f"""
        select system::varchar as system, cell::varchar as cell, max({term.y})::double as value, sum(weight) as weight
        from ({rows}) where {term.counts}
        group by system, cell, (ln({term.y} + 1e-6) * {_BINS_PER_E})::int order by value
    """).pl()
    cells = bins.partition_by("system", "cell", as_dict=True).items()
    return {(system, cell): (own["value"].to_numpy(), own["weight"].to_numpy()) for (system, cell), own in cells}


def _with_quantiles(
    connection: Connection, rows: str, curves: Mapping[str, Mapping[Cell, tuple[Floats, Floats]]]
) -> str:
    for by_cell in curves.values():
        found = [(*cell, clustered.quantile_of(*curve, _LEVEL)) for cell, curve in by_cell.items()]
        schema = {"system": pl.String(), "cell": pl.String(), "quantile": pl.Float64()}
        connection.register("given_quantiles", pl.DataFrame(found, schema, orient="row"))
        # In the types of `served`, a join compares small numbers and not texts.
        connection.execute(f"""
            create or replace temp table quantiles as select system, cell, 0::double as quantile from ({rows}) limit 0;
            insert into quantiles from given_quantiles
        """)
        return f"from ({rows}) left join quantiles using (system, cell)"
    return rows


def _sums(connection: Connection, rows: str, terms: Sequence[Term], unit: str, parts: int) -> dict[Cell, Floats]:
    """For each cell and term, the clusters and the five sums of `Sums`. Parts of the sessions bound the memory."""
    totals, products = [], []
    for at, term in enumerate(terms):
        y, n = f"y{at}", f"n{at}"
        value = f"({term.y} > quantile)::int" if term.kind == "p95" else term.y
        totals += [
            f"sum(if({term.counts}, weight * {part}, null)) as {name}" for part, name in ((value, y), (term.n, n))
        ]
        products += [f"count({n})", *(f"sum({one})" for one in (y, n, f"{y} * {y}", f"{y} * {n}", f"{n} * {n}"))]
    found: dict[Cell, Floats] = defaultdict(lambda: np.zeros((len(terms), 6)))
    for part in range(parts):
        for system, cell, *own in connection.execute(f"""
            select system, cell, {", ".join(products)}
            from (
                select system, cell, {", ".join(totals)}
                from ({rows}) where session % {parts} = {part} group by system, cell, {unit}
            )
            group by system, cell
        """).fetchall():
            found[system, cell] += np.array([one or 0 for one in own], np.float64).reshape(-1, 6)
    return found
