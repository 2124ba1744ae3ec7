"""Measures what is being served: online outcomes, drift from the task set, and the gaming of scores."""
