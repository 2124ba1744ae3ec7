"""The `release` section says which git tags are releases, and which system is gated at each."""

from evalpipe.config.base import Name, Section, Text


class Release(Section):
    system: Name
    """The system that is gated at each tag."""
    repository: Text = "."
    """The git repository. The project may be a subfolder of it."""
    tags: Text = "v*"
    """The tags that are releases, as a shell's pattern."""
