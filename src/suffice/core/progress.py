"""Progress of long work, shown only where someone has asked for it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")

_WANTED: ContextVar[bool] = ContextVar("progress_wanted", default=False)


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    """Draw a bar on standard error for each loop that is tracked inside this context."""
    token = _WANTED.set(wanted or _WANTED.get())
    try:
        yield
    finally:
        _WANTED.reset(token)


def track(items: Iterable[_Item], description: str, total: int | None = None) -> Iterator[_Item]:
    """Yield the items, with a bar if one is wanted. Loops inside this one draw none."""
    if not _WANTED.get():
        yield from items
        return
    from rich.console import Console
    from rich.progress import track as draw

    _WANTED.set(False)
    try:
        yield from draw(items, description, total, console=Console(stderr=True), transient=True)
    finally:
        _WANTED.set(True)
