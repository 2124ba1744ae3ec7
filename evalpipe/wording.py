"""Turns of phrase that messages share."""

PER_REQUESTS = 1000
PER = f"per {PER_REQUESTS:,} requests"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "item"), counted(1200, "item")
    ('1 item', '1,200 items')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(cost: float, sign: str = "") -> str:
    """A cost in the user's units, whatever their size.

    >>> amount(1234.5678), amount(12.345), amount(0.0012345, "+")
    ('1,235', '12.3', '+0.00123')
    """
    return format(cost, f"{sign}z,.0f" if abs(cost) >= 100 else f"{sign}z.3g")
