"""Asks a system again on every item, when what is behind it has changed and its configuration has not."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from evalpipe.calls.spending_limit import LimitReached
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial, trial_of
from evalpipe.systems.system import is_opaque, resolve_system
from evalpipe.tasksets.run.task_sets import TaskSet

_OFFERS = {
    "http": " If the service has changed since, pass --fresh to ask it again.",
    "model": " If the model behind its name has changed since, ask it again with `evalpipe check {name} --fresh`.",
}


def renewed(trial: Trial) -> Trial:
    """Return the trial under the system's next id, which has no outputs. Nothing is stored until it is registered."""
    name = trial.system.name
    if not trial.can_repeat:
        raise EvalpipeError(
            f"--fresh asks a system again, and {name} cannot be asked: its outputs are logged, recorded or past. "
            f"Leave --fresh out, or name a model, python, command or http system in {CONFIG_FILE}."
        )
    return replace(trial, system=resolve_system(trial.workspace, name, fresh=True))


def as_asked(task_set: TaskSet, name: str, *, fresh: bool = False) -> Trial:
    """Return the system that a command is to call. One that is opaque starts afresh, unless it is given by its id."""
    trial = trial_of(task_set, name)
    return renewed(trial) if fresh or is_opaque(task_set.workspace, name) else trial


def is_new_start(trial: Trial, *, fresh: bool = False) -> bool:
    """Whether a run will find the trial only once it has been registered."""
    return trial.can_repeat and not trial.committed and (fresh or is_opaque(trial.workspace, trial.system.name))


@contextmanager
def started(*trials: Trial, fresh: bool = False) -> Iterator[None]:
    """Make the new starts the current ones, and say how to go on with them if the spending limit stops the work."""
    starts = [trial for trial in trials if is_new_start(trial, fresh=fresh)]
    for trial in starts:
        outputs.register(trial.workspace, trial.system)
    try:
        yield
    except LimitReached as stop:
        if ids := [
            f"{trial.system.system_id} in place of {trial.system.name}" for trial in starts if is_new_start(trial)
        ]:
            raise LimitReached(
                f"{stop} A system with no version is asked afresh by each command. To go on with these outputs, "
                f"if nothing has been deployed since, write {' and '.join(ids)}."
            ) from None
        raise


def on_age(trials: Iterable[Trial]) -> list[str]:
    """Say when each URL's or model's outputs were made, since a change behind its name leaves no trace in its id."""
    notes = []
    for trial in trials:
        if trial.system.kind not in _OFFERS:
            continue
        name, times = trial.system.name, trial.task_set.read("outputs", trial.system.system_id)["created_at"]
        if minutes := times.dt.strftime("%Y-%m-%d %H:%M").unique().sort().to_list():
            when = f"at {minutes[0]}" if len(minutes) == 1 else f"between {minutes[0]} and {minutes[-1]}"
            can_renew = trial.callable and not (trial.committed or is_new_start(trial))
            offer = _OFFERS[trial.system.kind].format(name=name) if can_renew else ""
            notes.append(f"The outputs of {name} were made {when} UTC.{offer}")
    return notes
