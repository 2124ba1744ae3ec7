"""An output is what a system gave for one item. This module also cleans and prices outputs."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from evalpipe.calls.prices import Rates, Usage
from evalpipe.calls.secrets import HIDDEN, Secrets
from evalpipe.calls.usage import total_cost
from evalpipe.config.callables import Price
from evalpipe.config.project import Project
from evalpipe.conversations.finish_reasons import means_cut_short
from evalpipe.conversations.json_text import as_text, nested
from evalpipe.conversations.tool_words import tool_words
from evalpipe.conversations.trajectory import UNLOGGED, Entry
from evalpipe.privacy.json_text import rewrite_value
from evalpipe.privacy.leak import Leak
from evalpipe.privacy.pseudonym_forms import kind_of
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules, short_digest
from evalpipe.tasksets.item import Item


@dataclass(frozen=True, slots=True)
class Output:
    """A pseudonymised reply. An `error` means that the system failed, which is a finding and not missing evidence."""

    text: str | None = None
    context: Any = None
    """What the system retrieved. Unless None, it replaces the item's context."""
    tool_calls: list[dict[str, Any]] | None = None
    error: str | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None
    leaks: tuple[Leak, ...] = ()
    usage: dict[str, Any] | None = None
    """The model's `tokens` and the `other_usd` of post-processing, from which the output can be priced again."""
    finish_reason: str | None = None
    """Why the model stopped, in its provider's word."""
    secrets: tuple[str, ...] = ()
    """The names of the secrets that it held, such as $DB_PASSWORD. Their values have been taken out."""
    cut_short: bool = False
    """The reply ended early, and no check has been configured to decide what that means."""
    rerun: int = 0
    """The number of earlier runs that stored a temporary failure for this item."""
    will_be_rerun: bool = False
    """Whether its error is a passing fault, so that the next run asks again."""
    trajectory: list[Entry] | None = None
    """What led up to `text`, if the turn had more than one message: each call with its result, and the text between."""
    served_model: str | None = None
    """The model that a `model` system's reply named."""

    @property
    def actions(self) -> list[dict[str, Any]] | None:
        """What a judge or a person is shown beside the text: the trajectory, or else the tool calls."""
        return self.trajectory or self.tool_calls

    @property
    def unlogged_calls(self) -> list[str]:
        """The tool of each call for which the log held no result."""
        return [entry["name"] for entry in self.trajectory or () if entry.get(UNLOGGED)]

    @property
    def answered(self) -> bool:
        """Whether there is anything to check and to judge."""
        return self.error is None and not self.cut_short and bool((self.text or "").strip() or self.tool_calls)

    @property
    def only_calls_tools(self) -> bool:
        """Whether it answers with tool calls and no text."""
        return bool(self.tool_calls) and not (self.text or "").strip()


def without_secrets(output: Output, secrets: Secrets) -> Output:
    """Take the secrets out, and note which they were. It comes before `cleaned`, which might replace only a part."""
    (text, tool_calls, context), names = secrets.take_out([output.text, output.tool_calls, output.context])
    said, results = _apart(output.trajectory)
    said, said_names = secrets.take_out(said)
    output = replace(output, text=text, tool_calls=tool_calls, context=context, error=secrets.hide(output.error))
    trajectory = _together(said, secrets.take_out(results)[0])
    return replace(output, trajectory=trajectory, secrets=tuple(dict.fromkeys([*names, *said_names])))


def _apart(trajectory: list[Entry] | None) -> tuple[list[Entry], list[str | None]]:
    """Split a trajectory into what the system wrote and the results that it got, which it is not answerable for."""
    entries = trajectory or []
    said = [_with_arguments({key: entry[key] for key in entry if key != "result"}, as_text) for entry in entries]
    return said, [entry.get("result") for entry in entries]


def _together(said: list[Entry], results: list[str | None]) -> list[Entry] | None:
    pairs = zip((_with_arguments(entry, nested) for entry in said), results, strict=True)
    return [entry if result is None else entry | {"result": result} for entry, result in pairs] or None


