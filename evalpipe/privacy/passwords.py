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
        )
        (?=["'`“„«‘「](?P<quoted>[^"'`“”»’」\n]{{3,64}}+)["'`“”»’」]|(?P<bare>[!-~\xc0-\u052f]{{4,64}}+)(?![!-~]))""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_URL = re.compile(r"://[^\s/:\"'<>]{0,80}+:([^\s/\"'<>]{1,128})@(?=[\w\[])")
_NEXT_SETTING = re.compile(r"[&;,](?=[\w ]+=)")
_PLACEHOLDER = re.compile(
    r"""[*•x.#_-]+ | <.*> | \[.*\] | \$?\{.*\} | \$(?-i:[A-Z_]+|[a-z_]+) | %\w+%? | %\(\w+\)s
      | (?-i:[A-Z][A-Za-z]+)-0\d\d
      | [a-z_ -]*(?:pass(?:word|wd|phrase)?|pwd|secret)(?:[_ -]here)? | none|null|true|false|string|str|text
      | required|optional|hidden|redacted|changeme""",
    re.VERBOSE | re.IGNORECASE,
)
# An expression, a variable, a path, a hyphenated phrase, or a rule such as 8-12 or SHA-256.
_NOT_A_VALUE = re.compile(
    r"""[A-Za-z_$][\w.]*[(\[].* | [A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+ | [a-z]+(?:_[a-z]+)+ | [A-Z]+(?:_[A-Z]+)+ | \w+://.*
      | [~.]*/.* | [(\[{<].* | \d{1,2}-\d{1,2} | \d+[-+][a-z]+ | (?i:sha|aes|utf|base|argon|pbkdf)-?\d+[a-z]*
      | [^\W\d_]+(?:[-/'’][^\W\d_]+)+ | \w+=.*""",
    re.VERBOSE,
)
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
    is_setting = match["gap"] == "=" and (match[0].isupper() or match.string[match.start() - 1] in "?&;-")
    has_symbol = bool(re.search(r"[!@#$%^&*+]\w", value))
    return value if is_setting or (gap and has_symbol) else None
