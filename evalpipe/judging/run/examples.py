"""Turns labelled outputs into cases for a judge, and gets its judgments of them. None is paid for twice."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.conditions import applies
from evalpipe.config.project import CONFIG_FILE
from evalpipe.judging.case import OUTSIDE_REPEAT, Case, Labelled
from evalpipe.judging.example import Example
from evalpipe.judging.judge import Judge, judgment_keys
from evalpipe.labels.agreement import OUTPUT
from evalpipe.labels.run.labelled_outputs import Key, LabelledOutput
from evalpipe.labels.run.labels import chances_of_drawn
from evalpipe.store import sealed_access
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.strata import UNKNOWN


def examples_of(
    workspace: Workspace, dimension: str, labels: pl.DataFrame, outputs: Mapping[Key, LabelledOutput]
) -> tuple[list[Example], int]:
    """Return the labelled outputs that a dimension applies to, and how many more have no text to judge."""
    by_output = labels.group_by(OUTPUT).agg(pl.col("system", "is_open").first(), "rater", "label").sort(OUTPUT)
    chances = {system_id: chances_of_drawn(workspace, system_id) for system_id in by_output["system_id"].unique()}
    by_system: dict[str, list[Example]] = {}
    for item_id, system_id, system, is_open, raters, given in by_output.rows():
        if (labelled := outputs.get((item_id, system_id))) and labelled.output.answered:
            case = Case(labelled.item, labelled.output, dimension, system, 0 if is_open else OUTSIDE_REPEAT)
            by_rater, groups = dict(zip(raters, given, strict=True)), _groups(workspace, labelled.item)
            example = Example(case, by_rater, groups, is_open, chances[system_id].get(item_id), system_id)
            by_system.setdefault(system_id, []).append(example)
    examples = [example for of_system in by_system.values() for example in _applicable(workspace, dimension, of_system)]
    return examples, len(by_output) - sum(map(len, by_system.values()))


def judge_once(
    workspace: Workspace, judge: Judge, cases: Sequence[Case], systems: Collection[str], call_usage: CallUsage
) -> dict[str, Labelled | Missing]:
    """Return the judgments by key. `systems` are the ids of the systems whose scores may already hold some of them."""
    from evalpipe.judging.run.judgments import judge_cases

    known, wanted = _split(workspace, judge, cases, systems)
    call_usage.reused += len(cases) - len(wanted)
    fresh = dict(zip(wanted, judge_cases(workspace, judge, list(wanted.values()), call_usage), strict=True))
    rows: dict[bool, list[dict[str, object]]] = {True: [], False: []}
    for key, judgment in fresh.items():
        is_open = wanted[key].repeat < OUTSIDE_REPEAT
        if isinstance(judgment, Labelled):
            columns = {"label": judgment.label, "reason": judgment.reason, "cost_usd": judgment.cost_usd}
            rows[is_open].append(
                {"judgment_key": key, "item_id": wanted[key].item.item_id, "created_at": now(), **columns}
            )
        else:
            # An error may quote the text that it arose on.
            call_usage.missing[
                f"{judge.name}: {judgment.why if is_open else 'on a request that is not an open item'}"
            ] += 1
    workspace.store.append("qualification_judgments", rows[True])
    # Without the sealed store, only this machine's journal keeps the others.
    if rows[False] and (sealed := sealed_access.if_in_reach(workspace, to_write=True)):
        sealed.append("qualification_judgments", rows[False])
    return {**known, **fresh}


def estimate(workspace: Workspace, judge: Judge, cases: Sequence[Case], systems: Collection[str]) -> Estimate:
    from evalpipe.judging.run.judgments import estimate_judging

    return estimate_judging(workspace, judge, list(_split(workspace, judge, cases, systems)[1].values()))


def stored(
    workspace: Workspace, judge: Judge, cases: Mapping[int, Case], systems: Collection[str]
) -> dict[int, Labelled]:
    """Return the labels that the store has for these cases. No call is made."""
    known, key_of = _split(workspace, judge, list(cases.values()), systems)[0], judgment_keys(judge)
    return {index: known[key] for index, case in cases.items() if (key := key_of(case)) in known}


def _split(
    workspace: Workspace, judge: Judge, cases: Sequence[Case], systems: Collection[str]
) -> tuple[dict[str, Labelled], dict[str, Case]]:
    """Return by judgment key the labels that the store has, and the cases for which it has none."""
    key_of = judgment_keys(judge)
    keyed = {key_of(case): case for case in cases}
    is_wanted = pl.col("judgment_key").is_in(list(keyed)) & pl.col("label").is_not_null()
    store = workspace.store
    tables = [store.read("qualification_judgments", where=is_wanted)]
    tables += [store.read("scores", system_id, where=is_wanted) for system_id in systems]
    if any(case.repeat >= OUTSIDE_REPEAT for case in cases) and (sealed := sealed_access.if_in_reach(workspace)):
        tables.append(sealed.read("qualification_judgments", where=is_wanted))
    known: dict[str, Labelled] = {}
    for table in tables:
        for key, label, *rest in table["judgment_key", "label", "reason", "cost_usd"].rows():
            known.setdefault(key, Labelled(label, workspace.config.rubric[keyed[key].dimension].score(label), *rest))
    return known, {key: case for key, case in keyed.items() if key not in known}


def _applicable(workspace: Workspace, dimension: str, examples: list[Example]) -> list[Example]:
    when = workspace.config.rubric[dimension].when
    if when is None:
        return examples
    outputs = {example.case.item.item_id: example.case.output for example in examples}
    flags = applies(
        when, [example.case.item for example in examples], outputs, f"{CONFIG_FILE}, rubric.{dimension}.when"
    )
    return [example for example, flag in zip(examples, flags, strict=True) if flag]


def _groups(workspace: Workspace, item: Item) -> tuple[str, ...]:
    """Return the item's slices and stratum from its attributes, which a request has even if it is not in the set."""
    values = {name: item.attributes.get(name) for name in workspace.config.task_set.strata}
    slices = [
        f"{name}={UNKNOWN if value is None else str(value).lower() if isinstance(value, bool) else value}"
        for name, value in values.items()
    ]
    return tuple(dict.fromkeys([*slices, ",".join(slices)])) if slices else ()
