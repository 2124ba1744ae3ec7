from dataclasses import replace

import numpy as np
import pytest

from evalpipe.config.rules import Policy
from evalpipe.config.tables import TaskSetSettings
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.power import Wanted, noise_of
from evalpipe.gate.sizing import cheapest
from evalpipe_tests.simulations import sizing_designs as designs
from evalpipe_tests.simulations.gate_designs import Design, passing

pytestmark = pytest.mark.outside

SMALL = Design(160, (4,), 1, passing(0.8))


def test_the_recommended_set_catches_the_wanted_drops_without_being_far_too_large():
    _, overall, in_group = designs.power_reached(SMALL, 0.12, 0.3, "a=3", pilots=3, runs=20)
    assert 0.8 <= min(overall, in_group) <= 0.97


def test_a_noisy_stratum_is_oversampled_and_the_quiet_ones_are_not_grown_with_it():
    generator, noisy = np.random.default_rng(0), SMALL.inside("a=3")
    before = generator.random(SMALL.size) < 0.5
    after = np.where(noisy, generator.random(SMALL.size) < 0.5, before)
    noise = noise_of(Groups(SMALL.items, SMALL.slices), {"tone": Pairs.of(before * 1.0, after * 1.0)})
    found = cheapest(noise, designs.strata_of(SMALL), TaskSetSettings(), Wanted(Policy(), 0.1, 0.2))
    assert max(found.settings.oversample, key=found.settings.oversample.get) == "a=3"
    assert found.open_items["a=3"] > 1.5 * found.open_items["a=2"]


def test_a_group_that_the_logs_cannot_fill_is_named_and_the_rest_are_served():
    design = replace(SMALL, weights=(0.5, 0.3, 0.195, 0.005))
    found = designs.recommended(design, 0.1, 0.25, np.random.default_rng(0), requests=4000)
    assert found.out_of_reach == [("a=3", 0)]
    assert found.settings.size < 600


def test_crossed_strata_too_small_to_gate_are_sized_through_their_slices():
    _, overall, in_slice = designs.power_reached(Design(150, (3, 6), 1, passing(0.9)), 0.08, 0.25, "b=5", 4, runs=30)
    assert min(overall, in_slice) >= 0.8
