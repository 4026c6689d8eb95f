"""Files that parse, but do not mean what they would be taken for."""

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from hingeline import InputError, train
from hingeline.readers.arrays import read_labels

X = np.random.default_rng(0).standard_normal((12, 12))
Y = np.arange(12) % 2
SERIALS = np.arange(1, 13)


@pytest.mark.parametrize("rows", [slice(None), [7, 2, 4]], ids=["whole", "some rows"])
def test_a_precomputed_kernel_is_refused(rows, tmp_path):
    dump_svmlight_file(np.c_[SERIALS, X @ X.T][rows], Y[rows], str(tmp_path / "kernel.svm"))
    with pytest.raises(InputError, match="precomputed kernel"):
        train(tmp_path / "kernel.svm", C=1)


@pytest.mark.parametrize("features", [np.c_[SERIALS, X], np.c_[SERIALS, X[:, :1]], np.ones((12, 13))])
def test_ordinary_features_may_use_index_0(features, tmp_path):
    dump_svmlight_file(features, Y, str(tmp_path / "data.svm"))
    assert train(tmp_path / "data.svm", C=1).recipe.n_features == features.shape[1]


@pytest.mark.parametrize("label", ["0,1,17", '"0,1,17"', "0, 1, 17", "0 1 17", "[0, 1, 17]", "0|1|17"])
def test_lists_in_a_file_of_labels_are_named(label, tmp_path):
    labels = [label, label.replace("0", "2")]
    (tmp_path / "y.txt").write_text("\n".join(labels))
    np.save(tmp_path / "y.npy", [text.strip('"') for text in labels])
    for name in ("y.txt", "y.npy"):
        with pytest.raises(InputError, match="looks like a list of labels"):
            read_labels(tmp_path / name, 2)


def test_intervals_and_names_with_commas_are_labels(tmp_path):
    labels = ["[0, 5]", "(5, 10]", "Portland, OR"]
    (tmp_path / "y.txt").write_text("\n".join(labels))
    assert read_labels(tmp_path / "y.txt", 3).tolist() == labels
