"""The pieces that several sentences share."""

import numpy as np

from suffice.app.findings import Findings

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def counted(count: int, noun: str) -> str:
    """A number with its noun, as in "one row" and "12 rows"."""
    return f"{in_words(count)} {noun}{'s' * (count != 1)}"


def in_words(count: int) -> str:
    """A number, spelt out if it is small."""
    return _NUMBERS[count] if count < len(_NUMBERS) else f"{count:,}"


def joined(names: list[str], most: int = 8) -> str:
    """Names as in "a, b and c"."""
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def percent(share: float) -> str:
    """A share that is never negative, nor rounded up to everything."""
    if 0.995 <= share < 1:
        return f"{np.floor(1000 * share) / 1000:.1%}"
    return f"{max(share, 0):.0%}"


def achieves(findings: Findings, k: int, subjects: int | None = None) -> str:
    """What the first k components do, with a verb for as many subjects."""
    assert findings.profile is not None
    score, response = percent(findings.profile["score"].iloc[k]), findings.account.response
    singular = (k if subjects is None else subjects) == 1
    if findings.fit.is_censored:
        return f"rank{'s' * singular} {response} with {score} concordance"
    if findings.fit.has_classes:
        return f"{'classifies' if singular else 'classify'} {response} with {score} accuracy"
    return f"explain{'s' * singular} {score} of {response}"
