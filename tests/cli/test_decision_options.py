"""Thresholds, validation, the best labels and unanswered rows, from the command line."""

from pathlib import Path

import numpy as np
import pytest
from models import identity_model


def write_churn(name, n_rows, seed):
    rng = np.random.default_rng(seed)
    left = rng.random(n_rows) < 0.2
    rows = zip(rng.normal(size=n_rows) + left, np.where(left, "Yes", "No"), strict=True)
    lines = [f"{x:.4f},c{row % 50},{1 + row % 3},{label}\n" for row, (x, label) in enumerate(rows)]
    Path(name).write_text("usage,customer,value,left\n" + "".join(lines))


def test_a_threshold_from_groups_is_used_by_every_command(cli):
    write_churn("churn.csv", 600, 0)
    trained = cli(
        "train churn.csv --target left --groups customer --weights value --threshold recall=0.8 -o m.hl"
    )
    assert "'Yes', the rarer class" in trained.out
    assert "5 folds of whole groups by 'customer'" in trained.out
    record = cli("inspect m.hl --json").json["provenance"]
    assert (record["data"], record["target"], record["weights"]) == ("churn.csv", "left", {"source": "value"})
    rows = cli("predict m.hl churn.csv --proba").rows
    flagged = [row["prediction"] == "Yes" for row in rows]
    assert flagged == [float(row["p(Yes)"]) > record["threshold"]["probability"] for row in rows]
    scores = cli("evaluate m.hl churn.csv --json").json
    assert (scores["weighted"], np.sum(scores["confusion"], axis=0)[1]) == (True, sum(flagged))
    assert scores["recall"][1] == pytest.approx(0.8, abs=0.05)


def test_validation_data_is_scored_and_cannot_be_overwritten(cli):
    write_churn("a.csv", 300, 0)
    write_churn("b.csv", 200, 1)
    found = cli("train a.csv --target left --validation b.csv --positive No -o m.hl --json").json
    assert found["provenance"]["validation"] == {"kind": "data", "folds": 1, "source": "b.csv"}
    assert (found["validation"]["rows"], found["validation"]["positive"]) == (200, "No")
    assert "is also an input" in cli("train a.csv --target left --validation b.csv -o b.csv").err


def test_doubtful_rows_and_the_best_labels(cli):
    identity_model().save("m.hl")
    Path("new.svm").write_text("a 1:5 3:1\nb 1:0.2 2:0.1\nb 2:1 3:6\n")
    rows = cli("predict m.hl new.svm --min-probability 0.9 --top 2").rows
    assert [(row["prediction"], row["top_1"], row["top_2"]) for row in rows] == [
        ("a", "a", "c"),
        ("", "a", "b"),
        ("c", "c", "b"),
    ]
    assert float(rows[0]["p_2"]) == pytest.approx(np.e / np.exp([5, 0, 1]).sum())
    scores = cli("evaluate m.hl new.svm --min-probability 0.9 --json").json
    assert (scores["coverage"], scores["answered_accuracy"]) == (pytest.approx(2 / 3), 0.5)


@pytest.mark.parametrize(("first", "joined"), [("a", "a,c"), ("a, b", "a, b;c")])
def test_tags_are_joined_by_what_no_label_holds(cli, first, joined):
    identity_model((first, "b", "c"), tag_form="lists").save("m.hl")
    Path("new.svm").write_text("1:1 3:1\n1:-1\n")
    assert [row["prediction"] for row in cli("predict m.hl new.svm").rows] == [joined, ""]
