"""Runs a project's checks inside the application's own test suite. A fault in the project is an EvalpipeError."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from evalpipe.calls.secrets import Secrets
from evalpipe.calls.spending import Paid
from evalpipe.checks.options import open_valid_workspace
from evalpipe.checks.running import run_checks
from evalpipe.checks.summary import CheckSummary, summarise
from evalpipe.pipeline.commands import evaluate
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.systems.replies import from_value, plain_json
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import cleaned, with_truncation_noted, without_secrets


def assert_output_passes(
    output: Any,
    *,
    input: str | list[dict[str, Any]] = "",
    context: Any = None,
    reference: Any = None,
    attributes: Mapping[str, Any] | None = None,
    prompt: str | None = None,
    project: str | Path = ".",
) -> None:
    """Hold whatever a system may return to the checks. It needs no task set, and stores nothing."""
    __tracebackhide__ = True
    workspace = open_valid_workspace(Path(project))
    # Checks see pseudonyms here too, so that they decide as they will in the gate.
    key, rules = os.urandom(32), PrivacyRules.of(workspace, prompt)
    pseudonymiser = Pseudonymiser(key, rules=rules, by_word=rules.is_compared(reference))
    item = Item("given", *pseudonymiser.clean(plain_json([input, context, reference, attributes or {}])))
    item = replace(item, replaced=pseudonymiser.replaced)
    outputs = {item.item_id: cleaned(without_secrets(from_value(output), Secrets()), item, key, rules=rules)}
    results = run_checks(workspace, [item], with_truncation_noted(outputs, workspace), prompt)
    if failures := _failures(summarise(workspace, results, ())):
        raise AssertionError(failures.replace("item given: ", ""))


def assert_system_passes(system: str, *, project: str | Path = ".") -> None:
    """Run the system on the open items, as `evalpipe check SYSTEM` does. An incomplete result fails too."""
    __tracebackhide__ = True
    paid = evaluate.check(open_valid_workspace(Path(project)), system)
    assert isinstance(paid, Paid)
    if (run := paid.result).result != "passed":
        gap = f"{system} has an output for only {run.outputs:,} of {run.items:,} items."
        lacks_outputs = run.outputs < run.items * run.repeats
        raise AssertionError(_failures(run.checks) or (gap if lacks_outputs else "\n".join(run.notes)))


def _failures(checks: Iterable[CheckSummary]) -> str:
    return "\n".join(
        "\n  ".join([f"Check {check.name} failed on {check.failed:,} of {check.checked:,}:", *check.examples])
        for check in checks
        if check.blocks
    )
