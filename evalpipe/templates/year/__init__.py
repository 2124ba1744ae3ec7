"""A year of monthly releases. The team does what the commands tell it: only a promoted version is ever served."""

import random
from functools import partial
from pathlib import Path

from evalpipe.templates.template import Narrator, Template, Tour, files_in
from evalpipe.templates.year.support_desk import YEAR, SupportDesk

_INTRODUCTION = (
    "A year at a shop's support desk, where agents send or rewrite drafted replies. It is all made up: the logs and "
    "outcomes are generated, the raters are simulated, and the versions and the judge are plain functions in app/. "
    "The commands are real, and each one's result is cut to a few lines."
)


def build(seed: int = 0) -> Template:
    return Template(files_in(Path(__file__).parent / "project"), Tour(_INTRODUCTION, story=partial(_year, seed=seed)))


def _year(folder: Path, narrator: Narrator, seed: int) -> None:
    shop = SupportDesk(folder, random.Random(seed))
    for chapter in (_winter, _spring, _summer, _autumn, _december):
        chapter(shop, narrator)


def _winter(shop: SupportDesk, narrator: Narrator) -> None:
    narrator.say("January. v1 serves, in three languages. The judge is to score two things: answers and warmth.")
    shop.serve_until(1, 22)
    shop.label()
    narrator.run("freeze")
    shop.serve_until(2)
    narrator.say("February. v2 answers more questions. It is tried on the frozen set, and then on the requests since.")
    if _gate(shop, narrator, "v2") and _passes(narrator, "shadow", "v2"):
        shop.release("v2")
    shop.serve_until(3)
    narrator.say("A release that passes serves half of the sessions for a month. Do agents send more of its replies?")
    narrator.run("monitor")


def _spring(shop: SupportDesk, narrator: Narrator) -> None:
    narrator.say("March to May. The team finds that stock courtesies raise warmth. The traffic stays as it was.")
    _monthly(shop, narrator, "v3", "v4", "v5")
    narrator.run("monitor")


def _summer(shop: SupportDesk, narrator: Narrator) -> None:
    narrator.say("June. From Monday the 9th, another article is on sale each week. The team looks on two Thursdays.")
    if _gate(shop, narrator, "v6"):
        shop.release("v6")
    for thursday in (12, 19):
        shop.serve_until(6, thursday)
        narrator.run("monitor")
    shop.serve_until(7)
    narrator.say("July to September. The sale is over. Both scores go on rising, but do agents care for both?")
    _monthly(shop, narrator, "v7", "v8", "v9")
    for gamed in [alarm["metric"] for alarm in narrator.run("monitor")["alarms"] if alarm["kind"] == "gaming"]:
        narrator.run("retire", gamed, "--reason", "Agents send no more replies for it")


def _autumn(shop: SupportDesk, narrator: Narrator) -> None:
    narrator.say("October and November. v10 drops the courtesies. On 10 November the shop opens in Brazil.")
    _monthly(shop, narrator, "v10", "v11")
    narrator.run("monitor")


def _december(shop: SupportDesk, narrator: Narrator) -> None:
    narrator.say("December. v12 is a smaller model, tuned on January's three languages.")
    if _passes(narrator, "gate", "v12") and not _passes(narrator, "shadow", "v12"):
        narrator.say("So v12 is not served. A rotation brings the set up to date, and the gate is asked again.")
        narrator.run("rotate")
        narrator.run("gate", "v12")


def _monthly(shop: SupportDesk, narrator: Narrator, *versions: str) -> None:
    for version in versions:
        if _gate(shop, narrator, version):
            shop.release(version)
        shop.serve_until(shop.today.month + 1)


def _gate(shop: SupportDesk, narrator: Narrator, version: str) -> bool:
    return _passes(narrator, "gate", version, "--release", f"{YEAR}.{shop.today.month:02}")


def _passes(narrator: Narrator, *arguments: str) -> bool:
    return bool(narrator.run(*arguments)["verdict"] == "promote")
