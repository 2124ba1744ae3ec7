from itertools import count

import pytest

from evalpipe.store import s3
from evalpipe_tests import lifetime
from evalpipe_tests.faults.forking import forked
from evalpipe_tests.faults.undisturbed import chance
from evalpipe_tests.relay import Relay
from evalpipe_tests.services import OPEN, SEALED, act_as, fresh_prefix

pytestmark = pytest.mark.outside


def retry_nothing():
    """It spares the seconds of backing off."""
    s3._ATTEMPTS = 1


def from_put(number, outage):
    """For a relay: nothing goes wrong before that put, and then `outage` is called for the status to answer with."""
    puts, seen = count(), []

    def refuse(method, path):
        if method == "PUT" and next(puts) == number:
            seen.append(outage())
        return seen[0] if seen else None

    return refuse


def test_a_bucket_that_fails_in_every_command_ends_with_the_tables_of_a_folder(life, seaweed, tmp_path, monkeypatch):
    buckets = {"store": fresh_prefix(OPEN), "sealed_store": fresh_prefix(SEALED)}
    with Relay(seaweed.port) as relay:
        act_as(monkeypatch, seaweed, endpoint=relay.endpoint)
        for step in lifetime.STEPS:
            taken, rng = life[step.typed], chance("outage", step.typed)
            (tmp_path / "calls").write_text("")
            folder = taken.before.copy_to(tmp_path / "project", without=["store", ".evalpipe"])
            folder.configure(**buckets)
            # A file takes three puts: its digest's announcement, itself, and its digest.
            if files := sum(".announced-" in path for path in set(taken.writes)):
                is_crash = step.command == "rotate"
                relay.refuse = from_put(rng.randrange(3 * files), seaweed.stop if is_crash else lambda: 503)
                try:
                    ran = forked(folder, step.arguments, at=0, fault=retry_nothing)
                finally:
                    if is_crash:
                        seaweed.start()
                taken.ended_well(ran)
                assert f"the storage at {relay.endpoint} failed" in ran.err, step.typed
                relay.refuse = lambda method, path: None
            taken.recovers(folder, faults=0)
