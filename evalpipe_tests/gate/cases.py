"""Small evidence written out by hand."""

from evalpipe.checks.summary import CheckSummary
from evalpipe.config.rules import Policy
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.rule import decide
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


def stratum(name, count, weight=1.0, subset="rotating"):
    """Equally weighted items that together stand for `weight`."""
    open_weight = weight / count if subset == "rotating" else None
    release_weight = None if subset == "adversarial" else weight / count
    return [
        Item(
            f"{name}-{subset}-{weight}-{n:03}",
            "",
            subset=subset,
            stratum=name,
            weight=open_weight,
            release_weight=release_weight,
        )
        for n in range(count)
    ]


def evidence(items, baseline=None, candidate=None, applicable=None, **fields):
    pairs = {} if baseline is None else {"tone": Pairs.of(baseline, candidate, applicable)}
    defaults = {"slices": {}, "pairs": pairs, "checks": [], "outputs": [Output("text")] * len(items)}
    return Evidence(items, **(defaults | fields))


def decision(*arguments, policy=None, **fields):
    return decide(evidence(*arguments, **fields), Policy(**(policy or {})))


def check(failed, max_rate=0.0, warn=False):
    return CheckSummary("format", "json_schema", 100, failed, failed / 100, max_rate, warn, ("item 7: not JSON",))


def cell(found, group):
    """By the name of its group, or else of its scope."""
    (only,) = [cell for cell in found.cells if (cell.group or cell.scope) == group]
    return only


def outcome(found):
    return found.verdict, [(reason.kind, reason.group) for reason in found.reasons]
