"""The partition's system side by side with the baseline."""

import dagster as dg

from evalpipe.identity import digest
from evalpipe.pipeline.grid_runs import GridRun
from evalpipe.pipeline.partitions import grid
from evalpipe.pipeline.specs import Events, table_spec


@dg.multi_asset(specs=[table_spec("pairwise_verdicts", "evaluation", ["outputs"], grid)])
def pairwise_verdicts(gate: dg.ResourceParam[GridRun]) -> Events:
    from evalpipe.pairwise.run import comparisons, results

    with gate.launch.step():
        comparison = gate.comparison
        comparisons.run(comparison, gate.launch.call_usage)
        result = results.summary(comparisons.Matchups.stored(comparison))
    rates = {f"win_rate/{cell.dimension}": cell.win_rate for cell in result.cells if cell.scope == "overall"}
    metadata = {"against": result.b.name, **rates}
    yield dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(digest(metadata)))
