"""An item is the unit that systems answer and judges look at."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Subset = Literal["rotating", "sealed", "adversarial"]
"""The parts of a task set's items. Its reserve is kept apart from them."""
IN_SHADOW = "shadow"
"""The `since_version` of an item that shadow evaluation has sampled, and that no task set holds."""
FROM_CASES = "cases"
"""The `since_version` of a case: an item that the team wrote or pinned."""


@dataclass(frozen=True, slots=True)
class Item:
    """A frozen, pseudonymised input. It keeps its id in every version of the task set that holds it."""

    item_id: str
    input: str | list[dict[str, Any]]
    """The input is text, or a list of chat messages."""
    context: Any = None
    reference: Any = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    request_id: str | None = None
    subset: Subset | Literal["reserve", "case"] = "rotating"
    stratum: str = "all"
    weight: float | None = None
    """The share of traffic that the item stands for among the open items. It is None unless the item is `rotating`."""
    release_weight: float | None = None
    """The share of traffic that the item stands for among the open and the sealed items together."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """The pseudonym of each personal value that it held, by that value's keyed digest."""
    since_version: str = "v1"
    input_digest: int | None = None
    session_digest: int | None = None
    band: int = 0
    """The band says how often the input was repeated when it was last in the window of traffic."""
    logged_values: Mapping[str, str] = field(default_factory=dict)
    """The request's values for `task_set.strata`. A rotation uses them to find the item's stratum."""
    written_at: datetime | None = None
    written_against: str | None = None
    """The digest of the prompt that an adversarial item was written to break."""
    tools: list[dict[str, Any]] | None = None
    """The logged definitions of the tools that the model was offered, in OpenAI's form."""
    tool_results: list[dict[str, Any]] | None = None
    """The `name`, `arguments` and `result` of the logged turn's calls. A system sees only the results of its own."""
    media: dict[str, dict[str, Any]] | None = None
    """With `privacy.media`, the raw content part behind each placeholder in its text."""
    checks: str | None = None
    """A case's own checks, as they were written."""
    pinned: bool = False

    @property
    def is_case(self) -> bool:
        """Beside logs a case has the subset `case`. With cases alone it is `rotating`, and all weigh the same."""
        return self.since_version == FROM_CASES

    @property
    def is_beside_traffic(self) -> bool:
        """Whether it stands for no traffic, and so has no weight and no logged output."""
        return self.subset in ("adversarial", "case")

    @property
    def is_guarded(self) -> bool:
        """Whether a confirmed fall on it blocks, on any dimension."""
        return self.subset == "adversarial" or self.pinned

    @property
    def rare_parts(self) -> list[Any]:
        """The parts that few items have. Without them the list is empty, and so changes no digest."""
        parts = [self.tools, self.tool_results, sorted(self.media or ())]
        return parts if any(parts) else []

    @property
    def content(self) -> list[Any]:
        """All that sets it apart from another item."""
        return [self.input, self.context, self.reference, dict(self.attributes), *self.rare_parts]

    @property
    def is_one_request(self) -> bool:
        """Whether it was drawn as a request, and not as an input. Others may then read the same, and share no call."""
        return self.subset == "reserve" or self.since_version == IN_SHADOW
