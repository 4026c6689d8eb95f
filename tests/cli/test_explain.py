from pathlib import Path

import pytest

from hingeline import load


def relabel(row, label):
    lines = Path("data.svm").read_text().splitlines()
    lines[row - 1] = f"{label} {lines[row - 1].split(' ', 1)[1]}"
    Path("data.svm").write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize(
    "options", ["--loss hinge", "--l1-ratio 0.5", "--loss squared_hinge --multiclass ovr"]
)
def test_the_mislabelled_row_comes_first_and_the_total_is_the_objective(cli, options):
    relabel(7, 1)
    assert cli(f"train data.svm -o m.hl -C 0.3 {options}").status == 0
    found = cli("explain m.hl data.svm --json --top 100").json
    first, costs = found["examples"][0], [example["cost"] for example in found["examples"]]
    assert (first["row"], first["label"], first["predicted"]) == (7, "1", "-1")
    assert len(costs) == 60 and costs == sorted(costs, reverse=True)
    assert found["total"] == pytest.approx(load("m.hl").fitted.objective)
    assert cli("explain m.hl data.svm").out.splitlines()[1].split()[:3] == ["7", "1", "-1"]


def test_rows_of_a_new_class_are_counted_not_scored(cli):
    cli("train data.svm -o m.hl -C 1")
    relabel(2, 9)
    relabel(7, 1)
    outcome = cli("explain m.hl data.svm --json")
    assert outcome.json["left_out"] == 1 and "left out 1 row" in outcome.err
    assert outcome.json["examples"][0]["row"] == 7


def test_data_without_labels_is_refused(cli):
    cli("train data.svm -o m.hl -C 1")
    Path("new.svm").write_text("1:4 2:0.5\n")
    outcome = cli("explain m.hl new.svm")
    assert outcome.status == 1 and "no labels" in outcome.err
