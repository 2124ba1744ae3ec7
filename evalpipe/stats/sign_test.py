"""Tests whether paired changes lean one way."""


def chance_of_lead(ahead: int, behind: int) -> float:
    """Return the chance of a lead at least this large if each change were a coin's toss.

    >>> round(chance_of_lead(6, 0), 4), chance_of_lead(0, 0)
    (0.0156, 1.0)
    """
    from scipy.special import bdtrc

    return float(bdtrc(ahead - 1, ahead + behind, 0.5)) if ahead else 1.0
