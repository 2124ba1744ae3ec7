"""Steady traffic under all of `monitor`'s alarms at once, from files through the real steps. Run it for the figures.

A history is the desk of the template `year`, judged on its honest dimension alone, with seven weekly releases. Agents
like the last just as well as the one before, and `monitor` looks every other day for a fortnight.
"""

import random
import tempfile
from collections import Counter
from datetime import timedelta

from evalpipe.monitoring.run import monitor, request_metrics
from evalpipe.results import as_json
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.templates import write_template
from evalpipe.templates.year.support_desk import SupportDesk
from evalpipe.traffic.run import ingest
from evalpipe_tests.folders import Folder
from evalpipe_tests.releasing import release

LOOKS = 7


def history(folder, seed):
    """Each look's result."""
    write_template("year", folder.root)
    answers = folder.project.config.rubric["answers"]
    rubric = {"answers": {"question": answers.question, "anchors": answers.anchors}}
    folder.configure(rubric=rubric, gate={"require_qualified_judge": False})
    project, desk = folder.project, SupportDesk(folder.root, random.Random(seed))

    def serve(days):
        until = desk.today + timedelta(days)
        desk.serve_until(until.month, until.day)

    serve(14)
    ingest.run(project)
    draw_task_set(project, "v1")
    for version in (f"v{number}" for number in range(2, 9)):
        serve(7)
        assert release(project, version, version)["verdict"] == "promote"
        desk.release(version)
    for _ in range(LOOKS):
        serve(2)
        ingest.run(project)
        request_metrics.run(project)
        yield as_json(monitor.run(project))


if __name__ == "__main__":
    runs, fortnights, kinds = Counter(), Counter(), Counter()
    for number in range(15):
        with tempfile.TemporaryDirectory() as root:
            looks = list(history(Folder(root), number))
        runs.update(bool(one["alarms"]) for one in looks)
        fortnights[any(one["alarms"] for one in looks)] += 1
        kinds.update((key, said["kind"]) for one in looks for key in ("alarms", "warnings") for said in one[key])
        print(f"an alarm in {runs[True]} of {runs.total()} runs, and {fortnights[True]} of {number + 1} fortnights")
    print(dict(kinds))
