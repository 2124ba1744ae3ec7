"""Works out a judge's identity. Rewording one dimension changes that dimension's version and no other's."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evalpipe.calls.headers import identifying_decoding, settings_named_like_secrets
from evalpipe.calls.modules import function_digest
from evalpipe.calls.route import route_to
from evalpipe.calls.secrets import identifying, public
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.identity import digest
from evalpipe.judging.case import Case
from evalpipe.judging.prompt import ITEM_FIRST, instructions, is_long
from evalpipe.judging.served_model import ServedModel
from evalpipe.store.retirements import retired
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import table_digest

COMPUTED = "computed"


@dataclass(frozen=True)
class JudgeDescription:
    """A judge as a result names it."""

    name: str
    version: str


@dataclass(frozen=True)
class Judge:
    name: str
    kind: str
    """It is model, python or recorded. If every dimension has a function, both kind and name are computed."""
    version: str
    dimension_versions: dict[str, str]
    computed: frozenset[str] = frozenset()
    """The dimensions that their own function labels."""
    prompt_text: str | None = None
    retired: dict[str, str] = field(default_factory=dict)
    """The dimensions that it is not asked about, each with the reason. They are still part of its version."""
    served: ServedModel = field(default=ServedModel(""), compare=False)
    """The model behind its name. Only a model judge's replies name one."""

    @property
    def described(self) -> JudgeDescription:
        return JudgeDescription(self.name, self.version)

    @property
    def asked(self) -> list[str]:
        """The dimensions that are neither computed nor retired."""
        return [name for name in self.dimension_versions if name not in self.computed and name not in self.retired]


def resolve_judge(
    workspace: Workspace, name: str | None, *, comparing: bool = False, accept_changed_model: bool = False
) -> Judge | None:
    """Return the judge as its files are now, or None if there is no rubric. No user code is run."""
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
    computed = {
        key: digest(function_digest(workspace, dimension.python, f"rubric.{key}"), dimension.options)
        for key, dimension in rubric.items()
        if dimension.python
    }
    prompt, identity, served = None, None, ServedModel("")
    if len(computed) == len(rubric):
        name = kind = COMPUTED
    else:
        name = name or _only_judge(workspace)
        kind, file = judges[name].kind, judges[name].prompt
        prompt = workspace.read_text(file, f"judges.{name}.prompt") if file else None
        served = ServedModel.load(workspace, identity := _settings_digest(workspace, name, prompt))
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
    return Judge(name, kind, digest(versions), versions, frozenset(computed), prompt, retirements, served)


def judgment_keys(judge: Judge) -> Callable[[Case], str]:
    """Return a function that digests all that can change a case's label. It hashes each output only once."""
    shown: dict[tuple[int, int, str, str], tuple[str, Case]] = {}

    def key_of(case: Case) -> str:
        kind = COMPUTED if case.dimension in judge.computed else judge.kind
        if (subject := (id(case.item), id(case.output), case.system_name, kind)) not in shown:
            # The case is kept so that no other object can take these ids.
            shown[subject] = _shown_digest(case, kind), case
        return digest(judge.dimension_versions[case.dimension], shown[subject][0], case.repeat, case.phrasing)

    return key_of


def _shown_digest(case: Case, kind: str) -> str:
    """Digest what a judge of this kind is shown. Only a recorded judge can tell one system from another."""
    item, output = case.item, case.output
    return digest(
        [item.input, dict(item.attributes), case.context, item.reference, output.text or "", output.tool_calls or None],
        None if kind == "model" else item.item_id,
        [item.request_id, case.system_name] if kind == "recorded" else None,
        # The item's own context sets the prompt's order even where the system's takes its place.
        is_long(item) if kind == "model" and output.context is not None else None,
    )


def _only_judge(workspace: Workspace) -> str:
    names = [name for name, judge in workspace.config.judges.items() if not judge.pairwise]
    if not names:
        raise EvalpipeError(
            f"{CONFIG_FILE} has a rubric and no judge that gives labels. "
            "Add one, as in judges: {j1: {model: openai/gpt-4o-mini}}."
        )
    if len(names) > 1:
        raise EvalpipeError(f"{CONFIG_FILE} has several judges. Set gate.judge, or pass --judge, to {either(names)}.")
    return names[0]


def _settings_digest(workspace: Workspace, name: str, prompt: str | None) -> str:
    config, where = workspace.config.judges[name], f"judges.{name}"
    behind: object = [public(text, where) if text else None for text in (config.model, config.api_base)]
    if config.python:
        behind = [behind, function_digest(workspace, config.python, where)]
    elif config.recorded:
        behind = [behind, table_digest(workspace, config.recorded)]
    else:
        behind = route_to(config, where).identity
    if settings := settings_named_like_secrets(config, workspace.root):
        behind = [behind, settings]
    version = config.version and identifying(config.version, f"{where}.version")
    return digest(config.kind, behind, prompt, identifying_decoding(config.decoding, where), version)
