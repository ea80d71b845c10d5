"""Stable names for the dataclasses that fitted estimators hold, so that they can be saved."""

from collections.abc import Callable
from typing import TypeVar

RECORDS: dict[str, type] = {}

_Class = TypeVar("_Class", bound=type)


def record(key: str) -> Callable[[_Class], _Class]:
    """Mark a dataclass as saveable. The key and the field names are part of the file format."""

    def register(cls: _Class) -> _Class:
        RECORDS[key] = cls
        return cls

    return register
