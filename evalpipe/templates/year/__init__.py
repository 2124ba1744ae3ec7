"""A year of monthly releases. The team does what the commands tell it: only a promoted version is ever served."""

import random
from functools import partial
from pathlib import Path

from evalpipe.templates.template import Narrator, Template, Tour, files_in
from evalpipe.templates.year.desk import YEAR, Desk

_INTRODUCTION = (
    "A year at a shop's support desk, where agents send or rewrite drafted replies. It is all made up: the logs and "
    "outcomes are generated, the raters are simulated, and the versions and the judge are plain functions in app/. "
    "The commands are real, and each one's result is cut to a few lines."
)


def build(seed: int = 0) -> Template:
    return Template(files_in(Path(__file__).parent / "project"), Tour(_INTRODUCTION, story=partial(_year, seed=seed)))


def _year(folder: Path, tell: Narrator, seed: int) -> None:
    desk = Desk(folder, random.Random(seed))
    for chapter in (_winter, _spring, _summer, _autumn, _december):
        chapter(desk, tell)


def _winter(desk: Desk, tell: Narrator) -> None:
    tell.say("January. v1 serves, in three languages. The judge is to score two things: answers and warmth.")
    desk.serve_until(1, 22)
    desk.label()
    tell.run("freeze")
    desk.serve_until(2)
    tell.say("February. v2 answers more questions. It is tried on the frozen set, and then on the requests since.")
    if _gate(desk, tell, "v2") and _passes(tell, "shadow", "v2"):
        desk.release("v2")
    desk.serve_until(3)
    tell.say("A release that passes serves half of the sessions for a month. Do agents send more of its replies?")
    tell.run("monitor")


def _spring(desk: Desk, tell: Narrator) -> None:
    tell.say("March to May. The team finds that stock courtesies raise warmth. The traffic stays as it was.")
    _monthly(desk, tell, "v3", "v4", "v5")
    tell.run("monitor")


def _summer(desk: Desk, tell: Narrator) -> None:
    tell.say("June. From Monday the 9th, another article is on sale each week. The team looks on two Thursdays.")
    if _gate(desk, tell, "v6"):
        desk.release("v6")
    for thursday in (12, 19):
        desk.serve_until(6, thursday)
        tell.run("monitor")
    desk.serve_until(7)
    tell.say("July to September. The sale is over. Both scores go on rising, but do agents care for both?")
    _monthly(desk, tell, "v7", "v8", "v9")
    for gamed in [one["metric"] for one in tell.run("monitor")["alarms"] if one["kind"] == "gaming"]:
        tell.run("retire", gamed, "--reason", "Agents send no more replies for it")


def _autumn(desk: Desk, tell: Narrator) -> None:
    tell.say("October and November. v10 drops the courtesies. On 10 November the shop opens in Brazil.")
    _monthly(desk, tell, "v10", "v11")
    tell.run("monitor")


def _december(desk: Desk, tell: Narrator) -> None:
    tell.say("December. v12 is a smaller model, tuned on January's three languages.")
    if _passes(tell, "gate", "v12") and not _passes(tell, "shadow", "v12"):
        tell.say("So v12 is not served. A rotation brings the set up to date, and the gate is asked again.")
        tell.run("rotate")
        tell.run("gate", "v12")


def _monthly(desk: Desk, tell: Narrator, *versions: str) -> None:
    for version in versions:
        if _gate(desk, tell, version):
            desk.release(version)
        desk.serve_until(desk.today.month + 1)


def _gate(desk: Desk, tell: Narrator, version: str) -> bool:
    return _passes(tell, "gate", version, "--release", f"{YEAR}.{desk.today.month:02}")


def _passes(tell: Narrator, *arguments: str) -> bool:
    return bool(tell.run(*arguments)["verdict"] == "promote")
