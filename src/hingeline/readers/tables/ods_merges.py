"""The cells of an OpenDocument sheet that are merged over rows, which the workbook library cannot list."""

from pathlib import Path
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from hingeline.errors import InputError

Range = tuple[tuple[int, int], tuple[int, int]]  # its first and last (row, column), from 0


def merged_ranges(path: Path, sheet: str) -> list[Range]:
    ranges: list[Range] = []
    is_wanted, row, next_row, column = False, 0, 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_wanted, row, next_row, column
        if tag == "table:table":
            is_wanted, next_row = attributes.get("table:name") == sheet, 0
        elif tag == "table:table-row":
            row, column = next_row, 0
            next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif is_wanted and tag in ("table:table-cell", "table:covered-table-cell"):
            if (height := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                ranges.append(((row, column), (row + height - 1, column)))
            column += int(attributes.get("table:number-columns-repeated", 1))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    try:
        with ZipFile(path) as archive, archive.open("content.xml") as content:
            parser.ParseFile(content)
    except (BadZipFile, KeyError, ValueError, expat.ExpatError) as error:
        raise InputError(f"{path}: not a readable OpenDocument workbook: {error}") from error
    return ranges
