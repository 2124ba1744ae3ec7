"""The most that a command may spend. A call starts only if there is room for it beside those in flight."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

from evalpipe.errors import EvalpipeError
from evalpipe.wording import counted

_TRIAL_BATCH = 20


class LimitReached(EvalpipeError):
    """Raised once the calls in flight are in the journal, so nothing is decided on evidence that was cut short."""


@dataclass(slots=True)
class SpendingLimit:
    """All systems and judges of one command share the limit. What earlier commands paid for does not count."""

    needs_prices: ClassVar[bool] = True
    """Whether a model whose cost cannot be counted is refused."""

    usd: float
    spent_usd: float = 0.0
    uncounted: int = 0
    """Calls to the users' own code that names no model and reports no cost."""

    def __post_init__(self) -> None:
        if isinstance(self.usd, bool) or not isinstance(self.usd, int | float) or not 0 <= self.usd < math.inf:
            raise EvalpipeError(f"The spending limit is {self.usd!r}. Give it in US dollars, as in --max-cost 2.50.")

    def fits(self, usd: float) -> bool:
        # Sums of prices are not exact, and a limit of three calls is to allow three.
        return self.spent_usd + usd <= self.usd * (1 + 1e-9)

    def room_in_a_batch(self, costs: Sequence[float], *, guessed: bool) -> int:
        """Count the calls that fit in one batch. A guess can be far out, so without ample room a few go first."""
        if guessed and not self.fits(20 * sum(costs)):
            costs = costs[:_TRIAL_BATCH]
        return sum(self.fits(total * (2 if guessed else 1.1)) for total in accumulate(costs))

    def reached(self, where: str, calls_left: int, usd_left: float | None) -> LimitReached:
        cost = f", for about ${usd_left:,.4g}" if usd_left else ""
        return LimitReached(
            f"Stopped at the spending limit of ${self.usd:,g}, with ${self.spent_usd:,.4g} spent and nothing decided. "
            f"{where} has {counted(calls_left, 'call')} still to make{cost}. Finished calls are kept, and do not "
            "count against the next limit: run the command again to go on, with a higher --max-cost if need be."
        )


class KnownCostLimit(SpendingLimit):
    """The limit of a command that caps its calls too. A call of unknown cost is let through, as `uncounted`."""

    needs_prices = False


def unpriced(where: str) -> EvalpipeError:
    return EvalpipeError(
        f"{where}: the model's price is not known, so a spending limit cannot be kept. Add price: "
        "{input: ..., output: ...} in US dollars per million tokens, with zeros if it is free."
    )


def unreported(where: str) -> EvalpipeError:
    return EvalpipeError(
        f"{where} has a model behind it and answered with neither tokens nor a cost_usd, so a spending "
        "limit cannot be kept. Have it report them, or run without the limit."
    )


class Allowance:
    """One callee's calls under the limit.

    A call's `weight` is its foreseen cost, or 1 if nothing is foreseen. Answers show what a unit of weight may cost.
    """

    def __init__(self, limit: SpendingLimit, where: str, *, foreseen: bool, paid: bool) -> None:
        self._limit, self._where, self._paid = limit, where, paid
        self._highest_usd_per_weight = 1.0 if foreseen else 0.0
        self._answers = self._priced = self._in_flight = 0
        self._priced_weight = self._priced_usd = self._weight_in_flight = 0.0
        self._queue, self._settled = asyncio.Lock(), asyncio.Event()
        self._closed = self._cost_unreported = False

    async def admit(self, weight: float) -> bool:
        """Wait while the calls in flight may take the room that is left, and return whether this call fits."""
        async with self._queue:
            while self._in_flight and not self._closed and not self._has_room_beside(weight):
                self._settled.clear()
                await self._settled.wait()
            exhausted = (
                not self._answers
                and not self._highest_usd_per_weight
                and weight
                and self._limit.spent_usd >= self._limit.usd
            )
            if (exhausted and self._paid) or not self._limit.fits(weight * self._highest_usd_per_weight):
                self._closed = True
            if not self._closed:
                self._in_flight += 1
                self._weight_in_flight += weight
            return not self._closed

    def _has_room_beside(self, weight: float) -> bool:
        """The fewer answers there have been, the less they say of the dearest, and the wider the margin."""
        if not self._answers:
            return False
        return self._limit.fits(
            (self._weight_in_flight + weight) * self._highest_usd_per_weight * (2 + 32 / self._answers)
        )

    def settle(self, weight: float, cost_usd: float | None, *, failed: bool) -> None:
        self._in_flight -= 1
        self._weight_in_flight -= weight
        self._answers += not failed or not self._paid
        if cost_usd is not None:
            self._limit.spent_usd += cost_usd
            if weight and (cost_usd or not failed):
                self._highest_usd_per_weight = max(
                    self._highest_usd_per_weight if self._priced else 0, cost_usd / weight
                )
                self._priced += 1
                self._priced_weight += weight
                self._priced_usd += cost_usd
        elif self._priced or (self._paid and failed):
            self._limit.spent_usd += weight * self._highest_usd_per_weight
        elif not self._paid:
            self._limit.uncounted += 1
        elif weight:
            self._closed = self._cost_unreported = True
        self._settled.set()

    def stop(self, weights_left: list[float]) -> EvalpipeError | None:
        """Return the error with which the command ends here, if it does."""
        if self._cost_unreported:
            return unreported(self._where)
        if not self._closed:
            return None
        usual = self._priced_usd / self._priced_weight if self._priced else self._highest_usd_per_weight
        return self._limit.reached(self._where, len(weights_left), usual * sum(weights_left))
