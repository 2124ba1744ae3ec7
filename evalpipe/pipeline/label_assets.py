"""From people's labels to a qualified judge."""

import dagster as dg
from pydantic import Field

from evalpipe.gate.run import steps
from evalpipe.identity import digest
from evalpipe.judging.run import agreement, qualification, tuning
from evalpipe.labels.run import labelled_outputs
from evalpipe.labels.run.labels import human_labels
from evalpipe.pipeline.grid_runs import GridRun
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.specs import Events, contract_check, filled, reported, table_spec
from evalpipe.store.validation import counting_validated, enforce


class SheetOptions(dg.Config):
    raters: list[str] = Field(default=[], description="The people who each get a sheet.")
    systems: list[str] = Field(default=[], description="The systems whose outputs are to be labelled.")
    size: int | None = Field(default=None, description="The number of outputs on a sheet.")
    review: bool = Field(default=False, description="As `evalpipe labels export --review`.")
    on_page: bool = Field(default=False, description="Record the sheet for the labelling page, and write no file.")
    notes: bool = Field(default=False, description="As `evalpipe label --notes`.")


class QualifyOptions(dg.Config):
    judge: str = Field(
        default="", description="The judge to measure, outside a gate. Leave it empty for the gate's judge."
    )
    tune: bool = Field(default=False, description="Go on to improve that judge, as `evalpipe tune` does.")


@dg.multi_asset(name="label_sheets", specs=[table_spec("label_sheets", "judging", ["outputs", "scores"])])
def export_sheets(config: SheetOptions, launch: dg.ResourceParam[Launch]) -> Events:
    from evalpipe.labelling.run import label_sheets

    with launch.step():
        request = label_sheets.SheetRequest(**config.model_dump())
        result = launch.results["label_sheets"] = label_sheets.run(launch.workspace, request)
    metadata = {"sheet": result.sheet, "outputs": result.outputs, **config.model_dump()}
    yield filled(launch.workspace, "label_sheets", metadata)


@dg.multi_asset(
    name="labels",
    specs=[table_spec("labels", "judging", ["items", "label_sheets"])],
    check_specs=[contract_check("labels")],
    can_subset=True,
)
def read_labels(context: dg.AssetExecutionContext, gate: dg.ResourceParam[GridRun]) -> Events:
    launch = gate.launch
    with launch.step(), counting_validated(with_suite=launch.is_served) as validated:
        labelled_outputs.keep(launch.workspace)
        if not validated["labels"] and len(stored := launch.workspace.store.read("labels")):
            enforce("labels", stored)
        labels = human_labels(launch.workspace)
    result = filled(launch.workspace, "labels", {"dagster/row_count": len(labels)})
    yield from reported(context, [result], validated)


@dg.asset(name="agreement", deps=["labels"], group_name="judging")
def measure_agreement(launch: dg.ResourceParam[Launch]) -> dg.MaterializeResult[None]:
    """The raters' kappa on each dimension. It follows from the labels, so it is not stored."""
    with launch.step():
        dimensions = agreement.of_project(launch.workspace).dimensions
    kappas = {name: dimension.people.kappa for name, dimension in dimensions.items()}
    return dg.MaterializeResult(metadata=kappas, data_version=dg.DataVersion(digest(kappas)))


@dg.multi_asset(name="qualifications", specs=[table_spec("qualifications", "judging", ["agreement", "scores"])])
def qualify(config: QualifyOptions, gate: dg.ResourceParam[GridRun]) -> Events:
    """It comes after the scores, so that a failed check stops it too and their judgments are reused."""
    launch = gate.launch
    with launch.step():
        if gate.decides:
            steps.qualify(request := gate.request, launch.call_usage)
            measured = request.judge and qualification.JudgeQualification(launch.workspace, request.judge)
        else:
            measured = qualification.qualification_of(launch.workspace, config.judge or None)
            qualification.run(measured, measured.unmeasured(), launch.call_usage)
            if config.tune:
                launch.results["qualifications"] = tuning.run(measured, launch.call_usage)
        reports = {name: measured.report(name) for name in measured.evidence} if measured else {}
    qualified = {name: bool(report and report.qualified) for name, report in reports.items()}
    yield filled(launch.workspace, "qualifications", qualified)
