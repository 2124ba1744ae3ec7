import sys

import pytest

from evalpipe.systems.system import resolve_system
from evalpipe_tests.calling import project_with

FILES = {
    "reply.md": "Hello.",
    "README.md": "About the project.",
    "prompts/en.md": "Be kind.",
    "data/notes.txt": "Unrelated.",
    "settings.yaml": "prompt: reply.md",
    "helper.py": "print(open('reply.md').read())",
    "calls.txt": "...",
    "cache/1.json": "{}",
    "run.log": "Started.",
    ".env": "KEY=1",
    "secrets.json": "{}",
    "logs/first.jsonl": "{}",
    "labels/march.csv": "id",
    "store/items/notes.json": "{}",
    "verdict.md": "## PROMOTE: a against b",
}
EVERY_DATA_FILE = "reply.md README.md prompts/en.md data/notes.txt settings.yaml calls.txt cache/1.json"
HEADER = "import os, subprocess\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
RELEASED_ID = "31ae3062c0515e54"
"""Of the drafter's `good`, from the version that hashed no file but source."""


def files_that_count(folder, code, **system):
    """Those of FILES whose editing changes the system's id."""
    project = project_with(folder, FILES | code, logs="logs/*.jsonl", systems={"v1": {**system, "version": "1"}})
    counted = set()
    for name in [*FILES, "evalpipe.yaml"]:
        before = resolve_system(project, "v1").system_id
        with (folder / name).open("a") as file:
            file.write("\n# edited")
        if resolve_system(project, "v1").system_id != before:
            counted.add(name)
    return counted


@pytest.mark.parametrize(
    ("code", "counted"),
    [
        ("TEXT = (HERE / 'reply.md').read_text()", "reply.md"),
        ("def reply(item): return open(os.path.join(os.path.dirname(__file__), 'reply.md')).read()", "reply.md"),
        ("def reply(item): return (HERE / 'prompts' / f'{item.language}.md').read_text()", "prompts/en.md"),
        ("def reply(item): return open('prompts/%s.md' % item.language).read()", "prompts/en.md"),
        ("def reply(item): return os.listdir('prompts')", "prompts/en.md"),
        ("def reply(item): return open(os.environ['PROMPT_FILE']).read()", "reply.md"),
        ("def reply(item): return load('settings.yaml')", "settings.yaml reply.md"),
        ("def reply(item): return subprocess.check_output('cat reply.md', shell=True)", "reply.md"),
        ("def reply(item): return subprocess.check_output(['python', '-m', 'helper'])", "helper.py reply.md"),
        ("def reply(item): return importlib.import_module('helper')", "helper.py reply.md"),
        ("def save(text): open('reply.md', 'w').write(text)\ndef reply(item): return open('reply.md')", "reply.md"),
        ("def save(): open('calls.txt', 'w')\ndef reply(item): return load(HERE / 'calls.txt')", "calls.txt"),
        ("def reply(item): open('calls.txt')\nif __name__ == '__main__': open('calls.txt', 'w')", "calls.txt"),
        ("def save(key): open(f'cache/{key}.json', 'w')\ndef reply(item): os.listdir('cache')", "cache/1.json"),
        ("def save(): open('calls.txt', 'w')\ndef reply(item): return open('calls.txt'), save()", ""),
        ("LOG = Path('calls.txt')\ndef save(): LOG.write_text('')\ndef reply(item): return 'Hi'", ""),
        ("def reply(item): return next(HERE.glob('r*.md')).read_text()", "reply.md"),
        ("def reply(item): return [file.read_text() for file in HERE.iterdir()]", EVERY_DATA_FILE),
        ("def reply(item): return open(item['template']).read()", EVERY_DATA_FILE),
        ("def reply(item): return open('dm.ylper'[::-1]).read()", EVERY_DATA_FILE),
        ("def reply(item): return Image.open(item['scan']), open(0)", ""),
        ("def reply(item):\n 'See README.md'\n return item['data'] + item.get('prompts') + f'{item.id}s'", ""),
        ("LOG = HERE / 'calls.txt'\ndef reply(item): LOG.open('a').write(LOG.read_text())", ""),
        ("def reply(item): open(os.environ.get('CALLS', 'calls.txt'), mode='a')", ""),
        ("def note(path): open(path, 'a')\ndef reply(item): note('calls.txt')", ""),
        ("CACHE = HERE / 'cache'\ndef reply(item): (CACHE / f'{item.id}.json').write_text('')", ""),
        ("class Bot:\n def __init__(self): self.log = 'calls.txt'\n def note(self): open(self.log, 'a')", ""),
        ("SEEN = ['run.log', '.env', 'secrets.json', 'logs', 'labels', 'store', 'verdict.md', 'evalpipe.yaml']", ""),
    ],
)
def test_a_function_is_tested_with_the_files_that_it_reads_and_no_others(tmp_path, monkeypatch, code, counted):
    monkeypatch.setenv("PROMPT_FILE", str(tmp_path / "reply.md"))
    assert files_that_count(tmp_path, {"app.py": HEADER + code}, python="app:reply") == set(counted.split())


