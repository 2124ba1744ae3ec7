"""How the checks fared and how much of the rules they decide, as `check`, `score` and the verdicts print it."""

from collections.abc import Sequence

from evalpipe.checks.summary import CheckSummary, RuleCounts
from evalpipe.config.project import ANSWERED, NO_SECRET
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

_MOST_NAMES = 8


def print_checks(terminal: Terminal, checks: Sequence[CheckSummary], *, with_examples: bool) -> None:
    if passed := [check.name for check in checks if check.checked and not check.failed]:
        # Only configured checks are counted, as they are among the rules.
        configured = {check.name for check in checks} - {ANSWERED, NO_SECRET}
        count = f"{len(configured.intersection(passed))} of {len(configured)}"
        terminal.line(("Checks passed: ", "bold"), ", ".join(passed) if len(passed) <= _MOST_NAMES else count, ".")
    for check in (check for check in checks if check.failed):
        outcome = "within max_rate" if check.passed else "failed" if check.blocks else "warns"
        terminal.line(
            (f"Check {check.name} {outcome}", "bold red" if check.blocks else "yellow"),
            f": {check.failed:,} of {counted(check.checked, 'output')}.",
        )
        for example in check.examples if with_examples else ():
            terminal.say(f"  {example}")


def print_rules(terminal: Terminal, rules: RuleCounts) -> None:
    """Say how much rests on a judge, where code decides the rest."""
    if rules.judged and (by_code := rules.checks + rules.computed):
        total = by_code + rules.judged
        terminal.say(f"Of {total:,} checks and dimensions, {by_code:,} ({by_code / total:.0%}) can do without a judge.")
