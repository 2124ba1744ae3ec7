"""Draws a frozen, weighted set of items from the traffic."""
