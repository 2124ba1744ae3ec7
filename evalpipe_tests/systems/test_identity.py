import subprocess
import sys

import pytest

from evalpipe.config import callables
from evalpipe.errors import EvalpipeError
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.system import ELEMENTS, resolve_system
from evalpipe_tests.calling import judge_in, project_with, system_in

FILES = {
    "app/drafts.py": "raise SystemExit('never imported')",
    "a.txt": "Be kind.",
    "b.txt": "Be brief.",
    "a.csv": "id,output\ni0,Hi\n",
    "b.csv": "id,output\ni0,Ho\n",
}
URL = "http://localhost:8000/a"
MODEL = {"model": "openai/a"}

# Each field, with two configurations that differ in it alone.
HASHED = {
    "max_tool_rounds": (MODEL, 3),
    "model": (MODEL, "openai/b"),
    "api_base": (MODEL, URL),
    "prompt": ({**MODEL, "prompt": "a.txt"}, "b.txt"),
    "decoding": (MODEL, {"seed": 1}),
    "python": ({"python": "app.drafts:a", "version": "1"}, "app.drafts:b"),
    "recorded": ({"recorded": "a.csv"}, "b.csv"),
    "version": ({"python": "app.drafts:a", "version": "1"}, "2"),
    "command": ({"command": "echo a", "version": "1"}, "echo b"),
    "http": ({"http": {"url": URL}, "version": "1"}, {"url": URL + "b"}),
    "tools": (MODEL, [{"type": "function"}]),
    "retrieval_snapshot": (MODEL, "march"),
    "post_processing": (MODEL, "app.drafts:a"),
}
NOT_HASHED = {
    "concurrency": (MODEL, 1),
    "requests_per_minute": (MODEL, 1),
    "timeout_s": (MODEL, 1),
    "retries": (MODEL, 1),
    "training_files": (MODEL, ["a.csv"]),
    "repeats": (MODEL, 3),
    "pairwise": (MODEL, True),
    "family": (MODEL, "claude"),
    "api_key_env": (MODEL, "OTHER"),
    "price": (MODEL, {"input": 1, "output": 1}),
}
HTTP_HASHED = {"url": URL + "b", "method": "PUT", "body": {"a": "b"}, "fields": {"output": "a"}}
HTTP_NOT_HASHED = {"headers": {"Authorization": "Bearer ${UNSET}"}}


def system_id(folder, files=None, **config):
    return resolve_system(system_in(folder, FILES | (files or {}), **config), "v1").system_id


def judge_version(folder, files=None, **config):
    return resolve_judge(judge_in(folder, FILES | (files or {}), **config), "j1", comparing=True).version


@pytest.mark.parametrize(("section", "identity"), [(callables.System, system_id), (callables.Judge, judge_version)])
def test_every_field_is_classed_as_hashed_or_not(tmp_path, section, identity):
    for field in section.model_fields:
        before, value = (HASHED | NOT_HASHED)[field]
        changed = identity(tmp_path, **before) != identity(tmp_path, **{**before, field: value})
        assert changed == (field in HASHED), field


@pytest.mark.parametrize("field", callables.Http.model_fields)
def test_every_http_field_is_classed_as_hashed_or_not(tmp_path, field):
    after = {"url": URL, field: (HTTP_HASHED | HTTP_NOT_HASHED)[field]}
    changed = system_id(tmp_path, http={"url": URL}, version="1") != system_id(tmp_path, http=after, version="1")
    assert changed == (field in HTTP_HASHED)


@pytest.mark.parametrize(
    ("config", "file"),
    [
        ({"python": "app.drafts:reply"}, "app/drafts.py"),
        ({"python": "app/drafts.py:reply"}, "app/drafts.py"),
        ({"command": "python app/drafts.py"}, "app/drafts.py"),
        ({"command": "python -m app.drafts"}, "app/drafts.py"),
        ({"command": "draft --prompt=a.txt"}, "a.txt"),
        ({**MODEL, "post_processing": "app.drafts:fix"}, "app/drafts.py"),
        ({**MODEL, "retrieval_snapshot": "a.txt"}, "a.txt"),
        ({**MODEL, "retrieval_snapshot": "app/"}, "app/pages/new.md"),
        ({"recorded": "a.csv"}, "a.csv"),
    ],
)
def test_an_id_follows_the_contents_of_files_and_not_their_folder(tmp_path, config, file):
    here = system_id(tmp_path / "here", version="1", **config)
    assert here == system_id(tmp_path / "there", version="1", **config)
    assert here != system_id(tmp_path / "here", {file: "edited"}, version="1", **config)


