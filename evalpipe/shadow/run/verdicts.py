"""The verdict on a look: the gate's own, at that look's level, with the failure rates as further dimensions."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from evalpipe.checks.summary import rules_of
from evalpipe.gate.comparison import FALSE_ALARMS, MIN_PAIRS
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.groups import Groups
from evalpipe.gate.result import GateResult
from evalpipe.gate.rule import too_few_pairs
from evalpipe.gate.run.assessment import Assessment, is_blocked
from evalpipe.gate.run.decisions import result_of
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.version import rule_version
from evalpipe.identity import digest
from evalpipe.judging.judge import Judge
from evalpipe.labels.run import label_files
from evalpipe.results import as_json, from_json
from evalpipe.shadow import looks, rates
from evalpipe.shadow.looks import TrafficSnapshot
from evalpipe.shadow.result import LookSummary, ShadowResult
from evalpipe.shadow.run.samples import Sample
from evalpipe.store.retirements import retired
from evalpipe.store.store import now, records
from evalpipe.systems.run import mirrored, outputs
from evalpipe.systems.run.trials import SHADOW_DECISIONS, Trial
from evalpipe.tasksets.run import outcomes
from evalpipe.tasksets.strata import is_among
from evalpipe.wording import counted


@dataclass(frozen=True)
class LookComparison:
    """The candidate against the baseline on one look's sample. It is the gate's `LiveTraffic`."""

    sample: Sample
    candidate: Trial
    baseline: Trial
    judge: Judge | None
    frozen_version: str
    traffic_now: TrafficSnapshot
    """The traffic may have moved on since the look."""
    another_is_due: bool

    def request(self) -> GateRequest:
        """It has no floor, which guards the frozen set, and no repeats, since more inputs tell more."""
        return GateRequest(candidate=self.candidate, baseline=self.baseline, judge=self.judge, live_traffic=self)

    def admits(self, item_ids: set[str]) -> bool:
        return False

    def left_out(self, candidate: Trial) -> set[str]:
        """An error is counted as an error, and is not also a missing score."""
        failed = {item_id for item_id, output in outputs.load(self.candidate).items() if not output.answered}
        return failed | self.sample.pending_ids

    def before_judging(self, evidence: Evidence) -> Evidence:
        return rates.as_one_look(evidence, self.sample.look.alarm_share, self.sample.served)

    def after_judging(self, evidence: Evidence) -> Evidence:
        """Add the rates of success as dimensions, unless predictions are weighed by stakes, which a failure lacks."""
        successes = rates.successes(self.sample.items, self._served(), evidence.outputs)
        further = rates.with_a_failure(successes) if evidence.stakes is None else {}
        doubts = [*evidence.doubts, *self._uncovered]
        if bool(further) == bool(evidence.pairs):
            # Successes must not make up for a rubric that applies to too few, and checks alone must not promote on few.
            counted_on = replace(evidence, pairs=evidence.pairs or successes)
            doubts += too_few_pairs(counted_on, Groups(evidence.items, evidence.slices))
        return replace(evidence, pairs={**evidence.pairs, **further}, doubts=doubts)

    def stored_result(self) -> ShadowResult | None:
        """The verdict that was reached on this very look with no evidence missing."""
        workspace = self.sample.workspace
        settled = records(SHADOW_DECISIONS, self._stored_rows(self._digest(self.request())).filter("settled"))
        if not settled or label_files.unread(workspace) or outcomes.unread(workspace):
            return None
        return from_json(ShadowResult, settled[0]["decision"])

    def decide(self, assessment: Assessment) -> ShadowResult:
        """Give the verdict and record it."""
        request, result, look = assessment.request, result_of(assessment), self.sample.look
        no_rubric = ["There is no rubric: quality was not compared."] if result.cells and not request.compares else []
        result = replace(
            result, task_set=self.frozen_version, notes=(*result.notes, *no_rubric, *mirrored.notes(self.candidate))
        )
        if result.verdict == "block" and not (look.alarm_share or is_blocked(request)):
            result = _withheld(result)
        if result.verdict == "block":
            # More traffic would not undo it.
            result = replace(
                result, reasons=tuple(reason for reason in result.reasons if reason not in self._uncovered)
            )
        items, served, answered = self.sample.items, self._served(), assessment.evidence.outputs
        summary = LookSummary(
            look=look.number,
            sample=self.sample.version,
            level=round(FALSE_ALARMS * look.alarm_share, 9),
            requests=look.snapshot.requests,
            new_groups=tuple(look.snapshot.new_groups),
            failure_rates=tuple(rates.failure_rates(items, rates.successes(items, served, answered))),
            latency=tuple(rates.latency_by_size(items, served, answered)),
        )
        self._record(assessment, shadow_result := ShadowResult(**vars(result), shadow=summary))
        return shadow_result

    def _served(self) -> rates.Outputs:
        stored = outputs.load(self.baseline)
        return [stored.get(item.item_id) for item in self.sample.items]

    @cached_property
    def _uncovered(self) -> list[Reason]:
        sample = self.sample
        held = [sample.slices[item.stratum] for item in sample.items if item.item_id not in sample.pending_ids]
        items = {name: sum(is_among(name, slices) for slices in held) for name in self.traffic_now.new_groups}
        settings = sample.workspace.config.shadow
        return looks.uncovered(sample.look, self.traffic_now, items, settings, another_is_due=self.another_is_due)

    def _digest(self, request: GateRequest) -> str:
        return digest(request.digest, self.frozen_version, [reason.message for reason in self._uncovered])

    def _stored_rows(self, request_digest: str) -> pl.DataFrame:
        store, system_id = self.sample.workspace.store, self.candidate.system.system_id
        return store.read(SHADOW_DECISIONS, system_id, where=pl.col("question") == request_digest)

    def _record(self, assessment: Assessment, result: ShadowResult) -> None:
        request_digest, stored_result = self._digest(assessment.request), as_json(result)
        row = {
            "decision_id": digest(request_digest, stored_result),
            "decided_at": now(),
            "verdict": result.verdict,
            "candidate": result.candidate.name,
            "candidate_id": result.candidate.system_id,
            "set_version": self.frozen_version,
            "sample": self.sample.version,
            "question": request_digest,
            "settled": assessment.is_settled,
            "decision": stored_result,
        }
        if row["decision_id"] not in self._stored_rows(request_digest)["decision_id"]:
            self.sample.workspace.store.append(SHADOW_DECISIONS, [row], result.candidate.system_id)


def _withheld(result: GateResult) -> GateResult:
    """An interim look has no part of the false alarms, so what would block by a test is a doubt."""
    note = (
        "A full look would block on this. An interim look only withholds the promote, so that false blocks stay rare."
    )
    return replace(
        result,
        verdict="inconclusive",
        reasons=tuple(
            replace(reason, kind="within_noise") if reason.kind == "regression" else reason for reason in result.reasons
        ),
        cells=tuple(
            replace(cell, status="within_noise") if cell.status == "regression" else cell for cell in result.cells
        ),
        notes=(note, *result.notes),
    )


def too_early(request: GateRequest, requests: int, served_by_candidate: int) -> ShadowResult:
    """The verdict before there is a sample. `request` is on the frozen set."""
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
    return ShadowResult(
        verdict="inconclusive",
        reasons=(Reason("missing", None, None, message),),
        task_set=request.candidate.task_set.version,
        rule_version=rule_version(),
        candidate=request.candidate.system.described(judge.version if judge else None),
        baseline=request.baseline.system.described(judge.version if judge else None),
        judge=judge.described if judge else None,
        would_decide={},
        retired=judge.retired if judge else {},
        rules=rules_of(request.workspace, retired(request.workspace)),
        shadow=LookSummary(),
    )
