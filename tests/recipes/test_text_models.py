"""Texts to a saved model and back, from Python."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from texts_sample import labelled_lines, reviews, saved_folder

from hingeline import InputError, load, train
from hingeline.data.shards import Shards
from hingeline.features import TableFeatures
from hingeline.recipes.text import TextRecipe

TEXTS, LABELS = reviews()
LATER, LATER_LABELS = reviews(10, seed=1)
FRAME = pd.DataFrame({"review": TEXTS, "label": LABELS})


@pytest.fixture(scope="module", params=["texts", "table"])
def model(request):
    return (
        train(TEXTS, labels=LABELS, C=10) if request.param == "texts" else train(FRAME, target="label", C=10)
    )


def test_every_source_gives_the_same_scores(tmp_path, model):
    (tmp_path / "t.txt").write_text(labelled_lines(TEXTS, LABELS).replace("\n", "\n\n"), "utf-8")
    (tmp_path / "plain.txt").write_text("\n".join(TEXTS), "utf-8")
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, FRAME.to_dict("records"))))
    for data, options in [
        (tmp_path / "t.txt", {}),
        (tmp_path / "plain.txt", {"labels": tmp_path / "labels.txt"}),
        (tmp_path / "t.jsonl", {"target": "label"}),
        (saved_folder(tmp_path / "folder", TEXTS, LABELS), {}),
        (FRAME.review, {"labels": FRAME.label}),
    ]:
        scores = train(data, C=10, **options).decision_function(LATER)
        np.testing.assert_allclose(scores, model.decision_function(LATER), atol=1e-4)


def test_one_text_many_and_a_saved_model_agree(tmp_path, model):
    model.save(tmp_path / "m")
    loaded, texts = load(tmp_path / "m"), [*LATER, "", "ｶﾞ naïve"]
    assert loaded.predict(np.array(LATER)).tolist() == LATER_LABELS.tolist()
    assert loaded.predict([]).tolist() == []
    for method in ("predict_proba", "decision_function"):
        singly = np.concatenate([getattr(loaded, method)([text]) for text in texts])
        np.testing.assert_allclose(singly, getattr(model, method)(texts), atol=1e-12)


@pytest.mark.parametrize(
    ("content", "n_rows"),
    [
        ("dull, poor\n\nreview\n", 3),
        ("dull, poor\n", 1),
        ("review\ndull\n", 1),
        ("Export\nlabel,review\nbad,dull\n", 1),
        ("dull; poor | bad\n", 1),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # of a title, and of matching by position
def test_a_model_of_one_column_tells_lines_from_a_table(tmp_path, content, n_rows):
    (tmp_path / "t.txt").write_text(content)
    examples = train(FRAME, target="label", C=10).read(tmp_path / "t.txt")
    assert examples.X.shape[0] == n_rows
    assert examples.texts[0] in ("dull", "dull, poor", "dull; poor | bad")


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_a_table_with_no_header_is_known_by_its_columns(tmp_path, delimiter):
    FRAME[["label", "review"]].to_csv(tmp_path / "sms", sep=delimiter, header=False, index=False)
    assert train(tmp_path / "sms", target=1, C=10).read(tmp_path / "sms").y.tolist() == LABELS.tolist()


@pytest.mark.parametrize("weighting", ["steep_idf", "ratio"])
def test_a_weighting_beside_other_columns_is_what_the_saved_model_applies(tmp_path, weighting):
    frame = FRAME.assign(size=np.arange(60) % 7, title=TEXTS[::-1])[["size", "review", "title", "label"]]
    model = train(frame, target="label", features=f"ngrams:weighting={weighting}", cv=2)
    model.save(tmp_path / "m")
    model = load(tmp_path / "m")
    margins = model.decision_function(frame) * np.where(LABELS == "good", 1, -1)
    objective = model.fitted.settings.C * np.logaddexp(0, -margins).sum() + (model.fitted.coef**2).sum() / 2
    assert objective == pytest.approx(model.fitted.objective, rel=1e-5)
    assert model.recipe.columns[2].encoder.features.extractors[0].weighting == weighting


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.filterwarnings("ignore:left")
def test_a_corpus_larger_than_memory_gives_the_same_model(tmp_path, monkeypatch, as_table):
    texts, labels = reviews(270, classes=("good", "bad", "odd"))
    (tmp_path / "t.txt").write_text(labelled_lines(texts, labels), "utf-8")
    frame = pd.DataFrame({"text": texts, "label": [None, *labels[1:]]})
    data, options = (frame, {"target": "label"}) if as_table else (tmp_path / "t.txt", {})
    options |= {"features": "ngrams:max_terms=999:weighting=ratio", "C": 1}
    expected = train(data, **options).decision_function(texts)
    monkeypatch.setenv("HINGELINE_MEMORY_MB", "1")
    monkeypatch.setattr("hingeline.data.shards.fits_in_memory", lambda size: False)
    model = train(data, **options)
    assert isinstance(model.read(texts).X, Shards)
    np.testing.assert_allclose(model.decision_function(texts), expected, atol=0.02)


def test_terms_are_counted_in_a_sample_of_a_large_corpus(monkeypatch):
    monkeypatch.setenv("HINGELINE_MEMORY_MB", "1")
    texts, labels = reviews(1000)
    texts = [f"{text} own{row}" for row, text in enumerate(texts)]
    recipe, examples = TextRecipe.learn(
        texts, labels=labels, features="ngrams:words=1:characters=0:min_rows=1"
    )
    names = recipe.feature_names(range(recipe.n_features))
    assert {"superb", "awful"} <= set(names)
    assert (sum(name.startswith("own") for name in names), examples.X.shape[0]) == (250, 1000)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (TEXTS, {}, "the texts have no labels"),
        (TEXTS, {"labels": LABELS[1:]}, "there are 60 texts"),
        (TEXTS, {"labels": [["a", "b"]] * 59}, "there are 60 texts"),
        (TEXTS, {"labels": pd.Series([["a", ["b"]]] * 60)}, "a flat list"),
        ([*TEXTS[1:], 7], {"labels": LABELS}, "text 60 must be a string"),
        ([" "] * 60, {"labels": LABELS}, "no word is in enough"),
        (TEXTS, {"labels": LABELS, "features": "hog"}, "not a kind of features for text"),
        (TEXTS, {"labels": LABELS, "features": "ngrams:chars=2-5"}, "has no option 'chars'"),
        (FRAME.assign(review=1.5), {"target": "label", "features": "ngrams"}, "has no text column"),
    ],
    ids=range(9),
)
def test_mistakes_are_named(data, options, cause):
    with pytest.raises(InputError, match=cause):
        train(data, **options)


def test_a_bare_string_and_a_text_past_the_limit_are_refused(model):
    with pytest.raises(InputError, match=r"pass one text as \[text\]"):
        model.predict("so dull " * 99)
    with pytest.raises(InputError, match="text 1 is longer than a text may be"):
        model.predict(["x" * 20_000_001])


@pytest.mark.parametrize("comment", ["", " # a remark on this row"])
def test_numbers_with_a_file_of_labels_are_not_taken_for_text(tmp_path, comment):
    (tmp_path / "X.txt").write_text(f"1:0.5 2:1{comment}\n1:2\n" * 30)
    assert train(tmp_path / "X.txt", labels=LABELS, C=1).recipe.kind == "matrix"


def test_table_features_gives_one_matrix_however_much_text_there_is(monkeypatch):
    frame = FRAME[["review"]]
    expected = TableFeatures().fit_transform(frame)
    monkeypatch.setattr("hingeline.features.text.joined._MOST_BATCH_BYTES", 500)
    monkeypatch.setattr("hingeline.data.shards.fits_in_memory", lambda size: False)
    features = TableFeatures()
    for X in (features.fit_transform(frame), features.transform(frame)):
        assert (type(X), (expected != X).nnz) == (type(expected), 0)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([np.nan, *LABELS[1:]], "['bad', 'good']"),
        (np.array(["", *LABELS[1:]]), "['bad', 'good']"),
        (pd.Series([None, *np.arange(59) % 2], dtype="Int64"), "[0, 1]"),
    ],
    ids=["nan", "empty", "whole"],
)
def test_a_gap_in_the_labels_is_no_class(labels, classes):
    _, examples = TextRecipe.learn(TEXTS, labels=labels)
    assert str(np.unique(examples.y).tolist()) == classes
    assert examples.notes == ["left out 1 text with no label, such as row 1"]


def test_either_kind_of_model_takes_gaps_and_files_in_any_encoding(tmp_path, model):
    (path := tmp_path / "t.txt").write_text("so naïve", "cp1252")
    empty, naive = model.decision_function(["", "so naïve"])
    assert model.decision_function([None]) == pytest.approx([empty])
    for data in ([path], path):
        assert model.decision_function(model.read(data, encoding="cp1252")) == pytest.approx([naive])
    with pytest.raises(InputError, match="text 1 must be a string, not list"):
        model.predict(pa.array([["dull"]]))


def test_a_list_of_files_trains_with_ngrams(tmp_path):
    paths = sorted(saved_folder(tmp_path, TEXTS, LABELS).glob("*/*"), key=lambda path: path.name)
    assert (
        train(paths, labels=LABELS, features="ngrams", C=10).predict(LATER).tolist() == LATER_LABELS.tolist()
    )


@pytest.mark.parametrize("kind", [str, object])
def test_joined_tags_are_not_taken_for_classes(kind):
    texts, labels = (
        ["rye loaf", "sharp knife"] * 4,
        np.array(["bread,oven", "oven,bread", "oven", "knife"] * 2, kind),
    )
    with pytest.raises(InputError, match="looks like a list of labels"):
        train(texts, labels=labels, C=1)
    assert list(train(texts, labels=labels, label_separator=",", C=1).classes) == ["bread", "knife", "oven"]
