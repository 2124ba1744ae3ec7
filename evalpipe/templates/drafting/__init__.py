"""The default demo: a message drafter with six tones and ten languages."""

import json
from pathlib import Path

from evalpipe.templates.drafting.raters import SHEETS, fill_in_sheets, generate_labels
from evalpipe.templates.drafting.traffic import generate_log
from evalpipe.templates.raters import RATERS
from evalpipe.templates.template import Step, Template, Tour, files_in

_HERE = Path(__file__).parent
_FEATURE = "This project drafts a message from a short note, in six tones and ten languages."
_FREEZE = Step("Draw a task set from the logs, with pseudonyms for names, addresses and phone numbers.", ["freeze"])
_SCORE = Step("Score v1, the version in production.", ["score", "v1"])


def build(model: str | None, api_base: str | None) -> Template:
    files = files_in(_HERE / "project") | {"logs/requests.jsonl": generate_log()}
    if model:
        return _with_model(files, model, api_base)
    files["labels/simulated.csv"] = generate_labels(files["logs/requests.jsonl"])
    introduction = (
        f"{_FEATURE} Its traffic, system, judges and raters are made up: the logs are generated, the raters are "
        "simulated, and the system and the judges are plain functions in app/, so it needs no key and no network."
    )
    steps = [
        _FREEZE,
        _SCORE,
        Step(
            "Draw blind sheets of v1's drafts. Here two simulated raters fill them in.",
            ["labels", "export", "--system", "v1", "--size", "120", *(f"--rater={rater}" for rater in RATERS)],
            made=SHEETS,
            by_hand=fill_in_sheets,
        ),
        Step("They have labelled some logged drafts too. First, do they agree?", ["agreement"]),
        Step("The judge reader may decide a release only if it agrees with them about as well.", ["qualify", "reader"]),
        Step("A second judge, skimmer, is impressed by length. It should be turned down.", ["qualify", "skimmer"]),
        Step("With their labels, v1's score also comes corrected for the judge's bias.", ["score", "v1"]),
        Step("v2 slips less often. The gate judges until it has proven that no group is much worse.", ["gate", "v2"]),
        Step("v3 sometimes wraps its JSON in a code fence. A check should block it, with no judge.", ["gate", "v3"]),
        Step(
            "v4 has the best mean, but loses the tone in formal Japanese. The task set has too few such items to tell "
            "that from chance, so the gate takes more from the reserve.",
            ["gate", "v4"],
        ),
    ]
    return Template(files, Tour(introduction, steps))


def _with_model(files: dict[str, str], model: str, api_base: str | None) -> Template:
    files = {path: text for path, text in files.items() if not path.startswith("app/")}
    files |= files_in(_HERE / "with_model")
    endpoint = f"model: {json.dumps(model)}" + (f", api_base: {json.dumps(api_base)}" if api_base else "")
    shared = files["evalpipe.yaml"].partition("\nsystems:")[0]
    smaller = shared.replace("size: 400", "size: 60 ").replace("min_per_group: 20", "min_per_group: 3 ")
    smaller = smaller.replace("reserve: auto", "reserve: 60  ")
    files["evalpipe.yaml"] = smaller + "\n" + files.pop("systems.yaml").replace("model: MODEL", endpoint)
    introduction = (
        f"{_FEATURE} Its traffic is made up. The systems and the judge are {model}, on a small set, so the verdicts "
        "depend on that model and its provider may charge for the calls."
    )
    steps = [
        _FREEZE,
        _SCORE,
        Step("v2's prompt spells out the tone and the details to keep.", ["gate", "v2"]),
        Step("v3's prompt asks for a code fence, which the application cannot parse.", ["gate", "v3"]),
        Step("v4's prompt is v2's, with a rule that goes against the requested tone in Turkish.", ["gate", "v4"]),
    ]
    return Template(files, Tour(introduction, steps))
