"""Draws the items by walking down each stratum's priority order: first the open items, then the sealed ones.

So the open items are a priority sample on their own, and so are all the items together, and an input that is a large
share of traffic is always open.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from evalpipe.stats.priority import priority_weights
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.bands import Band, carried
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Candidate, Logged

Bands = Mapping[int, Mapping[int, Band]]
"""The bands of each stratum that keeps items. The other strata are a priority sample, and need none."""


@dataclass(slots=True)
class Pick:
    request: Logged | None
    """The request is None for an item that a rotation keeps."""
    variant: int
    stratum: int
    sealed: bool
    sizes: list[int]
    """The number of requests of the pick's variant, and of each one that was passed over for sharing its session."""
    later_sizes: list[int] = field(default_factory=list)
    """The same counts for the variants that were passed over after the open items were complete."""
    band: int = 0
    unseals: bool = False
    """Whether its input was sealed, and has come to dominate a stratum."""


def draw(
    quotas: Sequence[Quota],
    ranked: Sequence[Sequence[Candidate]],
    held: Sequence[Item] = (),
    once_open: Collection[int | None] = (),
) -> list[Pick]:
    """Fill the quotas from the ranked candidates.

    No two picks share a session, with each other or with a `held` item. No input is both open and sealed, and one that
    was `once_open` is never sealed.
    """
    walk = _Walk(ranked, held, once_open)
    for stratum in _round_robin([quota.open for quota in quotas]):
        walk.take(stratum, sealed=False)
    walk.opened = True
    for stratum in _round_robin([quota.sealed for quota in quotas]):
        walk.take(stratum, sealed=True)
    return walk.picks


def draw_steps(
    quotas: Sequence[Quota],
    ranked: Sequence[Sequence[Candidate]],
    sealed_sessions: Collection[int | None],
    held: Sequence[Item],
    once_open: Collection[int | None],
) -> list[Pick]:
    """Fill the quotas with steps, of which a conversation may give many, all on its own side of the seal.

    What a stratum lacks on the open side, it takes on the sealed side.
    """
    held_sealed = {item.input_digest for item in held if item.subset == "sealed"}
    opened, sealed = [], []
    for stratum, (quota, candidates) in enumerate(zip(quotas, ranked, strict=True)):
        sides: dict[bool, list[Pick]] = {False: [], True: []}
        for candidate in candidates:
            in_the_open = [example for example in candidate.examples if example.session not in sealed_sessions]
            if candidate.input_digest not in (held_sealed if in_the_open else once_open):
                request = (in_the_open or candidate.examples)[0]
                pick = Pick(request, candidate.variant, stratum, not in_the_open, [candidate.requests])
                sides[pick.sealed].append(pick)
        opened += sides[False][: quota.open]
        sealed += sides[True][: quota.sealed + max(quota.open - len(sides[False]), 0)]
    open_inputs = {pick.request.location.input_digest for pick in opened if pick.request}
    return opened + [pick for pick in sealed if pick.request and pick.request.location.input_digest not in open_inputs]


def weigh(
    picks: Sequence[Pick], quotas: Sequence[Quota], bands: Bands | None = None
) -> list[tuple[float | None, float]]:
    """Return each pick's share of traffic among the open picks (None if it is sealed), and among all picks."""
    among_open = _shares(picks, quotas, bands or {}, [[] if pick.sealed else pick.sizes for pick in picks])
    among_all = _shares(picks, quotas, bands or {}, [pick.sizes + pick.later_sizes for pick in picks])
    return [
        (None if pick.sealed else open_share, share)
        for pick, open_share, share in zip(picks, among_open, among_all, strict=True)
    ]


def _shares(
    picks: Sequence[Pick], quotas: Sequence[Quota], bands: Bands, sizes: Sequence[Sequence[int]]
) -> list[float]:
    owners: dict[int, dict[int, list[int]]] = {}
    for index, pick in enumerate(picks):
        if sizes[index]:
            owners.setdefault(pick.stratum, {}).setdefault(pick.band if pick.stratum in bands else 0, []).append(index)
    shares = [0.0] * len(sizes)
    for stratum, by_band in owners.items():
        requests = quotas[stratum].stratum.requests
        totals = carried(bands[stratum], by_band) if stratum in bands else {0: requests}
        weighted = [
            pair
            for band, indexes in by_band.items()
            for pair in zip(
                [index for index in indexes for _ in sizes[index]],
                priority_weights([size for index in indexes for size in sizes[index]], totals[band]),
                strict=True,
            )
        ]
        # Kept items may outnumber the requests of a stratum that has dwindled.
        scale = requests / sum(weight for _, weight in weighted)
        for index, weight in weighted:
            shares[index] += weight * scale
    total = sum(shares)
    return [share / total for share in shares]


def _round_robin(counts: Sequence[int]) -> Iterator[int]:
    """Yield the strata in turn, the smallest first, so that a large one does not use up a small one's sessions."""
    for lap in range(max(counts)):
        yield from (stratum for stratum in reversed(range(len(counts))) if lap < counts[stratum])


class _Walk:
    def __init__(
        self, ranked: Sequence[Sequence[Candidate]], held: Sequence[Item], once_open: Collection[int | None]
    ) -> None:
        self.picks: list[Pick] = []
        self.opened = False
        self._queues = [iter(candidates) for candidates in ranked]
        self._once_open = once_open
        self._sessions: dict[int | None, Pick | None] = dict.fromkeys(
            item.session_digest for item in held if item.session_digest is not None
        )
        self._open_variants: dict[tuple[int, int], list[Pick]] = {}
        self._is_sealed = {item.input_digest: item.subset == "sealed" for item in held}

    def take(self, stratum: int, *, sealed: bool) -> None:
        for candidate in self._queues[stratum]:
            barred = (
                candidate.input_digest in self._once_open if sealed else self._is_sealed.get(candidate.input_digest)
            )
            if barred:
                continue
            # Another variant of an open input cannot be sealed, and as one more open item it would count too much.
            if sealed and (holders := self._open_variants.get((stratum, candidate.input_digest))):
                min(holders, key=lambda holder: len(holder.later_sizes)).later_sizes.append(candidate.requests)
                continue
            request = next((example for example in candidate.examples if example.session not in self._sessions), None)
            if request is None:
                self._pass_over(stratum, candidate)
                continue
            # An input that is open in another stratum is open here too.
            side = self._is_sealed.setdefault(candidate.input_digest, sealed)
            self.picks.append(pick := Pick(request, candidate.variant, stratum, side, [candidate.requests]))
            if not side:
                self._open_variants.setdefault((stratum, candidate.input_digest), []).append(pick)
            if request.session is not None:
                self._sessions[request.session] = pick
            return

    def _pass_over(self, stratum: int, candidate: Candidate) -> None:
        """Let the item from the same session stand for this input too, so that long sessions keep their weight."""
        holders = (self._sessions[example.session] for example in candidate.examples)
        if holder := next((holder for holder in holders if holder and holder.stratum == stratum), None):
            (holder.later_sizes if self.opened else holder.sizes).append(candidate.requests)
