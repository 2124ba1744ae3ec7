"""A setting that code takes from the environment is part of an id, and a credential is not."""

import os

import pytest

from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.system import resolve_system
from evalpipe_tests.calling import judge_in, system_in

PYTHON = {"python": "app:reply"}
SETTINGS_CLASS = "class Mine(BaseSettings):\n model_config = dict(env_prefix='reply_')\n mode: str"


def changes_id(project, monkeypatch, name, first, second):
    ids = set()
    for value in (first, second):
        monkeypatch.setenv(name, value)
        ids.add(resolve_system(project, "v1").system_id)
    return len(ids) == 2


@pytest.mark.parametrize(
    ("system", "files", "counts"),
    [
        (PYTHON, {"app.py": "def reply(item): return os.environ.get('REPLY_MODE')"}, True),
        (PYTHON, {"app.py": "def setting(name): return os.getenv(name)\nMODE = setting('REPLY_MODE')"}, True),
        (PYTHON, {"app.py": "import conf", "conf.py": "def get(name): return os.environ[f'REPLY_{name}']"}, True),
        (PYTHON, {"app.py": SETTINGS_CLASS}, True),
        ({"command": "sh app.sh"}, {"app.sh": 'REPLY_MODE=${REPLY_MODE:-full}; echo "$REPLY_MODE"'}, True),
        ({"command": "node app.js"}, {"app.js": "console.log(process.env.REPLY_MODE)"}, True),
        ({"command": "node app.js"}, {"app.js": "const { REPLY_MODE } = process.env"}, True),
        (PYTHON, {"app.py": "def reply(item): return 'REPLY_MODE'"}, False),
        (PYTHON, {"app.py": "def reply(item): return os.environ['OTHER']"}, False),
        (PYTHON, {"app.py": "def reply(item): open(os.environ['REPLY_MODE'], 'a')"}, False),
    ],
)
def test_a_variable_counts_if_the_code_reads_it(tmp_path, monkeypatch, system, files, counts):
    project = system_in(tmp_path, files, **system, version="1")
    assert changes_id(project, monkeypatch, "REPLY_MODE", "full", "cheap") == counts


@pytest.mark.parametrize(
    ("name", "first", "second", "counts"),
    [
        ("PROMPT_KEY", "a", "b", True),
        ("PROMPT_KEY", "refunds-2026-05-v2", "refunds-2026-05-v3", True),
        ("MAX_TOKENS", "100", "200", True),
        ("MODEL", "ft:mini:9fK2mQ7xLp", "ft:mini:x4Tb81nWqe", True),
        ("INDEX_URL", "pg://me:old@a", "pg://me:old@b", True),
        ("INDEX_URL", "pg://me:old@a", "pg://me:new@a", False),
        ("SHOP_KEY", "9fK2mQ7xLp", "x4Tb81nWqe", False),
        ("AWS_ACCESS_KEY_ID", "AKIA4QX7EXAMPLE2B7Z", "AKIA9RT3EXAMPLE5C1Y", False),
        ("SHOP_API_KEY", "old", "new", False),
        ("DB_PASSWORD", "old", "new", False),
        ("TMPDIR", "/tmp/a", "/tmp/b", False),
    ],
)
def test_a_setting_is_told_from_a_credential(tmp_path, monkeypatch, name, first, second, counts):
    project = system_in(tmp_path, {"app.py": f"VALUE = os.environ['{name}']"}, **PYTHON, version="1")
    assert changes_id(project, monkeypatch, name, first, second) == counts


@pytest.mark.parametrize(
    "system",
    [
        {"command": "draft ${PROMPT_KEY}"},
        {"http": {"url": "http://localhost/${PROMPT_KEY}"}},
        {"http": {"url": "http://localhost", "body": {"prompt": "${PROMPT_KEY}"}}},
        {"http": {"url": "http://localhost", "headers": {"X-Prompt": "${PROMPT_KEY}"}}},
        {"model": "openai/a", "decoding": {"extra_headers": {"X-Prompt": "${PROMPT_KEY}"}}},
    ],
)
def test_a_configured_variable_that_is_named_like_a_key_counts_by_its_value(tmp_path, monkeypatch, system):
    project = system_in(tmp_path, **system, version="1")
    assert changes_id(project, monkeypatch, "PROMPT_KEY", "a", "brief")
    assert "brief" not in str(resolve_system(project, "v1"))
    assert not changes_id(project, monkeypatch, "PROMPT_KEY", "9fK2mQ7xLp", "x4Tb81nWqe")


def test_a_judge_that_reads_a_variable_has_another_version_once_it_is_set(tmp_path, monkeypatch):
    project = judge_in(tmp_path, {"app.py": "STUB = os.environ.get('JUDGE_STUB')"}, python="app:label")
    before = resolve_judge(project, None).version
    monkeypatch.setenv("JUDGE_STUB", "1")
    assert resolve_judge(project, None).version != before


@pytest.mark.parametrize(
    ("system", "files"),
    [
        (PYTHON, {"app.py": "def reply(item): return open('.env').read()"}),
        (PYTHON, {"app.py": "from dotenv import load_dotenv"}),
        ({"command": "sh app.sh"}, {"app.sh": ". ./.env; draft"}),
    ],
)
def test_a_dotenv_file_counts_by_its_settings(tmp_path, system, files):
    def system_id(dotenv):
        return resolve_system(system_in(tmp_path, files | {".env": dotenv}, **system, version="1"), "v1").system_id

    assert system_id("") == system_id("SHOP_API_KEY=old")
    assert system_id("MODE=a\nSHOP_API_KEY=old") == system_id("# Rotated.\nSHOP_API_KEY=new\nexport MODE='a'")
    assert system_id("MODE=a") != system_id("MODE=b")


LOADER = """
import os
from dotenv import load_dotenv

load_dotenv()
os.environ.setdefault("REPLY_ENDING", "reply")

def reply(item):
    return f"{os.environ['REPLY_WORD']} {os.environ['REPLY_ENDING']}"
"""


@pytest.mark.outside
def test_old_outputs_are_not_reused_once_a_setting_changes_and_loading_it_changes_no_id(frozen, monkeypatch):
    for name in ("REPLY_WORD", "REPLY_ENDING"):
        # This has the variables that the system sets removed after the test.
        monkeypatch.setitem(os.environ, name, "")
        monkeypatch.delenv(name)
    # Where the main module has no file, as in a test worker, python-dotenv searches from the working folder.
    monkeypatch.chdir(frozen.root)
    frozen.write("loader.py", LOADER)
    frozen.write(".env", "REPLY_WORD=good")
    frozen.configure(systems={"v2": {"python": "loader:reply", "version": "1"}})
    assert [frozen.json("gate", "v2")["calls"]["system"] for _ in range(2)] == [70, 0]
    frozen.write(".env", "REPLY_WORD=rude")
    assert frozen.json("gate", "v2", status=1)["calls"]["system"] == 70
    monkeypatch.setenv("REPLY_WORD", "good")
    assert frozen.json("gate", "v2")["calls"]["system"] == 70
