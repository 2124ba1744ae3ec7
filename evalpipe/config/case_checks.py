"""Reads the checks that one case brings. They are spelled as in evalpipe.yaml."""

from functools import lru_cache

from pydantic import ValidationError

from evalpipe.config.checks import Check
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.yaml_values import values_in
from evalpipe.errors import EvalpipeError

CASE_CHECKS = "case_checks"


@lru_cache(maxsize=4096)
def checks_in(text: str, where: str) -> list[Check]:
    """The text holds one check, or a list of them."""
    written = values_in(text, f"{where}, checks", in_a_cell=True)
    try:
        checks = [Check.model_validate(entry) for entry in (written if isinstance(written, list) else [written])]
    except ValidationError:
        raise EvalpipeError(
            f"{where}: its checks cannot be read. Write them as in [contains: Paris, is_json]."
        ) from None
    if any(check.max_rate or check.warn or check.allow or check.kind == CASE_CHECKS for check in checks):
        raise EvalpipeError(f"{where}: max_rate, warn, allow and {CASE_CHECKS} belong in {CONFIG_FILE}. Move it there.")
    return checks
