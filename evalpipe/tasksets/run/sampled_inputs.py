"""Reads what some logged requests asked, pseudonymised, to be compared in memory. None of it is stored."""

from collections.abc import Mapping

from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.contamination import last_asked
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run.requests import read_inputs
from evalpipe.traffic.topics.asked import gist


def texts_at(workspace: Workspace, locations: Mapping[str, Location]) -> dict[str, str]:
    """Return each request's text by its id. A request whose log has gone or moved is left out."""
    rules = PrivacyRules.of(workspace)
    return {
        request_id: Pseudonymiser(None, names=request.names, rules=rules).clean(gist(last_asked(request.input)))
        for request_id, request in (read_inputs(workspace, locations) if locations else {}).items()
    }
