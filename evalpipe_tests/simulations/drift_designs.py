"""Generated traffic. `python -m evalpipe_tests.simulations.drift_designs` prints how often each kind raises an alarm.

Sessions have a heavy-tailed length, keep to a topic, repeat themselves and now and then change stratum. A quarter ask a
stock question, and weekends have another mix.
"""

import itertools
import random
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from evalpipe.config.drift import Drift
from evalpipe.monitoring.drift.coverage import coverage_of
from evalpipe.monitoring.drift.periods import Periods, recent_span
from evalpipe.monitoring.drift.rule import drifted
from evalpipe.monitoring.shift import SampledInput
from evalpipe.store.engine import connect

START = datetime(2025, 1, 6, tzinfo=UTC)
FROZEN_DAY = 26
WORDS = ["".join(letters) for letters in itertools.product("bdfgklmnprst", "aeiou", "lmnrst")]
ZIPF = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(WORDS))))
CAMPAIGNS = ["winter", "valentine", "carnival", "easter", "harvest", "solstice", "school", "autumn"]
LANGUAGES = ["en", "de", "tr", "fr", "pt", "fi"]


@dataclass(frozen=True)
class Design:
    sessions_a_day: int = 100
    recent_days: int = 7
    logs_sessions: bool = True
    rotating: float = 0
    """The share of sessions that are about the week's campaign, which changes on the first recent day."""
    japanese: float = 0
    to_german: float = 0


DESIGNS = {
    "steady": Design(),
    "steady, 15 sessions a day": Design(sessions_a_day=15),
    "steady, no session ids": Design(logs_sessions=False),
    "steady, only a weekend since": Design(recent_days=2),
    "campaign in 30%, day 2": Design(rotating=0.3, recent_days=2),
    "campaign in 30%, day 7": Design(rotating=0.3),
    "campaign in 15%, day 7": Design(rotating=0.15),
    "a new language in 5%": Design(japanese=0.05),
    "25% move to one stratum": Design(to_german=0.25),
}


def requests(design, days, rng):
    for day, number in itertools.product(days, range(design.sessions_a_day)):
        is_recent, moment = day >= FROZEN_DAY, START + timedelta(day + rng.random() * 0.95)
        weights = [50, 20, 15, 10, 4, 1] if moment.weekday() < 5 else [25, 20, 40, 10, 4, 1]
        [language] = rng.choices(LANGUAGES, weights)
        for other, chance in (("de", design.to_german), ("ja", design.japanese)):
            language = other if is_recent and rng.random() < chance else language
        topic, text = rng.sample(WORDS, 2), None
        if rng.random() < design.rotating:
            topic.append(CAMPAIGNS[((day - FROZEN_DAY) // 7 + 4) % len(CAMPAIGNS)])
        elif rng.random() < 0.25:
            text = f"where is my {WORDS[int(rng.paretovariate(1)) % 20]}"
        for turn in range(min(int(rng.paretovariate(1.5)), 30)):
            if text is None or (turn and design.logs_sessions and rng.random() < 0.7):
                text = " ".join([*topic, *rng.choices(WORDS, cum_weights=ZIPF, k=6)])
            yield {
                "id": f"{day}-{number}-{turn}",
                "timestamp": moment + timedelta(seconds=10 * turn),
                "session": day * 10**6 + number if design.logs_sessions else None,
                "language": "en" if turn and rng.random() < 0.1 else language,
                "input": text,
            }


def alarms(design, rng):
    """The kinds of alarm in one run, by the product's own SQL and rule."""
    rows = pl.DataFrame(requests(design, range(FROZEN_DAY + design.recent_days), rng), {
        "id": str, "timestamp": pl.Datetime("us", "UTC"), "session": int, "language": str, "input": str,
    })  # fmt: skip
    until, settings, texts = START + timedelta(FROZEN_DAY), Drift(), dict(rows["id", "input"].rows())
    known = Counter(f"language={one}" for one in rows.filter(pl.col("timestamp") <= until)["language"])
    with connect() as connection:
        connection.register("given", rows)
        connection.execute("""
            create table traffic as
            select id as request_id, "timestamp", language as attributes, (hash(input) >> 1)::bigint as input_digest,
                   session as session_digest, 1 as input_chars, 1 as output_chars, false as failed, 0 as latency_ms,
                   0 as cost_usd, 0 as content_digest, '' as file, 1 as line
            from given
        """)
        periods = Periods(connection, ["attributes"], (START, until), recent_span(connection, until, settings.days))
        coverage = coverage_of(["language"], known, set(known), periods.combinations())
        periods.divide(coverage.parts)
        mixes = periods.mixes(len(coverage.strata) + 1)
        sampled = periods.sample(mixes, settings.sample)
    inputs = [], []
    for one in sampled:
        inputs[one.is_recent].append(
            SampledInput(texts[one.request_id], one.session, coverage.strata[one.part], one.weight)
        )
    return [one.kind for one in drifted(coverage, mixes, inputs, settings).alarms]


def rates(design, runs):
    rng = random.Random(0)
    found = [alarms(design, rng) for _ in range(runs)]
    return {
        kind: count / runs
        for kind, count in Counter(kind for one in found for kind in [*one, *["any"] * bool(one)]).items()
    }


if __name__ == "__main__":
    for title, one in DESIGNS.items():
        print(f"{title:30}", rates(one, 100), flush=True)
