"""Works out a judge's identity. Rewording one dimension changes that dimension's version and no other's."""

from evalpipe.calls.headers import identifying_decoding, settings_named_like_secrets
from evalpipe.calls.modules import scorer_digest
from evalpipe.calls.route import route_to
from evalpipe.calls.secrets import identifying, public
from evalpipe.checks.version import dimension_versions
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.identity import digest
from evalpipe.judging.judge import COMPUTED, Judge
from evalpipe.judging.prompt import ITEM_FIRST, instructions
from evalpipe.judging.run import served_models
from evalpipe.judging.served_model import ServedModel
from evalpipe.store.retirements import retired
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import table_digest


def resolve_judge(
    workspace: Workspace,
    name: str | None,
    *,
    comparing: bool = False,
    accept_changed_model: bool = False,
    with_prompt: str | None = None,
) -> Judge | None:
    """Return the judge as its files are now, or None if there is no rubric. No user code is run.

    With `with_prompt`, it is the judge that it would be if its prompt file held that text.
    """
    rubric, judges = workspace.config.rubric, workspace.config.judges
    name = name or workspace.config.gate.judge
    if name is not None and name not in judges:
        raise EvalpipeError(f'There is no judge "{name}" in {CONFIG_FILE}. {suggest(name, judges)}')
    if name is not None and judges[name].pairwise and not comparing:
        raise EvalpipeError(f"judges.{name} is pairwise: it gives no labels, and serves `compare` alone. Name another.")
    if not rubric:
        return None
    if (retirements := retired(workspace)).keys() == rubric.keys():
        raise EvalpipeError(
            f"Every dimension of the rubric is retired, so nothing would compare quality. Add one to {CONFIG_FILE}, "
            f"or put one back with `evalpipe retire {next(iter(retirements))} --undo --reason TEXT`."
        )
    checked = dimension_versions(workspace)
    computed = checked | {
        key: digest(scorer_digest(workspace, dimension.python, f"rubric.{key}"), dimension.options)
        for key, dimension in rubric.items()
        if dimension.python
    }
    prompt, identity, served = None, None, ServedModel("")
    if len(computed) == len(rubric):
        name = kind = COMPUTED
    else:
        name = name or _only_judge(workspace)
        kind, file = judges[name].kind, judges[name].prompt
        prompt = with_prompt or (workspace.read_text(file, f"judges.{name}.prompt") if file else None)
        identity = _settings_digest(workspace, name, prompt)
        served = served_models.load(workspace, identity) if kind == "model" else ServedModel(identity)
        if accept_changed_model and served.changed_to:
            served = served.renewed()
        if served.generation:
            identity = digest(identity, served.generation)
    versions = {
        key: digest(
            computed.get(key, identity),
            [key, dimension.question, list(dimension.anchors.items())],
            [instructions(key, dimension, prompt), ITEM_FIRST] if kind == "model" and key not in computed else None,
        )
        for key, dimension in rubric.items()
    }
    return Judge(
        name, kind, digest(versions), versions, frozenset(computed), prompt, retirements, served, frozenset(checked)
    )


def _only_judge(workspace: Workspace) -> str:
    names = [name for name, judge in workspace.config.judges.items() if not judge.pairwise]
    if not names:
        raise EvalpipeError(
            f"{CONFIG_FILE} has a rubric and no judge that gives labels. "
            "Add one of another model family than your systems, as in judges: {j1: {model: PROVIDER/MODEL}}."
        )
    if len(names) > 1:
        raise EvalpipeError(f"{CONFIG_FILE} has several judges. Set gate.judge, or pass --judge, to {either(names)}.")
    return names[0]


def _settings_digest(workspace: Workspace, name: str, prompt: str | None) -> str:
    config, where = workspace.config.judges[name], f"judges.{name}"
    behind: object = [public(text, where) if text else None for text in (config.model, config.api_base)]
    if config.python:
        behind = [behind, scorer_digest(workspace, config.python, where)]
    elif config.recorded:
        behind = [behind, table_digest(workspace, config.recorded)]
    else:
        behind = route_to(config, where).identity
    if settings := settings_named_like_secrets(config, workspace.root):
        behind = [behind, settings]
    version = config.version and identifying(config.version, f"{where}.version")
    return digest(config.kind, behind, prompt, identifying_decoding(config.decoding, where), version)
