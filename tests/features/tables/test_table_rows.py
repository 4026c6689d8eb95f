"""One prediction for each row, and Python is told what the terminal is told."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from tables_sample import as_text, learn, saved

from hingeline import InputError, LinearClassifier, train
from hingeline.features import TableFeatures

TEXTS = [
    f"{verb} my {thing} number {n}"
    for n in range(9)
    for verb in ("lost", "refund")
    for thing in ("card", "fee")
]
TEXT_ROWS = [[text, text.split()[0]] for text in TEXTS]
SHOPS = [[shop, row / 10, "ab"[row % 2]] for row, shop in enumerate(["Shell", "Total", "Esso"] * 8)]


@pytest.fixture
def shops(tmp_path):
    return learn(tmp_path, [["shop", "x", "label"], *SHOPS])[0]


@pytest.mark.parametrize(
    "content",
    [
        'text\nlost card\n""\nrefund\n',
        'text\n""\nlost card\n""\n',
        "text\nlost card\n\nrefund\n\n\n",
        "Queries\n\ntext\r\r\nlost card\r\r\nx\r\r\nrefund\r\r\n",
        'text\nlost 5" card\n\nrefund\n\n',
    ],
)
def test_an_empty_cell_of_a_single_column_is_a_row(content, tmp_path):
    recipe, _ = learn(tmp_path, [["text", "label"], *TEXT_ROWS])
    assert recipe.apply(saved(tmp_path, content)).X.shape[0] == 3


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ("shop,x\nShell,0.1\nEsso,0.1\nTotal,0.2\n", 3),
        ("shop,x\nShell,0.1\nEsso,0.1\nSum,0.7\n", 3),
        ("shop,x\nShell,0.1\nEsso,0.1\nSum,0.2\n", 2),
        ("note,shop,x\n,Shell,0.1\n,Esso,0.1\nTotal,,0.5\n", 3),
        ("shop,x\nShell,m\nEsso,1\nShell,2\nEsso,3\n", 4),
        ("shop,x\nAral,pending\nEsso,1\nShell,2\nEsso,3\n", 4),
        ("shop,x\nAral,(blank)\nEsso,1\n", 2),
        ("Shop\nshop;x\nEsso;1\n", 1),
        ("shop,x\n-,-\nEsso,1\n", 1),
        ("shop,x\n,(litres)\nEsso,1\n", 1),
        ("Fuel,\n\nshop,x\nEsso,1\n\n,\nEsso,2\n", 2),
        ("Shell,\n", 1),
        ("Shell,1\n", 1),
        ("Aral,1\n", 1),
        ("Aral,\nEsso,1\nEsso,2\n", 3),
        ("Shell,\n" * 30, 30),
        ("Fuel bought\nShell,1,a\nEsso,2,b\n", 2),
        ("Fuel bought,,\nShell,1,a\nEsso,2,b\n", 2),
    ],
)
def test_only_what_cannot_be_a_row_is_skipped(shops, content, count, tmp_path):
    assert shops.apply(saved(tmp_path, content)).X.shape[0] == count


def test_with_no_header_the_models_width_shows_the_delimiter(shops, tmp_path):
    expected = shops.apply({"shop": ["Shell", "Esso"], "x": [1.5, 2.25]}).X
    np.testing.assert_array_equal(shops.apply(saved(tmp_path, "Shell;1,5\nEsso;2,25\n")).X, expected)


def test_a_model_with_no_header_keeps_first_rows_of_new_values(tmp_path):
    recipe, _ = learn(tmp_path, [[shop, shop[0], label] for shop, _, label in SHOPS], "last")
    assert recipe.apply(saved(tmp_path, "u,v\nw,x\nEsso,E\n")).X.shape[0] == 3


def test_blank_lines_that_end_a_single_column_are_noted(tmp_path):
    recipe, _ = learn(tmp_path, [["text", "label"], *TEXT_ROWS])
    assert recipe.apply(saved(tmp_path, "text\nlost\n\n")).notes == ["skipped the blank lines at the end"]


def test_a_header_with_other_names_is_no_row(shops, tmp_path):
    with pytest.raises(InputError, match="lacks 2 columns"):
        shops.apply(saved(tmp_path, "brand,litres\nShell,1\n"))


def test_training_keeps_a_first_row_with_a_word_for_a_number(tmp_path):
    rows = [["M", "green", "a"], *([38 + row, ["red", "blue"][row % 2], "ab"[row % 2]] for row in range(30))]
    assert len(learn(tmp_path, [["size", "colour", "label"], *rows])[1].y) == 31


def test_a_first_row_that_counts_is_data_for_a_model_of_an_array(tmp_path):
    model = LinearClassifier().fit(np.eye(7), range(7)).as_model()
    assert len(model.predict(saved(tmp_path, "1,2,3,4,5,6,7\n0,0,0,0,0,0,1\n"))) == 2
    pd.DataFrame(np.eye(7)).to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(UserWarning, match="skipped a row above the data: '0 1 2"):
        assert model.predict(tmp_path / "t.csv").tolist() == list(range(7))


@pytest.mark.parametrize("middle", ["plain", 'a 5" nail'])
def test_quotation_marks_in_raw_text_swallow_no_rows(middle, tmp_path):
    texts = [middle, '"so it begins', *TEXTS, 'and so it ends"']
    content = "text\tlabel\n" + "".join(f"{text}\t{'ab'[row % 2]}\n" for row, text in enumerate(texts))
    recipe, examples = learn(tmp_path, content)
    assert len(examples.y) == len(texts)
    with pytest.raises(InputError, match="quotation marks join 39 lines"):
        recipe.apply(saved(tmp_path, "\n".join(["text", *texts]), "t.tsv"))
    assert "quotation marks join" in recipe.apply(saved(tmp_path, content.replace("\t", ","))).notes[0]


def test_a_quoted_line_break_between_tabs_stays_in_its_cell(tmp_path):
    rows = [["text", "label"], ["two\nlines here", "lost"], *TEXT_ROWS]
    assert len(learn(tmp_path, as_text(rows, delimiter="\t"))[1].y) == len(rows) - 1


def test_a_hidden_sheet_is_no_rival(shops, tmp_path):
    book = openpyxl.Workbook()
    for sheet, count in ((book.create_sheet("old"), 9), (book.active, 2)):
        for row in [["shop", "x", "label"], *SHOPS[:count]]:
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    assert len(shops.apply(tmp_path / "t.xlsx").y) == 2


def test_a_record_is_one_row():
    model = train(pd.DataFrame(TEXT_ROWS, columns=["text", "label"]), target="label", C=10)
    assert model.predict({"text": "lost my card"}).tolist() == ["lost"]
    assert model.predict([{"text": "refund it"}, {"text": "lost it"}]).tolist() == ["refund", "lost"]
    numbers = LinearClassifier().fit(pd.DataFrame({"p": [0, 1], "q": [1, 0]}), ["q", "p"]).as_model()
    assert numbers.predict({"q": 0, "p": "1"}).tolist() == ["p"]


@pytest.fixture(scope="module")
def churn():
    contracts = ["Month-to-month", "One year", "Two year"] * 10
    frame = pd.DataFrame({"contract": contracts, "x": np.arange(30) / 7, "label": list("abb" * 10)})
    return frame, train(frame, target="label", C=1)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (
            {"contract": ["Month to month", "One year", "Two year"] * 10},
            "ignored 10 new values of 'contract'",
        ),
        ({"x": [None, *range(29)]}, "1 missing value in 'x' took the training median"),
        ({"x": ["soon", *range(29)]}, "data row 1: 'soon' is not a number"),
    ],
)
def test_notes_that_change_the_answer_are_warnings(churn, change, warning):
    frame, model = churn
    later, transformer = frame.assign(**change), TableFeatures().fit(frame)
    for method in (model.predict, model.predict_proba, model.decision_function, transformer.transform):
        with pytest.warns(UserWarning, match=warning):
            method(later)
    model.predict(model.read(later))  # no warning: whoever reads first has the notes


def test_a_column_of_new_values_is_an_error(churn):
    frame, model = churn
    for later in (frame.assign(contract=["M2M", "1Y", "2Y"] * 10), {"contract": "Month to month", "x": 1}):
        with pytest.raises(InputError, match=r"'contract', data row 1: .* is new, like every value"):
            model.predict(later)
    with pytest.warns(UserWarning, match="1 new value"):
        assert len(model.predict({"contract": "Weekly", "x": 1})) == 1
    with pytest.warns(UserWarning, match="30 new values"):
        assert len(model.predict(frame.assign(contract="Weekly"))) == 30


def test_training_warns_too(churn):
    with pytest.warns(UserWarning, match="'a' and 'A' are kept as two classes"):
        train(churn[0].assign(label=list("aAb" * 10)), target="label", C=1)
