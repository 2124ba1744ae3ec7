"""From people's labels to a qualified judge."""

import json
from dataclasses import asdict

import dagster as dg

from evalpipe.gate.run import decisions
from evalpipe.judging.run import agreement, qualification
from evalpipe.labelling.run import label_sheets
from evalpipe.labels.run import labelled_outputs
from evalpipe.labels.run.labels import human_labels
from evalpipe.pipeline.launch import JUDGE_TAG, ORDER_TAG, Launch, is_gate
from evalpipe.pipeline.specs import Events, contract_check, reported, table_spec
from evalpipe.store.contracts import counting_validated, enforce


@dg.multi_asset(name="label_sheets", specs=[table_spec("label_sheets", "judging", ["outputs", "scores"])])
def export_sheets(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        order = label_sheets.Order(**json.loads(context.run.tags.get(ORDER_TAG, "{}")))
        result = launch.results["label_sheets"] = label_sheets.run(launch.workspace, order)
    yield dg.MaterializeResult(metadata={"sheet": result.sheet, "outputs": result.outputs, **asdict(order)})


@dg.multi_asset(
    name="labels",
    specs=[table_spec("labels", "judging", ["items", "label_sheets"])],
    check_specs=[contract_check("labels")],
    can_subset=True,
)
def read_labels(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step(), counting_validated() as validated:
        labelled_outputs.keep(launch.workspace)
        # The suite takes seconds to start, which a gate with no new labels does not spend.
        if not (validated["labels"] or is_gate(context)) and len(stored := launch.workspace.store.read("labels")):
            enforce("labels", [stored])
        labels = human_labels(launch.workspace)
    result = dg.MaterializeResult[None](asset_key="labels", metadata={"dagster/row_count": len(labels)})
    yield from reported(context, [result], validated)


@dg.asset(name="agreement", deps=["labels"], group_name="judging")
def measure_agreement(launch: dg.ResourceParam[Launch]) -> dg.MaterializeResult[None]:
    """The raters' kappa on each dimension. It follows from the labels, so it is not stored."""
    with launch.step():
        dimensions = agreement.of_project(launch.workspace).dimensions
    return dg.MaterializeResult(metadata={name: found.people.kappa for name, found in dimensions.items()})


@dg.multi_asset(name="qualifications", specs=[table_spec("qualifications", "judging", ["agreement", "scores"])])
def qualify(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    """It comes after the scores, so that a failed check stops it too and their judgments are reused."""
    with launch.step():
        if is_gate(context):
            decisions.qualify(request := launch.request(context), launch.call_usage)
            standing = request.judge and qualification.JudgeQualification(launch.workspace, request.judge)
        else:
            standing = qualification.qualification_of(launch.workspace, context.run.tags.get(JUDGE_TAG))
            qualification.run(standing, standing.unmeasured(), launch.call_usage)
        reports = {name: standing.report(name) for name in standing.evidence} if standing else {}
    yield dg.MaterializeResult(metadata={name: bool(report and report.qualified) for name, report in reports.items()})
