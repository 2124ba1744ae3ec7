"""Loads YAML as a tree that is safe to walk: no alias holds itself, and aliases and nesting have limits."""

from typing import NamedTuple

import yaml

from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError

_DEEPEST = 100
_MOST_REPEATED_VALUES = 100_000
_MOST_REPEATED_CHARACTERS = 10_000_000


class _Extent(NamedTuple):
    """The size of a node with its aliases written out."""

    values: int
    characters: int
    depth: int


class BoundedLoader(yaml.SafeLoader):
    """Measures each node as it is read, so that no alias has to be expanded to learn its size."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._extents: dict[yaml.Node, _Extent] = {}
        self._level = self._repeated_values = self._repeated_characters = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        where = f"{CONFIG_FILE}, line {event.start_mark.line + 1}"
        self._require_shallow(1, where)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        if isinstance(event, yaml.AliasEvent):
            self._count_alias(self._extents.get(node), f"*{event.anchor}", where)
        else:
            self._extents[node] = self._measured(node)
        return node

    def _measured(self, node: yaml.Node) -> _Extent:
        if isinstance(node, yaml.ScalarNode):
            return _Extent(1, len(node.value), 1)
        children = (
            [child for pair in node.value for child in pair] if isinstance(node, yaml.MappingNode) else node.value
        )
        inner = [self._extents[child] for child in children]
        return _Extent(
            1 + sum(extent.values for extent in inner),
            sum(extent.characters for extent in inner),
            1 + max((extent.depth for extent in inner), default=0),
        )

    def _count_alias(self, extent: _Extent | None, alias: str, where: str) -> None:
        if extent is None:
            raise EvalpipeError(f"{where}: the alias {alias} is inside the value that it stands for. Remove it.")
        self._require_shallow(extent.depth, where)
        self._repeated_values += extent.values
        self._repeated_characters += extent.characters
        if self._repeated_values > _MOST_REPEATED_VALUES or self._repeated_characters > _MOST_REPEATED_CHARACTERS:
            raise EvalpipeError(
                f"{where}: with {alias}, the aliases repeat more than {_MOST_REPEATED_VALUES:,} values or "
                f"{_MOST_REPEATED_CHARACTERS:,} characters. Nest fewer aliases inside one another."
            )

    def _require_shallow(self, depth: int, where: str) -> None:
        if self._level + depth > _DEEPEST:
            raise EvalpipeError(f"{where}: values or aliases are nested more than {_DEEPEST} deep. Flatten them.")
