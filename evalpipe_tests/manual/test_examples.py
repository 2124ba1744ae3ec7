"""What the pages show is held to the product. Other tests run python.md, ci.md, the tutorial and the transcripts."""

import re
import shlex
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest
import typer
import yaml
from typer._click.exceptions import BadOptionUsage, MissingParameter

from evalpipe.checks.kinds import KINDS
from evalpipe.cli import app
from evalpipe.config.project import Config
from evalpipe.pipeline.grid_runs import GateOptions
from evalpipe.systems.replay import Replay
from evalpipe.systems.view import view_of, with_tools
from evalpipe.tasksets.item import Item
from evalpipe_tests.documents import DOCS, PAGES, ROOT, blocks, examples, tokens
from evalpipe_tests.references.configuration import section_in
from evalpipe_tests.references.markdown import anchor

CLI = typer.main.get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def typed(page):
    return [line.removeprefix("$ ") for block in blocks(page, "sh", "console") for line in block.content.splitlines()]


def arguments_in(lines):
    found = (re.match(r"(?:\w+=\S+ )*(?:evalpipe|python3 run\.py(?! test| install)) (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def parse(arguments):
    """As the command line does, short of running anything."""
    command, context = CLI, None
    while hasattr(command, "commands") and arguments and arguments[0] in command.commands:
        context = typer.Context(command, parent=context)
        command, arguments = command.commands[arguments[0]], arguments[1:]
    assert command is not CLI or arguments == ["--version"], f"{arguments[0]} is no command"
    if command is not CLI:
        command.make_context(command.name, list(arguments), parent=context)


@each_page
def test_every_command_line_parses(page):
    for arguments in arguments_in(typed(page)):
        parse(arguments)
    without_our_name = [span for span in spans(page) if span.split()[0] in CLI.commands and " --" in span]
    for arguments in arguments_in([*spans(page), *(f"evalpipe {span}" for span in without_our_name)]):
        # A sentence may name a command or an option without what it takes.
        with suppress(MissingParameter, BadOptionUsage):
            parse(arguments)


@pytest.mark.parametrize("line", ["gat v2", "gate v2 --relase v1", "gate", "labels export --size none", "freeze now"])
def test_a_wrong_command_line_does_not(line):
    with pytest.raises((AssertionError, typer.TyperException)):
        parse(line.split())


@each_page
def test_every_yaml_block_is_a_valid_configuration(page, folder):
    for block in blocks(page, "yaml"):
        if run_config := yaml.safe_load(block.content).get("resources"):
            assert run_config["gate"]["config"].keys() <= GateOptions.model_fields.keys()
        else:
            folder.write("evalpipe.yaml", block.content)
            assert folder.project.config.model_fields_set


@each_page
def test_every_key_that_is_named_exists(page):
    for span in spans(page):
        if (named := re.match(r"\w+(\.\w+)+(?=$|: )", span)) and not span.endswith((".md", ".csv")):
            section, *path = [Config, *named[0].split(".")]
            while section and path and (section is not Config or path[0] in Config.model_fields):
                key = path.pop(0)
                if key != "NAME":
                    assert key in section.model_fields, span
                    section = key in section.model_fields and section_in(section.model_fields[key].annotation)


@each_page
def test_every_link_and_anchor_resolves(page):
    links = [
        token.attrs.get("href") or token.attrs["src"] for token in tokens(page) if token.type in ("link_open", "image")
    ]
    for link in (urlsplit(link) for link in links if "://" not in link):
        target = (page.parent / link.path).resolve() if link.path else page
        assert target.exists(), link.geturl()
        if link.fragment:
            within = tokens(target)
            headings = [within[at + 1].content for at, token in enumerate(within) if token.type == "heading_open"]
            assert unquote(link.fragment) in map(anchor, headings), link.geturl()


@each_page
def test_every_file_and_module_of_ours_that_is_named_exists(page):
    for text in [*spans(page), *typed(page)]:
        for module, names in re.findall(r"-m (evalpipe_tests[\w.]*)((?: [a-z_]+)*)", text):
            path = ROOT / module.replace(".", "/")
            assert path.is_dir() or path.with_suffix(".py").exists(), text
            assert all((path / f"{name}.py").exists() for name in names.split() if path.is_dir()), text
        for path in re.findall(r"(?<![\w./-])evalpipe(?:_tests)?/\w+[/.][\w/.]*", text):
            assert "NAME" in path or (ROOT / path).exists(), text


def test_the_readme_lists_every_page():
    linked = {ROOT / token.attrs["href"] for token in tokens(ROOT / "README.md") if token.type == "link_open"}
    assert set(DOCS.rglob("*.md")) <= linked


def test_every_query_runs(folder):
    folder.configure(store="store")
    queries = {
        line[1] for page in PAGES for line in arguments_in(typed(page) + spans(page)) if line[0] == "sql" and line[1:]
    }
    assert len(queries) > 3
    for query in queries - {"QUERY"}:
        folder.sql(query)


def test_every_python_block_is_run_by_some_test():
    found = {page.name: len(blocks(page, "python")) for page in PAGES if page.name != "python.md"}
    run_below = {
        "agents.md": 1,
        "checks.md": 2,
        "comparisons.md": 1,
        "developing.md": 1,
        "live-traffic.md": 1,
        "store.md": 1,
    }
    run_with_its_transcript = {"cases.md": 2}
    assert {name: count for name, count in found.items() if count} == run_below | run_with_its_transcript


def run(example, **names):
    exec(example, names)
    return SimpleNamespace(**names)


def test_the_example_of_a_replayed_call_runs():
    [example] = examples("agents.md", "python")
    item = Item("i0", "Hi", tool_results=[{"name": "find_order", "arguments": '{"order":"A1001"}', "result": "a lamp"}])
    assert run(example).answer(with_tools(view_of(item), Replay(item).call_tool, None)) == "Here is your order: a lamp"


def test_the_examples_of_checks_run(frozen, monkeypatch):
    own_check, in_tests = examples("checks.md", "python")
    evals = frozen.copy_to(frozen.root.parent / "evals")
    evals.write("rules.py", own_check)
    evals.configure(systems={"v2": {"python": "app:good", "version": "1"}}, checks=[{"python": "rules:short_enough"}])
    monkeypatch.chdir(evals.root.parent)
    run(in_tests, draft=str.upper).test_one_reply()
    with pytest.raises(AssertionError, match="characters"):
        run(in_tests, draft=lambda note: note * 3).test_one_reply()
    with pytest.raises(AssertionError, match="characters"):
        run(in_tests).test_the_task_set()


def test_the_example_of_a_new_kind_is_one(folder):
    from evalpipe.checks.kind import Finding, kind
    from evalpipe.checks.kinds.text import Count
    from evalpipe.checks.subject import Subject
    from evalpipe.testing import assert_output_passes

    folder.configure(checks=[{"lines": 1}])
    run(*examples("developing.md", "python"), kind=kind, Finding=Finding, Count=Count, Subject=Subject)
    try:
        with pytest.raises(AssertionError, match="2 lines"):
            assert_output_passes("one\ntwo", project=folder.root)
    finally:
        del KINDS["lines"]


def test_the_example_of_a_pairwise_judge_answers():
    assert (
        run(*examples("reference/comparisons.md", "python")).prefer(None, "Short.", "Much longer.", "brevity")
        == "first"
    )


def test_the_example_of_the_catalogue_runs(folder, monkeypatch, capsys):
    folder.configure(store="store")
    folder.json("catalogue")
    monkeypatch.chdir(folder.root)
    run(*examples("reference/store.md", "python"))
    assert "avg(score)" in capsys.readouterr().out


def test_the_example_of_a_mirror_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = run(*examples("reference/live-traffic.md", "python"), new_reply=lambda item: "mirrored", GIT_SHA="abc")
    example.reply({"id": "r1", "input": "Hello"})
    assert example.mirror.flush(timeout_s=60)
    assert "mirrored" in next(tmp_path.rglob("*.mirror.jsonl")).read_text()
