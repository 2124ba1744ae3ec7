"""What a piece of source says about files and environment variables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Names:
    """Paths as the source gives them, with `*` for a part that is computed and `${NAME}` for a variable's value."""

    mentioned: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    reads_by_computed_name: bool = False
    """Whether it reads a file whose name the source does not tell."""
    variables: frozenset[str] = frozenset()
    """The environment variables that it may read, with `*` for a part of a name that is computed."""

    def __or__(self, other: "Names") -> "Names":
        computed = self.reads_by_computed_name or other.reads_by_computed_name
        return Names(
            self.mentioned | other.mentioned, self.written | other.written, computed, self.variables | other.variables
        )


def module_paths(module: str) -> set[str]:
    """The files that running or importing a dotted name may start from."""
    path = module.strip(".").replace(".", "/")
    return {f"{path}.py", f"{path}/__init__.py", f"{path}/__main__.py"}
