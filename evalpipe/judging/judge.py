"""A judge, and the key under which each of its judgments is stored."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evalpipe.identity import digest
from evalpipe.judging.case import Case
from evalpipe.judging.prompt import is_long
from evalpipe.judging.served_model import ServedModel

COMPUTED = "computed"
_CHECK = "check"


@dataclass(frozen=True)
class JudgeDescription:
    """A judge as a result names it."""

    name: str
    version: str


@dataclass(frozen=True)
class Judge:
    name: str
    kind: str
    """It is model, python or recorded. If every dimension is computed, both kind and name are computed."""
    version: str
    dimension_versions: dict[str, str]
    computed: frozenset[str] = frozenset()
    """The dimensions that their own function or check labels."""
    prompt_text: str | None = None
    retired: dict[str, str] = field(default_factory=dict)
    """The dimensions that it is not asked about, each with the reason. They are still part of its version."""
    served: ServedModel = field(default=ServedModel(""), compare=False)
    """The model behind its name. Only a model judge's replies name one."""
    checked: frozenset[str] = frozenset()
    """The computed dimensions that are a check."""

    @property
    def described(self) -> JudgeDescription:
        return JudgeDescription(self.name, self.version)

    @property
    def asked(self) -> list[str]:
        """The dimensions that are neither computed nor retired."""
        return [name for name in self.dimension_versions if name not in self.computed and name not in self.retired]


def judgment_keys(judge: Judge) -> Callable[[Case], str]:
    """Return a function that digests all that can change a case's label. It hashes each output only once."""
    shown: dict[tuple[int, int, str, str], tuple[str, Case]] = {}

    def key_of(case: Case) -> str:
        kind = (
            _CHECK if case.dimension in judge.checked else COMPUTED if case.dimension in judge.computed else judge.kind
        )
        if (subject := (id(case.item), id(case.output), case.system_name, kind)) not in shown:
            # The case is kept so that no other object can take these ids.
            shown[subject] = _shown_digest(case, kind), case
        return digest(judge.dimension_versions[case.dimension], shown[subject][0], case.repeat, case.phrasing)

    return key_of


def _shown_digest(case: Case, kind: str) -> str:
    """Digest what a judge of this kind is shown. Only a recorded judge can tell one system from another."""
    item, output = case.item, case.output
    if kind == _CHECK:
        return digest(_shown_digest(case, COMPUTED), output.finish_reason, output.leaks, item.tools, case.system_prompt)
    return digest(
        [item.input, dict(item.attributes), case.context, item.reference, output.text or "", output.actions or None],
        # A much-repeated input recurs in the reserve, and is judged afresh each time so that no one label decides.
        None if kind == "model" and not item.is_one_request else item.item_id,
        [item.request_id, case.system_name] if kind == "recorded" else None,
        # The item's own context sets the prompt's order even where the system's takes its place.
        is_long(item) if kind == "model" and output.context is not None else None,
        *sorted(item.media or ()),
    )
