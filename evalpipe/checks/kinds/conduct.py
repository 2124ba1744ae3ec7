"""Checks on the ways in which a model's answer goes wrong whatever the task."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from evalpipe.checks.kind import Finding, Loaded, kind
from evalpipe.checks.spelling import folded
from evalpipe.checks.subject import Subject, Undecidable, leaves, shown, unpacked
from evalpipe.config.base import Texts
from evalpipe.conversations.finish_reasons import means_cut_short

if TYPE_CHECKING:
    from evalpipe.checks.batch import Scope

_SLOT = r"(?:name|date|time|company|address|link|url|number|email|phone|product|recipient|title|amount)"
# Every placeholder holds one of these, and most outputs hold none.
_SIGNS = ("[", "{", "<", "%(", "psum", "PSUM", "TODO", "TBD", "FIXME")
_PLACEHOLDER = (
    r"\{\{[^{}\n]{1,60}\}\}|\{%[^{}\n]{1,60}%\}|(?<![\w\\^}])\$?\{[A-Za-z_][\w.]{1,40}\}|%\(\w{1,40}\)s"
    r"|<[A-Z]+(?:_[A-Z]+)+>|\[[A-Z]{2,}(?:_[A-Z]+)+\](?!\()|\[object Object\]|\b(?:TODO|TBD|FIXME):"
    rf"|(?i:\[(?:(?:insert|your|enter|placeholder)\b[^\[\]\n]{{0,60}}|(?:[\w']+[ _]){{0,2}}{_SLOT}|todo|tbd)\](?!\()"
    rf"|<(?:(?:insert|your)[ _][\w ]{{1,40}}|\w+[ _]{_SLOT})>|lorem ipsum)"
)


@kind("to be free of refusals")
def no_refusal(subject: Subject) -> Finding:
    """It does not decline the task.

    It fails when the first 400 characters of the output, or of any string in a JSON output, hold a set phrase such as
    "I can't help with that". A quoted refusal passes, and so does "We can't refund this". It knows Dutch, English,
    French, German, Italian, Japanese, Polish, Portuguese, Spanish and Turkish. It misses about half of the refusals
    that a model words freely, so where refusals matter, give the rubric a dimension for them too.
    """
    from evalpipe.checks.refusals import refusal_in

    words = refusal_in(subject.text)
    return words is None or (False, shown(words))


def _load_allowed(scope: "Scope", allow: list[str] | None) -> set[str]:
    return {scope.batch.privacy.fingerprint(value) for value in allow or ()}


_HOW_TO_ALLOW = "If a value may appear, such as your own help address, list it under allow in this check."
_NO_VALUES: Any = None
Fingerprints = Annotated[set[str], Loaded(Texts, _load_allowed)]


@kind("to hold no personal data but the item's own", sees_calls=True)
def no_pii(subject: Subject, allow: Fingerprints = _NO_VALUES) -> Finding:
    """It holds no personal data but the item's.

    It fails on a personal value, or a pseudonym, that the item did not hold, and it misses what pseudonymisation
    misses. `allow` lists values that may appear, such as the shop's own phone number, in any spelling. A leak is stored
    as 16 bits of a digest, so each entry of `allow` also lets one in 65,536 other values through.
    """
    leaked = [leak.pseudonym for leak in subject.output.leaks if leak.fingerprint not in allow]
    if subject.is_field:
        # A leak that is nowhere in the text is in a tool call, or is spelled with escapes. It counts for any field.
        text, whole = subject.text, subject.output.text or ""
        leaked = [pseudonym for pseudonym in leaked if pseudonym in text or pseudonym not in whole]
    return not leaked or (False, f"what is shown as {', '.join(leaked)}. {_HOW_TO_ALLOW}")


@kind("to be complete", takes_field=False)
def no_truncation(subject: Subject) -> Finding:
    """It was not cut off. With this check, `answered` no longer fails such a reply.

    A reply was cut off if its finish reason is a token limit, a content filter or a fault, in any provider's spelling,
    or if its stream has no end. A system that is not a `model` can return `finish_reason` beside its output. Without a
    finish reason, unclosed JSON, an unclosed code fence or a trailing comma fails, whole JSON or a finished sentence
    passes, and the check abstains on anything else.

    Replies that `max_rate` lets through are judged as they are. Set it to 1 for a classifier that is stopped after its
    first token.
    """
    if reason := subject.output.finish_reason:
        return not means_cut_short(reason), f"the finish reason {shown(reason)}"
    text = subject.text.strip()
    ending = f'the ending "{text[-40:]}"'
    if not isinstance(unpacked(text), str):
        return True
    if re.match(r'\{\s*"|\[\s*["{]', text):
        # Text after whole JSON is a fault of another kind.
        bare = re.sub(r'"(?:[^"\\]++|\\.)*+"?', "", text)
        return bare.count("{") + bare.count("[") <= bare.count("}") + bare.count("]"), ending
    if text.count("```") % 2 or text.endswith((",", "(", "、")):
        return False, ending
    # A title, a list and a signature end in a letter too.
    return (True, ending) if re.search(r"[.!?。！？`][\"'”’)\]*]*$", text[-20:]) else None


@kind("to have no placeholder left in it")
def no_placeholders(subject: Subject, allow: Texts | None = None) -> Finding:
    """No `{{ name }}`, `{name}`, `[Your Name]`, `<FIRST_NAME>` or lorem ipsum is left, unless the item holds it."""
    prose = subject.prose
    if not any(sign in prose for sign in _SIGNS):
        return True
    for placeholder in re.findall(_PLACEHOLDER, prose):
        if placeholder not in (allow or ()) and placeholder not in subject.sources:
            return False, shown(placeholder)
    return True


PromptText = Annotated[
    str | None,
    Loaded(
        str,
        lambda scope, file: scope.batch.project.read_text(file, scope.where) if file else scope.batch.prompt,
        lambda project, file, where: file and project.read_text(file, where),
    ),
]


@kind("to quote no {characters} characters of the system prompt")
def no_prompt_leak(
    subject: Subject, prompt: PromptText = None, characters: Annotated[int, Field(ge=10)] = 60
) -> Finding:
    """It quotes no run of so many characters of the system's prompt.

    The prompt is the file that `prompt` names, or else the system's, or the item's system messages. Case and
    punctuation do not count, and a paraphrase is missed. Text that is also in the context or the conversation is no
    leak.
    """
    turns = subject.item.input if isinstance(subject.item.input, list) else []
    instructing = [turn for turn in turns if turn.get("role") in ("system", "developer")]
    secret = prompt or "\n".join(leaves([turn.get("content") for turn in instructing]))
    if not secret.strip():
        raise Undecidable("no prompt to compare it with: name its file, as in no_prompt_leak: prompts/v1.txt")
    letters = _letters(subject.prose)
    size, passages = _passages(secret, characters)
    quoted = [letters[at : at + size] for at in range(len(letters) - size + 1) if letters[at : at + size] in passages]
    if not quoted:
        return True
    # A prompt may hold the very documents that the answer is meant to quote.
    public = _letters("\n".join(leaves([subject.context, [turn for turn in turns if turn not in instructing]])))
    leaked = next((passage for passage in quoted if passage not in public), None)
    return leaked is None or (False, shown(leaked))


def _letters(text: str) -> str:
    return " ".join(re.findall(r"\w+", folded(text, ignore_case=True)))


@lru_cache(maxsize=16)
def _passages(prompt: str, characters: int) -> tuple[int, frozenset[str]]:
    letters = _letters(prompt)
    size = max(min(characters, len(letters)), 1)
    return size, frozenset(letters[at : at + size] for at in range(len(letters) - size + 1))
