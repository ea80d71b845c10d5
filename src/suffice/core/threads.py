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


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _borrow_blas_threads() -> Iterator[int]:
    """Take over the threads that BLAS may use, which respects the limits that users set.

    Only one caller has them at a time; nested and concurrent callers get one thread.
    """
    if not _BORROWED.acquire(blocking=False):
        yield 1
        return
    try:
        count = min((library.num_threads for library in _blas().lib_controllers), default=1)
        with _blas().limit(limits=1):
            yield count
    finally:
        _BORROWED.release()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Run on one thread: waking BLAS's pool costs more than a product of small matrices."""
    with _borrow_blas_threads():
        yield


def thread_map(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Apply the function to every item, and return the results in order."""
    if len(items) < 2:
        return [function(item) for item in items]
    with _borrow_blas_threads() as count:
        if count == 1:
            return [function(item) for item in items]
        pool = ThreadPoolExecutor(count)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)
