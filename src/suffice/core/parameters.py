"""Checks of the parameters that users set."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from suffice.core.errors import InputError, ParameterError
from suffice.core.typing import Seed


def is_auto(value: object) -> bool:
    """Whether a parameter is left to the estimator."""
    return isinstance(value, str) and value == "auto"


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Require one of a few values."""
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return
    raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    integer: bool = False,
    strict: bool = False,
    auto: bool = False,
) -> None:
    """Require a finite number from ``low`` (excluded if ``strict``) to ``high``, or "auto"."""
    if auto and is_auto(value):
        return
    number: Any = value
    if (
        isinstance(value, Integral if integer else Real)
        and not isinstance(value, bool)
        and math.isfinite(number)
        and (low < number if strict else low <= number)
        and number <= high
    ):
        return
    wanted = "a whole number" if integer else "a number"
    if low > -math.inf:
        wanted += f" above {low:g}" if strict else f" of at least {low:g}"
    if high < math.inf:
        wanted += f" and at most {high:g}"
    either = "'auto' or " if auto else ""
    raise ParameterError(name, f" must be {either}{wanted}; got {value!r}.")


def generator(random_state: Seed) -> np.random.Generator:
    """A generator for this seed. NumPy's global state is never used."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if random_state is not None and not isinstance(random_state, np.random.Generator):
        check_number("random_state", random_state, 0, integer=True)
    return np.random.default_rng(random_state)


def check_jobs(n_jobs: Any) -> None:
    """Refuse an ``n_jobs`` that joblib would not take."""
    if n_jobs is not None:
        check_number("n_jobs", n_jobs, integer=True)
    if n_jobs == 0:
        raise InputError("n_jobs must not be 0; -1 uses every core.")
