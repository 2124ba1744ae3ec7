"""The generated workflow's own steps, each time in a fresh clone, with a model's key as the only secret."""

import re
import shutil

import pytest
import yaml

from evalpipe.releases.run.workflow import FILE
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.releases.test_workflow import bash
from evalpipe_tests.repositories import commit, git

pytestmark = pytest.mark.outside
KEY = "sk-the-only-secret"


class Runner:
    """It runs the steps that are scripts, and stands in for the checkout, the cache and the installed packages."""

    def __init__(self, origin, scratch):
        self.origin, self.scratch, self.runs = origin, scratch, 0

    def pull_request(self, base):
        """The name of the first step that fails, or None."""
        self.runs += 1
        clone, cache, failed = self.scratch / f"clone{self.runs}", self.scratch / "cache", None
        git(self.scratch, "clone", str(self.origin), str(clone))
        text = (clone / FILE).read_text()
        assert set(re.findall(r"secrets\.(\w+)", text)) <= {"MODEL_KEY"}
        workflow = yaml.safe_load(text)
        known = {"${{ secrets.MODEL_KEY }}": KEY, "${{ github.event.pull_request.base.sha }}": base}
        for step in workflow["jobs"]["gate"]["steps"]:
            if failed and not (failed == "Gate" and "always()" in step.get("if", "")):
                continue
            if "cache/restore" in step.get("uses", "") and cache.exists():
                (clone / step["with"]["path"]).parent.mkdir()
                shutil.copy(cache, clone / step["with"]["path"])
            elif "cache/save" in step.get("uses", ""):
                shutil.copy(clone / step["with"]["path"], cache)
                assert KEY.encode() not in cache.read_bytes()
            elif "run" in step and step["name"] not in ("Check the settings", "Install", "Comment on the pull request"):
                variables = workflow["env"] | {name: known[value] for name, value in step.get("env", {}).items()}
                ran = bash(step["run"], clone, **variables, RUNNER_TEMP=str(self.scratch))
                assert ran.returncode in (0, 1), ran.stdout + ran.stderr
                failed = failed or (step["name"] if ran.returncode else None)
        return failed

    @property
    def comment(self):
        return (self.scratch / "evalpipe/verdict.md").read_text()


def system_at(endpoint):
    return {"model": "openai/any", "api_base": endpoint.openai, "api_key_env": "MODEL_KEY", "prompt": "prompt.txt"}


def test_pull_requests_on_cases_get_the_right_verdicts_and_the_cache_saves_calls(folder, tmp_path_factory):
    def answer(request):
        return "no idea" if "Guess" in request.text else re.search(r"number (\d+)", request.text)[1]

    with Endpoint(answer) as endpoint:
        folder.write("cases.csv", "input,reference\n" + "".join(f"Say the number {n},{n}\n" for n in range(40)))
        folder.write("prompt.txt", "Answer.")
        folder.configure(
            cases={"path": "cases.csv"}, rubric={"correct": {"check": "equals"}}, systems={"app": system_at(endpoint)}
        )
        folder.json("init", "--ci", "github")
        base, runner = commit(folder.root), Runner(folder.root, tmp_path_factory.mktemp("runner"))
        for file, text, failed, calls, said in [
            ("README.md", "Hello.", None, 0, "is the same system"),
            ("prompt.txt", "Guess.", "Gate", 80, "## BLOCK"),
            ("prompt.txt", "Answer briefly.", None, 40, "## PROMOTE"),
        ]:
            before = len(endpoint.requests)
            folder.write(file, text)
            commit(folder.root)
            assert (runner.pull_request(base), len(endpoint.requests) - before) == (failed, calls)
            assert said in runner.comment
        assert endpoint.requests[0].headers["Authorization"] == f"Bearer {KEY}"


def test_a_committed_task_set_needs_no_key_and_a_failed_call_is_not_cached(frozen, tmp_path_factory):
    with Endpoint("good reply") as endpoint:
        frozen.write("prompt.txt", "Answer.")
        frozen.configure(systems={"app": system_at(endpoint)})
        frozen.json("init", "--ci", "github")
        git(frozen.root, "init")
        frozen.write(".git/info/exclude", "logs/\n")
        base, runner = commit(frozen.root), Runner(frozen.root, tmp_path_factory.mktemp("runner"))
        assert not re.search("sealed|traffic|evalpipe.key", git(frozen.root, "ls-files"))
        frozen.write("prompt.txt", "Answer briefly.")
        commit(frozen.root)
        endpoint.script = ""
        assert runner.pull_request(base) == "Gate"
        endpoint.script = "good reply"
        assert runner.pull_request(base) is None
    git(frozen.root, "add", "--force", "store/sealed")
    commit(frozen.root)
    assert runner.pull_request(base) == "Check that nothing sealed and no key is committed"
