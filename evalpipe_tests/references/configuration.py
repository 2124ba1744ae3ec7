"""Every key of evalpipe.yaml: types and defaults from the models, and meanings from the docstrings in their source."""

import ast
import inspect
import json
from itertools import pairwise
from typing import get_args, get_origin

from pydantic import TypeAdapter

from evalpipe.checks.kind import REQUIRED
from evalpipe.checks.kinds import KINDS
from evalpipe.config.base import Section
from evalpipe.config.callables import Callee, Function, Limits
from evalpipe.config.checks import SHARED_KEYS, Check
from evalpipe.config.project import Config
from evalpipe.config.tables import Table
from evalpipe_tests.references.markdown import explained, link, summary_and_details, table

INTRODUCTION = """\
# Configuration

A project is a folder with `evalpipe.yaml`. It needs `logs` or `cases`, and the rest comes when it is used.

- Paths are relative to the folder. Paths, addresses, commands, headers and versions may use `${VARIABLE}`.
- An unknown key is an error that names its line. A key with nothing after it has its default.
- A list of one text may be written as that text. A name has letters, digits and `_ . + -`."""

KINDS_INTRODUCTION = """\
The first option may follow the kind directly, as in `contains: Hello`. An option that is true or false is false unless
it is set. A kind with a link has more to say below. [Checks](scoring.md#checks) has the rules that all kinds share."""

SHARED = {Table: "Files of rows", Callee: "Systems and judges", Limits: "Limits on calls"}
TOPICS = {
    "services": "../team.md", "logs": "log-formats.md", "cases": "../cases.md", "privacy": "privacy.md",
    "task_set": "task-sets.md", "checks": "../checks.md", "rubric.NAME": "../rubric.md",
    "predictions": "../predictions.md", "systems.NAME": "../systems.md", "judges.NAME": "../judges.md",
    "gate": "gate.md", "release": "dagster.md", "shadow": "live-traffic.md", "monitor": "live-traffic.md",
}  # fmt: skip
_WORDS = {"string": "text", "integer": "integer", "number": "number", "boolean": "true or false"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_FUNCTION = TypeAdapter(Function).json_schema()["pattern"]


def parts():
    headings = every_section()
    named = {section.__name__: heading for section, heading in headings.items()}
    yield INTRODUCTION
    for section, heading in headings.items():
        if heading:
            yield f"{'###' if '.' in heading.removesuffix('.NAME') else '##'} {heading}"
        about = [f"See [{TOPICS[heading].removeprefix('../')}]({TOPICS[heading]})."] if heading in TOPICS else []
        if (parent := section.__base__) in SHARED:
            about.append(f"It also takes the keys of {link(SHARED[parent].lower(), SHARED[parent])}.")
        if about:
            yield " ".join(about)
        yield table(["Key", "Type", "Default", "Meaning"], _rows(section, named))
        if section is Check:
            yield from _kinds()


def every_section():
    """With its heading: a path from the top of the file, or from a section that several places share."""
    found = [*sections(Config, "")]
    for section, heading in SHARED.items():
        found += [(section, heading), *list(sections(section, ""))[1:]]
    # A dimension's check is the same section as an entry of checks.
    return dict(found) | {Check: "checks"}


def keys(section):
    """The fields that it declares itself, by the key that is written. The other fields of a check hold its kind."""
    own = inspect.get_annotations(section)
    fields = {field.alias or name: (name, field) for name, field in section.model_fields.items() if name in own}
    return {key: fields[key] for key in (SHARED_KEYS if section is Check else fields)}


def sections(section, path):
    """This section and each within it, with its path. One that several places share is listed apart."""
    yield section, path
    for key, (_, field) in keys(section).items():
        if (inner := section_in(field.annotation)) and inner not in SHARED:
            by_name = ".NAME" if get_origin(field.annotation) is dict else ""
            yield from sections(inner, f"{path}.{key}{by_name}".lstrip("."))


def meanings(section):
    """The docstring under each of the fields that the class itself declares."""
    body = ast.parse(inspect.getsource(section)).body[0].body
    return {
        field.target.id: after.value.value
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
    }


def section_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


def _rows(section, named):
    schemas, written = section.model_json_schema()["properties"], meanings(section)
    for key, (name, field) in keys(section).items():
        default = "required" if field.is_required() else _value(field.default)
        meaning = explained(written.get(name), f"{section.__module__}.{section.__name__}.{name}")
        yield f"`{key}`", _type(schemas[key], named), default, meaning


def _kinds():
    rows, sections_of_kinds = [], []
    for name, kind in sorted(KINDS.items()):
        options = []
        for key, option in kind.options.items():
            schema = TypeAdapter(option.loaded.written if option.loaded else option.annotation).json_schema()

            options.append(f"`{key}` ({_type(schema, {})}{_left_out(option)})")
        summary, details = summary_and_details(inspect.getdoc(kind.function), f"The check {name}")
        rows.append((link(f"`{name}`", name) if details else f"`{name}`", ", ".join(options), summary))
        sections_of_kinds += [f"#### {name}", *details] if details else []
    return [
        "### Kinds of check",
        KINDS_INTRODUCTION,
        table(["Kind", "Options", "Passes when"], rows),
        *sections_of_kinds,
    ]


def _left_out(option):
    if option.default is REQUIRED:
        return "; required"
    # The default of an option that is loaded is nothing that could be written.
    return "" if option.loaded or not option.default else f"; default {_value(option.default)}"


def _type(schema, named):
    if "$ref" in schema:
        heading = named[schema["$ref"].rpartition("/")[2]]
        return link("files", heading) if heading == SHARED[Table] else link("section", heading)
    if "anyOf" in schema:
        return ", or ".join(_type(one, named) for one in schema["anyOf"] if one.get("type") != "null")
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    if schema.get("pattern") == _FUNCTION:
        return "`module:function`"
    if schema.get("type") == "array":
        return f"list of {_type(schema['items'], named)}" if schema["items"] else "list"
    if schema.get("type") == "object":
        inner = schema["additionalProperties"]
        return "mapping" if inner is True else f"{_type(inner, named)} by name"
    if (schema.get("minimum"), schema.get("maximum")) == (0, 1):
        return "0 to 1"
    bounds = ", ".join(f"{sign} {schema[bound]:g}" for bound, sign in _BOUNDS.items() if bound in schema)
    return f"{_WORDS[schema['type']]} {bounds}".strip() if "type" in schema else "any"


def _value(default):
    if isinstance(default, Section):
        return _value(default.model_dump(exclude_unset=True))
    if default is None or default in ({}, []):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"
