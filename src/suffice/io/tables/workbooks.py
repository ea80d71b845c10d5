"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from suffice.core.errors import InputError, listing
from suffice.io.tables.cells import File, Grid
from suffice.io.tables.names import Names
from suffice.io.tables.options import Format
from suffice.io.tables.sheets import header_of, open_sheet, turned


def open_workbook(file: File, wanted: Sequence[str], format: Format) -> Grid:
    """The first visible sheet that holds the wanted columns or, failing that, the largest."""
    readings = []
    try:
        book = CalamineWorkbook.from_filelike(file.in_memory())
        for name in _candidates(book, file.name, format.sheet):
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            sheet = turned(rows) if format.transpose else rows
            header = header_of(sheet, wanted, format)
            title = file.name if len(book.sheet_names) == 1 else f"{file.name}, sheet {name!r}"
            if header.holds_wanted and header.fits and len(sheet) > header.rows_above_data:
                return open_sheet(sheet, header, title, format)
            readings.append((sheet, header, title))
    except CalamineError as error:
        raise InputError(f"{file.name} cannot be read as a workbook: {error}.") from None
    return open_sheet(*max(readings, key=lambda r: len(r[0]) * len(r[1].cells)), format)


def _candidates(book: CalamineWorkbook, file: str, chosen: str | None) -> list[str]:
    if chosen is None:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ] or book.sheet_names
    name = Names(book.sheet_names).get(chosen)
    if name is None:
        sheets = listing(book.sheet_names)
        raise InputError(f"{file} has no sheet {chosen!r}. Its sheets are {sheets}.")
    return [name]
