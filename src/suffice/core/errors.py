"""What the package raises and warns."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data or a parameter cannot be used; the message says why and what to do."""


class SufficeWarning(UserWarning):
    """Base of the package's warnings. Each message names its remedy."""


class NoDependenceWarning(SufficeWarning):
    """The method found no dependence of y on X."""


class DataWarning(SufficeWarning):
    """The data are awkward for the method: too few rows, an outlier, a tiny class."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Issue a warning."""
    warnings.warn(message, category, stacklevel=3)


def warn_unconverged(solver: str, remedy: str = "Raise max_iter.") -> None:
    """Warn with scikit-learn's category, so that users' existing filters apply."""
    from sklearn.exceptions import ConvergenceWarning

    warn(f"{solver} did not converge. {remedy}", ConvergenceWarning)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped word, or nothing."""
    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
