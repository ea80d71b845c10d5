"""Threads for passes over rows. NumPy releases the GIL, so blocks really run side by side."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_BORROWED = threading.Lock()
_MINE = threading.local()


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def single_threaded() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had, for ``thread_map`` to use instead.

    Waking BLAS's pool costs more than a product of small matrices, and far more on a busy
    machine. Taking its count respects the limits that users set. One thread at a time holds the
    count; concurrent callers get 1.
    """
    if not _BORROWED.acquire(blocking=False):
        yield getattr(_MINE, "count", 1)
        return
    counts = [(library, library.get_num_threads()) for library in _blas_libraries()]
    try:
        _MINE.count = min((count for _, count in counts), default=1)
        for library, _ in counts:
            library.set_num_threads(1)
        yield _MINE.count
    finally:
        for library, count in counts:
            library.set_num_threads(count)
        _MINE.count = 1
        _BORROWED.release()


def thread_map(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Apply the function to every item, and return the results in order."""
    if len(items) < 2:
        return [function(item) for item in items]
    with single_threaded() as count:
        if count == 1:
            return [function(item) for item in items]
        pool = ThreadPoolExecutor(count)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)
