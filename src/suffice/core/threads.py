"""Threads for passes over rows. NumPy releases the GIL, so blocks really run side by side."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Share(threading.local):
    count = 1


_BORROWED = threading.Lock()
_MINE = _Share()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _allowed_threads() -> list[int]:
    if counts := [library.num_threads for library in _blas().lib_controllers]:
        return counts
    # Apple's Accelerate cannot be asked. Users and joblib's workers limit it by this variable.
    limit = os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    return [int(limit) if limit.isdecimal() and int(limit) else cpu_count()]


@contextmanager
def single_threaded() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had, for ``thread_map`` to use instead.

    Waking BLAS's pool costs more than a product of small matrices, and far more on a busy
    machine. Taking its count respects the limits that users set. One thread at a time holds the
    count; concurrent callers get 1.
    """
    if not _BORROWED.acquire(blocking=False):
        yield _MINE.count
        return
    try:
        counts = _allowed_threads()
        _MINE.count = min(counts)
        # Only leaving this context lets another thread set limits again.
        with _blas().limit(limits=1) if max(counts) > 1 else nullcontext():
            yield _MINE.count
    finally:
        _MINE.count = 1
        _BORROWED.release()


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Like ``single_threaded``, but ``thread_map`` gets this many threads if a number is given."""
    with single_threaded() as count:
        _MINE.count = count if n_jobs is None else effective_n_jobs(n_jobs)
        try:
            yield
        finally:
            _MINE.count = count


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
