"""A run on one cell of the grid. Its partition names the trial and the judge, and its config holds the rest."""

from dataclasses import dataclass, replace
from functools import cached_property

import dagster as dg
from pydantic import Field

from evalpipe.errors import EvalpipeError
from evalpipe.gate.run import seal
from evalpipe.gate.run.assessment import Assessment
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.judge import Judge
from evalpipe.pairwise.run.requests import PairwiseComparison
from evalpipe.pipeline.cells import UPSTREAM, Cell
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.liveness import BACKFILL_TAG
from evalpipe.pipeline.partitions import comparison_at, judge_at, trial_at
from evalpipe.systems.commits.finding import GIT
from evalpipe.systems.run.trials import Trial, baseline_of
from evalpipe.tasksets.run import task_sets


class GateOptions(dg.Config):
    baseline: str = Field(
        default="",
        description="The system to compare with, as NAME, NAME@SYSTEM_ID or git:REF. Empty is the usual baseline.",
    )
    release: str = Field(
        default="", description="The release's tag. The job `release` needs one, and no other job takes one."
    )
    staged: bool = Field(default=False, description="Judge in rounds, and stop as soon as the verdict is clear.")
    delta: float | None = Field(default=None, description="It stands in for gate.delta in this run.")
    delta_group: float | None = Field(default=None, description="It stands in for gate.delta_group in this run.")
    candidates: int = Field(
        default=1, description="How many candidates this one is chosen among. Each proof allows for them all."
    )


@dataclass
class GridRun:
    """The resource `gate`, which the steps of a run share. Use it only inside a step."""

    launch: Launch
    options: GateOptions
    assessment: Assessment | None = None
    """The step `reserve_scores` leaves it here, so that `decisions` need not apply the rule again."""

    @property
    def is_backfill(self) -> bool:
        """Whether the run belongs to one of Dagster's backfills, which call no system and make no decision."""
        return BACKFILL_TAG in self._context.run.tags

    @property
    def decides(self) -> bool:
        return self.selects("decisions") and not self.is_backfill

    def selects(self, asset: str) -> bool:
        return dg.AssetKey(asset) in (self._context.run.asset_selection or self._assets_of_the_job)

    @cached_property
    def trial(self) -> Trial:
        """In a release its items include the sealed ones, so the opening is recorded here, before any is read."""
        if self.release is not None:
            # The request is made first, since one that is refused must not spend an opening.
            seal.record_opening(self._request.candidate, self.release)
        return self._trial

    @cached_property
    def judge(self) -> Judge | None:
        return judge_at(self.launch.workspace, self._key("judge"))

    @property
    def request(self) -> GateRequest:
        if self.is_backfill:
            raise EvalpipeError("A backfill makes no decision. Select scores alone, or gate one partition at a time.")
        _ = self.trial
        return self._request

    @property
    def comparison(self) -> PairwiseComparison:
        return comparison_at(self.trial, self._baseline(), self._key("judge"))

    @property
    def cell(self) -> Cell:
        return Cell(self._context.multi_partition_key, self.trial)

    @cached_property
    def release(self) -> str | None:
        """The release's tag. Anyone can set any config and tick any asset, and neither opens the seal."""
        is_release_job = self._context.job_name == "release"
        if not (is_release_job or self.options.release):
            return None
        is_whole = self.decides and all(self.selects(asset) for asset in ("sealed_openings", *UPSTREAM))
        if not (is_release_job and is_whole and self.options.release):
            raise EvalpipeError(
                "The seal opens only for the whole `release` job, on one partition, with the release's tag in "
                "resources.gate.config.release. Launch that, or launch `gate` without a release."
            )
        return self.options.release

    @cached_property
    def _trial(self) -> Trial:
        workspace = self.launch.workspace.with_deltas(self.options.delta, self.options.delta_group)
        return self._limited(trial_at(workspace, self._key("trial"), unsealed=self.release is not None))

    @cached_property
    def _request(self) -> GateRequest:
        version, newest = self._trial.task_set.version, task_sets.versions(self.launch.workspace)[-1]
        if version not in (newest, self.launch.asked_on):
            raise EvalpipeError(
                f"A verdict is given only on the newest task set, {newest}, which may hold items that {version} lacks. "
                f"Choose the trial that ends in @{newest}."
            )
        if self.options.candidates < 1:
            raise EvalpipeError(f"resources.gate.config.candidates is {self.options.candidates}. Give 1 or more.")
        request = GateRequest.of(self._trial, self._baseline(), self.judge, self.release, staged=self.options.staged)
        return replace(request, proof_share=1 / self.options.candidates)

    def _baseline(self) -> Trial:
        named = self.options.baseline
        name, _, system_id = (named, "", "") if named.startswith(GIT) else named.partition("@")
        return self._limited(
            baseline_of(self._trial.task_set, name or None, self.release, system_id or None, self._trial.system)
        )

    def _limited(self, trial: Trial) -> Trial:
        return replace(trial, callable=False) if self.is_backfill else trial

    def _key(self, dimension: str) -> str:
        return str(self._context.multi_partition_key.keys_by_dimension[dimension])

    @property
    def _assets_of_the_job(self) -> set[dg.AssetKey]:
        return set(self._context.job_def.asset_layer.executable_asset_keys)

    @property
    def _context(self) -> dg.AssetExecutionContext:
        return dg.AssetExecutionContext.get()


@dg.resource(config_schema=GateOptions.to_config_schema().as_field(), required_resource_keys={"launch"})
def grid_run(context: dg.InitResourceContext) -> GridRun:
    """The choices of a gate, a release or a comparison."""
    return GridRun(context.resources.launch, GateOptions(**context.resource_config))
