"""Whether a judge's scores may decide a release."""

from evalpipe.config.project import Project
from evalpipe.judging.judge import Judge


def unqualified(project: Project, judge: Judge) -> dict[str, str]:
    """By dimension, why the judge is not qualified for it. A computed dimension needs no qualification."""
    why = f"{judge.name} has no people's labels to meet. Set gate.require_qualified_judge: false to do without."
    return {name: why for name in project.config.rubric if name not in judge.computed}
