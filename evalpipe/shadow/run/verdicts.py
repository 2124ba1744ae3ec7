"""The verdict on a look: the gate's own, at that look's level, with the failure rates as further dimensions."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, cast

import polars as pl

from evalpipe.checks.summary import rules_of
from evalpipe.gate.comparison import FALSE_ALARMS, MIN_PAIRS
from evalpipe.gate.decision import Decision, Reason
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rule import too_few_pairs
from evalpipe.gate.run import decisions, findings
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.version import rule_version
from evalpipe.identity import digest
from evalpipe.results import as_json
from evalpipe.shadow import looks, rates
from evalpipe.shadow.looks import TrafficSnapshot
from evalpipe.shadow.run.samples import Sample
from evalpipe.store.retirements import retired
from evalpipe.store.store import now, records
from evalpipe.systems.run import mirrored, outputs
from evalpipe.systems.run.trials import SHADOW_DECISIONS, Trial
from evalpipe.tasksets.strata import is_among
from evalpipe.wording import counted


@dataclass(frozen=True, kw_only=True)
class ShadowRequest(GateRequest):
    """Its trials are on a sample. There is no floor: that guards the frozen set's scores."""

    frozen_version: str
    now: TrafficSnapshot
    """The traffic may have moved on since the look."""
    another_is_due: bool

    @property
    def sample(self) -> Sample:
        return cast(Sample, self.candidate.task_set)

    @property
    def is_on_task_set(self) -> bool:
        return False

    @cached_property
    def trials(self) -> list[Trial]:
        return [self.baseline, self.candidate]

    @property
    def repeats(self) -> int:
        """Traffic has more inputs to give, and those tell more than repeats."""
        return 1

    def second_draws(self, other: Trial) -> list[Trial]:
        return []

    @property
    def left_out(self) -> set[str]:
        """An error is counted as an error, and is not also a missing score."""
        failed = {item_id for item_id, output in outputs.load(self.candidate).items() if not output.answered}
        return super().left_out | failed | self.sample.pending_ids

    @cached_property
    def screened(self) -> Evidence:
        return rates.as_one_look(super().screened, self.sample.look.alarm_share, self.sample.served)

    @cached_property
    def uncovered(self) -> list[Reason]:
        sample, slices = self.sample, self.sample.slices
        held = [slices[item.stratum] for item in sample.items if item.item_id not in sample.pending_ids]
        items = {name: sum(is_among(name, own) for own in held) for name in self.now.new_groups}
        settings = self.workspace.config.shadow
        return looks.uncovered(sample.look, self.now, items, settings, another_is_due=self.another_is_due)

    @cached_property
    def digest(self) -> str:
        return digest(super().digest, self.frozen_version, [reason.message for reason in self.uncovered])

    def answers(self) -> list[dict[str, Any]]:
        rows = self.workspace.store.read(SHADOW_DECISIONS, self.folder, where=pl.col("question") == self.digest)
        return records(SHADOW_DECISIONS, rows)


def run(request: ShadowRequest) -> dict[str, Any]:
    """Decide from what the store holds, and record."""
    found, items = findings.of(request), request.sample.items
    stored = outputs.load(request.baseline)
    served, own = [stored.get(item.item_id) for item in items], found.evidence.outputs
    successes = rates.successes(items, served, own)
    found = replace(found, evidence=_with_successes(request, found.evidence, successes))
    answer = decisions.answer_from(request, found)
    answer["task_set"] = request.frozen_version
    if found.evidence.pairs and not request.compares:
        answer["notes"].append("There is no rubric: quality was not compared.")
    answer["notes"] += mirrored.notes(request.candidate)
    look = request.sample.look
    if answer["verdict"] == "block" and not (look.alarm_share or findings.is_blocked(request)):
        answer = _withheld(answer)
    if answer["verdict"] == "block":
        # More traffic would not undo it.
        moot = [asdict(reason) for reason in request.uncovered]
        answer["reasons"] = [reason for reason in answer["reasons"] if reason not in moot]
    answer["shadow"] = {
        "look": look.number,
        "sample": request.sample.version,
        "level": round(FALSE_ALARMS * look.alarm_share, 9),
        "requests": look.reach.requests,
        "new_groups": list(look.reach.new_groups),
        "failure_rates": [asdict(rate) for rate in rates.failure_rates(items, successes)],
        "latency": [asdict(band) for band in rates.latency_by_size(items, served, own)],
    }
    _record(request, answer, settled=found.is_complete and None not in own)
    return answer


