"""Turns of phrase that messages share."""


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "item"), counted(1200, "item")
    ('1 item', '1,200 items')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
