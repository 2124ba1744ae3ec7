"""A repeated gate on a store in a bucket, against the same on a folder. It needs SeaweedFS's `weed` on PATH."""

import os
import shutil
from statistics import median
from unittest import mock

from evalpipe_tests import drafter
from evalpipe_tests.benchmarks.measuring import Figure, evalpipe, scratch
from evalpipe_tests.relay import Relay
from evalpipe_tests.services import OPEN, Seaweed, fresh_prefix

GATE = ("gate", "also_good", "--baseline", "good")
DELAY_S, REPEATS = 0.02, 3


def repeated(folder):
    return median(evalpipe(folder, *GATE).seconds for _ in range(REPEATS))


def gated(folder, **sections):
    drafter.write(folder, **sections)
    evalpipe(folder, "freeze")
    return evalpipe(folder, *GATE).seconds


def measure():
    with scratch() as folder:
        gated(folder)
        figures = [Figure("a repeated gate on a folder", repeated(folder), "s")]
    with (
        mock.patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true", EVALPIPE_KEY="the team's key"),
        scratch() as server,
        scratch() as folder,
        Seaweed(server.root) as seaweed,
        Relay(seaweed.port, DELAY_S) as relay,
    ):
        os.environ.update(seaweed.variables(endpoint=relay.endpoint))
        gated(folder, store=fresh_prefix(OPEN))
        figures.append(Figure(f"on a bucket {DELAY_S * 1000:.0f} ms away", repeated(folder), "s"))
        for what in ("its requests", "its requests on a new runner"):
            relay.requests.clear()
            evalpipe(folder, *GATE)
            figures.append(Figure(what, len(relay.requests), "requests"))
            shutil.rmtree(folder.root / ".evalpipe")
    return figures