def _with_arguments(entry: Entry, spelled: Callable[[Any], Any]) -> Entry:
    """Arguments are cleaned as JSON text, as those in the item are, since only there is every number looked at."""
    return (
        entry | {"arguments": spelled(entry["arguments"])} if isinstance(entry.get("arguments"), dict | str) else entry
    )


def noted_secrets(names: list[str] | None, parts: list[Any]) -> tuple[str, ...]:
    """Return the names of a stored output's secrets.

    If they were not stored, the placeholder shows that there was one.
    """
    if names is None:
        return ("a secret",) if HIDDEN in repr(parts) else ()
    return tuple(names)


def with_truncation_noted(outputs: dict[str, Output], project: Project) -> dict[str, Output]:
    """Mark the replies that were cut short as no answer, unless the project has a no_truncation check."""
    if any(check.kind == "no_truncation" for check in project.config.every_check):
        return outputs
    return {
        item_id: replace(output, cut_short=True) if means_cut_short(output.finish_reason) else output
        for item_id, output in outputs.items()
    }


def cleaned(output: Output, item: Item, key: bytes | None, names: Iterable[str] = (), *, rules: PrivacyRules) -> Output:
    """Replace personal data in an output with the item's pseudonyms. Only what users would see can be a leak."""
    rules = rules.quoting(item.checks)
    by_word, verbatim = rules.is_compared(item.reference, item.tool_results), tool_words(output.actions)
    pseudonymiser = Pseudonymiser(key, item.replaced, names, rules, by_word=by_word, verbatim=verbatim)
    # A word that the reference shows as written must stay in the output too, or the two would no longer match.
    seen = _seen(item)
    shown = [*seen, item.reference]
    said, results = _apart(output.trajectory)
    text, tool_calls, said = pseudonymiser.clean([output.text, output.tool_calls, said], shown)
    leaks = tuple(_not_taken_for_allowed(leak, rules) for leak in pseudonymiser.leaks(seen))
    context, error, results = pseudonymiser.clean([output.context, output.error, results], shown)
    output = replace(output, text=text, tool_calls=tool_calls, context=context, error=error, leaks=leaks)
    return replace(output, trajectory=_together(said, results))


def _not_taken_for_allowed(leak: Leak, rules: PrivacyRules) -> Leak:
    """An allowed value stays as written. One that was replaced is another, even if its short digest is the same."""
    is_mistakable = kind_of(leak.pseudonym, rules.patterns) and leak.fingerprint in map(short_digest, rules.allowed)
    return replace(leak, fingerprint=f"not {leak.fingerprint}") if is_mistakable else leak


def with_allowed(output: Output, rules: PrivacyRules) -> Output:
    """Put back into a stored output the values that have been allowed since it was cleaned."""
    if not (output.leaks and rules.allow):
        return output
    allowed = {short_digest(value): written for value, written in rules.allowed.items()}
    back = {
        leak.pseudonym: allowed[leak.fingerprint]
        for leak in output.leaks
        if leak.fingerprint in allowed and kind_of(leak.pseudonym, rules.patterns)
    }
    if not back:
        return output

    def put_back(text: str, label: str, *, is_key: bool = False) -> str:
        return re.sub(rf"({'|'.join(back)})(?!\d)", lambda match: back[match[0]], text)

    text, tool_calls, trajectory = rewrite_value([output.text, output.tool_calls, output.trajectory], "", put_back)
    leaks = tuple(replace(leak, pseudonym=back.get(leak.pseudonym, leak.pseudonym)) for leak in output.leaks)
    return replace(output, text=text, tool_calls=tool_calls, trajectory=trajectory, leaks=leaks)


def priced(output: Output, price: Price) -> Output:
    """Price an output at today's price, which is no part of a system's identity and may have been set later."""
    if output.usage is None:
        return output
    cost_usd = Rates(price, "", "").cost(Usage(**output.usage["tokens"]))
    return replace(output, cost_usd=total_cost(cost_usd, output.usage["other_usd"]))


def _seen(item: Item) -> list[Any]:
    return [item.input, item.context, dict(item.attributes), item.tool_results]
