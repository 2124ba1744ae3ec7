"""What label tables of every layout share."""

GOLD = "gold"
"""The rater whose label is the adjudicated one."""
