"""Configures the PostgreSQL and the Redis that a team's machines share."""

import os
import re
from urllib.parse import parse_qs, quote, urlsplit

from pydantic import ValidationInfo, field_validator

from evalpipe.config.base import Section, Text, expand
from evalpipe.errors import EvalpipeError

SWITCH = "EVALPIPE_SERVICES"
ALONE = f"{SWITCH}=off lets a command work without the team's services."
NEEDS_THE_EXTRA = (
    f"services in evalpipe.yaml needs the `workers` extra, which is not installed. Install evalpipe[workers]. {ALONE}"
)
_EXAMPLES = {"postgres": "postgresql://USER:${PASSWORD}@HOST/DATABASE", "redis": "redis://:${PASSWORD}@HOST/0"}
_SCHEMES = {"postgres": ("postgresql", "postgres"), "redis": ("redis", "rediss")}
_PASSWORD = re.compile(r"(://[^:/]*:)(.*)(@[^@]*)$")
_ONE_VARIABLE = re.compile(r"\$\{\w+\}")


class Services(Section):
    postgres: Text
    """The URL of the database for Dagster's runs and events. A password in it must be a `${VARIABLE}`."""
    redis: Text | None = None
    """The URL for the workers' queue and the shared rate limits. Without it, a run stays where it was launched."""

    @field_validator("postgres", "redis")
    @classmethod
    def _has_no_password(cls, written: str, field: ValidationInfo) -> str:
        in_place = _PASSWORD.search(written)
        if (in_place and not _ONE_VARIABLE.fullmatch(in_place[2])) or re.search(r"password=(?!\$\{)", written):
            example = _EXAMPLES[str(field.field_name)]
            raise ValueError(f"a password does not belong in this file. Name its variable, as in {example}.")
        return written

    def url(self, service: str) -> str:
        """Return the service's URL with its password. It is only for a client, and never for a file or a message."""
        where, written = f"services.{service}", getattr(self, service)
        try:
            escaped = _PASSWORD.sub(lambda part: part[1] + quote(expand(part[2], where), safe="") + part[3], written)
            url = expand(escaped, where)
        except EvalpipeError as error:
            raise EvalpipeError(f"{error} {ALONE}") from None
        if not _is_sound(url, _SCHEMES[service]):
            raise EvalpipeError(
                f"{where} is not an address like {_EXAMPLES[service]}. Where one variable holds the whole address, "
                "percent-encode the password in it."
            )
        # Unless it is told to, Celery takes any certificate.
        if url.startswith("rediss:") and "ssl_cert_reqs=" not in url:
            return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"
        return url

    def unusable(self, service: str, why: object) -> EvalpipeError:
        url = urlsplit(self.url(service))
        said = str(why).partition("\n")[0].rpartition(" failed: ")[2].rstrip(". ")
        for secret in filter(None, [url.password, *parse_qs(url.query).get("password", ())]):
            said = said.replace(secret, "***")
        return EvalpipeError(
            f"services.{service} cannot be used at {url.netloc.rpartition('@')[2]}: {said}. "
            f"Start it, or correct its address or password. {ALONE}"
        )


def switched_off() -> bool:
    return os.environ.get(SWITCH, "").lower() == "off"


def _is_sound(url: str, schemes: tuple[str, ...]) -> bool:
    """Tell whether a URL parses safely.

    A bare / or @ in a password would put part of it in a client's error messages.
    """
    try:
        parts = urlsplit(url)
        return bool(parts.scheme in schemes and parts.hostname and parts.port != 0) and (
            url.count("@") == parts.netloc.count("@") <= 1
        )
    except ValueError:
        return False
