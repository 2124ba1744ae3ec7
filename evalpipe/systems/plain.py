"""Turns the users' objects into JSON values. It imports nothing heavy, as it also runs inside their application."""

import dataclasses
from collections.abc import Mapping
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID


def plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    # pydantic models, numpy values and dates
    for method in ("model_dump", "tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, Decimal | UUID | PurePath):
        return str(value)
    raise TypeError(type(value).__name__)
