"""Cuts a backfill into shards that can be judged side by side, with no judgment in two of them.

The cut is by judgment key and not by trial, as trials have outputs in common, which must be judged once.
"""

from dataclasses import replace

from evalpipe.calls.usage import CallUsage
from evalpipe.judging.case import Labelled
from evalpipe.judging.run import scores
from evalpipe.releases.run.backfill import Backfill
from evalpipe.systems.run import outputs

STORED_EVERY = 1000
"""A journal stays with its machine, so a dead worker's successor pays again for at most this many judgments."""


def run(work: Backfill, shard: int, shards: int, call_usage: CallUsage) -> None:
    unfinished, known = [], dict[str, Labelled]()
    for trial in work.draws:
        whole = scores.batch_of(trial, work.judge, outputs.load(trial))
        batch = replace(whole, cases=[(key, case) for key, case in whole.cases if int(key, 16) % shards == shard])
        known |= batch.labels
        if batch.unscored:
            unfinished.append(batch)
    for batch in map(scores.ScoringBatch.reloaded, unfinished):
        for start in range(0, len(batch.cases), STORED_EVERY):
            scores.run([replace(batch, cases=batch.cases[start : start + STORED_EVERY])], call_usage, known)
