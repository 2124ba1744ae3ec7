"""The parts of Python source that can run when one function is called, or when a script is started."""

import ast
from collections import defaultdict
from collections.abc import Sequence

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def reachable_nodes(modules: Sequence[ast.Module], entry: str, *, as_script: bool) -> set[ast.AST]:
    """Return the nodes that importing the modules and calling `entry` can run. Functions are matched by name alone."""
    reached, used = set[ast.AST](), set(entry.split("."))
    unused: defaultdict[str, list[ast.AST]] = defaultdict(list)
    waiting: list[ast.AST] = list(modules)
    while waiting:
        reached.add(node := waiting.pop())
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name, asname=str()):
                used.add(name)
                waiting += unused.pop(name, [])
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()])) if not as_script:
                waiting += node.orelse
                continue
        for child in ast.iter_child_nodes(node):
            if isinstance(child, _Function) and child.name not in used and not _is_hook(child, node, as_script):
                unused[child.name].append(child)
            else:
                waiting.append(child)
    return reached


def _is_hook(function: _Function, parent: ast.AST, as_script: bool) -> bool:
    """Return whether Python or a library may call it: a special method, a subclass's method or a script's command."""
    in_a_subclass = isinstance(parent, ast.ClassDef) and bool(parent.bases)
    return function.name.startswith("__") or in_a_subclass or (as_script and bool(function.decorator_list))
