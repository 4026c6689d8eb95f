"""Files as people save them give the clean file's features, or a message that names the cause."""

import bz2
import gzip
import lzma
import subprocess
import sys
import unicodedata
from datetime import date
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from tables_sample import HEADER, as_text, assert_same, dense, learn, sample_rows, saved

from hingeline import InputError
from hingeline.features.tables.numbers import read_numbers
from hingeline.readers.tables import ReadOptions, delimited, read_table, table
from hingeline.recipes.table import TableRecipe

ROWS = sample_rows()
CLEAN = as_text([HEADER, *ROWS])


def respelled(name, spell, **dialect):
    at = HEADER.index(name)
    return as_text([HEADER, *([*row[:at], spell(row[at]), *row[at + 1 :]] for row in ROWS)], **dialect)


def dates_like(pattern):
    return respelled("day", lambda text: date.fromisoformat(text).strftime(pattern))


def grouped(thousands, mark):
    return lambda text: f"{float(text):,.2f}".translate({ord(","): thousands, ord("."): mark})


SAME_TABLE = {
    "semicolons": as_text([HEADER, *ROWS], delimiter=";"),
    "tabs": as_text([HEADER, *ROWS], delimiter="\t"),
    "all quoted": as_text([HEADER, *ROWS], quoting=1),
    "space after the separator": "\n".join(", ".join(f'"{cell}"' for cell in row) for row in [HEADER, *ROWS]),
    "separator line": "sep=;\n" + as_text([HEADER, *ROWS], delimiter=";"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "title": "Orders, 2024\n\n" + CLEAN,
    "padded title": "Orders,,,,,,\n,,,,,,\n" + CLEAN,
    "group names": "order,order,money,when,where,what,what\n" + CLEAN,
    "units": as_text([HEADER, ["", "", "EUR", "", "", "", ""], *ROWS]),
    "total": CLEAN + "Total,,123456.5,,,,\n",
    "empty rows": as_text([HEADER, [], ROWS[0], [" "], [""] * 7, *ROWS[1:], [""] * 7, []]),
    "two files joined": as_text([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends the rows only": as_text([HEADER, *([*row, ""] for row in ROWS)]),
    "line break in a cell": respelled("comment", lambda text: text.replace(" ", "\n", 1)),
    "names in capitals": as_text([[name.upper().replace("_", " ") for name in HEADER], *ROWS]),
    "decimal comma": respelled("amount", grouped("", ","), delimiter=";"),
    "thousands points": respelled("amount", grouped(".", ","), delimiter=";"),
    "thousands commas": respelled("amount", grouped(",", ".")),
    "thousands spaces": respelled("amount", grouped("\xa0", ",")),
    "currency": respelled("amount", lambda text: f"${text}"),
    "brackets for minus": respelled("amount", lambda text: f"({text[1:]})" if "-" in text else text),
    "day first": dates_like("%d/%m/%Y"),
    "month first": dates_like("%m/%d/%y"),
    "dotted dates": dates_like("%d.%m.%Y"),
    "month names": dates_like("%b %d, %Y"),
    "midnights": dates_like("%Y-%m-%dT00:00:00Z"),
    "day numbers": respelled("day", lambda text: (date.fromisoformat(text) - date(1899, 12, 30)).days),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("clean"), CLEAN)


@pytest.mark.parametrize("form", SAME_TABLE)
def test_other_ways_of_saving_a_table_train_and_predict_alike(form, clean, tmp_path):
    recipe, expected = clean
    path = saved(tmp_path, SAME_TABLE[form])
    assert_same(TableRecipe.learn(path, target="label")[1], expected)
    assert_same(recipe.apply(path), expected)
    assert not [note for note in recipe.apply(path).notes if "new value" in note]


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(suffix, codec, clean, tmp_path):
    packed = codec.compress(CLEAN.encode())
    assert_same(clean[0].apply(saved(tmp_path, packed, f"t.csv.{suffix}")), clean[1])
    with pytest.raises(InputError, match=r"cut\.csv"):
        read_table(saved(tmp_path, packed[:-30], f"cut.csv.{suffix}"))


def typed_frame():
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"order_id": int, "amount": float, "city": "category"})
    return frame.assign(day=pd.to_datetime(frame["day"]))


def test_frames_and_parquet(clean, tmp_path):
    frame = typed_frame().set_axis(range(7, 87, 2))
    frame.to_parquet(tmp_path / "t.parquet", index=True)
    for data in (frame, frame.to_dict("list"), tmp_path / "t.parquet"):
        assert_same(TableRecipe.learn(data, target="label")[1], clean[1])
        assert_same(clean[0].apply(data), clean[1])


def test_a_folder_of_parquet_files(clean, tmp_path):
    frame = typed_frame()
    frame[:9].to_parquet(tmp_path / "part-0.parquet")
    frame[9:][HEADER[::-1]].to_parquet(tmp_path / "part-1.parquet")
    assert_same(clean[0].apply(tmp_path), clean[1])
    frame[HEADER[1:]].to_parquet(tmp_path / "part-2.parquet")
    with pytest.raises(InputError, match=r"part-2\.parquet: its columns differ"):
        read_table(tmp_path)


def test_the_sheet_is_found_by_its_columns_unless_two_fit(clean, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Notes", "label"])
    sheet = book.create_sheet("orders")
    for row in [["Orders"], [], HEADER, *typed_frame().to_numpy().tolist()]:
        sheet.append([None, *row])
    book.save(path)
    assert_same(TableRecipe.learn(path, target="label")[1], clean[1])
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match=r"'orders', 'orders Copy'.*--sheet"):
        TableRecipe.learn(path, target="label")
    assert_same(TableRecipe.learn(path, target="label", sheet="orders")[1], clean[1])


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], ["x", "label"], [1.5, "a"], [2.5], [3.5, "b"]]:
        book.active.append([None, *row])
    book.active.merge_cells("C3:C4")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").columns[1].texts() == ["a", "a", "b"]


