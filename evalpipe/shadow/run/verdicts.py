"""The verdict on a look: the gate's own, with the bets that span the looks and with failure rates as dimensions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from evalpipe.checks.summary import rules_of
from evalpipe.gate.applicability import applies_columns
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rule import too_few_pairs
from evalpipe.gate.run import predictions, provenance
from evalpipe.gate.run.assessment import Assessment
from evalpipe.gate.run.decisions import result_of
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.observations import Observations
from evalpipe.gate.version import rule_version
from evalpipe.identity import digest
from evalpipe.judging.judge import Judge
from evalpipe.labels.run import label_files
from evalpipe.results import as_json, from_json
from evalpipe.shadow import rates
from evalpipe.shadow.harm import Changes, changes_in
from evalpipe.shadow.parts import NEWEST, ungated
from evalpipe.shadow.result import LookSummary, ShadowResult
from evalpipe.shadow.run import samples
from evalpipe.shadow.run.samples import Held, Sample
from evalpipe.store.retirements import retired
from evalpipe.store.store import now, records
from evalpipe.systems.run import mirrored, outputs
from evalpipe.systems.run.trials import SHADOW_DECISIONS, Trial
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import outcomes
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.wording import counted


@dataclass
class LookComparison:
    """The candidate against the baseline on the last of its looks. It is the gate's `LiveTraffic`."""

    looks: Sequence[Sample]
    candidate: Trial
    baseline: Trial
    judge: Judge | None
    frozen_version: str
    unseen: Reason | None
    """Why the look does not speak for the present traffic, if that has moved on."""
    is_out_of_room: bool = False
    """Whether the cap on requests has refused a round."""

    def __post_init__(self) -> None:
        self.sample = self.looks[-1]
        self._series, self._had = samples.first_sampled(self.looks), samples.requests_in(self.looks)

    def request(self) -> GateRequest:
        """It has no floor, which guards the frozen set, and no repeats, since more inputs tell more."""
        return GateRequest(candidate=self.candidate, baseline=self.baseline, judge=self.judge, live_traffic=self)

    def resume(self) -> None:
        """Store under this look the items of its reserve that earlier looks have paid for."""
        self.sample.keep(set(self._series.sampled))
        self._take_mirrored(self.candidate)

    def admits(self, item_ids: set[str]) -> bool:
        items = [item for item in self.sample.reserve if item.item_id in item_ids]
        if not items:
            return True
        had = self._had.union(item.request_id or "" for item in items)
        if len(had) > max(len(self._had), self._max_requests):
            self.is_out_of_room = True
            return False
        self.sample.keep(item_ids)
        self._series, self._had = self._series.with_further(items), had
        self._take_mirrored(replace(self.candidate, task_set=self._holding(items)))
        return True

    def left_out(self, candidate: Trial) -> set[str]:
        """An error is counted as an error, and is not also a missing score."""
        failed = {item_id for item_id, output in outputs.load(candidate).items() if not output.answered}
        return failed | self.sample.pending_ids

    def before_judging(self, evidence: Evidence) -> Evidence:
        evidence = self._series.with_errors(evidence, self._failed_earlier, has_failed=self.sample.row["has_failed"])
        return replace(evidence, harm_test=self._p_values)

    def after_judging(self, evidence: Evidence) -> Evidence:
        """Add the rates of success as dimensions, unless predictions are weighed by stakes, which a failure lacks."""
        successes = rates.successes(
            evidence.items, _aligned(self.baseline, self._holding(evidence.items)), evidence.outputs
        )
        further = rates.with_a_failure(successes) if evidence.stakes is None else {}
        doubts = [*evidence.doubts, *self._uncovered()]
        if bool(further) == bool(evidence.pairs):
            # Successes must not make up for a rubric that applies to too few, and checks alone must not promote on few.
            counted_on = replace(evidence, pairs=evidence.pairs or successes)
            doubts += too_few_pairs(counted_on, Groups(evidence.items, evidence.slices))
        more = "Run this again as logs arrive."
        return replace(evidence, pairs={**evidence.pairs, **further}, doubts=doubts, for_more_pairs=more)

    def stored_result(self) -> ShadowResult | None:
        """The verdict that was reached on this very look with no evidence missing."""
        workspace = self.sample.workspace
        settled = records(SHADOW_DECISIONS, self._stored_rows(self._digest(self.request())).filter("settled"))
        if not settled or label_files.unread(workspace) or outcomes.unread(workspace):
            return None
        return from_json(ShadowResult, settled[0]["decision"])

    def decide(self, assessment: Assessment) -> ShadowResult:
        """Give the verdict and record it."""
        request, result, sample = assessment.request, result_of(assessment), self.sample
        no_rubric = ["There is no rubric: quality was not compared."] if result.cells and not request.compares else []
        notes = (*result.notes, *no_rubric, *mirrored.notes(request.candidate))
        result = replace(result, task_set=self.frozen_version, notes=notes)
        if result.verdict == "block":
            # More traffic would not undo it.
            result = replace(result, reasons=tuple(one for one in result.reasons if one not in self._uncovered()))
        served, answered = _aligned(self.baseline, sample), _aligned(self.candidate, sample)
        newest = sum(part.requests for part in sample.parts if NEWEST in part.slices)
        summary = LookSummary(
            look=sample.row["number"],
            sample=sample.version,
            requests=sample.about.requests,
            newest=newest if newest < sample.about.requests else 0,
            sampled=len(self._had),
            new_groups=tuple(sample.row["new_groups"]),
            failure_rates=tuple(rates.failure_rates(sample.items, rates.successes(sample.items, served, answered))),
            latency=tuple(rates.latency_by_size(sample.items, served, answered)),
        )
        self._record(assessment, shadow_result := ShadowResult(**vars(result), shadow=summary))
        return shadow_result

    @property
    def _max_requests(self) -> int:
        return self.sample.workspace.config.shadow.max_requests

    def _holding(self, items: Sequence[Item]) -> Held:
        return Held(self.sample.workspace, self.sample.about, row=self.sample.row, held=tuple(items))

    def _take_mirrored(self, trial: Trial) -> None:
        if from_mirror := mirrored.outputs_of(trial):
            outputs.save(trial.workspace, trial.system, from_mirror, frozenset())

    def _p_values(self, items: Sequence[Item], pairs: Mapping[str, Pairs]) -> dict[tuple[str, str | None], float]:
        return self._series.p_values(self._earlier, items, pairs)

    @cached_property
    def _on_earlier(self) -> GateRequest:
        """The same comparison on the items of the earlier looks. It is only read from the store."""
        held = self._holding(samples.items_in(self.looks[:-1]))
        candidate, baseline = (replace(trial, task_set=held) for trial in (self.candidate, self.baseline))
        return replace(self.request(), candidate=candidate, baseline=baseline)

    @cached_property
    def _failed_earlier(self) -> dict[str, bool]:
        return {item_id: not output.answered for item_id, output in outputs.load(self._on_earlier.candidate).items()}

    @cached_property
    def _earlier(self) -> Changes:
        request = self._on_earlier
        if not (items := (held := request.candidate.task_set).items):
            return {}
        pairs = rates.successes(items, _aligned(self.baseline, held), _aligned(self.candidate, held))
        if request.panel:
            stored = Observations.read(request, request.panel.first)
            judged = stored.with_batches(request.panel.settle(stored.batches)[0]).paired(request.left_out)["baseline"]
            pairs |= {**judged, **applies_columns(judged)}
        elif request.compares:
            candidate, baseline = predictions.predictors(request.trials, request.left_out)
            pairs |= candidate.against(baseline)
        return changes_in(items, pairs)

    def _uncovered(self) -> list[Reason]:
        """The traffic that the look does not speak for."""
        reasons = [self.unseen] if self.unseen else list(ungated(self.sample.row["new_groups"], self.sample.parts))
        if self.is_out_of_room:
            reasons.append(Reason("missing", None, None, no_room(self._max_requests, "the pairs that a verdict needs")))
        return reasons

    def _digest(self, request: GateRequest) -> str:
        return digest(request.digest, self.frozen_version, self.unseen and self.unseen.message)

    def _stored_rows(self, request_digest: str) -> pl.DataFrame:
        store, system_id = self.sample.workspace.store, self.candidate.system.system_id
        return store.read(SHADOW_DECISIONS, system_id, where=pl.col("question") == request_digest)

    def _record(self, assessment: Assessment, result: ShadowResult) -> None:
        request_digest, stored_result = self._digest(assessment.request), as_json(result)
        decision_id = digest(request_digest, stored_result)
        if decision_id in self._stored_rows(request_digest)["decision_id"]:
            return
        row = {
            "decision_id": decision_id,
            "decided_at": now(),
            "verdict": result.verdict,
            "candidate": result.candidate.name,
            "candidate_id": result.candidate.system_id,
            "set_version": self.frozen_version,
            "sample": self.sample.version,
            "question": request_digest,
            "settled": assessment.is_settled,
            "decision": stored_result,
            "grounds": provenance.as_stored_json(assessment.request, judged=bool(result.judgments)),
        }
        evidence = assessment.evidence
        provenance.save_pairs(assessment.request, decision_id, evidence, {"baseline": evidence.pairs})
        self.sample.workspace.store.append(SHADOW_DECISIONS, [row], result.candidate.system_id)


def _aligned(trial: Trial, task_set: TaskSet) -> rates.Outputs:
    stored = outputs.load(replace(trial, task_set=task_set))
    return [stored.get(item.item_id) for item in task_set.items]


def no_room(max_requests: int, what: str) -> str:
    return f"shadow.max_requests ({max_requests:,}) has no room for {what}. Raise it, or run `evalpipe rotate`."


def too_early(request: GateRequest, requests: int, served_by_candidate: int, *, has_room: bool) -> ShadowResult:
    """The verdict before there is a sample. `request` is on the frozen set."""
    message = (
        f"{counted(requests, 'request')} came since the set was frozen, and a first look takes {MIN_PAIRS} with "
        "distinct inputs. Run this again when there are more logs."
    )
    if not has_room:
        message = no_room(request.workspace.config.shadow.max_requests, "a first look")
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
