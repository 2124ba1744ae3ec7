"""Promotional text, which has no ground truth: a rubric that takes two tries, and clicks that come later."""

from pathlib import Path

from evalpipe.templates.copy.campaigns import generate_campaigns
from evalpipe.templates.template import Step, Template, Tour, files_in

_HERE = Path(__file__).parent


def build() -> Template:
    files = files_in(_HERE / "project") | generate_campaigns()
    before, _, rest = files["evalpipe.yaml"].partition("  atmosphere:")
    reworded = (_HERE / "atmosphere.yaml").read_text(encoding="utf-8")
    files["reworded/evalpipe.yaml"] = before + reworded + rest[rest.index("\nsystems:") :]
    introduction = (
        "This project writes a few lines to promote a restaurant's offer. No text is the right one, so it is judged by "
        "a rubric. Its traffic, clicks, system, judge and raters are made up: the logs are generated, the raters are "
        "simulated, and the system and the judge are plain functions in app/."
    )
    steps = [
        Step("Draw a task set from the logged briefs.", ["freeze"]),
        Step("Two simulated raters labelled some logged texts. Each has its own idea of atmosphere.", ["agreement"]),
        Step(
            "Reword atmosphere as something that one can count, and have the same texts labelled again.",
            ["agreement"],
            copied_in="reworded",
        ),
        Step("Now a judge can be qualified, which the gate sees to. v2 has more atmosphere.", ["gate", "v2"]),
        Step("v2 is served to half of the readers. Do they click more?", ["monitor"], copied_in="served"),
    ]
    return Template(files, Tour(introduction, steps))
