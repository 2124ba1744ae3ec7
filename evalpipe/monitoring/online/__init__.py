"""How served requests went, by system and stratum, and whether a candidate does better than the incumbent."""
