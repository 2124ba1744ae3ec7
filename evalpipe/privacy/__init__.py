"""Finds personal data, and replaces it with pseudonyms."""
