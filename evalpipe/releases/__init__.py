"""Handles releases: git tags, backfills of a new judge, and the history of what was decided."""
