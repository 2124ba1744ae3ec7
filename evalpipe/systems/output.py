"""What a system gave for one item."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from evalpipe.privacy.leak import Leak
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.tasksets.item import Item


@dataclass(frozen=True, slots=True)
class Output:
    """Already pseudonymised. With `error`, the system itself failed, which is a finding and not missing evidence."""

    text: str | None = None
    context: Any = None
    """What the system retrieved. Unless None, it replaces the item's context."""
    tool_calls: list[dict[str, Any]] | None = None
    error: str | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None
    leaks: tuple[Leak, ...] = ()

    @property
    def answered(self) -> bool:
        """Whether there is anything to check and to judge."""
        return self.error is None and bool((self.text or "").strip() or self.tool_calls)


def cleaned(output: Output, item: Item, key: bytes | None, names: Iterable[str] = ()) -> Output:
    """The output with the item's pseudonyms for personal data. Only what users would see can be a leak."""
    pseudonymiser = Pseudonymiser(key, item.replaced, names)
    text, tool_calls = pseudonymiser.clean(output.text), pseudonymiser.clean(output.tool_calls)
    leaks = pseudonymiser.leaks([item.input, item.context, dict(item.attributes)])
    context, error = pseudonymiser.clean(output.context), pseudonymiser.clean(output.error)
    return replace(output, text=text, tool_calls=tool_calls, context=context, error=error, leaks=leaks)
