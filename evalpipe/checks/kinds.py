"""The kinds of check. Each reads its options once and gives the rule that is applied to every output."""

from collections.abc import Callable

from evalpipe.checks.refusals import refusal_in
from evalpipe.checks.schemas import load_schemas
from evalpipe.config.project import Project
from evalpipe.config.rules import Check
from evalpipe.privacy.pseudonyms import fingerprint
from evalpipe.systems.output import Output
from evalpipe.tasksets.item import Item

Rule = Callable[[Item, Output], str | None]
"""What is wrong with an output, or None if it passes."""


def answered(item: Item, output: Output) -> str | None:
    if output.answered:
        return None
    return "the output is empty" if output.error is None else f"the system failed: {output.error}"


def json_schema(project: Project, check: Check, where: str) -> Rule:
    from evalpipe.checks.json_schema import schema_rule

    fault = schema_rule(load_schemas(project, check.json_schema), where)
    return lambda item, output: fault(output.text or "")


def no_refusal(project: Project, check: Check, where: str) -> Rule:
    def rule(item: Item, output: Output) -> str | None:
        words = refusal_in(output.text or "")
        return words and f'it refuses: "{words}"'

    return rule


def no_pii(project: Project, check: Check, where: str) -> Rule:
    allowed = {fingerprint(value) for value in check.allow}

    def rule(item: Item, output: Output) -> str | None:
        leaked = [leak.pseudonym for leak in output.leaks if leak.fingerprint not in allowed]
        return f"personal data that the item did not hold, shown as {', '.join(leaked)}" if leaked else None

    return rule


KINDS: dict[str, Callable[[Project, Check, str], Rule]] = {
    kind.__name__: kind for kind in (json_schema, no_refusal, no_pii)
}