@pytest.mark.parametrize(
    ("command", "code", "counted"),
    [
        ("python helper.py", {}, "helper.py reply.md"),
        ("sh -c 'echo . >> calls.txt; cat reply.md'", {}, "reply.md"),
        ("draft --prompts prompts", {}, "prompts/en.md"),
        ("./draft", {"draft": '#!/bin/sh\nLOG=calls.txt\ndate >> "$LOG"\ncat "prompts/$1.md"'}, "prompts/en.md"),
        ("./draft", {"draft": "#!/bin/sh\npython -m helper"}, "helper.py reply.md"),
        ("./draft", {"draft": "\0ELFno such filereply.mdout of memory"}, "reply.md"),
        ("make -s", {"Makefile": "reply:\n\tcat reply.md"}, "reply.md"),
        (
            "node app.js",
            {
                "app.js": "const data = require('./words'); fs.appendFileSync(path.join(__dirname, 'calls.txt'), '.')",
                "words.js": "process.stdout.write(fs.readFileSync('reply.md'))",
            },
            "reply.md",
        ),
        ("./draft", {"draft": "#!/bin/sh\ncat $(ls | head -1)"}, EVERY_DATA_FILE),
        ("echo Hello", {}, ""),
    ],
)
def test_a_command_is_tested_with_the_files_that_it_reads_and_no_others(tmp_path, command, code, counted):
    assert files_that_count(tmp_path, code, command=command) == set(counted.split())


def test_code_that_reads_no_file_keeps_its_released_id(frozen_once):
    assert resolve_system(frozen_once.project, "good").system_id == RELEASED_ID


READER = """
from pathlib import Path
HERE = Path(__file__).parent
TEXT = (HERE / "reply.md").read_text()

def reply(item):
    with (HERE / "calls.txt").open("a") as calls:
        calls.write(".")
    return TEXT

if __name__ == "__main__":
    print(reply(None))
"""


@pytest.mark.parametrize(
    "system",
    [
        {"python": "reader:reply"},
        pytest.param({"command": [sys.executable, "reader.py"]}, marks=pytest.mark.outside),
    ],
)
def test_old_outputs_are_not_reused_once_a_file_that_the_system_reads_is_edited(frozen, system):
    frozen.write("reader.py", READER)
    frozen.write("reply.md", "good")
    frozen.configure(systems={"v2": {**system, "version": "1"}})
    assert frozen.json("gate", "v2")["calls"]["system"] == 70
    frozen.write("reply.md", "rude")
    assert frozen.json("gate", "v2", status=1)["calls"]["system"] == 70
    frozen.write("reply.md", "good")
    assert frozen.json("gate", "v2")["calls"]["system"] == 0


RULES = """
from pathlib import Path
WORD = (Path(__file__).parent / "word.txt").read_text()

def label(item, output, dimension):
    return "broken" if WORD in output else "held"

def avoids(item, output):
    return WORD not in output
"""


@pytest.mark.outside
@pytest.mark.parametrize(
    "sections",
    [{"judges": {"j1": {"python": "rules:label"}}}, {"checks": [{"python": "rules:avoids"}]}],
    ids=["judge", "check"],
)
def test_no_verdict_is_repeated_once_a_file_that_a_judge_or_a_check_reads_is_edited(frozen, sections):
    frozen.write("rules.py", RULES)
    frozen.write("word.txt", "nonsense")
    frozen.configure(**sections)
    assert frozen.json("gate", "also_good")["verdict"] == "promote"
    frozen.write("word.txt", "answer")
    assert frozen.json("gate", "also_good", status=1)["calls"]["system"] == 0
