"""A model of texts learns wrong labels by heart, and `explain` must still find them."""

import pytest
from texts_sample import labelled_lines, reviews


@pytest.mark.parametrize("name", ["t.txt", "copy.txt"])
def test_training_texts_are_scored_by_fits_that_left_them_out(cli, tmp_path, name):
    texts, labels = reviews(80)
    labels[[10, 31]] = labels[[31, 10]]
    texts = [f"{text} only{row}" for row, text in enumerate(texts)]
    for each in ("t.txt", "copy.txt"):
        (tmp_path / each).write_text(labelled_lines(texts, labels))
    (tmp_path / "new.txt").write_text(labelled_lines(*reviews(80)))
    cli("train t.txt -o m -C 1000")
    found = cli(f"explain m {name} -n 2 --json").json
    assert found["held_out"] and sorted(each["row"] for each in found["examples"]) == [11, 32]
    assert all(each["predicted"] != each["label"] for each in found["examples"])
    assert not cli("explain m new.txt --json").json["held_out"]