def _withheld(answer: dict[str, Any]) -> dict[str, Any]:
    """An interim look has no part of the false alarms, so what would block by a test is a doubt."""

    def doubted(rows: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
        return [row | {key: "within_noise"} if row[key] == "regression" else row for row in rows]

    note = (
        "A full look would block on this. An interim look only withholds the promote, so that false blocks stay rare."
    )
    changed = {"reasons": doubted(answer["reasons"], "kind"), "cells": doubted(answer["cells"], "status")}
    return answer | changed | {"verdict": "inconclusive", "notes": [note, *answer["notes"]]}


def too_early(request: GateRequest, requests: int, served_by_candidate: int) -> dict[str, Any]:
    """The answer before there is a sample, in the same shape. `request` is on the frozen set."""
    message = (
        f"{counted(requests, 'request')} came since the set was frozen, and a first look takes {MIN_PAIRS} with "
        "distinct inputs and sessions. Run this again when there are more logs."
    )
    if served_by_candidate:
        message += (
            f" Left out: {counted(served_by_candidate, 'request')} whose logged system is the candidate's name, "
            f"{request.candidate.system.name}. If an older version served them, give the candidate another name."
        )
    judge = request.judge
    return {
        **asdict(Decision("inconclusive", (Reason("missing", None, None, message),), (), (), {}, ())),
        "task_set": request.candidate.task_set.version,
        "candidate": as_json(request.candidate.system.described(judge.version if judge else None)),
        "baseline": as_json(request.baseline.system.described(judge.version if judge else None)),
        "rule_version": rule_version(),
        "staged": False,
        "repeats": 1,
        "retired": judge.retired if judge else {},
        "judge": judge and {"name": judge.name, "version": judge.version},
        "rules": as_json(rules_of(request.workspace, retired(request.workspace))),
        "shadow": {"look": 0, "sample": None, "level": None, "requests": 0}
        | {name: [] for name in ("new_groups", "failure_rates", "latency")},
        **dict.fromkeys(("items", "outputs", "judgments"), 0),
        **dict.fromkeys(("release", "predictions", "floor", "seal")),
        **{name: [] for name in ("checks", "contaminated", "older_adversarial_items")},
    }


def _with_successes(request: ShadowRequest, evidence: Evidence, successes: dict[str, Pairs]) -> Evidence:
    """Predictions are weighed by their stakes, which a failure does not have."""
    if findings.is_blocked(request):
        return evidence
    doubts = list(dict.fromkeys([*evidence.doubts, *request.screened.doubts, *request.uncovered]))
    further = successes if evidence.stakes is None else {}
    further = rates.with_a_failure(further)
    if bool(further) == bool(evidence.pairs):
        # Successes must not make up for a rubric that applies to too few, and checks alone must not promote on few.
        counted_on = replace(evidence, pairs=evidence.pairs or successes)
        doubts += too_few_pairs(counted_on, Groups(evidence.items, evidence.slices))
    return replace(evidence, pairs={**evidence.pairs, **further}, doubts=doubts)


def _record(request: ShadowRequest, answer: dict[str, Any], settled: bool) -> None:
    row = {
        "decision_id": digest(request.digest, answer),
        "decided_at": now(),
        "verdict": answer["verdict"],
        "candidate": request.candidate.system.name,
        "candidate_id": request.candidate.system.system_id,
        "set_version": request.frozen_version,
        "sample": request.sample.version,
        "question": request.digest,
        "settled": settled,
        "decision": answer,
    }
    if all(known["decision_id"] != row["decision_id"] for known in request.answers()):
        request.workspace.store.append(SHADOW_DECISIONS, [row], request.folder)
