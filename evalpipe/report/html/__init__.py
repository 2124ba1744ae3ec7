"""A decision as one HTML file that loads nothing."""
