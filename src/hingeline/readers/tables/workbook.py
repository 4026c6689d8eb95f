"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from hingeline.base.wording import plain, quoted
from hingeline.errors import InputError
from hingeline.readers.files import open_input
from hingeline.readers.tables import ReadOptions
from hingeline.readers.tables.layout import TOP_ROWS, assemble, expected_counts, find_layout
from hingeline.readers.tables.ods_merges import Range, merged_ranges
from hingeline.readers.tables.table import Table
from hingeline.readers.tables.typed import cell_text, mixed_column


def read_workbook(path: Path, expected: Collection[str], options: ReadOptions) -> Table:
    """The named sheet, or else the one that has the expected columns."""
    is_ods = path.suffix.lower() == ".ods"
    try:
        with open_input(path) as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            sheet_name = None if options.by_model and options.sheet not in names else options.sheet
            if sheet_name is not None and sheet_name not in names:
                listing = ", ".join(map(quoted, names))
                raise InputError(f"{path}: no sheet is named {quoted(sheet_name)}; the sheets are {listing}")
            shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=not is_ods)
                for name in ([sheet_name] if sheet_name else shown)
            ]
            sheet = _choose(path, sheets, expected)
            rows: list[list[Any]] = sheet.to_python()
    except CalamineError as error:
        raise InputError(f"{path}: not a readable workbook: {plain(error)}") from error
    layout = find_layout(_top(sheet), expected, options.by_model)
    merges: list[Range] = []
    if not is_ods:
        merges = sheet.merged_cell_ranges
    elif any("" in row for row in rows[layout.start :]):  # it takes a second reading; only empty cells gain
        merges = merged_ranges(path, sheet.name)
    _fill_merged(sheet, merges, rows, layout.start)
    if len(sheets) > 1:
        layout.notes.insert(0, f"read the sheet {quoted(sheet.name)}")
    cells: Iterator[Any] = zip(*rows[layout.start :], strict=True)
    if layout.header is not None:  # one stray cell far to the right brings thousands of empty columns
        pairs = zip(layout.header, cells, strict=False)
        kept = [(name, values) for name, values in pairs if name or values.count("") < len(values)]
        layout, cells = layout._replace(header=[name for name, _ in kept]), (values for _, values in kept)
    return assemble(str(path), layout, [mixed_column("", values) for values in cells])


def _choose(path: Path, sheets: list[CalamineSheet], expected: Collection[str]) -> CalamineSheet:
    if not sheets:
        raise InputError(f"{path}: the workbook has no sheets")
    matches = [max(expected_counts(_top(sheet), expected), default=0) for sheet in sheets]
    best = [sheet for sheet, count in zip(sheets, matches, strict=True) if count == max(matches)]
    best.sort(key=lambda sheet: -sheet.height * sheet.width)
    # A sheet of notes may name the columns too, but it is not as wide as the table.
    rivals = [sheet for sheet in best if sheet.width >= best[0].width and sheet.height > 1]
    if max(matches) and len(rivals) > 1:
        listing = ", ".join(quoted(sheet.name) for sheet in rivals)
        raise InputError(f"{path}: the sheets {listing} could each be the table; choose one with --sheet")
    return best[0]


def _fill_merged(sheet: CalamineSheet, merges: list[Range], rows: list[list[Any]], first_row: int) -> None:
    """A cell merged over several rows of data holds the value of them all."""
    top, left = sheet.start or (0, 0)
    for (start, column), (end, _) in merges:
        if first_row <= start - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[start - top + 1 : end - top + 1]:
                row[column - left] = rows[start - top][column - left]


def _top(sheet: CalamineSheet) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in sheet.to_python(nrows=TOP_ROWS)]
