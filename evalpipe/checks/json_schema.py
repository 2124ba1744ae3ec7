"""Holds a text to strict JSON and to a schema, as the application's own parser would."""

import json
from collections.abc import Callable
from typing import Any, NoReturn

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from evalpipe.errors import EvalpipeError


def schema_rule(documents: dict[str, Any], where: str) -> Callable[[str], str | None]:
    """The function that says what is wrong with a text. `documents` come from `load_schemas`."""
    address, root = next(iter(documents.items()))
    for document in documents.values():
        _require_valid(document, _draft(document, _draft(root)), where)
    draft = _draft(root)
    dialect = specification_with(draft.ID_OF(draft.META_SCHEMA))
    resources = {uri: Resource.from_contents(document, dialect) for uri, document in documents.items()}
    # Given a registry, jsonschema looks nowhere else.
    registry: Registry[Any] = Registry().with_resources(resources.items()).crawl()
    for uri, resource in resources.items():
        _require_targets(resource, registry.resolver(uri), where)
    validator = draft({"$ref": address}, registry=registry)

    def fault(text: str) -> str | None:
        if text.lstrip().startswith("```"):
            return "not JSON: it is wrapped in a code fence"
        try:
            value = json.loads(text, parse_constant=_reject_constant)
        except (ValueError, RecursionError) as error:
            return f"not JSON: {error}; it starts {text[:40]!r}"
        worst = best_match(validator.iter_errors(value))
        if worst is None:
            return None
        # The message opens with the whole value, which can push the rule out of sight.
        shown = repr(worst.instance)
        return f"{worst.json_path}: {worst.message.replace(shown, shown[:60] + '...' * (len(shown) > 60))}"

    return fault


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value")


def _draft(document: Any, default: Any = Draft202012Validator) -> Any:
    declares = isinstance(document, dict) and isinstance(document.get("$schema"), str)
    return validator_for(document, default) if declares else default


def _require_valid(document: Any, draft: Any, where: str) -> None:
    try:
        draft.check_schema(document)
    except SchemaError as error:
        raise EvalpipeError(
            f"{where}: this is not a valid JSON schema. At {error.json_path}, {error.message[:200]}. Correct it there."
        ) from None


def _require_targets(resource: Resource[Any], resolver: Any, where: str) -> None:
    if isinstance(resource.contents, dict) and (reference := resource.contents.get("$ref")):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise EvalpipeError(
                f'{where}: the schema refers to "{reference}", which is neither in it nor in a file beside it. '
                "Nothing is fetched from a network: save that schema in the project and refer to its path."
            ) from None
    for inner in resource.subresources():
        _require_targets(inner, resolver.in_subresource(inner), where)
