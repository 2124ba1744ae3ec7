"""What the tag sensor watches, and what it gates."""

from evalpipe.config.base import Name, Section, Text


class Release(Section):
    system: Name
    repository: Text = "."
    tags: Text = "v*"
    """A pattern as the shell has them."""
