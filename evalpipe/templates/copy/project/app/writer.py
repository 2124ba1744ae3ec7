"""Two versions of a copywriter. v2 trades praise for things that a guest would notice."""

import random
import re
from typing import Any

SENSED = ("Candles on every table.", "The smell of warm bread.", "A piano in the next room.", "Rain on the glass roof.")
PRAISE = ("A magical evening.", "Simply unforgettable.", "Pure enchantment.")


def v1(item: dict[str, Any]) -> str:
    return _write(item["input"], sensed=(4, 4, 3), praise=(1, 1, 1))


def v2(item: dict[str, Any]) -> str:
    return _write(item["input"], sensed=(1, 3, 6), praise=(4, 1, 0))


def _write(brief: str, sensed: tuple[int, ...], praise: tuple[int, ...]) -> str:
    """`sensed` and `praise` are the odds of none, one and two such sentences."""
    rng = random.Random(brief)
    [(dish, day, price)] = re.findall(r"(.+), (\w+), (\$\d+)", brief)
    offer = dish + f" on {day}" * (rng.random() < 0.8) + f" for {price}" * (rng.random() < 0.8) + "."
    counts = (rng.choices(range(3), odds)[0] for odds in (sensed, praise))
    extras = [line for lines, count in zip((SENSED, PRAISE), counts, strict=True) for line in rng.sample(lines, count)]
    return " ".join([*extras, offer])
