"""The LIBSVM reader, both interpreted on one chunk and compiled on many."""

import bz2
import gzip
import lzma

import numpy as np
import pytest

from hingeline import InputError
from hingeline.readers import libsvm
from hingeline.recipes.matrix import MatrixRecipe

CLEAN = b"1 1:0.5 3:-2\n-1 2:100\n1\n"
CLEAN_X = [[0.5, 0, -2], [0, 100, 0], [0, 0, 0]]


@pytest.fixture(autouse=True, params=["interpreted", "compiled"])
def mode(request, monkeypatch):
    monkeypatch.setattr(libsvm, "INTERPRETED_BYTES", 0 if request.param == "compiled" else 2**40)
    if request.param == "compiled":
        monkeypatch.setattr(libsvm, "CHUNK_BYTES", 8)


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.svm"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", b"   ").replace(b"\n", b" \n  "),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"-1", b"\xef\xbb\xbf-1"),
        b"1 3:-2 1:0.5\n-1 2:100\n1\n",
        b"# caf\xe9: a title\n\n1 1:0.5 3:-2 # 4:4\n\n \n-1 2:100#x\n1# none\n# end",
        b"1 qid:7 1:0.5 3:-2\n-1 qid:8 2:100\n1 qid:8\n",
        b"+1 01:.5 3:-2.\n-1.0 2:+1E+2\n1.0\n",
    ],
)
def test_every_spelling_gives_the_clean_result(write, content):
    _, examples = MatrixRecipe.learn(write(content))
    assert examples.X.tolist() == CLEAN_X
    assert examples.y.tolist() == [1, -1, 1]
    assert examples.y.dtype.kind == "i"


@pytest.mark.parametrize(("name", "codec"), [("a.gz", gzip), ("a.t.bz2", bz2), ("a.svm.XZ", lzma)])
def test_compressed_files_whole_and_cut(write, name, codec):
    content = codec.compress(CLEAN)
    assert MatrixRecipe.learn(write(content, name))[1].X.tolist() == CLEAN_X
    with pytest.raises(InputError, match=f"{name}: cannot be decompressed"):
        MatrixRecipe.learn(write(content[:-12], name))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("1 1.5 2", [1, 1.5, 2]),
        ("cat naïve cat", ["cat", "naïve", "cat"]),
        ("+1 1.0 other", ["+1", "+1", "other"]),
        ("9007199254740993 9007199254740992", [9007199254740993, 9007199254740992]),
    ],
)
def test_labels(write, labels, expected):
    content = "".join(f"{label} 1:1\n" for label in labels.split()).encode()
    _, labels = libsvm.read_runs(write(content))
    assert labels.tolist() == expected


def test_values_are_rounded_as_python_rounds_them(write):
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=1200) * 10.0 ** rng.integers(-300, 300, 1200)).tolist()
    numbers += rng.normal(size=1200).tolist()
    texts = [format(number, style) for number in numbers for style in ("", ".6g", ".18e")]
    texts += ["0e999", "1e-999", "1.7976931348623157e308", "5e-324", "1" + "0" * 40, "0." + "0" * 40 + "25"]
    content = "1 " + " ".join(f"{index}:{text}" for index, text in enumerate(texts))
    (rows,), _ = libsvm.read_runs(write(content.encode()))
    assert rows.values.tolist() == [float(text) for text in texts]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1 2:1 2:1", "index 2 appears twice"),
        (b"1 2:1 5:1 2:3", "index 2 appears twice"),
        (b"1 2:nan", "'2:nan' is not a finite number"),
        (b"1 2:1e999", "not a finite number"),
        (b"1 2:1e", "not a finite number"),
        (b"1 2:.", "not a finite number"),
        (b"1 2:0,5", "decimals with a point"),
        (b"1 2:1 3:", "cut off"),
        (b"1 2:1 3", "cut off"),
        (b"1 -2:1", "the index in '-2:1'"),
        (b"1 99999999999999999999:1", "the index in"),
        (b"nan 2:1", "'nan' is not a label"),
        (b"1,2 2:1", "'1,2' is not a label"),
        (b"caf\xe9 2:1", "not UTF-8"),
        (b"2:1", "no label, but earlier lines do"),
    ],
)
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_a_fault_names_file_line_and_cause(write, line, cause, end):
    path = write(end.join([b"# title", b"1 1:1 2:2 3:3", b"", line]))
    with pytest.raises(InputError, match=rf"data\.svm, line 4: .*{cause}"):
        libsvm.read_runs(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"\n# nothing\n", "no rows"),
        (b"1\n2\n", "no line has an index:value pair"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (b"x" * 300 + b" 1:1\n", "longer than 256 characters"),
    ],
)
def test_files_that_hold_no_data(write, content, cause):
    with pytest.raises(InputError, match=rf"data\.svm.*{cause}"):
        MatrixRecipe.learn(write(content))


def test_a_line_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(libsvm, "CHUNK_BYTES", 8)
    monkeypatch.setattr(libsvm, "MAX_LINE_BYTES", 64)
    with pytest.raises(InputError, match="longer than the limit"):
        libsvm.read_runs(write(b"1 " + b"1:1 " * 50))


def test_an_index_is_the_same_column_in_every_file(write):
    recipe, _ = MatrixRecipe.learn(write(b"1 0:1 2:1\n2 1:1\n"))
    assert recipe.apply(write(b"1 1:5 2:6\n")).X.tolist() == [[0, 5, 6]]
    assert recipe.feature_names([0, 2]) == ["feature 0", "feature 2"]


def test_later_files_may_be_narrower_wider_or_unlabelled(write):
    recipe, _ = MatrixRecipe.learn(write(CLEAN))
    assert recipe.apply(write(b"1 1:7\n")).X.tolist() == [[7, 0, 0]]
    examples = recipe.apply(write(b"0:1 2:5 9:1\n9:2\n3:4\n"))
    assert examples.X.tolist() == [[0, 5, 0], [0, 0, 0], [0, 0, 4]]
    assert examples.y is None
    assert examples.notes == ["ignored 3 values of 2 features not seen in training"]


def test_huge_indices_take_small_memory(write):
    recipe, examples = MatrixRecipe.learn(write(b"1 2000000000:3\n2 7:1 900000000000000000:2\n"))
    assert examples.X.tolist() == [[0, 3, 0], [1, 0, 2]]
    recipe = MatrixRecipe.from_state(*recipe.to_state())
    assert recipe.apply(write(b"1 8:1 2000000000:4 999999999999999999:1\n")).X.tolist() == [[0, 4, 0]]
    assert recipe.feature_names([1]) == ["feature 2000000000"]


def test_sparse_data_matches_scikit_learn(tmp_path):
    from scipy import sparse
    from sklearn.datasets import dump_svmlight_file, load_svmlight_file

    X = sparse.random_array((60, 3000), density=0.01, rng=0, format="csr")
    dump_svmlight_file(X, np.arange(60) % 3, str(tmp_path / "data"), zero_based=False)
    expected_X, expected_y = load_svmlight_file(tmp_path / "data", zero_based=False)
    _, examples = MatrixRecipe.learn(tmp_path / "data")
    assert (expected_X != examples.X).nnz == 0
    assert examples.y.tolist() == expected_y.tolist()