IMPORTING = {
    "app/__init__.py": "from .drafts import reply",
    "app/drafts.py": "import json\ndef reply(item):\n    from app.parts import words",
    "app/parts/words.py": "from .. import drafts\nfrom shared import WORDS",
    "shared.py": "WORDS = 1",
    "app/unused.py": "",
}


@pytest.mark.parametrize(
    ("identity", "config"),
    [
        (system_id, {"python": "app:reply"}),
        (system_id, {"command": "python app/drafts.py"}),
        (system_id, {"command": "python -m app.drafts"}),
        (system_id, {**MODEL, "post_processing": "app.drafts:reply"}),
        (judge_version, {"python": "app.drafts:reply"}),
    ],
)
def test_an_id_follows_the_code_that_is_imported_and_no_other(tmp_path, identity, config):
    def edited(file):
        return identity(tmp_path / file, IMPORTING | {file: IMPORTING[file] + "\n# edited"}, version="1", **config)

    before = identity(tmp_path / "before", IMPORTING, version="1", **config)
    assert [file for file in IMPORTING if edited(file) == before] == ["app/unused.py"]


def test_an_id_follows_a_package_that_lies_outside_the_project(tmp_path, monkeypatch):
    project_with(tmp_path, {"src/shop/__init__.py": "", "src/shop/drafts.py": "import shop.words"})
    monkeypatch.syspath_prepend(tmp_path / "src")
    before = system_id(tmp_path / "evals", python="shop.drafts:reply", version="1")
    (tmp_path / "src/shop/words.py").touch()
    assert before != system_id(tmp_path / "evals", python="shop.drafts:reply", version="1")


@pytest.mark.parametrize(
    ("identity", "key"), [(system_id, "version"), (system_id, "retrieval_snapshot"), (judge_version, "version")]
)
def test_a_version_that_could_never_change_is_refused(tmp_path, monkeypatch, identity, key):
    monkeypatch.setenv("CACHE_KEY", "abc")
    with pytest.raises(EvalpipeError, match=r"CACHE_KEY.*named like a secret"):
        identity(tmp_path, **MODEL, **{key: "${CACHE_KEY}"})


def test_an_id_holds_neither_the_name_nor_a_secret(tmp_path, monkeypatch):
    system = {"http": {"url": "${BASE}/draft?key=${DRAFT_KEY}"}, "version": "${SHA}"}
    project = project_with(tmp_path, systems={"a": system, "b": system})

    def resolved(name="a", **variables):
        for variable, value in {
            "BASE": "http://me:pw@localhost",
            "DRAFT_KEY": "9fK2mQ7xLp",
            "SHA": "abc",
            **variables,
        }.items():
            monkeypatch.setenv(variable, value)
        return resolve_system(project, name).system_id

    assert resolved() == resolved("b") == resolved(DRAFT_KEY="x4Tb81nWqe") == resolved(BASE="http://me:new@localhost")
    assert len({resolved(), resolved(SHA="abd"), resolved(BASE="http://localhost:81")}) == 3


def test_the_tuple_is_readable(tmp_path):
    project = system_in(tmp_path, FILES, **MODEL, prompt="a.txt", decoding={"temperature": 0})
    system = resolve_system(project, "v1")
    assert tuple(system.elements) == tuple(resolve_system(project, "logged").elements) == ELEMENTS
    assert (system.elements["model"], system.elements["decoding"]) == ("openai/a", '{"temperature": 0}')
    assert system.prompt_text == "Be kind."


def test_an_unknown_name_gets_a_suggestion(tmp_path):
    with pytest.raises(EvalpipeError, match="Did you mean v1"):
        resolve_system(system_in(tmp_path, **MODEL), "v11")


def test_resolving_imports_no_heavy_library(tmp_path):
    system_in(tmp_path, FILES, model="anthropic/a", prompt="a.txt", post_processing="app.drafts:fix")
    code = """
import pathlib, sys
import evalpipe.judging.judge
from evalpipe.store.workspace import open_workspace
from evalpipe.systems.system import resolve_system
resolve_system(open_workspace(pathlib.Path()), "v1")
assert not {"litellm", "aiohttp", "jinja2", "duckdb", "phonenumbers", "app"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
