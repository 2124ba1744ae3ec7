"""The partition's system side by side with the baseline, or with the system in the tag evalpipe/baseline."""

import dagster as dg

from evalpipe.pairwise.run import comparisons, results
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import grid
from evalpipe.pipeline.specs import Events, table_spec


@dg.multi_asset(specs=[table_spec(comparisons.TABLE, "evaluation", ["outputs"], grid)])
def pairwise_verdicts(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        contest = launch.contest(context)
        comparisons.run(contest, launch.call_usage)
        result = results.summary(comparisons.Matchups.stored(contest))
    rates = {f"win_rate/{cell.dimension}": cell.win_rate for cell in result.cells if cell.scope == "overall"}
    yield dg.MaterializeResult(metadata={"against": result.b.name, **rates})
