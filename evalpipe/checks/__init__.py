"""Rules that a parser can decide."""
