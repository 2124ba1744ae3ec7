"""Finds passwords and PINs. They have no form of their own, so a cue or a field's name must announce them."""

import re
from collections.abc import Iterator

from evalpipe.privacy.mention import Mention

_WORDS = (
    r"password|passwd|passphrase|passcode|pwd|passwort|kennwort|wachtwoord|mot\sde\spasse|contraseña|senha|hasło"
    r"|şifre(?:m|niz)?|lösenord|adgangskode|salasana|пароль|密码|密碼|パスワード|비밀번호|كلمة\sالمرور|पासवर्ड"
)
_HINT = re.compile(rf"{_WORDS}|pw|_pass|pin")
_CUE = rf"(?:{_WORDS}|(?<![a-z])(?:pw|(?<=_)pass|(?P<pin>pin)(?:[ _-]?(?:code|number))?))(?![a-z])"
_FIELD = re.compile(rf"{_CUE}(?:[ _-]?(?:confirm(?:ation)?|\d))?\Z", re.IGNORECASE)
_LINK = r"(?:is|was|to|as|now|still|ist|lautet|est|es|é|è|är|er|on|это|هي)\b"
_ANNOUNCED = re.compile(
    rf"""{_CUE}
        (?P<gap>
            (?:\ (?:for|of|on)(?:\ [\w.@-]{{1,40}}){{1,3}}?(?=:|\ {_LINK}))?
            (?:'s|(?:\ has\ been|\ was|\ is)?\ (?:set|reset|changed)\ to|(?:\ {_LINK}){{1,2}}
              | [是为は는]|["'*]{{1,2}})?+
            \ {{0,3}}+(?:=>|[:=]|-(?=\ ))?+(?:\*\*)?+\ {{0,3}}+
            (?P<line_break>(?:\r?\n[\ \t]{{0,8}}+){{1,2}})?+
        )
        (?=["'`“„«‘「](?P<quoted>[^"'`“”»’」\n]{{3,64}}+)["'`“”»’」]|(?P<bare>[!-~\xc0-\u052f]{{4,64}}+)(?![!-~]))""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_URL = re.compile(r"://[^\s/:\"'<>]{0,80}+:([^\s/\"'<>]{1,128})@(?=[\w\[])")
_NEXT_SETTING = re.compile(r"[&;,](?=[\w ]+=)")
_PLACEHOLDER = re.compile(
    r"""[*•x.#_-]+ | <.*> | \[.*\] | \$?\{.*\} | \$(?-i:[A-Z_]+|[a-z_]+) | %\w+%? | %\(\w+\)s
      | (?-i:[A-Z][A-Za-z]+)-0\d\d
      | (?:[a-z_ -]*[_ -])?(?:pass(?:word|wd|phrase)|pwd)(?:[_ -]here)?
      | (?:(?:my|your|the|new|old|current|confirm|user|db|client|app|example|hashed)[_ -]?){0,3}
        (?:pass(?:word|wd|phrase)?|pwd|secret)(?:[_ -]?here)?
      | none|null|true|false|string|str|text
      | required|optional|hidden|redacted|changeme""",
    re.VERBOSE | re.IGNORECASE,
)
# An expression, a constant, an object's attribute, a path, or a rule such as 8-12 or SHA-256.
_NOT_A_VALUE = re.compile(
    r"""[A-Za-z_$][\w.]*[(\[].* | [A-Z]+(?:_[A-Z]+)+ | \w+://.* | [~.]*/.* | [(\[{<].* | \w+=.*
      | (?:self|this|cls|args|opts|options|params|props|config|conf|cfg|settings|env|os|process|request|req|form|data
          |row|user|creds|credentials|secrets|var)(?:\.[A-Za-z_]\w*)+
      | (?:[A-Za-z_]\w*\.)+(?i:(?:\w*_)?(?:pass|pw|secret)|\w*(?:password|passwd|pwd)|value|text)[\d_]*(?:\.\w+)*
      | \d{1,2}-\d{1,2} | \d+[-+][a-z]+ | (?i:sha|aes|utf|base|argon|pbkdf)-?\d+[a-z]*""",
    re.VERBOSE,
)
# What follows "Password:" in a report of a fault, in an empty form or in a program.
_STATE_OR_TYPE = re.compile(
    r"""(?:in|un|not[-_]?)?(?:correct|valid|changed|known|set|available|defined|locked|specified|provided|encrypted)
      | wrong|forgot(?:ten)?|lost|expired|reset|updated|missing|empty|blank|same|weak|medium|strong|okay|good|fine|help
      | accepted|rejected|denied|failed|error|blocked|disabled|enabled|needed|mandatory|pending|saved|sent|default
      | hashed|masked|removed|omitted|withheld|protected|case-\w+|falsch|vergessen|incorrecta|oubli[ée]
      | log-?in|sign-?in|submit|cancel|continue|confirm|show|hide|enter|next|e-?mail|username|thanks|please|sorry
      | bytes|bool(?:ean)?|number|object|varchar|char|hash|value|input|secure[a-z]+|secret(?:str|bytes|string)
      | (?-i:[A-Za-z]+(?:Password|Field|Input|Hash|Type|Schema)|password[A-Z_]\w+)|\w+_(?:password|pwd|hash)""",
    re.VERBOSE | re.IGNORECASE,
)
_LINE_END = re.compile(r"[ \t]*+(?:\r?\n|\Z)")
_NOT_ONLY_LETTERS = re.compile(r"\d|[\W_].*\w")
_PIN = re.compile(r"\d{4,8}")


def passwords(text: str, label: str) -> Iterator[Mention]:
    """Yield each password in the text. `label` is the name of the field that holds the text.

    >>> [password.value for password in passwords("My password is Hunter2!x9. Her password is wrong.", "")]
    ['Hunter2!x9']
    """
    if label and (field := _FIELD.search(label)) and _fills_field(text, is_pin=bool(field["pin"])):
        yield Mention("password", 0, len(text), text)
    for match in _IN_URL.finditer(text) if "://" in text else ():
        if not _PLACEHOLDER.fullmatch(match[1]):
            yield Mention("password", *match.span(1), match[1])
    for match in _ANNOUNCED.finditer(text) if _HINT.search(text.lower()) else ():
        if password := _announced_value(match):
            start = match.start("quoted" if match["quoted"] else "bare")
            yield Mention("password", start, start + len(password), password)


def is_distinctive(password: str) -> bool:
    """Tell whether the password is unlike a word, so that it means the same wherever else it occurs."""
    return bool(_NOT_ONLY_LETTERS.search(password))


def _fills_field(value: str, *, is_pin: bool) -> bool:
    if is_pin:
        return bool(_PIN.fullmatch(value))
    # A field called password also holds messages about one: "Must have 8 characters".
    is_sentence = " " in value and not value.islower()
    return 3 <= len(value) <= 128 and not is_sentence and not _PLACEHOLDER.fullmatch(value)


def _announced_value(match: re.Match[str]) -> str | None:
    gap, is_pin = match["gap"].strip(), bool(match["pin"])
    if match["line_break"] and not _is_answer_on_next_line(match):
        return None
    if quoted := match["quoted"]:
        # Without a link, quotes may close one string of a program and open the next: input("Password: "), x("
        opens_a_string = match["gap"] and quoted == quoted.strip() and quoted[0] not in "),;"
        is_value = is_distinctive(quoted) if " " not in quoted and not gap else bool(gap)
        return quoted if opens_a_string and is_value and _fills_field(quoted, is_pin=is_pin) else None
    value = _NEXT_SETTING.split(match["bare"])[0].rstrip(".,;:?)]}\"'`*")
    if is_pin or value.rstrip("!").isdigit():
        digits = value.rstrip("!")
        return digits if len(digits) >= 4 and digits.isdigit() and (gap or is_pin) else None
    if len(value) < 4 or not match["gap"] or _PLACEHOLDER.fullmatch(value) or _NOT_A_VALUE.fullmatch(value):
        return None
    if any(map(str.isdigit, value)) and any(map(str.isalpha, value)):
        return value
    # Letters alone are a password only where nothing else can be meant: DB_PASSWORD=sunshine, but not "is wrong".
    has_symbol = bool(re.search(r"[!@#$%^&*+]\w", value))
    return value if (gap and has_symbol) or _is_setting(match) or _fills_form(match, value) else None


def _is_answer_on_next_line(match: re.Match[str]) -> bool:
    """Tell whether the line after the cue holds one value alone, and is no next label or block of a program."""
    end = match.end("quoted") + 1 if match["quoted"] else match.end("bare")
    is_block = match[0].islower() and match["gap"].strip() == ":" and not match["gap"].endswith("\n")
    is_alone = bool(_LINE_END.match(match.string, end)) and match.string[end - 1] != ":"
    return bool(match["gap"].strip()) and is_alone and not is_block


def _is_setting(match: re.Match[str]) -> bool:
    """Tell whether the cue is an environment variable, an option of a command or a parameter of a URL."""
    return match["gap"] == "=" and (match[0].isupper() or match.string[match.start() - 1] in "?&;-")


def _fills_form(match: re.Match[str], value: str) -> bool:
    """Tell whether a word is all that is given for the cue, as in `Password: sunshine` or `password=sunshine`."""
    is_label = ":" in match["gap"] or match["gap"] == "="
    if not is_label or _STATE_OR_TYPE.fullmatch(value.rstrip("!")) or not re.search(r"[^\W\d_]", value):
        return False
    # After a cue in lower case, a comma or a bracket shows an argument in a program.
    closing = match["bare"].removeprefix(value)
    if closing in (",", ";", "."):
        return match[0][0].isupper()
    return not closing and bool(_LINE_END.match(match.string, match.end("bare")))
