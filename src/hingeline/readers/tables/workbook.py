"""Excel and OpenDocument workbooks."""

from collections.abc import Collection
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from hingeline.errors import InputError
from hingeline.readers.files import open_input
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.layout import TOP_ROWS, assemble, columns_of, expected_counts, find_layout
from hingeline.readers.tables.ods_merges import Range, merged_ranges
from hingeline.readers.tables.table import Table
from hingeline.text import plain, quoted


def read_workbook(path: Path, expected: Collection[str], options: ReadOptions) -> Table:
    """The named sheet, or else the one that has the expected columns."""
    is_ods = path.suffix.lower() == ".ods"
    try:
        with open_input(path) as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            sheet_name = None if options.from_training and options.sheet not in names else options.sheet
            if sheet_name is not None and sheet_name not in names:
                listing = ", ".join(map(quoted, names))
                raise InputError(f"{path}: no sheet is named {quoted(sheet_name)}; the sheets are {listing}")
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=not is_ods)
                for name in ([sheet_name] if sheet_name else names)
            ]
            sheet = _choose(path, sheets, expected)
            rows = _rows(sheet)
    except CalamineError as error:
        raise InputError(f"{path}: not a readable workbook: {plain(error)}") from error
    layout = find_layout(rows[:TOP_ROWS], expected)
    merges: list[Range] = []
    if not is_ods:
        merges = sheet.merged_cell_ranges
    elif not all(map(all, rows[layout.start :])):  # it takes a second reading, and only empty cells can gain
        merges = merged_ranges(path, sheet.name)
    _fill_merged(sheet, merges, rows, layout.start)
    if len(sheets) > 1:
        layout.notes.insert(0, f"read the sheet {quoted(sheet.name)}")
    return assemble(str(path), layout, columns_of(rows[layout.start :], len(rows[0]) if rows else 0))


def _choose(path: Path, sheets: list[CalamineSheet], expected: Collection[str]) -> CalamineSheet:
    if not sheets:
        raise InputError(f"{path}: the workbook has no sheets")
    matches = [max(expected_counts(_rows(sheet, TOP_ROWS), expected), default=0) for sheet in sheets]
    best = [sheet for sheet, count in zip(sheets, matches, strict=True) if count == max(matches)]
    best.sort(key=lambda sheet: -sheet.height * sheet.width)
    # A sheet of notes may name the columns too, but it is not as wide as the table.
    rivals = [sheet for sheet in best if sheet.width >= best[0].width and sheet.height > 1]
    if max(matches) and len(rivals) > 1:
        listing = ", ".join(quoted(sheet.name) for sheet in rivals)
        raise InputError(f"{path}: the sheets {listing} could each be the table; choose one with --sheet")
    return best[0]


def _fill_merged(sheet: CalamineSheet, merges: list[Range], rows: list[list[str]], first_row: int) -> None:
    """A cell merged over several rows of data holds the value of them all."""
    top, left = sheet.start or (0, 0)
    for (start, column), (end, _) in merges:
        if first_row <= start - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[start - top + 1 : end - top + 1]:
                row[column - left] = rows[start - top][column - left]


def _rows(sheet: CalamineSheet, count: int | None = None) -> list[list[str]]:
    return [[_text(cell) for cell in row] for row in sheet.to_python(nrows=count)]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")  # a workbook has no separate type for whole numbers
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
