"""Tests whether offline scores still predict what users get."""
