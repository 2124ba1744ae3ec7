"""Checks that the user writes: a SQL condition, or a Python function."""

from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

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
    """The DuckDB condition is true. It also has `output`: the text, or the field's."""
    if condition[it] is None:
        raise Undecidable(f"that it is NULL, or cannot be evaluated, on {shown(it.value)}")
    return condition[it]


def _load_function(scope: "Scope", written: str) -> Callable[[Subject, float], Any]:
    from evalpipe.calls.functions import on_a_thread
    from evalpipe.calls.modules import importing_from, load_function
    from evalpipe.calls.muting import muted
    from evalpipe.systems.view import view_of

    if any(it.item.subset == "sealed" for it in scope.subjects):
        scope.batch.resources.enter_context(muted())
    root = scope.batch.project.root
    scope.batch.resources.enter_context(importing_from(root))

    def arguments(it: Subject) -> tuple[Any, Any]:
        item = view_of(it.item, context=it.context, reference=it.item.reference, tool_calls=it.output.tool_calls)
        return item, deepcopy(it.value)

    calls = on_a_thread(load_function(root, written, scope.where), map(arguments, scope.subjects))
    next_answer, in_order = scope.batch.resources.enter_context(calls), iter(scope.subjects)

    def call(it: Subject, timeout_s: float) -> Any:
        for subject in in_order:
            answer = next_answer(timeout_s)
            if subject is it:
                return answer
        raise LookupError("outputs are checked in order, each once")

    return call


def _code_of(project: Project, written: str, where: str) -> object:
    from evalpipe.calls.modules import function_digest

    return function_digest(project, written, where)


Version = Annotated[str | None, Loaded(Text, lambda *_: None, lambda _, text, where: text and expand(text, where))]


@kind("to pass {function}")
def python(
    it: Subject,
    function: Annotated[Callable[[Subject, float], Any], Loaded(Function, _load_function, _code_of)],
    version: Version = None,
    timeout_s: Annotated[float, Field(gt=0, le=86_400)] = 120,
) -> Finding:
    """Your function returns `True`."""
    returned = function(it, timeout_s)
    holds, found = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, shown(it.value))
    # numpy's truth values have this name too.
    if type(holds).__name__ != "bool":
        raise TypeError(f"it returned {type(holds).__name__}, and not True, False or (False, what was found)")
    return bool(holds), str(found)
