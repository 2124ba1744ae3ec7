"""Quarters of generated traffic whose true score is known, put through the real rotation and weighting.

`python -m evalpipe_tests.simulations.rotation_designs` prints the figures of docs/accuracy.md.
"""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalpipe.config.rules import Policy
from evalpipe.config.tables import TaskSetSettings
from evalpipe.store.contracts import contract
from evalpipe.store.engine import connect
from evalpipe.tasksets.freezing import placed
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Population
from evalpipe.tasksets.records import strata_records
from evalpipe.tasksets.request_queues import RequestQueues
from evalpipe.tasksets.reserve_picking import pick_reserve
from evalpipe.tasksets.reserve_sizing import reserve_sizes
from evalpipe.tasksets.succession import succeed

REQUESTS = 4000
INTENTS = 4


@dataclass(frozen=True)
class Traffic:
    """In every design the intents' shares swing from one end to the other, and repeated inputs score far worse."""

    fashions: bool = False
    """Each quarter has other repeated inputs."""
    growing: bool = False
    """Repeats grow from 10% of requests to 60%, where otherwise they are half."""
    sessions: bool = False
    """A fifth of one intent's requests are one long session, which scores badly."""
    decay: float = 0.0
    """By how much each quarter's one-off inputs score worse than the last's."""
    spread: float = 0.0
    """How far repeated inputs' scores differ: each by its own luck, and by its popularity."""

    def quarter(self, number, seed):
        rng = np.random.default_rng([seed, 1 + number])
        shares = 2.0 ** (np.arange(INTENTS) * (number / 3 - 1))
        intent = rng.choice(INTENTS, REQUESTS, p=shares / shares.sum())
        repeated = rng.random(REQUESTS) < (0.1 + number / 10 if self.growing else 0.5)
        popular = rng.choice(30, REQUESTS, p=(zipf := 1 / np.arange(1, 31)) / zipf.sum()) + 30 * number * self.fashions
        variant = np.where(repeated, popular, 1000 + number * REQUESTS + np.arange(REQUESTS))
        long_session = self.sessions & ~repeated & (intent == 2) & (rng.random(REQUESTS) < 0.4)
        score = np.where(repeated | long_session, 0.3, 0.9 - self.decay * number) - 0.08 * intent
        luck = np.random.default_rng(seed).uniform(-1, 1, (INTENTS, 1000))[intent, popular]
        score += self.spread * repeated * (luck + np.log(1 + popular % 30) - 1)
        rows = pl.DataFrame(
            {
                "request_id": [f"{number}-{line}" for line in range(REQUESTS)],
                "attributes": [json.dumps({"intent": f"i{one}"}) for one in intent],
                "input_digest": intent * 1_000_000 + variant,
                "session_digest": number * 10**6 + np.where(long_session, 0, 1 + np.arange(REQUESTS))
                if self.sessions
                else None,
                "file": "generated",
                "line": np.arange(REQUESTS),
            }
        )
        return pl.concat([pl.DataFrame(schema=contract("traffic").schema), rows], how="diagonal_relaxed"), score


DESIGNS = {
    "the same inputs repeat": Traffic(),
    "the same, with scores that follow popularity": Traffic(spread=0.15),
    "other inputs repeat each quarter": Traffic(fashions=True),
    "repeats grow from 10% to 60%": Traffic(growing=True),
    "one long session each quarter": Traffic(sessions=True),
    "new inputs score 0.02 less each quarter": Traffic(decay=0.02),
}


def errors(traffic, seed, rotations=5, **more):
    """For each version, the open, the release and the reserve's score less the true score of its quarter."""
    last, ever, reserved, found = [], [], [], []
    for number in range(rotations + 1):
        rows, score = traffic.quarter(number, seed)
        settings = TaskSetSettings(size=300, strata=["intent"], seed=seed * 100 + number, **more)
        shown = [item for item in ever if item.subset != "sealed"] + reserved
        with connect() as connection:
            connection.register("traffic", rows.to_arrow())
            plan = succeed(Population(connection, settings, ["intent"], moved=False), last, ever, settings, shown)
            fresh = [_item(pick.request, score, f"v{number + 1}") for pick in plan.picks if pick.request]
            quotas = plan.allocation.quotas
            last = placed([*plan.kept, *fresh], plan.picks, quotas, plan.bands, {item.input for item in shown}, set())
            ever += last
            reserve, shares = _reserve(connection, quotas, settings, last, ever, shown)
        reserved += [_item(queued.request, score, "v1") for queued in reserve]
        weights = np.array([[item.weight or 0, item.release_weight] for item in last])
        of_reserve = score[[queued.request.location.line for queued in reserve]] @ shares
        found.append(np.append(np.array([item.reference for item in last]) @ weights, of_reserve) - score.mean())
    return np.array(found)


def _reserve(connection, quotas, settings, core, ever, shown):
    """The reserve's requests, and the share of traffic that each stands for."""
    opened = {item.input for item in ever if item.subset != "sealed"}
    sealed = [item for item in ever if item.input not in opened]
    queues = RequestQueues(connection, quotas, settings.seed, core=core, sealed=sealed, used=ever + shown)
    strata = strata_records(quotas, core)
    sizes = reserve_sizes(strata, queues.lengths(), Policy(), settings.reserve)
    sampled = pick_reserve(queues, sizes.counts, core, (), settings).sampled
    counts = Counter(queued.stratum for queued in sampled)
    return sampled, np.array([strata[queued.stratum].weight / counts[queued.stratum] for queued in sampled])


def _item(request, score, version):
    return Item(
        request.request_id,
        str(request.location.input_digest),
        reference=float(score[request.location.line]),
        since_version=version,
        input_digest=request.location.input_digest,
        session_digest=request.session,
        logged_values={"intent": request.values[0]},
    )


if __name__ == "__main__":
    import sys

    runs = int(sys.argv[1]) if sys.argv[1:] else 40
    np.set_printoptions(precision=3, suppress=True, sign="+")
    for name, traffic in DESIGNS.items():
        found = np.array([errors(traffic, seed) for seed in range(runs)])
        print(f"{name}, v1 to v6; standard error at most {found.std(axis=0).max() / np.sqrt(runs):.3f}")
        for score, means in zip(("open", "release", "reserve"), found.mean(axis=0).T, strict=True):
            print(f"  {score:<7}", means)
