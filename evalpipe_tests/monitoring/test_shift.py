import itertools
import random

import pytest

from evalpipe.monitoring.shift import SampledInput, shift

WORDS = ["".join(letters) for letters in itertools.product("bdfgklmnprst", "aeiou", "lmnrst")]
ZIPF = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(WORDS))))


def sample(rng, size, new=0.0, sessions=True, mix=0.5):
    """Sessions keep to a topic and repeat themselves, and a third of them ask one of a few stock questions."""
    rows = []
    while len(rows) < size:
        session, stratum = rng.getrandbits(60), "a" if rng.random() < mix else "b"
        topic = [f"only{stratum}", *rng.sample(WORDS, 2), *(["solstice"] if rng.random() < new else [])]
        stock = f"only{stratum} where is {WORDS[int(rng.paretovariate(1)) % 20]}" if rng.random() < 1 / 3 else None
        text = None
        for _ in range(min(int(rng.paretovariate(1.5)), 20)):
            if text is None or not sessions or rng.random() < 0.7:
                own = topic + rng.choices(WORDS, cum_weights=ZIPF, k=6)
                text = text if text and not sessions else " ".join(own)
            rows.append(SampledInput(stock or text, session if sessions else None, stratum))
    return rows


@pytest.mark.outside
@pytest.mark.parametrize("sessions", [True, False])
def test_steady_inputs_are_rarely_beyond_noise(sessions):
    rng = random.Random(0)
    found = [shift(sample(rng, 600, sessions=sessions), sample(rng, 400, sessions=sessions)) for _ in range(200)]
    found = [one for one in found if one]
    assert len(found) > 190
    assert sum(one.p_value <= 0.05 for one in found) <= 0.05 * len(found)


def test_new_content_is_measured_and_named():
    rng = random.Random(1)
    found = shift(sample(rng, 1500), sample(rng, 1500, new=0.3))
    assert found.exceeds(0.05, 0.001)
    assert found.interval[0] < 0.3 * 2 / 3 < found.interval[1]
    assert found.risen[0] == "solstice"


def test_content_that_has_gone_is_a_shift_too():
    rng = random.Random(2)
    found = shift(sample(rng, 1500, new=0.3), sample(rng, 1500))
    assert found.exceeds(0.05, 0.001)
    assert found.fallen[0] == "solstice"


def test_a_change_in_the_mix_alone_is_no_shift_within_strata():
    rng = random.Random(3)
    before, after = sample(rng, 1000, mix=0.2), sample(rng, 1000, mix=0.8)
    assert not shift(before, after).exceeds(0, 0.05)
    assert shift(*([SampledInput(one.text, one.session) for one in side] for side in (before, after))).exceeds(
        0.3, 0.001
    )


def test_one_session_is_no_shift_and_its_words_are_never_named():
    rng = random.Random(4)
    loop = [SampledInput(f"zanzibar {word}", 7, "a") for word in WORDS]
    found = shift(sample(rng, 500), sample(rng, 500) + loop)
    assert not found.exceeds(0, 0.05)
    assert "zanzibar" not in found.risen


def test_the_words_of_one_input_are_never_named_however_many_ask_it():
    rng = random.Random(5)
    found = shift(sample(rng, 500), sample(rng, 500) + [SampledInput("zanzibar", number, "a") for number in range(200)])
    assert found.exceeds(0.05, 0.01)
    assert "zanzibar" not in found.risen


def test_too_little_is_unknown_and_inputs_without_words_are_no_shift():
    rng = random.Random(6)
    assert shift([], []) is None
    assert shift(sample(rng, 500), sample(rng, 20)) is None
    numbers = [SampledInput(str(number)) for number in range(400)]
    assert shift(numbers[:200], numbers[200:]).share == 0
