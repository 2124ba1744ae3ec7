"""Summarises metrics by system and stratum. DuckDB takes the sums, so the number of requests hardly matters.

It reads the table `served`: `system`, `stratum`, `session`, `at_s`, `day`, and a column for each part of a metric.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalpipe.monitoring.online.figures import OVERALL
from evalpipe.monitoring.online.metrics import Kind
from evalpipe.monitoring.online.periods import Period
from evalpipe.stats import clustered
from evalpipe.stats.clustered import Measured, Sums
from evalpipe.stats.segments import Floats
from evalpipe.store.engine import Connection

Cell = tuple[str, str]
"""A system, and a stratum or OVERALL."""
Curve = tuple[Floats, Floats]
"""A distribution, as ascending values and their weights."""
_LEVEL = 0.95
_BINS_PER_E = 1000
"""A quantile is found to a thousandth of its value."""
_REQUESTS_AT_ONCE = 1_000_000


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
class Summary:
    measured: Measured | None
    requests: int
    pending: int
    unknown: int


Summaries = Mapping[Cell, Mapping[str, Summary]]
"""The summary of each metric in each cell."""


def summarise(
    connection: Connection,
    period: Period,
    terms: Sequence[Term],
    *,
    by_stratum: bool,
    unit: Literal["session", "day"] = "session",
    table: str = "served",
) -> dict[Cell, dict[str, Summary]]:
    """Summarise each term in each cell, with each `unit` as one piece of evidence. At most one term may be a p95."""
    if not terms:
        return {}
    define_period(connection, period, table)
    # Each request is read once. What holds for all of a system's strata is added up from them.
    rows = f"select *, {'stratum' if by_stratum else 'true'} as cell from in_period"
    counts = _counts(connection, rows, terms)
    curves = next((_curves(connection, rows, term) for term in terms if term.kind == "p95"), {})
    requests = sum(counted[0] for (_, group), counted in counts.items() if group == OVERALL)
    parts = math.ceil(requests / _REQUESTS_AT_ONCE) if unit == "session" else 1
    sums = _sums(connection, _with_quantiles(connection, rows, curves), terms, unit, parts)
    summaries: dict[Cell, dict[str, Summary]] = {cell: {} for cell in counts if by_stratum or cell[1] == OVERALL}
    for (cell, by_metric), (at, term) in product(summaries.items(), enumerate(terms)):
        requests, known, pending = (int(counts[cell][place]) for place in (0, 2 * at + 1, 2 * at + 2))
        clusters, *totals = map(float, sums[cell][at])
        measured = _measured(term, Sums(round(clusters), known, *totals), curves.get(cell))
        by_metric[term.name] = Summary(measured, requests, pending, requests - known - pending)
    return summaries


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


def _measured(term: Term, sums: Sums, curve: Curve | None) -> Measured | None:
    if term.kind == "p95":
        return clustered.quantile(*curve, _LEVEL, sums) if curve else None
    return clustered.rate(sums) if term.kind == "rate" else clustered.ratio(sums)


def _counts(connection: Connection, rows: str, terms: Sequence[Term]) -> dict[Cell, NDArray[np.int64]]:
    """Count each cell's requests, and then for each term those that are measured and those that are pending."""
    counts = ", ".join(f"count(*) filter ({term.counts}), count(*) filter ({term.pending})" for term in terms)
    by_cell: dict[Cell, NDArray[np.int64]] = defaultdict(lambda: np.zeros(1 + 2 * len(terms), np.int64))
    query = f"select system, cell::varchar, count(*), {counts} from ({rows}) group by system, cell"
    for system, cell, *numbers in connection.execute(query).fetchall():
        by_cell[system, cell] += numbers
        by_cell[system, OVERALL] += numbers
    return by_cell


def _curves(connection: Connection, rows: str, term: Term) -> dict[Cell, Curve]:
    bins: pl.DataFrame = connection.sql(f"""
        select system::varchar as system, cell::varchar as cell, max({term.y})::double as value, sum(weight) as weight
        from ({rows}) where {term.counts}
        group by system, cell, (ln({term.y} + 1e-6) * {_BINS_PER_E})::int order by value
    """).pl()
    bins = pl.concat([bins, bins.with_columns(cell=pl.lit(OVERALL))])
    cells = bins.partition_by("system", "cell", as_dict=True).items()
    return {(system, cell): (frame["value"].to_numpy(), frame["weight"].to_numpy()) for (system, cell), frame in cells}


def _with_quantiles(connection: Connection, rows: str, curves: Mapping[Cell, Curve]) -> str:
    """Return SQL for the rows, each with the quantile of its cell and that of its whole system."""
    if not curves:
        return rows
    quantiles = {cell: clustered.quantile_of(*curve, _LEVEL) for cell, curve in curves.items()}
    by_stratum = [
        (*cell, value, quantiles[cell[0], OVERALL]) for cell, value in quantiles.items() if cell[1] != OVERALL
    ]
    connection.register("given_quantiles", pl.DataFrame(by_stratum, orient="row"))
    # In the types of `served`, a join compares small numbers and not texts.
    connection.execute(f"""
        create or replace temp table quantiles as
        select system, cell, 0::double as of_cell, 0::double as of_system from ({rows}) limit 0;
        insert into quantiles from given_quantiles
    """)
    return f"from ({rows}) left join quantiles using (system, cell)"


def _sums(connection: Connection, rows: str, terms: Sequence[Term], unit: str, parts: int) -> dict[Cell, Floats]:
    """Return the clusters and the five sums of `Sums`, by cell and term. Summing in parts bounds the memory."""
    totals, rolled_up, products = [], [], []
    for at, term in enumerate(terms):
        y, n = f"y{at}", f"n{at}"
        values = {y: term.y, n: term.n}
        if term.kind == "p95":
            values |= {y: f"({term.y} > of_cell)::int", "slow": f"({term.y} > of_system)::int"}
        totals += [f"sum(if({term.counts}, weight * {value}, null)) as {name}" for name, value in values.items()]
        rolled_up += [f"sum({'slow' if term.kind == 'p95' else y}) as {y}", f"sum({n}) as {n}"]
        products += [f"count({n})", *(f"sum({factor})" for factor in (y, n, f"{y} * {y}", f"{y} * {n}", f"{n} * {n}"))]
    sums: dict[Cell, Floats] = defaultdict(lambda: np.zeros((len(terms), 6)))
    for part in range(parts):
        for system, cell, *numbers in connection.execute(f"""
            with by_cell as materialized (
                select system, cell, {unit}, {", ".join(totals)}
                from ({rows}) where session % {parts} = {part} group by system, cell, {unit}
            ),
            by_system as (select system, {", ".join(rolled_up)} from by_cell group by system, {unit})
            select system, cell::varchar, {", ".join(products)} from by_cell group by system, cell
            union all
            select system, '{OVERALL}', {", ".join(products)} from by_system group by system
        """).fetchall():
            sums[system, cell] += np.array([value or 0 for value in numbers], np.float64).reshape(-1, 6)
    return sums
