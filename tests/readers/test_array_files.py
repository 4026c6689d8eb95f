"""The .npy, .npz and IDX readers, and telling the kinds of file apart."""

import gzip
import struct

import numpy as np
import pytest
from scipy import sparse

from hingeline import InputError
from hingeline.data.labels import class_indices
from hingeline.readers import file_kind
from hingeline.readers.arrays import holds_images, read_arrays, read_labels

X = np.arange(6.0).reshape(3, 2)


def idx_bytes(array, code):
    sizes = struct.pack(f">{array.ndim}I", *array.shape)
    return bytes([0, 0, code, array.ndim]) + sizes + array.astype(array.dtype.newbyteorder(">")).tobytes()


@pytest.mark.parametrize(
    ("dtype", "code"), [("u1", 8), ("i1", 9), ("i2", 11), ("i4", 12), ("f4", 13), ("f8", 14)]
)
def test_idx_types(tmp_path, dtype, code):
    images = np.arange(24).astype(dtype).reshape(2, 3, 4)
    (tmp_path / "images.gz").write_bytes(gzip.compress(idx_bytes(images, code)))
    (tmp_path / "labels").write_bytes(idx_bytes(np.array([7, 9], "u1"), 8))
    found, y = read_arrays(tmp_path / "images.gz", tmp_path / "labels")
    np.testing.assert_array_equal(found, images, strict=True)
    assert y.tolist() == [7, 9]
    assert holds_images(tmp_path / "images.gz")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (idx_bytes(X, 14)[:-1], "cut short"),
        (idx_bytes(X, 14)[:9], "header is cut short"),
        (idx_bytes(X, 14) + b"x", "has more"),
        (b"\0\0\x08\x02" + b"\xff" * 8, "past the limit"),
        (b"\0\0\x08\x02" + b"\0\1\0\0" * 2, "cut short"),
        (b"\0\0\x07\x02", "not an IDX file"),
        (idx_bytes(X[0], 14), "goes after --labels"),
    ],
)
def test_bad_idx(tmp_path, content, cause):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(InputError, match=f"data: .*{cause}"):
        read_arrays(tmp_path / "data")


def test_npy_is_mapped_unless_compressed(tmp_path):
    np.save(tmp_path / "X.npy", X.T)
    (tmp_path / "X.npy.gz").write_bytes(gzip.compress((tmp_path / "X.npy").read_bytes()))
    mapped, y = read_arrays(tmp_path / "X.npy")
    assert isinstance(mapped, np.memmap)
    assert not mapped.flags.writeable
    assert y is None
    assert mapped.tolist() == read_arrays(tmp_path / "X.npy.gz")[0].tolist() == X.T.tolist()


def test_npz_with_byte_labels_in_a_column(tmp_path):
    np.savez(tmp_path / "data.npz", x=X, y=np.array([[b"a"], [b"b"], [b"a"]]))
    found, y = read_arrays(tmp_path / "data.npz")
    assert (found.tolist(), y.tolist()) == (X.tolist(), ["a", "b", "a"])
    assert not holds_images(tmp_path / "data.npz")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_scipy_sparse_files(tmp_path, layout):
    sparse.save_npz(tmp_path / "X.npz", sparse.csr_array(X).asformat(layout))
    assert read_arrays(tmp_path / "X.npz")[0].toarray().tolist() == X.tolist()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": X}, r"needs an array named X.*\['images'\]"),
        ({"X": X, "y": np.array(["a", "b", None])}, "pickled"),
        ({"X": sparse.csr_matrix(X)}, "sparse X with scipy.sparse.save_npz"),
        ({"X": X, "y": [1, 2]}, "2 labels for 3 rows"),
        ({"X": X, "y": [1, np.nan, 2]}, r"y\[1\] is not a finite"),
        ({"X": X, "y": np.ones((3, 2, 2))}, "one number or name a row"),
        ({"X": X, "y": 2 * np.eye(3)}, "only 0 and 1"),
        ({"X": X.astype(str)}, "real numbers"),
        ({"format": "csr", "shape": (1, 2**40), "data": [1.0], "indices": [5], "indptr": [0, 1]}, "limit"),
        ({"X": X[:0]}, r"shaped \(0, 2\)"),
        ({"format": "csr", "shape": (1, 2), "data": [1.0], "indices": [5], "indptr": [0, 1]}, "damaged"),
    ],
)
def test_bad_npz(tmp_path, arrays, cause):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=rf"data\.npz: .*{cause}"):
        read_arrays(tmp_path / "data.npz")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"1.000e+00\n-1\n+1\n", [1, -1, 1]),
        (b"\xef\xbb\xbfred fox\r\nowl \r\nred fox\r\n\r\n", ["red fox", "owl", "red fox"]),
        (b'"1"\n"0"\n"1"\n', [1, 0, 1]),
        (b'"fox, red"\nowl\n"12"" disc"\n', ["fox, red", "owl", '12" disc']),
        (b"fox, red\nkite, red\nowl, barn\n", ["fox, red", "kite, red", "owl, barn"]),
        (b"a,x\nb,x\na,x\n", ["a,x", "b,x", "a,x"]),
    ],
)
def test_text_labels(tmp_path, content, expected):
    (tmp_path / "y.txt").write_bytes(content)
    assert read_labels(tmp_path / "y.txt", 3).tolist() == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\n\nb\n", "line 2: the label is missing"),
        (b"1\nnan\n2\n", "line 2: 'nan'"),
        (b"y\n1\n2\n1\n", "header"),
        (b"0,cat\n1,dog\n2,cat\n", "column of row names.*'2,cat'"),
        (b'"","x"\n"1","cat"\n"2","dog"\n"3","cat"\n', "column of row names"),
    ],
)
def test_bad_text_labels(tmp_path, content, cause):
    (tmp_path / "y.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "y.txt", 3)


def test_classes_saved_with_quotation_marks_match_a_quoted_file(tmp_path):
    (tmp_path / "y.txt").write_bytes(b'"owl"\n"1"\n')
    assert class_indices(['"1"', '"owl"'], read_labels(tmp_path / "y.txt", 2)).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.txt", b"1\t1:2\t3:4\n", "libsvm"),
        ("a.data", b"# made, sorted, saved\n1 1:2\n", "libsvm"),
        ("a.txt", b"1\t\n1\t\n2\t1:1\n", "libsvm"),
        ("a.data", b"39, State-gov, 77516\n50, Private, 83311\n", "table"),
        ("a.txt", b"y,when\na,2020-01-01 10:30\nb,2020-01-01 11:30\n", "table"),
        ("a.CSV", b"", "table"),
        ("a.JPG", b"", "image"),
        ("a.bin", b"\x93NUMPY", "npy"),
    ],
)
def test_file_kind(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    assert file_kind(tmp_path / name) == kind
