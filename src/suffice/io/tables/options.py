"""The options for reading a table, and the limits on any table."""

import re
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from suffice.core.errors import InputError, suggestion
from suffice.io.tables.names import folded

if TYPE_CHECKING:
    from suffice.core.typing import Array

MAX_COLUMNS = 100_000
MAX_LEVELS = 1_000
SHARES_OF_LIMIT = {"zero": 0.0, "half": 0.5, "limit": 1.0}


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the columns are for.

    Parameters
    ----------
    predictors : list of str, optional
        Use only these columns. By default all but identifiers, row numbers and dates.
    exclude : list of str, optional
        Leave these columns out.
    categories : list of str, optional
        Columns whose numbers are codes for categories.
    weights : str, optional
        A column of sampling or relative weights, whole or not.
    counts : str, optional
        A column that says how many independent rows each stands for.
    cluster : str, optional
        A column whose labels mark dependent rows, such as a subject's visits; or several that
        do so together, such as stratum,psu. By default such a column, or else runs and copies of
        rows, are looked for; "none" says that there are none.
    event : str, optional
        For censored times, COLUMN or COLUMN=VALUE marks the rows whose time is that of the event.
    adjust : list of str, optional
        Known variables, such as age or treatment, that the reduction is to leave out.
    """

    predictors: list[str] | None = None
    exclude: list[str] | None = None
    categories: list[str] | None = None
    weights: str | None = None
    counts: str | None = None
    cluster: str | None = None
    event: str | None = None
    adjust: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Format:
    """How a file is written. Each is worked out from the file unless it is given.

    Parameters
    ----------
    delimiter : str, optional
        The character between cells, or "tab", or "space" for any run of white space.
    decimal : {".", ","}, optional
        The decimal mark. The other mark then groups thousands.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    sheet : str, optional
        The sheet of a workbook, or the variables of an R or MATLAB file, joined by commas.
    names : list of str, optional
        The column names of a file that has no header.
    missing : list of str, optional
        More spellings of a missing value, such as -999, or item=99 for one column.
    drop_rows : list of int or str, optional
        Rows to ignore, such as 2 or 40-45, numbered from 1 as in a spreadsheet.
    transpose : bool
        The file has a column for each sample, and a row for each variable.
    no_header : bool
        The first row is data. The columns are named 1, 2, 3 and so on.
    header_row : int, optional
        The row that names the columns.
    real : list of str, optional
        Numbers that were measured, though they look like codes: 999, or dose=999.
    all_rows : bool
        Rows that look like summaries or headers are data.
    below_limit : {"zero", "half", "limit"}, optional
        What to put in for a cell such as <8 or < LOD.
    """

    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    names: list[str] | None = None
    missing: list[str] | None = None
    drop_rows: list[str] | None = None
    transpose: bool = False
    no_header: bool = False
    header_row: int | None = None
    real: list[str] | None = None
    all_rows: bool = False
    below_limit: Literal["zero", "half", "limit"] | None = None

    def check(self) -> None:
        """Refuse values that a program may pass, though the command would not."""
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.below_limit not in (None, *SHARES_OF_LIMIT):
            raise InputError(f"--below-limit takes zero, half or limit, not {self.below_limit!r}.")
        if self.header_row is not None and (self.header_row < 1 or self.no_header):
            raise InputError("--header-row counts from 1. For a file with none use --no-header.")

    @property
    def given_names(self) -> list[str]:
        names = _listed(self.names)
        return names[0].split(",") if len(names) == 1 else names

    @property
    def missing_marks(self) -> list[str]:
        return [mark.strip() for mark in _listed(self.missing)]

    def missing_in(self, column: str) -> list[str]:
        """The given marks of a missing value that apply to a column."""
        return _for_column(self.missing_marks, column) if self.missing is not None else []

    def real_in(self, column: str) -> list[str]:
        """The numbers said to be real in a column."""
        return _for_column(_listed(self.real), column)

    def is_dropped(self, row_numbers: "Array") -> "Array":
        """Which of these rows are to be ignored."""
        dropped = row_numbers < 0
        for item in _listed(self.drop_rows):
            for piece in item.split(","):
                span = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", piece)
                if not span or int(span[2] or span[1]) < int(span[1]):
                    raise InputError(f"--drop-rows takes rows such as 2 or 40-45, not {item!r}.")
                dropped |= (int(span[1]) <= row_numbers) & (row_numbers <= int(span[2] or span[1]))
        return dropped


def _for_column(marks: list[str], column: str) -> list[str]:
    """Each mark as it stands, and the value of any ``COLUMNS=VALUE`` that names the column."""
    own = list(marks)
    for mark in marks:
        names, equals, value = mark.rpartition("=")
        if equals and folded(column) in map(folded, [names, *names.split(",")]):
            own.append(value.strip())
    return own


def split_options(options: dict[str, Any]) -> tuple[Roles, Format]:
    """Sort keyword arguments into the two groups."""
    known, rest = [field.name for field in (*fields(Roles), *fields(Format))], dict(options)
    for name in rest.keys() - known:
        raise TypeError(f"There is no option {name!r}.{suggestion(name, known)}")
    roles = {field.name: rest.pop(field.name, None) for field in fields(Roles)}
    return Roles(**roles), Format(**rest)


def _listed(value: Any) -> list[str]:
    """A list of strings, for which one value may stand."""
    if isinstance(value, str | int | float):
        return [str(value)]
    return [] if value is None else list(map(str, value))
