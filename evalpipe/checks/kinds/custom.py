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
    rows = [subject.row for subject in scope.subjects]
    texts = [None if subject.value is None else subject.text for subject in scope.subjects]
    truths = scope.batch.conditions.of_outputs(expression, rows, texts, scope.where)
    return dict(zip(scope.subjects, truths, strict=True))


@kind("to meet {condition}")
def sql(subject: Subject, condition: Annotated[dict[Subject, bool | None], Loaded(Text, _load_condition)]) -> Finding:
    """The DuckDB condition is true. It also has `output`: the text, or the field's."""
    if condition[subject] is None:
        raise Undecidable(f"that it is NULL, or cannot be evaluated, on {shown(subject.value)}")
    return condition[subject]


def _load_function(scope: "Scope", written: str) -> Callable[[Subject, float], Any]:
    from evalpipe.calls.functions import on_a_thread
    from evalpipe.calls.modules import importing_from, load_function
    from evalpipe.calls.muting import muted
    from evalpipe.systems.view import view_of

    if any(subject.item.subset == "sealed" for subject in scope.subjects):
        scope.batch.resources.enter_context(muted())
    root = scope.batch.project.root
    scope.batch.resources.enter_context(importing_from(root))

    def arguments(subject: Subject) -> tuple[Any, Any]:
        item, tool_calls = subject.item, subject.output.tool_calls
        view = view_of(
            item,
            context=subject.context,
            reference=item.reference,
            tool_calls=tool_calls,
            trajectory=subject.output.trajectory,
        )
        return view, deepcopy(subject.value)

    calls = on_a_thread(load_function(root, written, scope.where), map(arguments, scope.subjects))
    next_answer, in_order = scope.batch.resources.enter_context(calls), iter(scope.subjects)

    def call(subject: Subject, timeout_s: float) -> Any:
        for next_subject in in_order:
            answer = next_answer(timeout_s)
            if next_subject is subject:
                return answer
        raise LookupError("outputs are checked in order, each once")

    return call


def _code_of(project: Project, written: str, where: str) -> object:
    from evalpipe.calls.modules import scorer_digest

    return scorer_digest(project, written, where)


Version = Annotated[str | None, Loaded(Text, lambda *_: None, lambda _, text, where: text and expand(text, where))]


@kind("to pass its case's checks", sees_calls=True, takes_field=False)
def case_checks(subject: Subject) -> Finding:
    """It passes all the checks that its case brings. It abstains on an item that brings none."""
    return subject.own_finding


@kind("to pass {function}", sees_calls=True)
def python(
    subject: Subject,
    function: Annotated[Callable[[Subject, float], Any], Loaded(Function, _load_function, _code_of)],
    version: Version = None,
    timeout_s: Annotated[float, Field(gt=0, le=86_400)] = 120,
) -> Finding:
    """Your function returns `True`.

    It is called as `function(item, output)`, and may be async. The item has `input`, `context`, `reference`,
    `tool_calls` and the attributes, and the output is the text or the value of `field`. It may return what it found as
    a second value. An exception, any other result, or a call that outlasts `timeout_s` is an error. Its code is hashed
    as a system's is, so `version` is only for what evalpipe cannot see.
    """
    returned = function(subject, timeout_s)
    holds, detail = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, shown(subject.value))
    # numpy's truth values have this name too.
    if type(holds).__name__ != "bool":
        raise TypeError(f"it returned {type(holds).__name__}, and not True, False or (False, what was found)")
    return bool(holds), str(detail)
