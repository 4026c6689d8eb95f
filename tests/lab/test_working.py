import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hingeline import InputError
from hingeline.lab import Objective, explain_scores
from hingeline.settings import LOSSES

SCORES = [[3.2, 5.1, -1.7], [1.3, 4.9, 2.0], [2.2, 2.5, -3.1]]
NAMES = ["cat", "car", "frog"]


@pytest.mark.parametrize(
    "arguments",
    [
        (SCORES, NAMES, NAMES),
        (SCORES, [0, 1, 2], NAMES),
        (SCORES, [0, 1, 2]),
        (SCORES, [7, 0, 3], [7, 0, 3]),
        (pd.DataFrame(SCORES, columns=NAMES), pd.Series(NAMES)),
    ],
)
def test_the_lectures_hinge(arguments):
    working = explain_scores(*arguments, reduction="mean")
    assert_allclose(working.losses, [2.9, 0, 12.9])
    assert working.total == pytest.approx(5.2667, abs=1e-4)
    assert explain_scores(*arguments).total == pytest.approx(15.8)
    assert "max(0, 2.5 - (-3.1) + 1) = 6.6" in str(working) and "6.3 + 6.6 = 12.9" in str(working)


def test_the_lectures_softmax():
    working = explain_scores(SCORES[0], "cat", NAMES, "softmax")
    assert working.total == pytest.approx(2.04, abs=5e-3)
    assert str(working).splitlines()[2].split() == ["cat", "3.2", "24.53", "0.13"]
    assert "-log(0.13) = 2.04" in str(working)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("n_columns", [1, 2, 4])
def test_the_last_line_of_working_gives_the_objectives_loss(loss, n_columns):
    scores, labels = np.random.default_rng(0).normal(size=(6, n_columns)), np.arange(6) % max(n_columns, 2)
    options = {} if loss == "softmax" else {"margin": 2}
    working = explain_scores(scores, labels, loss=loss, **options)
    W = np.diff(scores).T if n_columns == 2 else scores.T
    expected = Objective(np.eye(6), labels, loss, **options).explain(W).losses
    assert_allclose(working.losses, expected)
    sums = [line.split(" = ")[1] for line in str(working).splitlines() if line.startswith("  loss")]
    assert_allclose([eval(text, {"log": np.log}) for text in sums], expected, atol=0.02)


def test_huge_scores_are_shifted():
    working = explain_scores([-1e4, 0, 1e4], 0, loss="softmax")
    assert working.total == 2e4 and "minus max" in str(working)
    assert "inf" not in str(working) and "nan" not in str(working)


def test_names_stay_text_and_long_tables_are_cut():
    working = explain_scores(np.zeros((25, 2)), [0] * 25, ["<b>", "\x1b[31m"])
    assert "<b>" not in working._repr_html_() and "\x1b" not in str(working)
    assert str(working).endswith("15 more rows; .costliest(count) picks the worst\nsum = 25")
    assert str(explain_scores(SCORES, NAMES, NAMES).costliest(1)).startswith("row 2, frog:")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SCORES, NAMES), "which class each column"),
        ((SCORES, [0, 1]), "3 rows"),
        ((SCORES, [1, 2, 3]), "3, which is not in classes"),
        ((SCORES, [0, 1, -1], NAMES), "-1, which is not in classes"),
        ((SCORES, NAMES, [*NAMES, "dog"]), "3 columns, but there are 4"),
        ((SCORES, NAMES, [*NAMES, "cat"]), "twice"),
        (([[1, np.nan]], [0]), "finite numbers"),
        (([[1, 2], [3]], [0, 1]), "finite numbers"),
        ((SCORES, NAMES, NAMES, "svm"), "loss must be"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        explain_scores(*arguments)
