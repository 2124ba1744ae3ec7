"""Trace formats. Each has a reader that gives spans, and a trace's spans become one row, as a table would have it."""
