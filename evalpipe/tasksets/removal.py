"""Gives the weight of removed items to the rest of their stratum, so that the set stands for the same traffic."""

import polars as pl

_WEIGHTS = ("weight", "release_weight")


def reweighted(before: pl.DataFrame, remaining: pl.DataFrame) -> pl.DataFrame:
    """Rescale the remaining rows. The open and the sealed items each keep their total, so each can be done alone.

    >>> rows = pl.DataFrame({"subset": "rotating", "stratum": ["a", "a", "b"], "weight": [0.25, 0.25, 0.5]})
    >>> rows = rows.with_columns(release_weight="weight")
    >>> reweighted(rows, rows[1:])["weight"].to_list(), reweighted(rows, rows[:2])["weight"].to_list()
    ([0.5, 0.5], [0.5, 0.5])
    """
    for name in _WEIGHTS:
        for group in (["subset", "stratum"], ["subset"]):
            totals = before.group_by(group).agg(due=pl.col(name).sum())
            due = remaining.join(totals, on=group, how="left", maintain_order="left")["due"]
            remaining = remaining.with_columns(_scaled(name, pl.lit(due), pl.col(name).sum().over(group)))
    if "sealed" in before["subset"] and "sealed" not in remaining["subset"]:
        return remaining.with_columns(release_weight="weight")
    return remaining


def _scaled(name: str, due: pl.Expr, held: pl.Expr) -> pl.Expr:
    """Scale a column of weights. Where nothing was removed they stay as they are, to the last bit."""
    weight = pl.col(name)
    return pl.when((due - held).abs() > 1e-12).then((weight * due / held).clip(0, 1)).otherwise(weight).alias(name)
