"""Applies a project's checks to outputs. A check gives a result or raises; it never passes by default."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from evalpipe.checks.conditions import applies
from evalpipe.checks.kinds import KINDS, Rule, answered
from evalpipe.checks.result import CheckResult
from evalpipe.checks.schemas import load_schemas
from evalpipe.config.project import ANSWERED, CONFIG_FILE, Project
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.systems.output import Output
from evalpipe.tasksets.item import Item

__all__ = ["CheckResult", "checks_version", "run_checks", "validate_checks"]

_LONGEST_DETAIL = 300


def run_checks(project: Project, items: Sequence[Item], outputs: Mapping[str, Output]) -> list[CheckResult]:
    """One result for each check and each output that it applies to. An output that is no answer fails only once."""
    results = [_apply(ANSWERED, answered, item, outputs[item.item_id]) for item in items if item.item_id in outputs]
    answers = {result.item_id for result in results if result.passed}
    selections: dict[str | None, list[bool]] = {None: [True] * len(items)}
    for name, check in project.config.named_checks.items():
        where = f"{CONFIG_FILE}, check {name}"
        rule = KINDS[check.kind](project, check, where)
        if check.when is not None and check.when not in selections:
            selections[check.when] = applies(check.when, items, outputs, where)
        results += (
            _apply(name, rule, item, outputs[item.item_id])
            for item, selected in zip(items, selections[check.when], strict=True)
            if selected and item.item_id in answers
        )
    return results


def validate_checks(project: Project, items: Sequence[Item]) -> None:
    """Raise any fault in the checks' configuration now, before a system is paid for outputs."""
    run_checks(project, items, {})


def checks_version(project: Project) -> str:
    """A digest of all that can change a result. `max_rate` and `warn` only change what is made of the results."""
    checks = {
        name: [
            check.model_dump(exclude={"name", "max_rate", "warn", "json_schema"}),
            # As text, because a schema may hold an integer of any size.
            check.json_schema is not None and repr(list(load_schemas(project, check.json_schema).values())),
        ]
        for name, check in project.config.named_checks.items()
    }
    code = [file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parent.glob("*.py"))]
    return digest(checks, code)


def _apply(name: str, rule: Rule, item: Item, output: Output) -> CheckResult:
    try:
        fault = rule(item, output)
    except Exception as error:
        # The error's own words may quote the output.
        which = "a sealed item" if item.subset == "sealed" else f"item {item.item_id}"
        raise EvalpipeError(
            f"The check {name} crashed on {which} with {type(error).__name__}, so there is no result. "
            f"Look at its options in {CONFIG_FILE}."
        ) from error
    if fault is None:
        return CheckResult(name, item.item_id, passed=True)
    return CheckResult(name, item.item_id, passed=False, detail=" ".join(fault[:_LONGEST_DETAIL].split()))
