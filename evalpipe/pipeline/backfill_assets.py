"""The past verdicts that a new judge would change."""

from dataclasses import replace

import dagster as dg

from evalpipe.identity import digest
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import judge_at, judge_versions
from evalpipe.privacy.quoted_examples import without_quote
from evalpipe.releases.run.backfill import Backfill, judge_named
from evalpipe.report.backfill import backfill_markdown
from evalpipe.results import as_json


@dg.asset(deps=["scores", "decisions"], group_name="release", partitions_def=judge_versions)
def changed_verdicts(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> dg.MaterializeResult[None]:
    """The past verdicts that this judge would change. It follows from the scores, so it is not stored."""
    with launch.step():
        judge = judge_at(launch.workspace, context.partition_key) or judge_named(
            launch.workspace, context.partition_key
        )
        result = launch.results["changed_verdicts"] = Backfill(launch.workspace, judge).summary()
    verdicts = [replace(verdict, why=verdict.why and without_quote(verdict.why)) for verdict in result.verdicts]
    report = dg.MetadataValue.md(backfill_markdown(replace(result, verdicts=verdicts)))
    return dg.MaterializeResult(
        metadata={"changed": result.changed, "verdicts": len(result.verdicts), "report": report},
        data_version=dg.DataVersion(digest(as_json(verdicts))),
    )
