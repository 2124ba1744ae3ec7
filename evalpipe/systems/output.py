"""What a system gave for one item."""

from dataclasses import dataclass
from typing import Any

from evalpipe.privacy.leak import Leak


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
