"""Measures served requests by system and stratum, and tests whether a candidate does better than the incumbent."""
