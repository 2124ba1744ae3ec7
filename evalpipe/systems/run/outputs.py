"""Stores a system's outputs.

The first for an item and repeat counts in every task set, unless it is a passing fault.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, fields, replace
from functools import partial
from itertools import cycle, islice

import polars as pl

from evalpipe.calls.missing import Missing
from evalpipe.calls.prices import Rates, Usage
from evalpipe.calls.usage import CallUsage, Estimate, total_cost
from evalpipe.config.callables import Price
from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy.leak import Leak
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.privacy.run.key import project_key
from evalpipe.store.store import now, records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.origin import Origin, origin_of
from evalpipe.systems.passing_faults import is_passing_fault
from evalpipe.systems.placeholders import without_placeholders
from evalpipe.systems.run import prompts
from evalpipe.systems.run.trials import FIRST_TRY, Trial, trial_of
from evalpipe.systems.system import System
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output, noted_secrets, priced, with_allowed, with_truncation_noted
from evalpipe.tasksets.run.task_sets import WithStandIns, append_by_side
from evalpipe.wording import counted

_USUAL_LENGTH = 800
_AS_STORED = (
    *("context", "tool_calls", "trajectory", "error"),
    *("latency_ms", "cost_usd", "usage", "finish_reason", "served_model"),
)


def load(trial: Trial) -> dict[str, Output]:
    """Return the outputs by item id, under the current price, `no_pii.allow` and `no_truncation`."""
    rows = trial.task_set.read("outputs", trial.system.system_id, pl.col("repeat") == trial.repeat)
    stored = {
        row["item_id"]: Output(
            text=row["output"],
            **{name: row[name] for name in _AS_STORED},
            leaks=tuple(Leak(*leak) for leak in row["leaks"]),
            secrets=noted_secrets(row["secrets"], [row["output"], row["tool_calls"], row["context"]]),
            rerun=row["rerun"] or 0,
            will_be_rerun=trial.can_repeat and is_passing_fault(row["error"]),
        )
        for row in records("outputs", in_force(rows))
    }
    if trial.system.kind == "recorded":
        stored = without_placeholders(stored)
    rules, price = PrivacyRules.of(trial.workspace), trial.price
    current = {
        item_id: with_allowed(priced(output, price) if price else output, rules) for item_id, output in stored.items()
    }
    return with_truncation_noted(current, trial.workspace)


def latencies_and_costs(trial: Trial, item_ids: pl.Enum) -> pl.DataFrame:
    """Return these open items' `latency_ms` and `cost_usd` as `load` gives them, without reading any text."""
    store, cost = trial.workspace.store, _priced(trial.price) if trial.price else pl.col("cost_usd")
    rows = store.scan_files("outputs", store.names("outputs", trial.system.system_id)).filter(repeat=trial.repeat)
    rows = rows.select(pl.col("item_id").cast(item_ids, strict=False), "rerun", "latency_ms", cost_usd=cost)
    return in_force(rows.drop_nulls("item_id").collect())


def _priced(price: Price) -> pl.Expr:
    """Do what `priced` does, to a whole column. At a configured price, all tokens of one kind cost the same."""
    kinds = {field.name: pl.Int64 for field in fields(Usage)}
    usage = pl.col("usage").str.json_decode(pl.Struct({"tokens": pl.Struct(kinds), "other_usd": pl.Float64})).struct
    prompt, completion, read, written = (usage["tokens"].struct[kind].fill_null(0) for kind in kinds)
    counts = [(prompt - read - written).clip(0), completion, read, written]
    one_of_each = [Usage(1, 0), Usage(0, 1), Usage(1, 0, cache_read=1), Usage(1, 0, cache_written=1)]
    costs = (count * Rates(price, "", "").cost(one) for count, one in zip(counts, one_of_each, strict=True))
    return pl.when(pl.col("usage").is_null()).then("cost_usd").otherwise(sum(costs, usage["other_usd"]))


