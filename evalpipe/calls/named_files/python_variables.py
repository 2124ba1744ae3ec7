"""The environment variables that Python source may read."""

import ast
import re
from collections.abc import Iterator, Sequence

_READS_THE_ENVIRONMENT = {"environ", "getenv", "expandvars", "BaseSettings", "dotenv", "decouple", "environs"}
_LOADS_DOTENV = {"dotenv", "decouple", "environs"}


def variables_in(modules: Sequence[ast.Module]) -> frozenset[str]:
    """Return names and patterns. Once code uses the environment, any text in it may be a name passed to a helper.

    >>> sorted(variables_in([ast.parse('os.getenv("MODE"), os.environ[f"FLAG_{name}"]')]))
    ['FLAG_', 'FLAG_*', 'MODE']
    """
    nodes = [node for module in modules for node in ast.walk(module)]
    if _READS_THE_ENVIRONMENT.isdisjoint(_identifiers(nodes)):
        return frozenset()
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    names = {text for text in texts if text.isidentifier()}
    upper = {name for name in names if name.isupper()}
    prefixes = {f"{name}*" for name in upper if name.endswith("_")}
    joined = {head + tail for tail in upper if tail.startswith("_") for head in upper}
    expanded = {name for text in texts for name in re.findall(r"\$\{?([A-Z]\w*)", text)}
    return frozenset({*names, *prefixes, *joined, *expanded, *_fields_of_settings(nodes)})


def loads_dotenv(modules: Sequence[ast.Module]) -> bool:
    """Return whether the code uses a library that finds the file .env by itself."""
    return not _LOADS_DOTENV.isdisjoint(_identifiers([node for module in modules for node in ast.walk(module)]))


def _identifiers(nodes: Sequence[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                yield name.partition(".")[0]


def _fields_of_settings(nodes: Sequence[ast.AST]) -> Iterator[str]:
    """pydantic fills each field of a BaseSettings class, or of a class derived from one, from a variable."""
    settings_classes, fields, prefixes = {"BaseSettings"}, set[str](), {""}
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    while derived := [node for node in classes if not settings_classes.isdisjoint(_identifiers(node.bases))]:
        classes = [node for node in classes if node not in derived]
        settings_classes.update(node.name for node in derived)
        for node in (inner for settings_class in derived for inner in ast.walk(settings_class)):
            match node:
                case ast.AnnAssign(target=ast.Name(id=field)):
                    fields.add(field)
                case (
                    ast.keyword(arg="env_prefix", value=ast.Constant(value=str(prefix)))
                    | ast.Assign(targets=[ast.Name(id="env_prefix")], value=ast.Constant(value=str(prefix)))
                ):
                    prefixes.add(prefix)
    for name in (prefix + field for prefix in prefixes for field in fields):
        yield from (name, name.upper(), f"{name.upper()}__*")
