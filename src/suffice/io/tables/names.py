"""Names and labels: tidying them, matching those that a user typed, and listing them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from suffice.core.errors import InputError, listing, suggestion

_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_WHOLE = re.compile(r"(-?\d+)\.0+")


def tidy(text: str) -> str:
    """Text with one form for each accent and one space between words."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def spelling(label: object) -> str:
    """One spelling for a name or a label, so that 2 and 2.0 are the same from any format."""
    text = tidy(str(label))
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def folded(text: str) -> str:
    """What two spellings of one name have in common: 900,50 and 900.5, or AGE and Age."""
    text = tidy(text)
    if _DECIMAL.fullmatch(text):
        return text.replace(",", ".").rstrip("0").removesuffix(".")
    return text.casefold()


def row_ranges(numbers: Iterable[int]) -> str:
    """Row numbers as ``--drop-rows`` takes them: 2,7-9."""
    runs = groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{span[0]}" + f"-{span[-1]}" * (len(span) > 1) for span in spans)


class Names:
    """A set of names to look up exactly or, where that leaves no doubt, in another case."""

    def __init__(self, names: Iterable[str], owner: str = "The table") -> None:
        self._owner = owner
        self._exact = {tidy(name): name for name in names}
        self._folded = defaultdict(list)
        for exact, name in self._exact.items():
            self._folded[folded(exact)].append(name)

    def get(self, typed: str) -> str | None:
        """The name that was meant, if there is one."""
        alike = self._folded.get(folded(typed), [])
        return self._exact.get(tidy(typed), alike[0] if len(alike) == 1 else None)

    def one(self, typed: str) -> str:
        """The name that was meant, or an error that suggests the nearest."""
        name = self.get(typed)
        if name is None:
            starts = [known for known in self._exact if folded(typed) in known.casefold()]
            hint = suggestion(typed, self._exact) or (
                f" Did you mean {starts[0]!r}?" if starts else ""
            )
            raise InputError(
                f"{self._owner} has no column {typed!r}.{hint} "
                f"Its columns are {listing(self._exact)}."
            )
        return name

    def many(self, typed: Iterable[str] | str | None) -> list[str]:
        """The names in a list, whose items may join several by commas."""
        items = [typed] if isinstance(typed, str) else typed or []
        pieces = ([item] if self.get(item) else item.split(",") for item in items)
        return list(dict.fromkeys(self.one(name) for piece in pieces for name in piece))
