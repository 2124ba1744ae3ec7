"""Asking people for labels: blind sheets, and the labelling page with its server."""
