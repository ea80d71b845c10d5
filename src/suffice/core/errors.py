"""What the package raises and warns."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data or a parameter cannot be used; the message says why and what to do."""


class ParameterError(InputError):
    """A fault in one parameter, whose name is kept apart so that the command can give its own."""

    def __init__(self, name: str, complaint: str) -> None:
        super().__init__(name, complaint)
        self.name, self.complaint = name, complaint

    def __str__(self) -> str:
        return self.name + self.complaint


class Unsuited(InputError):
    """This kind of inference does not apply to this method, or to these data."""


class SufficeWarning(UserWarning):
    """Base of the package's warnings. Each message names its remedy."""


class NoDependenceWarning(SufficeWarning):
    """The method found no dependence of y on X."""


class DataWarning(SufficeWarning):
    """The data are awkward for the method: too few rows, an outlier, a tiny class."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped word, or nothing."""
    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names in a sentence, cut short if there are many."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
