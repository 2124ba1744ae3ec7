"""Judging two outputs side by side, in both orders."""
