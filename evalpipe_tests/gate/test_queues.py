from dataclasses import replace

import numpy as np
import pytest

from evalpipe.gate.queues import Queues
from evalpipe.tasksets.item import Item
from evalpipe_tests.gate.cases import stratum

SEEDS = range(200)


def reserve(name, count, **fields):
    return [Item(f"{name}-reserve-{number}", "", subset="reserve", stratum=name, **fields) for number in range(count)]


def streams(core, further, requests=None, length=None):
    for seed in SEEDS:
        queues = Queues(core, {}, further(seed) if callable(further) else further, requests, seed=seed)
        queue = queues.by_cell["overall", None]
        assert len(set(queue.order)) == len(queue.order) == len(queues.items), "each item comes once"
        yield [queues.items[place] for place in queue.order[: queue.random][:length]]


def test_a_cell_reads_each_stratum_by_its_share_of_traffic_and_not_of_items():
    core = stratum("en", 40, 0.9) + stratum("tr", 40, 0.1)
    read = list(streams(core, reserve("en", 300) + reserve("tr", 300), length=200))
    assert np.mean([item.stratum == "tr" for stream in read for item in stream]) == pytest.approx(0.1, abs=0.01)
    english = [item.subset for item in read[0] if item.stratum == "en"]
    assert english == ["rotating"] * 40 + ["reserve"] * (len(english) - 40)


@pytest.mark.outside
@pytest.mark.parametrize("digest", ["input_digest", "session_digest"])
@pytest.mark.parametrize("length", [20, 60, 200])
def test_a_much_repeated_input_or_a_long_session_comes_up_by_its_traffic(digest, length):
    core = [replace(stratum("all", 1, 0.4)[0], **{digest: 7}), *stratum("all", 37, 0.6)]

    def further(seed):
        copies = np.random.default_rng([seed, 1]).random(400) < 0.4
        return [
            replace(item, **{digest: 7}) if copy else item
            for item, copy in zip(reserve("all", 400), copies, strict=True)
        ]

    shares = [getattr(item, digest) == 7 for stream in streams(core, further, length=length) for item in stream]
    assert len(shares) == length * len(SEEDS)
    assert np.mean(shares) == pytest.approx(0.4, abs=0.025)


def test_without_a_reserve_a_stream_ends_at_a_much_repeated_input_whose_one_output_must_not_stand_for_more():
    core = [*stratum("all", 1, 0.4), *stratum("all", 37, 0.6)]
    assert {stream[-1].item_id for stream in streams(core, [])} == {core[0].item_id}


def test_a_stream_ends_when_one_of_its_strata_lacks_its_next_request_and_not_when_that_has_no_more():
    core = stratum("en", 95, 0.95) + stratum("tr", 5, 0.05)
    further = reserve("en", 855)
    assert np.median([len(stream) for stream in streams(core, further, {"en": 950, "tr": 50})]) < 150
    assert {len(stream) for stream in streams(core, [], {"en": 95, "tr": 5})} == {100}
