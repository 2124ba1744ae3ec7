"""The readers of the users' files, with one module for each format."""
