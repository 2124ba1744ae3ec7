"""The release gate on the project as a git tag has it.

The tag's checks and systems may differ from those that the UI has loaded, so this job launches `release` anew on the
tag's own definitions.
"""

import dagster as dg

from evalpipe.gate.run.gate_requests import ask
from evalpipe.pipeline.cells import decision_metadata
from evalpipe.pipeline.launch import RELEASE_TAG, Launch
from evalpipe.releases.run import release_tags
from evalpipe.releases.run.tagged_project import project_at


@dg.op
def gate_at_tag(context: dg.OpExecutionContext, launch: dg.ResourceParam[Launch]) -> None:
    # `runs` builds the definitions that hold this job.
    from evalpipe.pipeline import runs

    with launch.step():
        tag = release_tags.named(launch.workspace, context.run.tags.get(RELEASE_TAG, ""))
        try:
            with project_at(launch.workspace, tag) as workspace:
                request = ask(workspace, release_tags.settings_of(workspace).system, None, None, tag.name)
                answer = request.settled() or runs.gate(request, launch.call_usage)
        except Exception:
            release_tags.record(launch.workspace, tag, "failed")
            raise
        release_tags.record(launch.workspace, tag, "gated")
    context.add_output_metadata({"commit": tag.commit, **decision_metadata(answer)})


@dg.job(
    description="The release gate on the project as it is at the git tag that the run's tag evalpipe/release names."
)
def release_at_tag() -> None:
    gate_at_tag()
