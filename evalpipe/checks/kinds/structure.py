"""Checks on the output as JSON."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from evalpipe.checks.kind import Finding, Loaded, kind
from evalpipe.checks.schemas import load_schemas
from evalpipe.checks.subject import Subject, Undecidable, parsed
from evalpipe.config.base import Json

if TYPE_CHECKING:
    from evalpipe.checks.batch import Scope


def load_schema(scope: "Scope", written: Any) -> Callable[[Any], str | None]:
    from evalpipe.checks.json_schema import compiled

    project = scope.batch.project
    return compiled(load_schemas(project, written), scope.where, project.config.privacy.patterns)


Schema = Annotated[
    Callable[[Any], str | None],
    Loaded(Json, load_schema, lambda project, written, _: list(load_schemas(project, written).values())),
]


@kind("to be JSON")
def is_json(subject: Subject) -> Finding:
    """It is strict JSON. A code fence, `NaN` or text around it fails."""
    text = subject.text
    try:
        parsed(text)
    except Undecidable as reason:
        return False, str(reason)
    return True


@kind("to fit the schema")
def json_schema(subject: Subject, schema: Schema) -> Finding:
    """It is strict JSON that fits the schema, which is a file or is written in place.

    The draft is the one that `$schema` names, or else 2020-12. A `$ref` may point into the schema or to a file by its
    relative path, and nothing is fetched from a network. `format` is not enforced. A pattern that looks around or
    refers back may backtrack a million times.
    """
    fault = schema(subject.json)
    return fault is None or (False, fault)
