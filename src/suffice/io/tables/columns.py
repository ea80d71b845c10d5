"""What each column holds, judged from the first part of a file."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from suffice.core.typing import Array
from suffice.io.tables.cells import MISSING, Cells, is_readable, is_text
from suffice.io.tables.header import UNNAMED
from suffice.io.tables.options import Format
from suffice.io.tables.values import (
    SPREADSHEET_ERROR,
    STATED_LIMIT,
    UNSTATED_LIMIT,
    as_text,
    is_numeric,
    matches,
    plain_numbers,
    reads_with,
)

_MONTH = (
    r"(?i:jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DATE = (
    rf"^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d{{4}}-(0\d|1[012]|Q\d)"
    rf"|\d\d?[ -]{_MONTH}[ -]\d+|{_MONTH}[ -](\d\d?, )?\d+|\d\d?:\d\d(:[\d.]+)?)([ T,].*)?$"
)
# Amounts such as $12, 5%, (3.5), 4- or 12 kg: refused as numbers rather than taken for labels.
_AMOUNT = r"^(-?[$€£¥] ?-?[\d.,]+|\([\d.,]+\)|-?[\d.,]+( ?[-%$€£]| [^\d\s]{1,5}))$"
# These name a cluster on their own. The others name an identifier only with a word such as "id".
UNITS = (
    "u?subj(ect)?|patient|participant|person|individual|specimen|animal|household|school|cluster"
)
_OTHER_UNITS = "case|house|record|respondent|sample|user"
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[ _.-])?id|id([ _.-].*|code|no|num(ber)?)|(?![bklmr]id|grid)"
    r"[b-df-hj-np-tv-z]{1,3}id|[gu]?uid|seqn|(child|pupil|student|teacher|class|firm|family)id"
    rf"|({UNITS}|{_OTHER_UNITS})"
    r"[ _.-]?(id|no\.?|nr\.?|num(ber)?|#|name|code))|.*[a-z]I[dD]"
)
# These may as well name a count or a measurement, so every value must differ.
_NUMBERING_NAME = re.compile(
    r"(?i)no\.?|nr\.?|#|row([ _.]?(names?|num(ber)?|no|id))?|index|obs|unnamed: 0|sample|specimen"
    r"|subject|patient"
)
_FILE_NAME = (
    r"(?i)^(https?://.*|.+\.(csv|txt|dat|xlsx?|jpe?g|png|tiff?|wav|sp[ac]|raw|mzx?ml|cel))$"
)
_TIME_NAME = re.compile(r"(?i).*(year|month|week|day|hour|minute|time|period|\bage).*|t|hr|doy")
_MANY_LEVELS = 20
_COMMENT_NAME = re.compile(r"(?i)(.*[ _.-])?(comment|note|remark)s?")
_DATE_NAME = re.compile(r"(?i)(.*[ _.-])?(date|timestamp)")


@dataclass(frozen=True)
class Column:
    """How to read a column. ``nature`` says why it is no predictor unless it is asked for.

    ``labels`` are marks such as NA that are labels here, not gaps.
    ``limit`` is the detection limit, for cells that do not state it.
    """

    name: str
    kind: Literal["number", "label", "empty"]
    nature: str = ""
    decimal: str | None = None
    labels: Collection[str] = ()
    dtype: type[np.floating[Any]] = np.float64
    limit: float = 0.0


def infer_columns(cells: Cells, names: Sequence[str], format: Format) -> dict[str, Column]:
    """Each column's kind and, for numbers, its decimal mark."""
    columns = {
        name: _infer(name, cells.columns[name], [*MISSING, *format.missing_in(name)])
        for name in names
    }
    marks = {column.decimal for column in columns.values()} - {None}
    # Where the other columns agree on a mark, they settle one that could be read both ways.
    shared = marks.pop() if len(marks) == 1 else None
    for name, column in columns.items():
        if (decimal := format.decimal or column.decimal or shared) != column.decimal:
            columns[name] = replace(column, decimal=decimal)
    return columns


def _infer(name: str, column: pa.Array, missing: Sequence[str]) -> Column:
    if not is_readable(column):
        return Column(name, "empty", "neither numbers nor labels")
    values = plain_numbers(column)
    if values is None:
        text = as_text(column, missing)
        values = plain_numbers(text) if is_text(column) else None
        if values is None:
            return _infer_text(name, column, text.drop_null())
        column = text
    present = values[~np.isnan(values)]
    if not len(present):
        return Column(name, "empty", "empty")
    decimal = None if is_numeric(column) else _decimal_of_plain(column, present)
    # Single precision is kept, because it says how nearly columns may be collinear.
    dtype = np.float32 if column.type == pa.float32() else np.float64
    return Column(name, "number", _nature_of_numbers(name, present), decimal, dtype=dtype)


