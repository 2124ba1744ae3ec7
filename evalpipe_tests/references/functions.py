"""Every function of the Python API, with its arguments and the attributes of its result."""

import inspect
from typing import get_args

from evalpipe import api
from evalpipe.api.results import Result
from evalpipe_tests.references.markdown import explained, table

INTRODUCTION = """\
# Python functions

These are the functions of `evalpipe.api`; [Work from Python](../python.md) shows them in use. An argument means what
the [command's](commands.md) option of that name does. All but `evaluate` also take `project`, the folder with
`evalpipe.yaml`, which is read afresh on every call.

Every result has `details`, which is all that its command prints with `--json`. A frame has the same columns and types
when it is empty. What is unknown is null, never zero, and an interval is two columns that end in `_low` and `_high`."""


def parts():
    functions = [member for name in api.__all__ if inspect.isfunction(member := getattr(api, name))]
    yield INTRODUCTION
    yield table(["Function", "Does", "Values", "Frames"], map(_row, functions))


def _row(function):
    signature = inspect.signature(function)
    arguments = [_written(parameter) for name, parameter in signature.parameters.items() if name != "project"]
    returned = get_args(signature.return_annotation) or [signature.return_annotation]
    attributes = {
        name: inspect.getattr_static(result, name)
        for result in returned
        if issubclass(result, Result)
        for name in dir(result)
        if not name.startswith("_")
    }
    frames = [name for name, attribute in attributes.items() if isinstance(attribute, property)]
    values = [name for name in attributes if name not in frames]
    return (
        f"`{function.__name__}({', '.join(arguments)})`",
        explained(function.__doc__, f"api.{function.__name__}"),
        *(", ".join(f"`{name}`" for name in names) for names in (values, frames)),
    )


def _written(parameter):
    if parameter.kind is parameter.VAR_POSITIONAL:
        return f"*{parameter.name}"
    return parameter.name + "=" * (parameter.default is not parameter.empty)
