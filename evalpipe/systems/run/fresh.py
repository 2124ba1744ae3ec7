"""Asks a system again on every item, when what is behind it has changed and its configuration has not."""

from collections.abc import Iterable
from dataclasses import replace

from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import resolve_system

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


def on_age(trials: Iterable[Trial]) -> list[str]:
    """Say when each URL's or model's outputs were made, since a change behind its name leaves no trace in its id."""
    notes = []
    for trial in trials:
        if trial.system.kind not in _OFFERS:
            continue
        name, times = trial.system.name, trial.task_set.read("outputs", trial.system.system_id)["created_at"]
        if minutes := times.dt.strftime("%Y-%m-%d %H:%M").unique().sort().to_list():
            when = f"at {minutes[0]}" if len(minutes) == 1 else f"between {minutes[0]} and {minutes[-1]}"
            offer = _OFFERS[trial.system.kind].format(name=name) if trial.callable else ""
            notes.append(f"The outputs of {name} were made {when} UTC.{offer}")
    return notes
