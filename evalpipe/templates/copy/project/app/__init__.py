"""The made-up application."""
