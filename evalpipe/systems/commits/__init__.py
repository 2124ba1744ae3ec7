"""Runs a system as a git commit has it, from a temporary copy and in a process of its own."""
