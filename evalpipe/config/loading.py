"""Loads evalpipe.yaml as a Project. Every fault is reported with its line."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evalpipe.config.base import KeyProblem, Unquoted
from evalpipe.config.project import CONFIG_FILE, Config, Project
from evalpipe.config.yaml_tree import BoundedLoader
from evalpipe.errors import EvalpipeError

_MERGE = "tag:yaml.org,2002:merge"
_NULL = "tag:yaml.org,2002:null"
_WANTED = {
    "python": 'a function, as "module:name"',
    "post_processing": 'a function, as "module:name"',
    "api_key_env": "the name of an environment variable, not the key itself",
    "delta": "auto, or a number from 0 to 1",
    "delta_group": "auto, or a number from 0 to 1",
}


def load_project(folder: Path) -> Project:
    file = folder / CONFIG_FILE
    if not file.is_file():
        raise EvalpipeError(
            f"There is no {CONFIG_FILE} in {folder.resolve()}. Run this in a project's folder or name one with "
            "-C DIR. To start a project, run `evalpipe init` on your logs or cases; `evalpipe demo` writes an example."
        )
    try:
        tree = yaml.compose(file.read_bytes(), BoundedLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise EvalpipeError(
            f"{CONFIG_FILE}, line {line}: this is not valid YAML ({error.problem}). Check the indentation, retype any "
            "no-break space that was pasted near this line, and quote any value that holds : { } or #."
        ) from None
    except yaml.YAMLError:
        raise EvalpipeError(f"{CONFIG_FILE} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        return Project(folder.resolve(), Config.model_validate(value_of(tree)))
    except ValidationError as error:
        raise EvalpipeError("\n".join(dict.fromkeys(_explain(fault, tree) for fault in error.errors()))) from None


def value_of(node: yaml.Node | None) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [value_of(inner) for inner in node.value]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node)
    if not isinstance(node, yaml.ScalarNode) or node.tag == _NULL:
        return None
    return node.value if node.style else Unquoted(node.value)


def _mapping(node: yaml.MappingNode) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    written: dict[str, Any] = {}
    for key, inner in node.value:
        where = f"{CONFIG_FILE}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise EvalpipeError(f"{where}: a value that starts with {{{{ needs quotes around it.")
        value = value_of(inner)
        if key.tag == _MERGE:
            for mapping in value if isinstance(value, list) else [value]:
                if not isinstance(mapping, dict):
                    raise EvalpipeError(f"{where}: << takes an alias of key: value lines, or a list of such aliases.")
                merged = mapping | merged
        elif key.value in written:
            raise EvalpipeError(f'{where}: "{key.value}" is given twice. Remove or rename one.')
        else:
            written[key.value] = value
    return merged | written


def _explain(fault: ErrorDetails, tree: yaml.Node | None) -> str:
    cause = fault.get("ctx", {}).get("error")
    keys = [*fault["loc"], cause.key] if isinstance(cause, KeyProblem) else list(fault["loc"])
    _, path = _locate(tree, keys)
    if cause is not None:
        problem = str(cause)
    elif fault["type"] == "missing":
        problem = f'"{keys[-1]}" is missing. Add it.'
    elif path and path[-1] in _WANTED:
        problem = f"write {_WANTED[path[-1]]}."
    elif fault["type"] in ("model_type", "dict_type"):
        problem = "write this as key: value lines."
    else:
        problem = fault["msg"].replace("Input should", "it should") + "."
    return _placed(tree, keys, problem)


def fault_at(folder: Path, keys: list[Any], problem: str) -> str:
    """Describe a fault that is found after loading, with the line that `keys` lead to."""
    return _placed(yaml.compose((folder / CONFIG_FILE).read_bytes(), BoundedLoader), keys, problem)


def _placed(tree: yaml.Node | None, keys: list[Any], problem: str) -> str:
    line, path = _locate(tree, keys)
    return f"{CONFIG_FILE}, line {line}" + (f" ({'.'.join(path)})" if path else "") + f": {problem}"


def _locate(node: yaml.Node | None, keys: list[Any]) -> tuple[int, list[str]]:
    """Return the line of the deepest of `keys` that was written, and the keys that lead to it."""
    line, path = 1, list[str]()
    for wanted in keys:
        if isinstance(node, yaml.SequenceNode) and isinstance(wanted, int):
            node = node.value[wanted]
            line = node.start_mark.line + 1
        elif isinstance(node, yaml.MappingNode):
            # A check's options may lie one level down, under its kind.
            nested = [pair for _, inner in node.value if isinstance(inner, yaml.MappingNode) for pair in inner.value]
            pairs = node.value + (nested if path == ["checks"] else [])
            if entry := next((pair for pair in pairs if pair[0].value == wanted), None):
                line, node = entry[0].start_mark.line + 1, entry[1]
                path.append(wanted)
    return line, path
