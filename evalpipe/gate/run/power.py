"""Foresees what a new candidate's proof would cost, and whether the logs hold enough for it. It makes no call."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, cycle, islice

from evalpipe.calls.spending import ForeseenCalls
from evalpipe.config.project import LOGGED
from evalpipe.config.rules import Policy
from evalpipe.errors import EvalpipeError
from evalpipe.gate import allowance
from evalpipe.gate.costs import power_in_costs, with_stakes
from evalpipe.gate.decision import PowerCell
from evalpipe.gate.groups import Groups
from evalpipe.gate.power import ProofCell, detectable_cells, proof_cells, share_proven
from evalpipe.gate.run import predictions
from evalpipe.gate.run.forecast import Forecast
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.noise import StoredNoise, with_the_others
from evalpipe.gate.run.plan import Plan
from evalpipe.identity import digest
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial, baseline_of, trial_of
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.reserve_sizing import MOST_UNDER_AUTO, longest_reserve
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet

# The room in the logs is known only roughly, so a queue must stand to grow by this much for a rotation to be advised.
_WORTH_ROTATING = 1.1
_MOST_STAND_INS = 50_000


@dataclass(frozen=True, slots=True)
class Proof:
    """What `gate` would do with a new candidate that is no worse."""

    proven: float
    """The share of the rehearsed gates that showed every tolerance."""
    likely: ForeseenCalls
    largest: ForeseenCalls


@dataclass(frozen=True, slots=True)
class Rotation:
    settings: dict[str, float]
    """The keys to set in evalpipe.yaml before `rotate`, as in `gate.delta`."""
    proof: Proof
    still_short: list[str]
    """The groups whose queues would still be too short."""


@dataclass(frozen=True, slots=True)
class PowerResult:
    task_set: str
    systems: list[str]
    """The systems whose stored scores gave the noise."""
    cells: Sequence[ProofCell] | Sequence[PowerCell]
    assumptions: dict[str, str]
    """For each dimension, a sentence on where its noise was taken from."""
    requests: int
    """The logged requests that the set was drawn from."""
    candidate: str | None = None
    """The system whose prices and repeats the new candidate is taken to have."""
    baseline: str | None = None
    repeats: int = 1
    proof: Proof | None = None
    """Predictions get no proof."""
    after_rotate: Rotation | None = None
    """None unless a queue is too short, and the logs can lengthen it."""
    guessed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run(
    workspace: Workspace,
    system: str | None,
    baseline: str | None,
    judge_name: str | None,
    delta: float | None,
    delta_group: float | None = None,
) -> PowerResult:
    if 0 in (delta, delta_group):
        raise EvalpipeError("No number of items can show a delta of 0. Give one above 0, such as 0.05.")
    if workspace.config.predictions:
        task_set, wanted = task_sets.load(workspace), workspace.with_deltas(delta, delta_group or delta).config.gate
        return _of_predictions(task_set, list(_trials(task_set, system, baseline)), wanted)
    task_set = task_sets.load(workspace.with_deltas(delta, delta_group))
    trials = list(_trials(task_set, system, baseline))
    request = GateRequest.of(_new_candidate(trials, system), trials[0], resolve_judge(task_set.workspace, judge_name))
    if request.panel is None:
        raise EvalpipeError("There is no rubric, so there is no tolerance to show. Add a dimension.")
    noise = StoredNoise.of(trials[:2], request.panel.first, len(request.other_repeats["baseline"]))
    return _of_proofs(Forecast(request, request.panel, noise), workspace.config.gate)


def _new_candidate(trials: Sequence[Trial], name: str | None) -> Trial:
    """Return a system with no outputs that is like the named one, else like one that has run, else like any."""
    usable = [trial for trial in [*trials[1:], trials[0]] if trial.callable]
    alike = chain(
        (trial for trial in usable if trial.system.name == name), filter(outputs.load, usable), usable, trials
    )
    like = next(alike)
    system = replace(like.system, system_id=digest(like.system.system_id, "a new candidate"))
    return replace(like, system=system, callable=like.callable or like.system.kind == LOGGED)


def _of_proofs(forecast: Forecast, configured: Policy) -> PowerResult:
    request, task_set = forecast.request, forecast.request.candidate.task_set
    beforehand, cells = Plan(request).calls(), proof_cells(forecast.rehearsal, forecast.runs)
    cost = forecast.cost(beforehand)
    notes = [f"{name} gets no proof until its judge is qualified: {why}" for name, why in forecast.unqualified.items()]
    notes += allowance.in_words(forecast.runs[0].cells.all)
    notes += [
        f"The judge is not measured on {name} yet. A proof takes more pairs once it allows for what the judge misses."
        for name in dict.fromkeys(name for _, names in forecast.panel.undecided() for name in names)
    ]
    if not request.candidate.can_repeat and request.candidate.system.kind != "recorded":
        notes.append("No system is configured, so the candidate's own calls are not counted.")
    rotation = None
    if short := [cell for cell in cells if cell.items_needed and cell.dimension not in forecast.unqualified]:
        if not forecast.reserve_can_be_used:
            notes.append(forecast.for_more_pairs)
        else:
            added = _added_by_rotation(task_set, configured)
            cells = [_with_requests(cell, _growth(forecast, cell, added), task_set.about.requests) for cell in cells]
            if any(_growth(forecast, cell, added) > _WORTH_ROTATING for cell in short):
                rotation = _rotation(replace(forecast, further_reserve=list(_stand_ins(task_set, added))), configured)
            else:
                notes.append("The set holds all that those logs give. `evalpipe rotate` helps once they have grown.")
    return PowerResult(
        task_set=task_set.version,
        systems=forecast.noise.systems,
        cells=cells,
        assumptions={name: noise.assumption for name, noise in forecast.noise.by_dimension.items()},
        requests=task_set.about.requests,
        candidate=request.candidate.system.name,
        baseline=request.baseline.system.name,
        repeats=len(request.other_repeats["baseline"]),
        proof=Proof(share_proven(forecast.runs), cost.likely, cost.largest),
        after_rotate=rotation,
        guessed=cost.guessed,
        notes=notes,
    )


def _added_by_rotation(task_set: TaskSet, configured: Policy) -> dict[str, int]:
    """Return about how many requests a rotation on the same logs would add to each stratum's reserve."""
    strata, drawn_by_rule = task_set.strata, task_set.about.settings.reserve == "auto" and task_set.reserve_size > 0
    lengths = longest_reserve(strata, task_set.workspace.config.gate, configured if drawn_by_rule else None)
    return {row.stratum: max(length - row.reserve_size, 0) for row, length in zip(strata, lengths, strict=True)}


