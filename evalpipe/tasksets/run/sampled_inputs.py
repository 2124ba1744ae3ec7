"""What some logged requests asked, pseudonymised, to be compared in memory. None of it is stored."""

from collections.abc import Mapping

from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.contamination import last_asked
from evalpipe.traffic.requests import Location, read_inputs

_HEAD, _TAIL = 400, 800


def texts_at(workspace: Workspace, locations: Mapping[str, Location]) -> dict[str, str]:
    """By request id. A request whose log has gone or moved is left out."""
    rules = PrivacyRules.of(workspace)
    return {
        request_id: Pseudonymiser(None, names=request.names, rules=rules).clean(gist(last_asked(request.input)))
        for request_id, request in (read_inputs(workspace, locations) if locations else {}).items()
    }


def gist(text: str) -> str:
    """A long text's start and end, without the words that the cuts go through.

    >>> gist("a" * 398 + " middle " * 200 + "z" * 798) == "a" * 398 + " " + "z" * 798
    True
    """
    if len(text) <= _HEAD + _TAIL:
        return text
    head, tail = text[:_HEAD], text[-_TAIL:]
    return f"{head.rpartition(' ')[0] or head} {tail.partition(' ')[2] or tail}"
