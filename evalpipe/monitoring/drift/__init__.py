"""Whether the task set is still the traffic."""
