"""The paths that a Python expression can stand for, as far as its source tells."""

import ast
import posixpath
import re
from collections import ChainMap
from collections.abc import Sequence
from itertools import islice, product

Bindings = ChainMap[str, ast.expr | None]
"""By a variable's name, the one value that it is given, or None if it has several or is a parameter."""

_UNKNOWN = frozenset("*")
_MOST_ALTERNATIVES = 32
_DEEPEST = 40
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%(\(\w+\))?[sd]")
_JOINING = ("Path", "PurePath", "joinpath", "glob", "resolve", "absolute", "abspath", "realpath", "str", "fspath")


def called(call: ast.Call) -> str:
    """The last part of the called function's name."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def parts_of(node: ast.AST) -> Sequence[str | ast.expr] | None:
    """The pieces that an expression puts together into a text or a path, or None if it does no such thing."""
    match node:
        case ast.Constant(value=str(text)):
            return [_PLACEHOLDER.sub("*", text)]
        case ast.JoinedStr(values=values):
            return [value.value if isinstance(value, ast.FormattedValue) else value for value in values]
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return [left, right]
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return [left, "/", right]
        case ast.BinOp(left=form, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=form, attr="format")):
            return [form]
        case ast.Call(func=ast.Attribute(value=folder, attr="rglob"), args=[name]):
            return [folder, "/**/", name]
        case ast.Call(func=ast.Attribute(value=file, attr="with_name"), args=[name]):
            return [file, "/../", name]
        case ast.Call(func=ast.Attribute(value=ast.Attribute(attr="path") | ast.Name(id="path"), attr="join")):
            return _with_slashes(node.args)
        case ast.Call(func=function, args=arguments) if called(node) in _JOINING:
            return _with_slashes([function.value, *arguments] if isinstance(function, ast.Attribute) else arguments)
    return None


def paths_of(node: str | ast.expr, bindings: Bindings, depth: int = 0) -> frozenset[str]:
    """
    >>> expression = ast.parse('HERE / "prompts" / f"{language}.md"', mode="eval").body
    >>> set(paths_of(expression, ChainMap()))
    {'*/prompts/*.md'}
    """

    def inner(part: str | ast.expr) -> frozenset[str]:
        return paths_of(part, bindings, depth + 1) if depth < _DEEPEST else _UNKNOWN

    if isinstance(node, str):
        return frozenset([node])
    if (parts := parts_of(node)) is not None:
        alternatives = product(*(sorted(inner(part)) for part in parts))
        return frozenset(map("".join, islice(alternatives, _MOST_ALTERNATIVES)))
    match node:
        case ast.Name(id=name) if value := bindings.get(name):
            return paths_of(value, _without(name, bindings), depth + 1)
        case ast.Attribute(attr=name) if value := bindings.get(f".{name}"):
            return paths_of(value, _without(f".{name}", bindings), depth + 1)
        case ast.IfExp(body=first, orelse=second) | ast.BoolOp(values=[first, second]):
            return inner(first) | inner(second)
        case ast.Call(func=ast.Attribute(value=file, attr="with_suffix"), args=[ast.Constant(value=str(suffix))]):
            return frozenset(posixpath.splitext(path)[0] + suffix for path in inner(file))
        case ast.Subscript(value=owner, slice=ast.Constant(value=str(name))) if _is_environment(owner):
            return frozenset([f"${{{name}}}"])
        case ast.Call(func=function, args=[ast.Constant(value=str(name)), *default]) if _is_environment(function):
            return frozenset([f"${{{name}}}"]).union(*map(inner, default))
    return _UNKNOWN


def assignments(nodes: Sequence[ast.AST]) -> dict[str, ast.expr | None]:
    """The bindings that these nodes make. An attribute is known by a dot and its name, whatever its owner."""
    values: dict[int, ast.expr | None] = {}
    for node in nodes:
        match node:
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) | ast.NamedExpr(target=target):
                values[id(target)] = node.value
    bindings: dict[str, ast.expr | None] = {}
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                bindings[name] = None if name in bindings else values.get(id(node))
            case ast.Attribute(attr=name, ctx=ast.Store()):
                bindings[f".{name}"] = None if f".{name}" in bindings else values.get(id(node))
    return bindings


def _without(name: str, bindings: Bindings) -> Bindings:
    """A variable may be defined by way of itself."""
    return bindings.new_child({name: None})


def _with_slashes(parts: Sequence[ast.expr]) -> list[str | ast.expr]:
    return [piece for part in parts for piece in ("/", part)][1:]


def _is_environment(node: ast.expr) -> bool:
    match node:
        case ast.Attribute(value=owner, attr="get"):
            return _is_environment(owner)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name in ("environ", "getenv")
    return False
