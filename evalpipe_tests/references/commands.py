"""Every command with its arguments and options, as Typer has them."""

from typing import get_args

import typer

from evalpipe.cli import app
from evalpipe_tests.references.markdown import explained, link, summary_and_details, table

COMMON = ("-C", "--json", "--dry-run", "--max-cost")
"""Described once, as `gate` has them."""


def commands(group=None, path=""):
    """Each command that can be run, by the words that name it."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path}{name} ")
        else:
            yield path + name, command


def parts():
    named = dict(commands())
    common = {one.opts[0]: _row("gate", one) for one in named["gate"].params if one.opts[0] in COMMON}
    yield "# Commands"
    yield f"{app.info.epilog} `evalpipe --version` prints the version, and `-h` a command's help."
    helps = {name: summary_and_details(command.help, name) for name, command in named.items()}
    yield table(["Command", "Does"], [(link(f"`{name}`", name), summary) for name, (summary, _) in helps.items()])
    yield "These options mean the same wherever a command lists them."
    yield table(["Option", "Default", "Meaning"], [common[option] for option in COMMON])
    for name, command in named.items():
        yield f"## {name}"
        yield f"```text\n{' '.join(['evalpipe', name, *map(_usage, command.params)])}\n```"
        if rows := [row for one in command.params if (row := _row(name, one)) not in common.values()]:
            yield table(["Argument or option", "Default", "Meaning"], rows)
        yield from helps[name][1]


def _written(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar.strip("[].")
    if parameter.is_flag:
        return parameter.opts[0]
    choices = get_args(parameter.type_descriptor.annotation)
    value = parameter.metavar or "|".join(choices) or parameter.name.upper()
    return f"{parameter.opts[0]} {value}"


def _usage(parameter):
    repeated = "..." if parameter.multiple or parameter.nargs == -1 else ""
    return (_written(parameter) if parameter.required else f"[{_written(parameter)}]") + repeated


def _row(command, parameter):
    default = "required" if parameter.required else f"`{parameter.default}`" if parameter.default else ""
    return f"`{_written(parameter)}`", default, explained(parameter.help, f"{command} {_written(parameter)}")
