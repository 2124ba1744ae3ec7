"""Groups requests by what they ask."""
