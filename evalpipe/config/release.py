"""What the tag sensor watches, and what it gates."""

from evalpipe.config.base import Name, Section, Text


class Release(Section):
    system: Name
    """The system that is gated at each tag."""
    repository: Text = "."
    """The git repository. The project may be a subfolder of it."""
    tags: Text = "v*"
    """The tags that are releases, as a shell's pattern."""
