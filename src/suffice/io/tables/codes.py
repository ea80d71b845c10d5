"""Numbers such as -999 that stand for a missing value, and would ruin a fit as measurements.

A code is known by both its shape and its place: beyond a wide gap at one end of its column.
"""

import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from suffice.core.errors import InputError, listing
from suffice.core.typing import Array
from suffice.io.tables.options import Format
from suffice.io.tables.values import is_among

_NINES = [float("9" * n) for n in range(3, 13)]
_RUNS = np.array(
    [
        *(
            float("9" * n + end)
            for n in range(1, 12)
            for end in ("6", "7", "8", "9", "9.9", "9.99")
        ),
        *(float(digit * n) for digit in "78" for n in range(2, 8)),
        *(999.25, 32767, 32768, 65535, 2147483647, 2147483648),
    ]
)
_RUNS = np.union1d(_RUNS, _RUNS[_RUNS % 1 > 0].astype(np.float32))
_SMALL = [*range(-9, 0), -9.9, -9.99]
_HUGE = 1e20  # as maps and climate models fill their gaps
_MOST_CODES = 5
_CHANCE = 1e-4
_FEWEST_ROWS = 20
_VALUES_AT_EACH_END = 500


def refuse_codes(
    over_parts: Callable[[Callable[[pd.DataFrame], Any]], Sequence[Any]],
    names: Sequence[str],
    file: str,
    format: Format,
) -> None:
    """Check these numeric columns. ``over_parts`` applies a function to each part of the table."""
    ends = np.concatenate(over_parts(partial(_ends, names)))
    low, high = np.fmin.reduce(ends), np.fmax.reduce(ends)
    suspects = list(compress(names, _may_be_codes(low) | _may_be_codes(high)))
    if not suspects:
        return
    by_column = zip(*over_parts(partial(_tallies, suspects)), strict=True)
    tallies = dict(zip(suspects, map(_merged, by_column), strict=True))
    found: dict[float, list[str]] = {}
    # A code that is plain in one column needs less evidence in the others.
    for _ in range(2):
        known, found = list(found), defaultdict(list)
        for name, (values, counts) in tallies.items():
            codes = np.array(_codes(values, counts, known))
            for code in codes[~is_among(codes, format.real_in(name))].tolist():
                found[code].append(name)
        if not found:
            return
    holders = {code: int(((low <= code) & (code <= high)).sum()) for code in found}
    raise InputError(_advice(found, holders, file))


def _advice(found: dict[float, list[str]], holders: dict[float, int], file: str) -> str:
    places, marks = [], []
    for code, names in found.items():
        text = repr(code) if abs(code) >= _HUGE else f"{code:.{7 if code % 1 else 15}g}"
        places.append(f"{text} in {listing(map(repr, names))}")
        # Where another column may hold the same number as a measurement, the advice spares it.
        marks.append(
            text if holders[code] == len(names) else shlex.quote(f"{','.join(names)}={text}")
        )
    missing, real = (" ".join(f"--{option} {m}" for m in marks) for option in ("missing", "real"))
    return (
        f"{file} has {' and '.join(places)}, far from the other values, as a code for a missing "
        f"value would be. If it is one, use {missing}. If it was measured, use {real}."
    )


def _ends(names: Sequence[str], frame: pd.DataFrame) -> Array:
    values = frame[list(names)].to_numpy()
    return np.array([end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax)])


def _tallies(names: Sequence[str], frame: pd.DataFrame) -> list[tuple[Array, Array]]:
    """The distinct values near both ends of each column, and how often each occurs."""
    tallies = []
    for column in frame[list(names)].to_numpy(float).T:
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        middle = slice(_VALUES_AT_EACH_END, -_VALUES_AT_EACH_END)
        tallies.append((np.delete(values, middle), np.delete(counts, middle)))
    return tallies


def _merged(tallies: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    values, counts = map(np.concatenate, zip(*tallies, strict=True))
    distinct, positions = np.unique(values, return_inverse=True)
    return distinct, np.bincount(positions, counts).astype(int)


def _may_be_codes(values: Array) -> Array:
    """Which values have the shape of a code: such as 99, -999, -200 or -1."""
    size, is_whole = np.abs(values), values == np.round(values)
    is_listed = np.isin(size, _RUNS) | np.isin(values, _SMALL)
    return is_listed | (size >= _HUGE) | (is_whole & (values <= -100))


def _codes(values: Array, counts: Array, known: Sequence[float]) -> list[float]:
    """The codes among a column's distinct values, which are in increasing order."""
    shaped = _may_be_codes(values)
    n_low = int(np.logical_and.accumulate(shaped & (values < 0))[:_MOST_CODES].sum())
    n_high = int(np.logical_and.accumulate((shaped & (values > 0))[::-1])[:_MOST_CODES].sum())
    upwards, downwards = np.arange(len(values) - n_high), np.arange(n_low, len(values))[::-1]
    codes: list[float] = []
    for order, most in (upwards, n_low), (downwards, n_high):
        for size in range(min(most, len(order) - 2), 0, -1):
            nearest, rest = order[size - 1], order[size:]
            repeats = 3 if values[nearest] in known else counts[order[:size]].max()
            is_run = size == 1 or np.isin(np.abs(values[order[:size]]), [*_RUNS, *range(10)]).all()
            if is_run and _stands_apart(values[nearest], repeats, values[rest], counts[rest]):
                codes += values[order[:size]].tolist()
                break
    return codes


def _stands_apart(code: float, repeats: int, rest: Array, counts: Array) -> bool:
    """Whether a value of a code's shape is no part of the rest, which start with the nearest."""
    gap, span = abs(rest[0] - code), np.ptp(rest)
    only_negative, is_run = code < 0 <= rest[0], abs(code) in _RUNS or abs(code) >= _HUGE
    if only_negative and is_run and (repeats > 1 or -code in _NINES):
        return True
    # Among few values a wide gap is no surprise, unless they are the steps of a scale.
    is_scale = span == len(rest) - 1 and gap > 3 and counts.sum() >= _FEWEST_ROWS
    if not is_scale and (span / (span + gap)) ** (len(rest) - 1) > _CHANCE:
        return False
    if code in _SMALL:
        return bool(only_negative and repeats > 2 and rest.max() > 1)
    if not is_run:
        is_apart = gap > span or (only_negative and code % 100 == 0)
        return bool(is_apart and repeats > 1 + (code % 100 > 0) and len(rest) >= 5)
    if repeats > 2:
        return bool(gap > span / 2)
    # A long tail can put one or two values anywhere, so these need more evidence.
    quartiles = np.quantile(rest, [0.25, 0.75], weights=counts, method="inverted_cdf")
    has_no_tail = (
        span <= 6 * np.ptp(quartiles)
        and counts.sum() >= _FEWEST_ROWS
        and (repeats > 1 or abs(code) >= 99)
    )
    is_plain = abs(code) in _NINES or abs(code) >= _HUGE
    return bool(
        gap > 2 * span and (has_no_tail or (is_plain and (gap > 10 * span or (rest % 1).any())))
    )
