"""Small projects for the tests of calls, systems and judges."""

import json
import textwrap

from evalpipe.calls.usage import CallUsage
from evalpipe.judging.case import Case
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.judgments import judge_cases
from evalpipe.store.workspace import open_workspace
from evalpipe.systems.running import run_system
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

TONE = {"question": "Is the tone kept?", "anchors": {"broken": "It is rude.", "slips": "It wavers.", "held": "Kept."}}
PRICE = {"input": 1000, "output": 10_000}
COST = 0.2
"""Of one of the endpoint's usual replies, at PRICE."""


def project_with(folder, files=None, **config):
    for name, text in {"evalpipe.yaml": json.dumps(config), **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return open_workspace(folder)


def system_in(folder, files=None, **system):
    return project_with(folder, files, systems={"v1": system})


def judge_in(folder, files=None, rubric=None, **judge):
    return project_with(folder, files, rubric=rubric or {"tone": TONE}, judges={"j1": judge})


def model_at(endpoint, **more):
    return {"model": "openai/local", "api_base": endpoint.openai, "price": PRICE, **more}


def items(count):
    return [Item(f"i{number}", f"question {number}") for number in range(count)]


def run(project, chosen=None, call_usage=None, **more):
    """The outputs of the system v1, in order."""
    system = resolve_system(project, "v1")
    return list(run_system(project, system, chosen or items(1), call_usage or CallUsage(), **more).values())


def cases(count, text="An answer.", dimension="tone"):
    return [Case(item, Output(text), dimension, "v1") for item in items(count)]


def judge(project, chosen=None, call_usage=None):
    return judge_cases(project, resolve_judge(project, None), chosen or cases(1), call_usage or CallUsage())


def local_bytes(project):
    return b"".join(file.read_bytes() for file in project.local.iterdir())