def in_force(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the row that counts for each item, the first of its last rerun. `rows` are one repeat's, oldest first."""
    if rows["item_id"].n_unique() == len(rows):
        return rows
    rerun = pl.col("rerun").fill_null(0)
    return rows.filter(rerun == rerun.max().over("item_id")).unique("item_id", keep="first")


def answered_twice(trial: Trial) -> list[tuple[str, int, int]]:
    """Return the items and repeats that two machines answered differently at once, each with the number of answers.

    The answer that was stored first counts, and it may have reached this store after a verdict on the other.
    """
    store, keys = trial.workspace.store, ["item_id", "repeat"]
    files = store.names("outputs", trial.system.system_id)
    if len(files) < 2:
        return []
    rows = store.read_files("outputs", files, pl.col("error").is_null())
    answers = rows.filter(pl.struct(keys).is_duplicated()).unique(
        [*keys, "output", "context", "tool_calls", "trajectory", "finish_reason", "leaks", "secrets"]
    )
    return answers.group_by(keys).len().filter(pl.col("len") > 1).sort(keys).rows()


def stored_draws(trial: Trial) -> list[Trial]:
    """Return the first repeat, and each later one that has an output on this set."""
    repeats = trial.task_set.read("outputs", trial.system.system_id, pl.col("repeat") < FIRST_TRY)["repeat"]
    return trial.numbered(sorted({1, *repeats.unique()}))


def lacking(trial: Trial, stored: Mapping[str, Output]) -> list[Item]:
    """Return the items that the system can still be asked about: those with no output, or with a passing fault."""
    finished = stored.keys() - reruns(trial, stored).keys()
    return [item for item in trial.task_set.items if item.item_id not in finished] if trial.callable else []


def reruns(trial: Trial, stored: Mapping[str, Output]) -> dict[str, int]:
    """Return for each item whose output is a passing fault the number of the rerun that is to replace it."""
    faults = {item_id: output for item_id, output in stored.items() if output.will_be_rerun}
    return {item_id: output.rerun + 1 for item_id, output in faults.items()} if trial.can_repeat else {}


def run(trial: Trial, call_usage: CallUsage, only: Container[str] | None = None) -> dict[str, Output]:
    """Get one repeat's outputs, on every item or `only` on those with these ids."""
    from evalpipe.systems.running import run_system

    if trial.committed:
        register(trial.workspace, trial.system, trial.committed.origin)
    stored = load(trial)
    again = reruns(trial, stored)
    call_usage.reused += sum(only is None or item_id in only for item_id in stored.keys() - again.keys())
    items = [item for item in lacking(trial, stored) if only is None or item.item_id in only]
    if not items:
        register(trial.workspace, trial.system)
        return stored
    if trial.system.kind == "recorded" and any(item.replaced for item in items):
        # Under another key, the names in the file would be stored as they are.
        project_key(trial.workspace, trial.task_set.about.key_digest)
    saved = set[str]()

    def keep(answers: Mapping[str, Output | Missing]) -> None:
        unsaved = {
            item_id: replace(answer, rerun=again.get(item_id, 0))
            for item_id, answer in answers.items()
            if isinstance(answer, Output) and item_id not in saved
        }
        if unsaved:
            save(trial.workspace, trial.system, unsaved, trial.task_set.sealed_ids, trial.repeat)
            saved.update(unsaved)

    ask = trial.committed.run if trial.committed else partial(run_system, trial.workspace, trial.system)
    keep(answers := ask(items, call_usage, trial.repeat, keep, again))
    register(trial.workspace, trial.system)
    shown = (answer for item_id, answer in answers.items() if item_id not in trial.task_set.sealed_ids)
    call_usage.missing.update(f"{trial.system.name}: {answer.why}" for answer in shown if isinstance(answer, Missing))
    return load(trial)


def on_failures(trial: Trial, stored: Iterable[Output | None]) -> list[str]:
    """Return notes on a system's failures, since a stored failure would look as if the system had failed again."""
    failed = [output for output in stored if output and not output.answered and not output.cut_short]
    passing = sum(output.will_be_rerun for output in failed)
    notes = [how_to_rerun(trial)] if len(failed) > passing and trial.callable else []
    if passing:
        notes.append(f"{counted(passing, 'call')} to {trial.system.name} met a passing fault. The next run asks again.")
    return notes


def how_to_rerun(trial: Trial) -> str:
    where = f"systems.{trial.system.name}"
    if trial.system.kind == "recorded":
        return f"If the errors and empty outputs are a mistake, correct those rows in the file of {where}."
    failures = [output for draw in trial.draws for output in load(draw).values() if not output.answered]
    if failures and all(output.will_be_rerun for output in failures):
        return "These are passing faults, so running again may clear them."
    if trial.committed:
        return f"It ran from the commit {trial.committed.commit[:10]}, and a failure is kept as its output."
    tag = " A release then needs a new tag." if trial.task_set.unsealed else ""
    return (
        "A failure is kept as the system's output and is not asked for again. If its cause has passed (an unset "
        f"variable, say), run `evalpipe check {trial.system.name} --fresh`, or change {where}.version, "
        f"and it runs afresh.{tag}"
    )


def estimate(trial: Trial, stored: Mapping[str, Output]) -> Estimate:
    from evalpipe.systems.running import estimate_system

    items = lacking(trial, stored)
    if not items:
        return Estimate()
    like = list(_likely(trial, stored).values())
    price = trial.committed.estimate if trial.committed else partial(estimate_system, trial.workspace, trial.system)
    due = price(items, like, trial.repeat, reruns(trial, stored))
    if due.cost_usd is None:
        # The users' own code has no list price, but it may have reported what its earlier calls cost.
        costs = [output.cost_usd for output in _answered(trial, stored, [trial.system.name]).values()]
        if costs and (total := total_cost(*costs)) is not None:
            return replace(due, cost_usd=due.calls * total / len(costs))
    return due


def stand_ins(trial: Trial, stored: Mapping[str, Output]) -> dict[str, Output]:
    """Make up distinct, likely texts for the outputs that are still to come, so that judging them can be priced."""
    finished = stored.keys() - reruns(trial, stored).keys()
    items = [item for item in trial.task_set.items if item.item_id not in finished]
    if not (items and (trial.callable or isinstance(trial.task_set, WithStandIns))):
        return {}
    like = _likely(trial, stored)
    others, made_up = cycle(like.values()), {}
    for item in items:
        # With nothing to go by, the input at least is in the right script.
        example = (
            like.get(item.item_id)
            or next(others, None)
            or Output("".join(islice(cycle(f"{item.input} "), _USUAL_LENGTH)))
        )
        text = f"{digest(trial.system.system_id, item.item_id, trial.repeat)[:6]} {example.text or ''}"
        made_up[item.item_id] = Output(
            text, context=example.context, tool_calls=example.tool_calls, trajectory=example.trajectory
        )
    return made_up


def _likely(trial: Trial, stored: Mapping[str, Output]) -> dict[str, Output]:
    """Return stored outputs like those to come: the system's own, else the same model's, else the logged, else any."""
    systems = trial.workspace.config.systems
    config = systems.get(trial.system.name)
    same = [name for name, other in systems.items() if config and config.model and other.model == config.model]
    return _answered(trial, stored, [trial.system.name, *same, LOGGED, *systems])


def _answered(trial: Trial, stored: Mapping[str, Output], names: Sequence[str]) -> dict[str, Output]:
    """Return the answers among `stored`, else those of the first of the named systems that has any."""
    task_set = trial.task_set.model if isinstance(trial.task_set, WithStandIns) else trial.task_set
    for name in [None, *names]:
        with suppress(EvalpipeError):
            outputs = load(trial_of(task_set, name)) if name else stored
            if answered := {item_id: output for item_id, output in outputs.items() if output.answered}:
                return answered
    return {}


def save(
    workspace: Workspace, system: System, outputs: Mapping[str, Output], sealed: frozenset[str], repeat: int = 1
) -> None:
    register(workspace, system)
    rows = [
        {name: getattr(output, name) for name in _AS_STORED}
        | {"item_id": item_id, "repeat": repeat, "output": output.text, "rerun": output.rerun}
        | {"leaks": [astuple(leak) for leak in output.leaks], "secrets": output.secrets}
        | {"unlogged_calls": len(output.unlogged_calls)}
        for item_id, output in outputs.items()
    ]
    append_by_side(workspace, "outputs", system.system_id, rows, sealed)


def register(workspace: Workspace, system: System, origin: Origin | None = None) -> None:
    """Record the system under its name. From then on a fresh start is its current id."""
    row = {"system_id": system.system_id, "name": system.name, "kind": system.kind, "first_run_at": now()}
    row["libraries"] = system.libraries or None
    if origin:
        row |= asdict(origin)
    elif system.name in workspace.config.systems and not workspace.store.has(
        "systems", digest(system.name), system.system_id
    ):
        row |= asdict(origin_of(workspace, system.name))
    workspace.store.create("systems", digest(system.name), [row | system.elements], system.system_id)
    prompts.remember(workspace, system)
