"""Whether offline scores still tell of what users get."""