def test_a_merged_cell_in_an_opendocument_workbook(tmp_path):
    def cell(text, rows=1):
        span = f'table:number-rows-spanned="{rows}"'
        return (
            f'<table:table-cell office:value-type="string" {span}><text:p>{text}</text:p></table:table-cell>'
        )

    def sheet(name, *rows):
        margin = '<table:table-cell table:number-columns-repeated="2"/>'
        top = f'<table:table-row table:number-rows-repeated="2">{margin}</table:table-row>'
        body = "".join(f"<table:table-row>{margin}{''.join(row)}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{top}{body}</table:table>'

    covered, header = "<table:covered-table-cell/>", [cell("x"), cell("label")]
    other = sheet("other", header, [cell(1), cell("z", 4)])
    rows = [cell(1.5, 2), cell("a")], [covered, cell("b", 2)], [cell(7), covered], [cell(9), cell("c")]
    with ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        sheets = f"<office:spreadsheet>{other}{sheet('data', header, *rows)}</office:spreadsheet>"
        book.writestr("content.xml", f"<office:document-content>{sheets}</office:document-content>")
    columns = read_table(tmp_path / "t.ods", options=ReadOptions(sheet="data")).columns
    assert [column.texts() for column in columns] == [["1.5", "1.5", "7", "9"], ["a", "b", "b", "c"]]


def test_a_single_column_may_hold_other_separators(tmp_path):
    table = read_table(saved(tmp_path, 'text\nyes; no\n"one, two; three"\n'), ["text", "label"])
    assert table.columns[0].texts() == ["yes; no", "one, two; three"]


@pytest.mark.parametrize("target", ["7", "last", -1, "column 7"])
def test_no_header(target, clean, tmp_path):
    recipe, examples = learn(tmp_path, ROWS, target)
    assert_same(examples, clean[1])
    assert_same(recipe.apply(saved(tmp_path, CLEAN)), clean[1])
    assert_same(clean[0].apply(saved(tmp_path, ROWS)), clean[1])
    one_row = recipe.apply(saved(tmp_path, [ROWS[3][:-1]]))
    np.testing.assert_array_equal(dense(one_row.X), dense(examples.X)[3:4])


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,label"])
def test_a_header_of_numbers(header, tmp_path):
    assert learn(tmp_path, f"{header}\n1.5,2,a\n2.5,7,b\n", "last")[1].y.tolist() == ["a", "b"]


def test_the_row_index_that_pandas_writes_is_an_id(tmp_path):
    assert learn(tmp_path, ",x,label\n0,1.5,a\n1,2.5,b\n")[1].echo == {"column 1": ["0", "1"]}


def test_an_empty_column_does_not_shift_positions(tmp_path):
    recipe, _ = learn(tmp_path, "a,1.5,7\nb,2.5,9\na,0.5,5\nb,1.5,7\n", target=1)
    examples = recipe.apply(saved(tmp_path, "a,,9\nb,,5\n"))
    assert examples.y.tolist() == ["a", "b"]
    np.testing.assert_allclose(examples.X, [[0, 2**0.5], [0, -(2**0.5)]], atol=1e-6)


def test_unquoted_tabs_without_a_header_keep_every_row(tmp_path):
    text = 'ham\t"Hello there\nspam\twin a prize now\nham\tsee you at 5" tall\nspam\tfree money for you\n'
    assert learn(tmp_path, text, target=1)[1].y.tolist() == ["ham", "spam", "ham", "spam"]


def test_a_late_fraction_and_a_name_like_a_pattern(tmp_path):
    saved(tmp_path, "x,label\n9,a\n8,b\n", "a 1.csv")
    path = saved(tmp_path, "x,label\n" + "2,a\n3,b\n" * 15_000 + "2.5,a\n", "a [1].csv")
    X = TableRecipe.learn(path, target="label")[1].X
    assert X[[0, 1, -1], 0] == pytest.approx([-1, 1, 0], abs=1e-3)


LONG = "x,label\n" + "1,a\n2,b\n" * 100


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG + "1,a,extra\n2,b\n", "line 202: 3 fields where 2"),
        (LONG + "1\n", "line 202: 1 field where 2"),
        (LONG + '1,"a\n2,b\n', "line 202: a quotation mark"),
        (LONG + '1,"a', "line 202: a quotation mark"),
        (LONG + '1,"a\n2,b\n1,"a\n2,b\n', "line 202: a quotation mark"),
        ("", "no rows"),
        ("x,label\n", "no rows"),
        ("x,y\n1,a\n2,b\n", "no column is named 'label'; the columns are 'x', 'y'"),
        ("1,a\n2,b\n", "no header, so give a position from 1 to 2"),
        ("x,x,label\n1,2,a\n2,1,b\n", "2 columns are named 'x'"),
        ("x,label\n1,a\n2,a\n", "one label only"),
        ("x,label\n" + "".join(f"{row % 3},{row / 7}\n" for row in range(99)), "an ID or a measurement"),
        ("x,label\n1,a\n1,b\n", "no column is left"),
        ("x,label\n01/02/2024,a\n03/04/2024,b\n", "data row 1: '01/02/2024'.*--dates"),
        ("x;label\n500;a\n1.234;b\n", "data row 2: '1.234'.*--decimal"),
        (bytes(range(256)) * 9, "not readable as text"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "binary",
)
def test_refusals_name_the_file_and_the_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        learn(tmp_path, content)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_damaged_and_absent_files(name, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: not a readable"):
        read_table(saved(tmp_path, CLEAN, name))


def test_options_settle_what_is_ambiguous_and_are_kept(tmp_path):
    text = "x;day;label\n500;01/02/2024;a\n1.234;02/01/2024;b\n"
    for decimal, dates, first_row in [("point", "dmy", [1, 1]), ("comma", "mdy", [-1, -1])]:
        recipe, examples = learn(tmp_path, text, decimal=decimal, dates=dates)
        assert examples.X[0].tolist() == first_row
        assert_same(TableRecipe.from_state(*recipe.to_state()).apply(saved(tmp_path, text)), examples)


def test_a_given_encoding_yields_to_a_later_utf8_file(tmp_path):
    text = "x,label\n1,žluť\n2,modř\n"
    recipe, examples = learn(tmp_path, text.encode("iso8859-2"), encoding="iso8859-2")
    assert examples.y.tolist() == ["žluť", "modř"]
    for encoding in ("iso8859-2", "utf-8"):
        assert_same(recipe.apply(saved(tmp_path, text.encode(encoding))), examples)


LEGACY = {
    "cp1251": ["Москва", "Казань"],
    "cp932": ["東京", "大阪", "はい"],
    "gbk": ["北京", "上海", "广州"],
    "cp1250": ["Łódź", "Kraków", "Gdańsk", "Wrocław"],
    "cp1252": ["Málaga", "Logroño", "20°C", "£5"],
}


@pytest.mark.parametrize("encoding", LEGACY)
def test_a_code_page_is_detected_and_kept_for_later_files(tmp_path, encoding):
    labels = ["plain"] * 2000 + LEGACY[encoding] * 2
    text = as_text([["x", "label"], *([row % 7, label] for row, label in enumerate(labels))])
    recipe, examples = learn(tmp_path, text.encode(encoding))
    assert examples.y.tolist() == labels
    later = saved(tmp_path, f"x,label\n1,{labels[-1][0]}\n".encode(encoding))
    assert TableRecipe.from_state(*recipe.to_state()).apply(later).y.tolist() == [labels[-1][0]]


def with_labels(words):
    return as_text([["x", "label"], *([row % 7, label] for row, label in enumerate(["plain"] * 50 + words))])


@pytest.mark.parametrize(
    ("encoding", "words", "message"),
    [
        ("cp1254", ["İstanbul", "İzmir", "Muğla", "hayır"] * 3, "in cp1254 or .* in cp1252"),
        ("cp1250", ["Łódź"], "'Łódź' in cp1250 or '£ódŸ'"),
        ("cp1250", ["Győr", "Pécs"], "'Győr Pécs' in cp1250 or 'Gyõr Pécs'"),
        ("cp932", ["東京"], "'東京' in cp932 or"),
        ("gbk", ["男", "女"] * 20, "could say"),
    ],
)
def test_a_doubtful_code_page_is_refused_until_it_is_given(tmp_path, encoding, words, message):
    content = with_labels(words).encode(encoding)
    with pytest.raises(InputError, match=f"{message}.*--encoding"):
        learn(tmp_path, content)
    assert learn(tmp_path, content, encoding=encoding)[1].y.tolist()[50:] == words


@pytest.mark.parametrize("word", ["£5", "it’s", "20°C", "MUÑOZ", "Müller", "Genève", "São"])
def test_one_western_word_needs_no_option(tmp_path, word):
    assert learn(tmp_path, with_labels([word]).encode("cp1252"))[1].y[-1] == word


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_wide_unicode(tmp_path, encoding):
    assert learn(tmp_path, with_labels(["😀", "蓝色"]).encode(encoding))[1].y.tolist()[50:] == ["😀", "蓝色"]


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_COLUMNS", 6)
    with pytest.raises(InputError, match="7 columns are more than the limit"):
        read_table(saved(tmp_path, CLEAN))
    monkeypatch.setattr(delimited, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_table(saved(tmp_path, gzip.compress(b"1,a\n" * 1000), "t.csv.gz"))


def test_numbers_by_name(tmp_path):
    path = saved(tmp_path, "b;note;A\n1,5;x;3\n2;y;4\n")
    assert read_numbers(path, ["a", "b"])[0].tolist() == [[3, 1.5], [4, 2]]
    with pytest.raises(InputError, match="'note', data row 1: 'x' is not a number"):
        read_numbers(path, ["a", "note"])


def test_files_are_read_without_slow_imports(tmp_path):
    typed_frame().to_parquet(tmp_path / "t.parquet")
    typed_frame().to_excel(tmp_path / "t.xlsx", index=False)
    saved(tmp_path, CLEAN + ",,,,,,\n1,Rome,NA,,,,no\n", "t.csv")
    code = (
        "import sys; from hingeline.recipes.table import TableRecipe\n"
        "for role in ('ignore', 'text'):\n"
        "  for suffix in ('csv', 'parquet', 'xlsx'):\n"
        "    TableRecipe.learn('t.' + suffix, target='label', roles={'comment': role})\n"
        "  print(sorted({'pandas', 'sklearn', 'numba'} & set(sys.modules)))"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert imported.split() == ["[]", "['numba']"]  # the tokeniser is compiled


def test_a_comma_is_the_delimiter_when_nothing_tells(tmp_path, monkeypatch):
    monkeypatch.setattr("clevercsv.Detector.detect", lambda *_, **__: None)
    (tmp_path / "t.csv").write_text("a;b\tc,d\n1;2\t3,4\n5;6\t7,8\n")
    assert read_table(tmp_path / "t.csv").columns[-1].texts() == ["4", "8"]
