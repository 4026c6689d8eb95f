"""The compiled products and copies, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import sparse

from hingeline.base.threads import team
from hingeline.data import thin_products
from hingeline.data.csr import Csr


@pytest.mark.parametrize(("register_bytes", "sums"), [(32, "f4"), (64, "f4"), (32, "f8")])
@pytest.mark.parametrize("shape", [(1, 1, 2), (33, 7, 5), (64, 64, 10), (71, 45, 13)], ids=str)
def test_thin_products(shape, register_bytes, sums, monkeypatch):
    monkeypatch.setattr(thin_products, "register_bytes", lambda: register_bytes)
    random, (n_rows, n_features, n_outputs) = np.random.default_rng(0), shape
    X, W = random.random((n_rows, n_features), "f4"), random.random((n_features, n_outputs), sums)
    rtol = 100 * np.finfo(sums).eps  # a certificate counts on float64 sums of float32 rows
    np.testing.assert_allclose(G := thin_products.times(X, W, W[0]), X @ W + W[0], rtol=rtol)
    np.testing.assert_allclose(thin_products.transposed_times(X, G), X.T @ G, rtol=rtol)


@pytest.mark.parametrize("binary", [False, True])
def test_sparse_copies_are_the_same_on_any_number_of_threads(binary, monkeypatch):
    monkeypatch.setattr("hingeline.data.csr._VALUES_FOR_A_THREAD", 1)
    X = sparse.random_array((41, 30), density=0.1, rng=0, format="csr")
    X = X.sign() if binary else X
    rows, dense, columns = Csr.of(X)[3:], X.toarray()[3:], np.array([0, 4, 5, 29])
    assert rows.is_binary == binary
    assert (rows.take(np.array([7, 7, 0])).tocsr().toarray() == dense[[7, 7, 0]]).all()
    for n_jobs in (1, 3):
        with team(n_jobs) as threads:
            assert (rows.columns(columns, threads).tocsr().toarray() == dense[:, columns]).all()
            assert (rows.transposed(threads).tocsr().toarray() == dense.T).all()


@pytest.mark.parametrize(("indices", "stored"), [([70, 6, 6, 70], 4), ([70, 6, 70, 70], 3)])
def test_repeated_entries_are_summed_in_a_copy(indices, stored):
    X = sparse.csr_array((np.ones(4), indices, [0, 2, 4]), (2, 71))
    rows = Csr.of(X)
    assert rows.nnz == stored and (rows.tocsr().toarray() == X.toarray()).all()
    assert X.indices.tolist() == indices


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("columns", [np.arange(9), np.array([1, 2, 5, 8]), np.arange(0)])
def test_a_sparse_gram_matrix_of_some_rows_and_columns(binary, columns):
    random = np.random.default_rng(0)
    X = (random.random((40, 9)) < random.random((40, 1))) * (1.0 if binary else random.normal(size=(40, 9)))
    rows, weights = np.arange(1, 40, 2), random.random(20)
    design = np.c_[X[rows][:, columns], np.ones(20)]
    gram = Csr.of(sparse.csr_array(X)).gram(rows, weights, columns)
    np.testing.assert_allclose(gram, design.T * weights @ design, atol=1e-12)


@pytest.mark.parametrize("n_rows", [5, 200])
@pytest.mark.parametrize("n_outputs", [1, 3, 17])
def test_a_sparse_transposed_product_adds_to_its_total(n_rows, n_outputs):
    random = np.random.default_rng(0)
    X, G = sparse.random_array((n_rows, 6), density=0.6, rng=random), random.normal(size=(n_rows, n_outputs))
    total = np.ones((6, n_outputs))
    Csr.of(X.tocsr()).add_transposed_times(G, total)
    np.testing.assert_allclose(total, 1 + X.T @ G, atol=1e-12)
