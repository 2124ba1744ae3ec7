"""The release gate on the project as a git tag has it.

The tag's checks and systems may differ from those that the UI has loaded, so this job launches `release` anew on the
tag's own definitions.
"""

import dagster as dg
from pydantic import Field

from evalpipe.gate.run.gate_requests import ask
from evalpipe.gate.run.plan import Plan
from evalpipe.pipeline import runs, verdicts
from evalpipe.pipeline.launch import Launch
from evalpipe.releases.run import release_tags
from evalpipe.releases.run.tagged_project import project_at
from evalpipe.systems.run.fresh import started


class TagOptions(dg.Config):
    tag: str = Field(description="The git tag to gate. It must match release.tags.")


@dg.op
def gate_at_tag(context: dg.OpExecutionContext, config: TagOptions, launch: dg.ResourceParam[Launch]) -> None:
    with launch.step():
        tag = release_tags.named(launch.workspace, config.tag)
        try:
            with project_at(launch.workspace, tag) as workspace:
                request = ask(workspace, release_tags.settings_of(workspace).system, None, None, tag.name)
                with started(request.candidate, request.baseline):
                    answer = Plan(request).stored_result or runs.gate(request, launch.call_usage)
        except Exception:
            release_tags.record(launch.workspace, tag, "failed")
            raise
        release_tags.record(launch.workspace, tag, "gated")
    metadata = {"commit": tag.commit, **verdicts.decision_metadata(answer)}
    if answer.verdict != "promote":
        raise dg.Failure(verdicts.headline(answer), metadata, allow_retries=False)
    context.log.info(verdicts.headline(answer))
    context.add_output_metadata(metadata)


@dg.job(description="The release gate on the project as it is at a git tag. It succeeds only if the tag is promoted.")
def release_at_tag() -> None:
    gate_at_tag()


def config_for(tag: str) -> dict[str, object]:
    return {"ops": {"gate_at_tag": {"config": {"tag": tag}}}}