def _growth(forecast: Forecast, cell: ProofCell, added: Mapping[str, int]) -> float:
    """Return the factor by which these further requests would lengthen the cell's queue."""
    strata, queue = (
        forecast.request.candidate.task_set.strata,
        forecast.rehearsal.queues.by_cell[cell.scope, cell.group],
    )
    gain = sum(added[row.stratum] for row in strata if cell.group in (None, row.stratum, *row.slices))
    return 1 + gain / len(queue.order)


def _with_requests(cell: ProofCell, growth: float, requests: int) -> ProofCell:
    """Larger logs are taken to give pairs at the same rate as these."""
    lacking = (cell.items_needed or 0) / (cell.items * growth)
    return replace(cell, requests_needed=math.ceil(requests * lacking)) if lacking > 1 else cell


def _stand_ins(task_set: TaskSet, added: Mapping[str, int]) -> Iterator[Item]:
    """Yield a copy of an item for each request that a rotation would add, up to as many as can be rehearsed."""
    models = [*task_set.reserve, *(item for item in task_set.items if item.subset == "rotating")]
    share = min(_MOST_STAND_INS / sum(added.values()), 1)
    for stratum, count in added.items():
        alike = cycle(item for item in models if item.stratum == stratum)
        for number, model in enumerate(islice(alike, math.ceil(count * share))):
            copy = replace(model, item_id=f"further {stratum} {number}", subset="reserve", request_id=None)
            yield replace(copy, input_digest=None, session_digest=None)


def _rotation(forecast: Forecast, configured: Policy) -> Rotation | None:
    """None if a system or a judge could not be asked about new requests."""
    if not forecast.reserve_can_be_used:
        return None
    config, task_set = forecast.request.workspace.config, forecast.request.candidate.task_set
    settings = {
        f"gate.{key}": config.gate.tolerance(overall)
        for key, overall in (("delta", True), ("delta_group", False))
        if config.gate.tolerance(overall) < configured.tolerance(overall)
    }
    size = task_set.reserve_size + len(forecast.further_reserve)
    if size > (MOST_UNDER_AUTO if config.task_set.reserve == "auto" else config.task_set.reserve):
        settings["task_set.reserve"] = size
    cost = forecast.cost(Plan(forecast.request).calls())
    cells = [
        cell for cell in proof_cells(forecast.rehearsal, forecast.runs) if cell.dimension not in forecast.unqualified
    ]
    short = dict.fromkeys(cell.group or cell.scope for cell in cells if cell.items_needed)
    return Rotation(settings, Proof(share_proven(forecast.runs), cost.likely, cost.largest), list(short))


def _of_predictions(task_set: TaskSet, trials: Sequence[Trial], wanted: Policy) -> PowerResult:
    """Measure the noise on two systems' predictions, as nothing else tells how often two classifiers differ."""
    predictors = predictions.predictors(trials)
    seen = [predictor for predictor in predictors if (predictor.predicted.present & predictor.truth.known).any()][:2]
    if len(seen) < 2:
        raise EvalpipeError(
            "With predictions, power is measured on two systems' predictions for items whose outcome is known. "
            "Run `evalpipe gate CANDIDATE` first."
        )
    truth, pairs = seen[1].truth, seen[1].against(seen[0])
    groups = Groups(truth.items, truth.slices, truth.stakes)
    in_scores, assumptions = detectable_cells(groups, pairs, task_set.workspace.config.gate, wanted)
    cells = list(map(power_in_costs, with_stakes(in_scores, groups, pairs)))
    names = [predictor.trial.system.name for predictor in seen]
    return PowerResult(task_set.version, names, cells, assumptions, task_set.about.requests)


def _trials(task_set: TaskSet, system: str | None, baseline: str | None) -> Iterator[Trial]:
    """Yield the baseline if there is one, then the named system, and then the others that resolve."""
    named: list[Trial] = []
    with suppress(*([] if baseline else [EvalpipeError])):
        named.append(baseline_of(task_set, baseline))
    if system or not named:
        named.append(trial_of(task_set, system or next(iter(task_set.workspace.config.systems), LOGGED)))
    yield from with_the_others(list({trial.system.system_id: trial for trial in named}.values()))
