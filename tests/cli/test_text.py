"""Raw text on the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from texts_sample import labelled_lines, reviews, saved_folder

TEXTS, LABELS = reviews()


@pytest.fixture
def pipe(monkeypatch):
    def feed(text):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))

    return feed


def test_from_a_pipe_to_a_pipe(cli, pipe):
    pipe(labelled_lines(TEXTS, LABELS))
    assert cli("train - -o m --json").json["input"] == "text"
    pipe("superb!\n\nso dull, so poor")
    first, _, last = cli("predict m -").rows
    assert (first, last) == ({"prediction": "good"}, {"prediction": "bad"})
    pipe("")
    assert cli("predict m -").out == "prediction\n"


def test_a_table_model_takes_lines_or_a_table_from_a_pipe(cli, pipe):
    rows = "".join(f"{text}\t{label}\n" for text, label in zip(TEXTS, LABELS, strict=True))
    Path("t.tsv").write_text(f"review\tlabel\n{rows}", "utf-8")
    cli("train t.tsv --target label -C 10 -o m")
    for content in ("dull, poor\nfine\n", 'label,review\n,"dull, poor"\n,fine\n'):
        pipe(content)
        assert [row["prediction"] for row in cli("predict m -").rows] == ["bad", "good"]


def test_test_scores_are_those_of_the_chosen_weighting(cli):
    saved_folder(Path("texts"), TEXTS, LABELS)
    Path("test.txt").write_text(labelled_lines(reviews(40, seed=1)[0], ["good"] * 40), "utf-8")
    result = cli(
        "train texts -o m --test test.txt --features ngrams:weighting=ratio --report r.html --json"
    ).json
    assert "log-count ratio" in result["recipe"][0]
    cli("evaluate m test.txt --report again.html")
    first, second = (
        Path(name).read_text("utf-8").partition('id="costliest"')[2].partition('id="making"')[0]
        for name in ("r.html", "again.html")
    )
    assert first == second != ""


def test_whole_words_and_the_texts_are_shown_as_text(cli):
    saved_folder(Path("texts"), [*TEXTS, "<b>superb</b> \x1b[2J lovely"], [*LABELS, "bad"])
    cli("train texts -C 1 -o m --report r.html")
    strongest = cli("inspect m --json").json["strongest_features"]
    assert {name for name, _ in strongest["bad"]} == {"awful", "dull", "boring", "naïve", "poor"}
    assert "&lt;b&gt;superb&lt;/b&gt; \\x1b[2J lovely" in Path("r.html").read_text("utf-8")
    assert "<b>superb</b> \\x1b[2J lovely" in cli("explain m texts -n 1").out
    assert cli("predict m texts").rows[0] == {"file": str(Path("texts/bad/001.txt")), "prediction": "bad"}


def test_features_and_a_text_that_is_not_overwritten(cli):
    saved_folder(Path("texts"), TEXTS, LABELS)
    assert cli("features texts -o f.npz").status == 0
    with np.load("f.npz") as arrays:
        assert (arrays["shape"][0], arrays["y"][0]) == (60, "bad")
    assert "is a text in texts" in cli("train texts -o texts/bad/001.txt").err
    assert Path("texts/bad/001.txt").read_text("utf-8") == TEXTS[1]


@pytest.mark.parametrize("line", ["it was dull", "Well, it was dull"])
def test_prose_is_told_that_it_needs_labels(cli, line):
    Path("t.txt").write_text(f"{line}\n" * 9 + "so, so, so\n")
    assert "start each line with __label__NAME" in cli("train t.txt -o m").err


def test_a_pipe_of_lines_takes_a_file_of_labels(cli, pipe):
    pipe("\n".join(TEXTS))
    Path("y.txt").write_text("\n".join(LABELS))
    assert cli("train - --labels y.txt -C 1 -o m --json").json["input"] == "text"


@pytest.mark.skipif(not Path("/dev/stdin").exists(), reason="needs /dev/stdin")
def test_a_pipe_by_its_other_name(cli, pipe, monkeypatch):
    pipe(labelled_lines(TEXTS, LABELS))
    monkeypatch.setattr(Path, "is_file", lambda path: False)  # whatever the tests' own input is
    assert cli("train /dev/stdin -C 1 -o m --json").json["input"] == "text"


@pytest.mark.parametrize("training", ["t.txt", "t.jsonl --target label"])
def test_each_line_of_a_pipe_is_answered_before_the_next_is_sent(cli, monkeypatch, capsys, training):
    Path("t.txt").write_text(labelled_lines(TEXTS, LABELS), "utf-8")
    Path("t.jsonl").write_text(
        pd.DataFrame({"text": TEXTS, "label": LABELS}).to_json(orient="records", lines=True)
    )
    cli(f"train {training} -C 10 -o m")
    writes = [
        b"so dull\nsuperb caf\xc3",
        b"\xa9\r",
        b"\n__label__a __label__b poor \xff\n",
        b"fine \xff",
        b"",
    ]
    heard = []

    class Pipe(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            heard.append(capsys.readouterr())
            buffer[: len(writes[0])] = writes[0]
            return len(writes.pop(0))

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Pipe())))
    heard.append(cli("predict m -"))
    assert [each.out for each in heard] == ["", "prediction\nbad\n", "", "good\nbad\n", "", "good\n"]
    assert "".join(each.err for each in heard) == heard[3].err
    assert "was read as cp1252" in heard[3].err
