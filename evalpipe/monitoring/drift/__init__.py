"""Tests whether the task set still stands for the traffic."""
