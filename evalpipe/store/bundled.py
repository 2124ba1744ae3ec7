"""`sql/` and `data_contracts/`, which lie beside the package in a checkout and inside it in a wheel."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

CONTRACTS = _ROOT / "data_contracts"


@cache
def select(name: str) -> str:
    """Return the query in sql/NAME.sql."""
    return (_ROOT / "sql" / f"{name}.sql").read_text(encoding="utf-8")


def has_select(name: str) -> bool:
    return (_ROOT / "sql" / f"{name}.sql").exists()
