"""The options that settle an ambiguous file, and the limits on any file."""

from dataclasses import dataclass
from typing import Literal

MAX_COLUMNS = 100_000
MAX_LEVELS = 1_000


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
        The sheet of a workbook.
    names : list of str, optional
        The column names of a file that has no header.
    missing : list of str, optional
        More spellings of a missing value, such as -999.
    drop_rows : list of int, optional
        Rows to ignore, such as units or totals, numbered from 1 as in a spreadsheet.
    """

    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    names: list[str] | None = None
    missing: list[str] | None = None
    drop_rows: list[int] | None = None

    @property
    def missing_marks(self) -> list[str]:
        return [str(mark).strip() for mark in self.missing or ()]
