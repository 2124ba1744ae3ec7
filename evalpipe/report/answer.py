"""The first lines of every view of a verdict: the answer, the claim, and the items that it rests on."""

from evalpipe.gate.result import GateResult
from evalpipe.wording import counted


def lacks_proof(verdict: str, proven: bool) -> bool:
    return verdict == "promote" and not proven


def answer_in_words(verdict: str, proven: bool) -> str:
    """
    >>> answer_in_words("promote", True), answer_in_words("promote", False), answer_in_words("block", False)
    ('PROMOTE', 'PROMOTE (not proven)', 'BLOCK')
    """
    return verdict.upper() + (" (not proven)" if lacks_proof(verdict, proven) else "")


def claim_in_words(result: GateResult) -> str:
    """A verdict that was stored without a claim has its reasons to speak for it, unless it is a promote."""
    if result.claim is None and result.verdict == "promote":
        return f"No check or budget failed, and no drop from {result.baseline.name} was found."
    return result.claim or ""


def items_in_words(result: GateResult) -> str:
    further = f" and {result.reserve_items:,} from the reserve" if result.reserve_items else ""
    return counted(result.items, "item") + further
