"""Stores past prompts, to show what changed. They hold no secret, no personal data that can be found, and no item.

A prompt that quotes an item is withheld whole, whichever side of the seal the item is on: a gap in the text would point
at the sealed one. The sealed store is not read: its items are known by their fingerprints.
"""

import os

import polars as pl

from evalpipe.calls.secrets import Secrets, secrets_in
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import key_if_here
from evalpipe.store.store import now, records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import System
from evalpipe.tasksets.run import task_sets


def remember(workspace: Workspace, system: System) -> None:
    """Keep the prompt, if this machine can tell that it quotes no item of the set as it is now."""
    if not system.prompt_text:
        return
    store, prompt, version = workspace.store, system.elements["prompt"], task_sets.versions(workspace)[-1]
    if store.has("prompts", version, prompt) or erasures.withholds(workspace, prompt):
        return
    from evalpipe.privacy.pseudonyms import Pseudonymiser

    # The system of a past commit may have no entry today.
    config = workspace.config.systems.get(system.name)
    known = [os.environ.get(config.api_key_env or "", ""), *secrets_in(config.model_dump_json())] if config else []
    secrets = Secrets(known)
    rules, written = PrivacyRules.of(workspace), secrets.hide(system.prompt_text)
    text, by_word = (Pseudonymiser(None, rules=rules, by_word=each).clean(written) for each in (False, True))
    # An item may have a name as it was written, as one pseudonym, or as one for each word.
    if all(_quotes_no_item(workspace, spelling) for spelling in {written, text, by_word}):
        row = {"prompt": prompt, "set_version": version, "text": text, "created_at": now()}
        store.create("prompts", version, [row], prompt)


def text_of(workspace: Workspace, prompt: str) -> str | None:
    """Return the prompt with this digest, or None if it is withheld. A later task set may have drawn what it quotes."""
    rows = workspace.store.read("prompts", prompt)
    if rows.is_empty():
        return None
    text: str = rows["text"][-1]
    return (
        text if task_sets.versions(workspace)[-1] in rows["set_version"] or _quotes_no_item(workspace, text) else None
    )


def _quotes_no_item(workspace: Workspace, text: str) -> bool:
    from evalpipe.tasksets.contamination import Detector
    from evalpipe.tasksets.fingerprints import quotes_any

    listed = workspace.store.read("items", where=pl.col("subset") == "sealed").unique("item_id")
    if sealed := [row["fingerprint"] for row in records("items", listed) if row["fingerprint"]]:
        key = key_if_here(workspace)
        if key is None or quotes_any(text, sealed, key):
            return False
    # A reserve can hold most of the logs, so nearly any prompt with a real example would be withheld for it.
    return not Detector(task_sets.ever_shown(workspace, with_reserves=False)).found_in([text])
