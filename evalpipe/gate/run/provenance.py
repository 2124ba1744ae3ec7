"""What a decision rested on, kept with it, so that its report stays true when the configuration has moved on."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from evalpipe.checks.version import checks_version
from evalpipe.gate.bets import Column
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.run import release_rules
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.observations import Comparisons
from evalpipe.judging.qualification import MARGIN
from evalpipe.judging.run.model_families import judge_families
from evalpipe.judging.run.qualification import JudgeQualification
from evalpipe.results import as_json
from evalpipe.systems.commits.finding import current_commit
from evalpipe.systems.run import prompts

_MEASURED = ("judged", "human_kappa", "judge_kappa", "judge_interval", "gold_kappa", "errors", "probes")


def as_stored_json(request: GateRequest, judged: bool) -> dict[str, Any]:
    """The rubric's wording, the rules, the checks' version, and where each judge stood against people's labels."""
    workspace = request.workspace
    judges = request.panel.judges if request.panel and judged else []
    return {
        "checks_version": checks_version(workspace),
        "rubric": {
            name: {"question": dimension.question, "anchors": dimension.anchors}
            for name, dimension in workspace.config.rubric.items()
        },
        "rules": release_rules.as_stored_json(workspace),
        **({"commit": current_commit(workspace)} if request.tag else {}),
        "kappa_margin": MARGIN,
        "judges": [_qualification_json(JudgeQualification(workspace, judge)) for judge in judges],
    }


def save(request: GateRequest, decision_id: str, evidence: Evidence, floor_pairs: Mapping[str, Pairs]) -> None:
    # A baseline is not run when checks block first, and its prompt is still wanted for the diff.
    for trial in request.trials:
        prompts.remember(request.workspace, trial.system)
    save_pairs(request, decision_id, evidence, {"baseline": evidence.pairs, "floor": floor_pairs})


def save_pairs(request: GateRequest, decision_id: str, evidence: Evidence, compared: Comparisons) -> None:
    """The scores as they counted: after a panel has settled them, and without the items that were left out."""
    task_set = request.candidate.task_set
    ids = pl.Series("item_id", [item.item_id for item in task_set.items], pl.String)
    costs = [None] * len(ids) if evidence.stakes is None else evidence.stakes.tolist()
    frames = [
        pl.DataFrame(
            [
                ids,
                pl.Series("baseline_score", pairs.baseline.tolist(), pl.Float64),
                pl.Series("candidate_score", pairs.candidate.tolist(), pl.Float64),
                pl.Series("out_of_turn", _out_of_turn(evidence, pairs), pl.Boolean),
                pl.Series("mistake_cost", costs, pl.Float64, strict=False),
            ]
        )
        .filter(pl.Series(pairs.asked))
        .with_columns(decision_id=pl.lit(decision_id), against=pl.lit(against), dimension=pl.lit(name))
        for against, by_dimension in compared.items()
        for name, pairs in by_dimension.items()
    ]
    if frames:
        rows = pl.concat(frames).filter(~pl.col("item_id").is_in(list(task_set.sealed_ids)))
        request.workspace.store.create("pairs", decision_id, rows)


def _out_of_turn(evidence: Evidence, pairs: Pairs) -> list[bool]:
    if (queues := evidence.queues) is None:
        return [False] * len(evidence.items)
    places = queues.places_of(evidence.items)
    return [not in_turn for in_turn in Column(pairs, places, queues).in_turn()[places]]


def _qualification_json(qualification: JudgeQualification) -> dict[str, Any]:
    objections, dimensions = qualification.unqualified(), {}
    for name in qualification.evidence:
        report = as_json(qualification.report(name)) or {}
        dimensions[name] = {key: report.get(key) for key in _MEASURED} | {"objection": objections.get(name)}
    judge = qualification.judge
    families = sorted(judge_families(qualification.workspace, judge))
    return {"name": judge.name, "version": judge.version, "families": families, "dimensions": dimensions}
