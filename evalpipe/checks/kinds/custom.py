"""Checks that the user writes: a SQL condition, or a Python function."""

import ast
from collections.abc import Callable
from copy import deepcopy
from importlib.util import resolve_name
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from evalpipe.checks.kind import Finding, Loaded, kind
from evalpipe.checks.subject import Subject, Undecidable, shown
from evalpipe.config.base import Text, expand
from evalpipe.config.callables import Function
from evalpipe.config.project import Project

if TYPE_CHECKING:
    from evalpipe.checks.batch import Scope


def _load_condition(scope: "Scope", expression: str) -> dict[Subject, bool | None]:
    rows, texts = [one.row for one in scope.subjects], [None if s.value is None else s.text for s in scope.subjects]
    truths = scope.batch.conditions.of_outputs(expression, rows, texts, scope.where)
    return dict(zip(scope.subjects, truths, strict=True))


@kind("to meet {condition}")
def sql(it: Subject, condition: Annotated[dict[Subject, bool | None], Loaded(Text, _load_condition)]) -> Finding:
    if condition[it] is None:
        raise Undecidable(f"that it is NULL, or cannot be evaluated, on {shown(it.value)}")
    return condition[it]


def _load_function(scope: "Scope", written: str) -> Callable[[Subject], Any]:
    from evalpipe.calls.modules import importing_from, load_function
    from evalpipe.systems.view import view_of

    root = scope.batch.project.root
    scope.batch.resources.enter_context(importing_from(root))
    function = load_function(root, written, scope.where)

    def call(it: Subject) -> Any:
        item = view_of(it.item, context=it.context, reference=it.item.reference, tool_calls=it.output.tool_calls)
        return function(item, deepcopy(it.value))

    return call


def _code_of(project: Project, written: str, where: str) -> object:
    """The function's module, and every module of the project's folder that it imports, however indirectly."""
    from evalpipe.calls.modules import function_digest, source_digest, source_file

    own = function_digest(project.root, written, where)
    waiting = [".".join(Path(written.partition(":")[0].removesuffix(".py")).parts)]
    digests: dict[str, str | None] = {}
    while waiting:
        if (module := waiting.pop()) and module not in digests:
            top = project.root / module.partition(".")[0]
            file = source_file(project.root, module) if top.is_dir() or top.with_suffix(".py").is_file() else None
            digests[module] = source_digest(file) if file else None
            waiting += [module.rpartition(".")[0], *(_imports(module, file) if file else ())]
    return own, sorted(item for item in digests.items() if item[1])


def _imports(module: str, file: Path) -> list[str]:
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    names = []
    try:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{base}.{alias.name}" for alias in node.names]
    except (SyntaxError, ValueError, ImportError):
        # Importing the module says what is wrong with it.
        return names
    return names


Version = Annotated[str | None, Loaded(Text, lambda *_: None, lambda _, text, where: text and expand(text, where))]


@kind("to pass {function}")
def python(
    it: Subject,
    function: Annotated[Callable[[Subject], Any], Loaded(Function, _load_function, _code_of)],
    version: Version = None,
) -> Finding:
    returned = function(it)
    holds, found = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, shown(it.value))
    # numpy's truth values have this name too.
    if type(holds).__name__ != "bool":
        raise TypeError(f"it returned {type(holds).__name__}, and not True, False or (False, what was found)")
    return bool(holds), str(found)
