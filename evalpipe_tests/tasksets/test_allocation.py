from collections import Counter
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalpipe.config.tables import TaskSetSettings
from evalpipe.errors import EvalpipeError
from evalpipe.tasksets.allocation import allocate
from evalpipe.tasksets.strata import Stratum


def strata(attributes, requests, distinct=None):
    return [
        Stratum(attributes, values, count, (distinct or requests)[values], (values,))
        for values, count in requests.items()
    ]


def by_intent(*counts):
    return strata(("intent",), {(f"i{number}",): count for number, count in enumerate(counts)})


def opened(allocation):
    return {quota.stratum.name: quota.open for quota in allocation.quotas}


def test_minimums_come_first_and_the_rest_follows_traffic():
    allocation = allocate(by_intent(6000, 3000, 100), TaskSetSettings(size=200))
    assert opened(allocation) == {"intent=i0": 80, "intent=i1": 40, "intent=i2": 20}
    assert sum(quota.sealed for quota in allocation.quotas) == 60
    assert not allocation.notes


def test_oversampling_multiplies_a_share():
    chosen = TaskSetSettings(size=100, sealed_fraction=0, oversample={"intent=i1": 3})
    assert opened(allocate(by_intent(3000, 1000), chosen)) == {"intent=i0": 50, "intent=i1": 50}
    with pytest.raises(EvalpipeError, match=r"Did you mean intent=i1\?"):
        allocate(by_intent(3000, 1000), TaskSetSettings(oversample={"intent=i11": 3}))


def test_where_strata_do_not_fit_each_slice_has_its_minimum():
    grid = {
        (f"t{tone}", f"l{language}"): 9000 // (1 + tone) // (1 + language)
        for tone, language in product(range(6), range(10))
    }
    allocation = allocate(strata(("tone", "language"), grid), TaskSetSettings(size=300))
    slices = Counter()
    for quota in allocation.quotas:
        slices.update(dict.fromkeys(quota.stratum.slices, quota.open))
    assert len(slices) == 16
    assert min(slices.values()) >= 20
    assert min(opened(allocation).values()) >= 1
    assert "each value of an attribute gets that many; size 1714" in allocation.notes[0]
    assert not allocate(strata(("tone", "language"), grid), TaskSetSettings(size=1714)).notes
    assert allocate(strata(("tone", "language"), grid), TaskSetSettings(size=1713)).notes


def test_where_slices_do_not_fit_the_smallest_are_pooled_but_never_an_oversampled_one():
    counts = opened(allocate(by_intent(*range(200, 123, -1)), TaskSetSettings(size=300, oversample={"intent=i76": 2})))
    assert {"intent=i0", "intent=i76", "intent=other"} <= counts.keys()
    assert "intent=i75" not in counts
    assert min(counts.values()) >= 20
    assert counts["intent=other"] >= 90


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.tuples(st.sampled_from("abcdefgh"), st.sampled_from("wxyz")), st.integers(1, 300), min_size=1),
    st.integers(1, 500),
    st.integers(0, 40),
    st.sampled_from([0, 0.3, 0.9]),
)
def test_every_request_is_represented_by_a_set_of_the_wanted_size(requests, size, least, sealed):
    quotas = allocate(
        strata(("p", "q"), requests), TaskSetSettings(size=size, min_per_group=least, sealed_fraction=sealed)
    ).quotas
    assert sum(quota.open + quota.sealed for quota in quotas) == min(size, sum(requests.values()))
    assert sum(quota.stratum.requests for quota in quotas) == sum(requests.values())
    assert all(1 <= quota.open <= quota.stratum.distinct - quota.sealed for quota in quotas)
