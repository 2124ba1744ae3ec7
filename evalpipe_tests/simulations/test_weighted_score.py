"""Generated traffic whose true score is known, drawn from many times through the real ranking and weighting."""

import json

import numpy as np
import polars as pl
import pytest

from evalpipe.config.tables import TaskSetSettings
from evalpipe.store.contracts import contract
from evalpipe.store.engine import connect
from evalpipe.tasksets.allocation import allocate
from evalpipe.tasksets.population import Population
from evalpipe.tasksets.sampling import draw, weigh

pytestmark = pytest.mark.outside

REQUESTS = 3000
DRAWS = 40


def traffic(intents, sessions):
    """Rare intents, much-repeated inputs and long sessions all score badly, so that any bias shows."""
    rng = np.random.default_rng(1)
    shares = 1 / np.arange(1, intents + 1) ** 1.3
    intent = rng.choice(intents, REQUESTS, p=shares / shares.sum())
    variant = np.where(rng.random(REQUESTS) < 0.5, rng.zipf(1.7, REQUESTS) % 1000, 1000 + np.arange(REQUESTS))
    long_session = (rng.random(REQUESTS) < 0.4) & (variant >= 1000) & (intent == 0) & sessions
    score = np.where((variant < 3) | long_session, 0.1, 0.95 * (1 - intent / (intents - 1)))
    score += rng.uniform(0, 0.05, REQUESTS)
    rows = pl.DataFrame(
        {
            "request_id": [f"r{number}" for number in range(REQUESTS)],
            "attributes": [json.dumps({"intent": f"i{one}"}) for one in intent],
            "input_digest": intent * 100_000 + variant,
            "session_digest": np.where(long_session, 0, 1 + np.arange(REQUESTS) // 2) if sessions else None,
            "file": "generated",
            "line": np.arange(REQUESTS),
        }
    )
    return pl.concat([pl.DataFrame(schema=contract("traffic").schema), rows], how="diagonal_relaxed"), score


def drawn(connection, rows, settings):
    with connection.cursor() as own:
        own.register("traffic", rows.to_arrow())
        population = Population(own, settings, ["intent"], moved=False)
        quotas = allocate(population.strata, settings).quotas
        picks = draw(quotas, population.candidates(quotas))
    return picks, weigh(picks, quotas)


@pytest.mark.parametrize(
    ("intents", "oversample", "sessions"), [(4, {"intent=i3": 60}, False), (40, {}, False), (4, {}, True)]
)
def test_the_weighted_score_is_unbiased(intents, oversample, sessions):
    rows, score = traffic(intents, sessions)
    estimates = []
    with connect() as connection:
        for seed in range(DRAWS):
            settings = TaskSetSettings(size=200, strata=["intent"], oversample=oversample, seed=seed)
            picks, weights = drawn(connection, rows, settings)
            own = score[[pick.request.location.line for pick in picks]]
            among_open, among_all = (np.array([weight or 0 for weight in side]) for side in zip(*weights, strict=True))
            assert among_open.sum() == pytest.approx(1) == among_all.sum()
            assert len(picks) == 200
            assert not sessions or len({pick.request.session for pick in picks}) == 200
            estimates.append([own @ among_open, own @ among_all, own.mean()])
    bias, error = np.mean(estimates, axis=0) - score.mean(), np.std(estimates, axis=0) / np.sqrt(DRAWS)
    assert np.all(np.abs(bias[:2]) < 3 * error[:2]), (bias, error)
    assert abs(bias[2]) > 0.1, "the plain mean should be far off, or this traffic proves nothing"
