"""Reads the users' logs and tables."""
