"""Raters' names. A name is one person however it is capitalised, so nobody counts as their own second rater."""

import polars as pl

GOLD = "gold"
"""The rater whose label is the adjudicated one."""

FIRST_SPELLING = pl.col("rater").first().over(pl.col("rater").str.to_lowercase())
