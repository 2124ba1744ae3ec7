"""Defines what every section of evalpipe.yaml shares."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from evalpipe.errors import EvalpipeError, suggest

_VARIABLE = re.compile(r"\$\{(\w+)\}")


class Unquoted(str):
    """A YAML scalar written without quotes.

    It stays text until a field asks for more, so `no`, `007` and `1.10` survive as names and versions.
    """

    __slots__ = ()


class KeyProblem(ValueError):
    """A fault at one key of a section, so that the message can give that key's line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def refuse_unknown(keys: Iterable[str], known: Sequence[str], advice: str = "") -> None:
    for key in keys:
        if key not in known:
            raise KeyProblem(key, f'unknown key "{key}". {suggest(key, known)} {advice}'.rstrip())


class Section(BaseModel):
    """A mapping in evalpipe.yaml that knows all of its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def expand_shorthand(cls, written: Any) -> Any:
        """Return the mapping that a shorter spelling of this section stands for."""
        return written

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, written: Any) -> Any:
        written = cls.expand_shorthand({} if written is None else written)
        if not isinstance(written, dict):
            return written
        refuse_unknown(written, [field.alias or name for name, field in cls.model_fields.items()])
        # A key with nothing after it, as when its entries are commented out, means its default.
        return {key: value for key, value in written.items() if value is not None}


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _typed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_typed(inner) for inner in value]
    if not isinstance(value, Unquoted):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if re.fullmatch(r"-?(0|[1-9]\d*)", value):
        return json.loads(value)
    return float(value) if re.fullmatch(r"-?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", value) else str(value)


def _valid_name(name: str) -> str:
    # Names become partition keys and parts of paths.
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise ValueError(f'"{name}" cannot be a name. Use letters, digits and _ . + -')
    return name


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_valid_name)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Share = Annotated[float, Field(ge=0, le=1)]
Json = Annotated[Any, BeforeValidator(_typed)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_typed)]


def variables_in(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def expand(text: str, where: str) -> str:
    """Fill in each ${VARIABLE}.

    This is done at the point of use, so a command needs only the variables that it uses.
    """

    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise EvalpipeError(f"{where} uses ${{{match[1]}}}, which is not set. Set that environment variable.")
        return os.environ[match[1]]

    return _VARIABLE.sub(value, text)
