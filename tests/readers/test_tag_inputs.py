"""Several labels a row: every way of writing them gives the same tags."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from hingeline import InputError, train
from hingeline.data.label_lists import literal_list
from hingeline.data.tags import Tags
from hingeline.readers import libsvm
from hingeline.settings import Settings
from hingeline.training import learn_recipe

NAMES = ["a b", "it's", "é", "x/y", 'say "no"', "c++", "back\\slash"]
WORDS = ["red fish", "blue fish", "red bird", "one blue bird"]


def learn(data, **options):
    recipe, examples = learn_recipe(data, Settings(), **options)
    values, arrays = recipe.to_state()
    return type(recipe).from_state(json.loads(json.dumps(values)), arrays), examples


def tags(data, **options):
    return learn(data, **options)[1].y.to_lists()


def written(path, content):
    path.write_bytes(content.encode())
    return path


def random_lists(seed, names, n_rows=24):
    """With repeats and empty rows, anywhere in the file."""
    rng = np.random.default_rng(seed)
    lists = [rng.choice(names, rng.integers(4)).tolist() for _ in range(n_rows)]
    lists[rng.integers(n_rows)] = list(names[:3])
    return lists, [sorted(set(labels)) for labels in lists]


def frame_of(labels):
    return pd.DataFrame({"size": np.arange(len(labels)) % 5 / 2, "tags": pd.Series(labels, dtype=object)})


@pytest.mark.parametrize("names", [NAMES, [3, 10, 200, 7]], ids=["names", "numbers"])
@pytest.mark.parametrize("seed", range(3))
def test_tables(seed, names, tmp_path):
    lists, expected = random_lists(seed, names)
    for kind in (list, tuple, set, frozenset, np.array):
        frame = frame_of([kind(labels) for labels in lists])
        assert tags(frame, target="tags") == expected
        if kind is not frozenset:
            frame.to_csv(tmp_path / "t.csv", index=False)
            assert tags(tmp_path / "t.csv", target="tags") == expected
    frame = frame_of([labels or None for labels in lists])
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame_of(list(map(json.dumps, lists))).to_csv(tmp_path / "t.csv", index=False)
    for name in ("t.parquet", "t.jsonl", "t.csv"):
        assert tags(tmp_path / name, target="tags") == expected
    for mark in (",", "|", "::"):
        frame_of([f" {mark} ".join(map(str, each)) for each in lists]).to_csv(tmp_path / "t.csv", index=False)
        assert tags(tmp_path / "t.csv", target="tags", label_separator=mark) == expected


def test_a_model_of_lists_reads_separated_text_but_cuts_none_of_its_labels():
    recipe, _ = learn(frame_of([["a", "Portland, OR"], ["b"], []]), target="tags")
    later = recipe.apply(frame_of(["a; Portland, OR", "", "b|a"]))
    assert later.y.to_lists() == [["Portland, OR", "a"], [], ["a", "b"]]
    assert recipe.apply(frame_of(["a", None, "b"])).y.to_lists() == [["a"], [], ["b"]]
    assert recipe.apply(frame_of(["", "", ""])).y is None


@pytest.mark.parametrize(
    "classes", [["[0, 5]", "[5, 10]"], ["[INFO]", "[WARN]"], ["('a', 'x')", "('b', 'y')"]]
)
def test_brackets_may_be_part_of_a_class(classes):
    recipe, examples = learn(frame_of(classes * 2), target="tags")
    assert examples.y.tolist() == recipe.apply(frame_of(classes * 2)).y.tolist() == classes * 2


@pytest.mark.parametrize(
    ("cells", "separator", "cause"),
    [
        (["a,b", "b,a", "a"], "|", "looks like lists of labels"),
        (["a", "b," + "x" * 257], ",", "data row 2.* longer than a label may be"),
        ([["a"], ["b", "x" * 257]], None, "data row 2.* longer than a label may be"),
        (["['a', 'b']", "['a', 'b"], None, "data row 2.* cut short"),
        (["1,2,3", 8.2], ",", "data row 2.* stored as a number"),
        ([[0.5, 1.0], [2.0]], None, "whole numbers, not 0.5"),
        ([[["a"]], [["b"]]], None, "where labels or lists of labels were expected"),
        ([[], []], None, "has no labels"),
        ([f"{row},x{row}" for row in range(60)], ",", "look like IDs"),
        (["a", "b"], "", "separator must be text"),
    ],
)
def test_bad_columns(cells, separator, cause):
    with pytest.raises(InputError, match=cause):
        learn(frame_of(cells), target="tags", label_separator=separator)


def test_the_limit_on_length_is_for_each_label():
    cells = [",".join(f"tag{n}" for n in range(100)), "tag1"]
    assert [len(row) for row in tags(frame_of(cells), target="tags", label_separator=",")] == [100, 1]


@pytest.mark.parametrize("first", ["1,2,3", "8,20", ""])
def test_a_headerless_table_keeps_its_first_row(first, tmp_path):
    cells = [first, *["27", "2", "8,20", "14"] * 3]
    lines = [f"{WORDS[row % 4]} {row}\t{cell}\tid{row}x\n" for row, cell in enumerate(cells)]
    path = written(tmp_path / "t.tsv", "".join(lines))
    recipe, examples = learn(path, target=2, label_separator=",")
    expected = [[int(label) for label in cell.split(",") if label] for cell in cells]
    assert examples.y.to_lists() == recipe.apply(path).y.to_lists() == expected


def test_a_headerless_table_keeps_a_first_row_whose_list_is_unique(tmp_path):
    path = written(tmp_path / "t.tsv", "red fish\ta|b\nblue fish\ta\nred bird\tb\n")
    assert tags(path, target=2, label_separator="|", roles={"1": "text"}) == [["a", "b"], ["a"], ["b"]]


def test_random_cells_are_read_or_left_as_text():
    rng = np.random.default_rng(0)
    pieces = [*"[](){}'\",\\ 1a", "np.str_(", "None", "\\u00", "\\x", "\0", "\\N{"]
    read = [literal_list("[" + "".join(rng.choice(pieces, rng.integers(7))) + "]") for _ in range(5000)]
    assert 100 < sum(labels is not None for labels in read) < 4900
    assert all(label and label == label.strip() for labels in read for label in labels or ())


def test_embeddings_in_shards(tmp_path):
    lists = [[0, 1], [], [], [], [2], [0, 1, 5]]
    frame = frame_of(lists).assign(vector=[[row, 1.0] for row in range(6)])
    (tmp_path / "shards").mkdir()
    for part in range(3):
        frame[2 * part : 2 * part + 2].to_parquet(tmp_path / "shards" / f"{part}.parquet", index=False)
    recipe, examples = learn(tmp_path / "shards", target="Tags")
    assert (recipe.kind, recipe.n_features) == ("parquet", 2)
    assert examples.y.to_lists() == tags(frame, target="tags") == lists
    separated = frame.assign(tags=[",".join(map(str, each)) for each in lists])
    assert (
        recipe.apply(separated).y.to_lists() == tags(separated, target="tags", label_separator=",") == lists
    )
    with pytest.raises(InputError, match="--label-separator"):
        train(frame[["vector"]].assign(tags=["a,b", "b,a", "a"] * 2), target="tags")


def test_names_that_share_a_part_by_chance_are_classes():
    names = ["polecat, fitch", "skunk, polecat", "hen", "grouse, hen", "tench, Tinca", "ounce, snow leopard"]
    assert train(np.eye(6), labels=names, C=1).classes.tolist() == sorted(names)


@pytest.mark.parametrize("seed", range(3))
def test_given_labels(seed, tmp_path):
    lists, expected = random_lists(seed, [0, 1, 2, 3])
    Y = np.array([[label in labels for label in range(4)] for labels in lists])
    X, texts = np.arange(48.0).reshape(24, 2), WORDS * 6
    np.save(tmp_path / "y.npy", Y)
    sparse.save_npz(tmp_path / "y.npz", sparse.csc_array(Y))
    np.savetxt(tmp_path / "ones.txt", Y)
    lines = [", ".join(map(str, labels)) for labels in lists]
    given = [lists, pd.Series(lists), Y, Y * 1.0, (Y * 1).tolist(), sparse.coo_matrix(Y), pd.DataFrame(Y)]
    given += [tmp_path / "y.npy", tmp_path / "y.npz", list(map(str, lists))]
    separated = [(lines, ","), (written(tmp_path / "y.txt", "\r\n".join(lines) + "\r\n\r\n"), ",")]
    for data in (X, texts):
        for labels, mark in [*((each, None) for each in given), *separated, (tmp_path / "ones.txt", " ")]:
            assert tags(data, labels=labels, label_separator=mark) == expected
    np.savez(tmp_path / "data.npz", X=X, y=Y)
    assert tags(tmp_path / "data.npz") == expected
    (tmp_path / "shards").mkdir()
    for part, rows in enumerate([slice(1), slice(1, None)]):
        np.savez(tmp_path / "shards" / f"{part}.npz", X=X[rows], y=Y[rows])
    assert tags(tmp_path / "shards") == expected


def test_a_rows_labels_may_be_any_collection():
    assert tags(np.eye(3), labels=[pd.Series([" a", "b"]), {"a ": 1}.keys(), "c"]) == [
        ["a", "b"],
        ["a"],
        ["c"],
    ]


def test_json_lines_keep_tags_that_look_like_dates(tmp_path):
    path = written(tmp_path / "t.jsonl", '{"x": 1.5, "y": ["2020-01-01"]}\n{"x": 2.5, "y": []}\n')
    assert tags(path, target="y") == [["2020-01-01"], []]


def test_a_frames_columns_name_its_labels():
    assert tags(np.eye(2), labels=pd.DataFrame({"b": [1, 1], "a": [False, True]})) == [["b"], ["a", "b"]]


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, list])
def test_a_single_column_is_one_label_a_row(kind):
    y = learn(WORDS, labels=kind([[0], [1], [1], [0]]))[1].y
    assert y.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.array([[1, -1], [-1, 1]]), "only 0 and 1"),
        ([["a"], ["b", 1]], "mix different types"),
        ([["a"], [["b"]]], "flat list"),
        ([{"a": 1}, {"b": 1}], "a name, a number or a list of them, not a dict"),
        ([["a"], ["b"], []], "2 rows, but the labels have 3"),
    ],
)
def test_bad_given_labels(labels, cause):
    with pytest.raises(InputError, match=cause):
        learn(np.eye(2), labels=labels)


def test_fasttext(tmp_path):
    content = "__label__b __label__a red fish\nblue fish\n\n__label__a red __label__a bird\n"
    recipe, examples = learn(written(tmp_path / "t.txt", content))
    assert examples.y.to_lists() == [["a", "b"], [], ["a"]]
    later = recipe.apply(written(tmp_path / "later.txt", "__label__a red\nfish\n\n"))
    assert (later.y.to_lists(), list(later.unreadable)) == ([["a"], [], []], [2])


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_libsvm(seed, header, tmp_path, monkeypatch):
    monkeypatch.setattr(libsvm, "CHUNK_BYTES", 32)
    lists, expected = random_lists(seed, [0, 7, 12, 300])
    rng = np.random.default_rng(seed)
    has_pair = [(not labels and not header) or rng.random() < 0.6 for labels in lists]
    comma, end = [",", ", "][seed % 2], ["\n", "\r\n", " \n"][seed % 3]
    lines = [
        comma.join(map(str, labels)) + f" 1:{row + 1}" * has_pair[row] for row, labels in enumerate(lists)
    ]
    examples = learn(written(tmp_path / "t.svm", end.join(["24 2 301"] * header + lines) + end * 2))[1]
    assert examples.y.to_lists() == expected
    assert examples.X[:, 0].tolist() == (np.arange(1, 25) * has_pair).tolist()


def libsvm_file(folder: Path, labels: str) -> Path:
    return written(folder / "t.svm", "".join(f"{label.strip('_')} 1:1\n" for label in labels.split()))


@pytest.mark.parametrize(
    "labels",
    ["1 1,5 2 2,5 5", "0,25 0,5 0,75 1", "-1,0 1,0", "0,0 1,0", "1 1,2 2,1 2,2", "1 2 1 1,5", "1 _ 2"],
)
def test_libsvm_labels_that_may_be_single_need_the_option(labels, tmp_path):
    with pytest.raises(InputError, match=r"t\.svm, line \d.*(--label-separator|with a point)"):
        learn(libsvm_file(tmp_path, labels))
    assert isinstance(learn(libsvm_file(tmp_path, labels), label_separator=",")[1].y, Tags)


def test_libsvm_pairs_that_mix_are_tags(tmp_path):
    recipe, examples = learn(libsvm_file(tmp_path, "0 0,1 1,2 2 _"))
    assert examples.y.to_lists() == [[0], [0, 1], [1, 2], [2], []]
    assert recipe.apply(libsvm_file(tmp_path, "_ 2 1")).y.to_lists() == [[], [2], [1]]
    assert recipe.apply(libsvm_file(tmp_path, "_ _")).y is None
    assert tags(libsvm_file(tmp_path, "cat cat,dog dog,cat")) == [["cat"], ["cat", "dog"], ["cat", "dog"]]


def test_a_header_shows_a_file_cut_short(tmp_path):
    with pytest.raises(InputError, match="has 2 rows, but its first line says 3"):
        learn(written(tmp_path / "t.svm", "3 2 2\n0 0:1\n1 1:1\n"))
