"""Reads trace formats. Each reader gives spans, and a trace's spans become one row, as a table would have it."""