def _decimal_of_plain(column: pa.Array, values: Array) -> str | None:
    # A fraction below 1 or above 1000 cannot be thousands, which spares most columns a search.
    size = np.abs(values[values != np.rint(values)])
    if (size < 1).any() or (size > 1000).any():
        return "."
    return "." if matches(column, r"\.(\d{0,2}|\d{4,})\s*$|(^|\D)0\.").any() else None


def _infer_text(name: str, column: pa.Array, text: pa.Array) -> Column:
    distinct, counts = pc.value_counts(text).flatten()
    share = counts.to_numpy() / max(len(text), 1)
    censored = matches(distinct, f"{STATED_LIMIT}|{UNSTATED_LIMIT}")
    if not len(text) or (len(distinct) == 1 and matches(distinct, "^<").all()):
        return Column(name, "empty", "empty")
    if pa.types.is_temporal(column.type) or share[matches(distinct, _DATE)].sum() > 0.5:
        return Column(name, "label", "date")
    point, comma = reads_with(distinct, "."), reads_with(distinct, ",")
    numeric = point | comma | matches(distinct, SPREADSHEET_ERROR)
    if len(distinct) > 10:
        numeric |= matches(distinct, _AMOUNT)
    # Bands such as <5, 5-9 and >9 are labels, so cells beyond a limit are no evidence either way.
    is_numbers = numeric.any() and (
        share[numeric].sum() >= share[~censored].sum() / 2 or numeric[~censored].mean() > 0.5
    )
    if is_text(column) and is_numbers:
        points, commas = share[point & ~comma].sum(), share[comma & ~point].sum()
        decimal = None if points == commas == 0 else "," if commas > points else "."
        if decimal == "," and _may_be_lists(distinct.filter(pa.array(comma))):
            decimal = None
        return Column(name, "number", "no name" if UNNAMED.fullmatch(name) else "", decimal)
    many = len(distinct) > _MANY_LEVELS
    is_identifier = (
        (len(distinct) > len(text) / 2 and (many or len(distinct) == len(text) > 4))
        or (many and (_IDENTIFIER_NAME.fullmatch(name) or _NUMBERING_NAME.fullmatch(name)))
        or share[matches(distinct, _FILE_NAME)].sum() > 0.5
    )
    nature = "no name" if UNNAMED.fullmatch(name) else "identifier" if is_identifier else ""
    if _COMMENT_NAME.fullmatch(name) and len(text) < len(column) / 2:
        nature = "comments"
    if pa.types.is_dictionary(column.type):
        return Column(name, "label", nature, labels=MISSING[1:])  # the file declares its gaps
    return Column(name, "label", nature, labels=["NA"] * _are_codes(distinct))


def _may_be_lists(numbers: pa.Array) -> bool:
    """Whether cells such as 1,2 may be the boxes ticked on a form, rather than decimals."""
    if not matches(numbers, r"^(1?[1-9]|10)(,(1?[1-9]|10))?$").all():
        return False
    pairs = [cell.split(",") for cell in numbers.to_pylist() if "," in cell]
    are_halves = all(second == "5" for _, second in pairs)
    return not are_halves and len(pairs) < len(numbers) and all(a != b for a, b in pairs)


def _are_codes(labels: pa.Array) -> bool:
    """Whether labels are codes like EU and APAC, among which NA is one more."""
    capitals = matches(labels, "^[A-Z]{2,5}$") & ~matches(labels, "^(YES|NO|OFF|ON|HIGH|LOW)$")
    return bool(capitals.all() and matches(labels, "^..$").any())


def _nature_of_numbers(name: str, values: Array) -> str:
    if len(values) > 2 and values[0] in (0, 1) and _counts_rows(name, values):
        return "row number"
    if UNNAMED.fullmatch(name):
        return "no name"
    if _DATE_NAME.fullmatch(name) and values.min() > 10_000:
        return "date"
    is_named = _IDENTIFIER_NAME.fullmatch(name)
    if not (is_named or _NUMBERING_NAME.fullmatch(name)) or (values != np.round(values)).any():
        return ""
    count = len(np.unique(values))
    return "identifier" if count > 0.9 * len(values) or (is_named and count > _MANY_LEVELS) else ""


def _counts_rows(name: str, values: Array) -> bool:
    """Whether a column counts up by one, perhaps afresh in each of a few long blocks."""
    restarts = values[1:][np.diff(values) != 1]
    if not len(restarts):
        return True
    # The levels of a design are few, and days and hours also come round again.
    is_long = len(values) / (len(restarts) + 1) > max(12, len(restarts))
    return bool((restarts == values[0]).all() and is_long and not _TIME_NAME.fullmatch(name))
