"""The rules of a project and of its past releases, so that none is dropped or loosened unseen."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Any

from evalpipe.checks.kinds import KINDS
from evalpipe.checks.options import options_of
from evalpipe.checks.version import dimension_definitions
from evalpipe.config.checks import Check
from evalpipe.config.project import ANSWERED, CONFIG_FILE
from evalpipe.gate.loosening import CheckRule, DimensionRule, Rules, loosened, loosened_policy
from evalpipe.gate.result import Loosening
from evalpipe.gate.run.stored_decisions import StoredDecision, from_rows
from evalpipe.identity import digest
from evalpipe.store.retirements import retired
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import RELEASES


def current(workspace: Workspace) -> Rules:
    config, options, gone = workspace.config, options_of(workspace), retired(workspace)
    definitions = dimension_definitions(workspace)
    return Rules(
        [_check_rule(workspace, name, check, options[name]) for name, check in config.named_checks.items()],
        {
            name: DimensionRule(dimension.when, dimension.critical, definitions.get(name))
            for name, dimension in config.rubric.items()
            if name not in gone
        },
        config.gate.model_dump(),
        config.predictions.model_dump() if config.predictions else None,
    )


def as_stored_json(workspace: Workspace) -> dict[str, Any]:
    """The current rules, as a decision keeps them."""
    return {key: value for key, value in asdict(current(workspace)).items() if key != "unknown_conditions"}


def of_decision(stored: StoredDecision) -> Rules:
    """The rules that a decision was made under. Mending a condition that matched no item loosens nothing."""
    result, provenance = stored.result, stored.provenance
    if "rules" not in provenance:
        return _as_reported(stored)
    matched = {cell.dimension for cell in result.cells if cell.total}
    unmatched = [f"dimension {name}" for name in provenance["rubric"] if result.judgments and name not in matched]
    unmatched += [f"check {check.name}" for check in result.checks if result.outputs and not check.checked]
    return replace(Rules.from_json(provenance["rules"]), unknown_conditions=frozenset(unmatched))


def loosened_since_releases(workspace: Workspace, baseline_id: str, tag: str | None) -> list[Loosening]:
    """Since the baseline's release, and since the last release before `tag` if that one was not promoted."""
    releases = workspace.store.read("decisions", RELEASES).with_row_index("place")
    earlier = list(takewhile(lambda row: row[1] != tag, releases["place", "tag", "verdict", "candidate_id"].rows()))
    places = [place for place, _, *outcome in earlier if outcome == ["promote", baseline_id]][-1:]
    places += [place for place, _, verdict, _ in earlier[-1:] if verdict != "promote"]
    if not places:
        return []
    now, named, loosenings = current(workspace), set[str](), []
    for stored in from_rows(releases[places]):
        if changes := [change for change in loosened(of_decision(stored), now) if change not in named]:
            loosenings.append(Loosening(stored.result.release or "", stored.result.verdict, changes))
            named.update(changes)
    return loosenings


def loosened_for_the_run(workspace: Workspace) -> tuple[str, ...]:
    """What this run's options let through that evalpipe.yaml does not."""
    written = workspace.written_policy
    return tuple(loosened_policy(written.model_dump(), workspace.config.gate.model_dump())) if written else ()


def _check_rule(workspace: Workspace, name: str, check: Check, options: Mapping[str, Any]) -> CheckRule:
    """Other options than limits are kept as a digest, since they may hold what must not be in an output."""
    limits = {
        key: value
        for key, value in options.items()
        if key.startswith(("min", "max")) and isinstance(value, int | float) and not check.negated
    }
    others = {key: value for key, value in options.items() if key not in limits and value is not None}
    # All that no_pii reads beyond its options is the privacy patterns, which are compared one by one.
    finds_leaks = check.kind == "no_pii" and not check.negated
    patterns = {kind: digest(pattern) for kind, pattern in workspace.config.privacy.patterns.items() if finds_leaks}
    contents = [
        option.loaded.contents(workspace, options[key], f"{CONFIG_FILE}, check {name}")
        for key, option in KINDS[check.kind].options.items()
        if option.loaded and option.loaded.contents and not finds_leaks
    ]
    definition = digest(ascii([check.negated, check.field, others, contents]))
    return CheckRule(name, check.kind, definition, limits, check.when, check.max_rate, check.warn, patterns)


def _as_reported(stored: StoredDecision) -> Rules:
    """What a decision shows of its rules if its provenance does not hold them: all but options and conditions."""
    checks = [
        CheckRule(check.name, check.kind, None, {}, None, check.max_rate, check.warn)
        for check in stored.result.checks
        if check.name != ANSWERED
    ]
    names = [name for name in stored.provenance["rubric"] if name not in stored.result.retired]
    unknown = [*(f"check {check.name}" for check in checks), *(f"dimension {name}" for name in names)]
    dimensions = dict.fromkeys(names, DimensionRule(None, critical=False))
    return Rules(checks, dimensions, stored.policy, unknown_conditions=frozenset(unknown))
