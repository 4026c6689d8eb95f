"""The races, in named groups, and made-up data that the solvers were not tuned on."""

import numpy as np
from scipy import sparse

from benchmarks import datasets
from benchmarks.judge import Task

HINGES = ("hinge", "squared_hinge")
SMOOTH_AND_NOT = ("softmax", "squared_hinge", "hinge")
TEXTS = ("20news", "banking77")
SEPARATE = {"multiclass": "ovr", "fit_intercept": False}

GROUPS = {
    "fashion": [
        Task("fashion"),
        Task("fashion", "squared_hinge", **SEPARATE),
        Task("fashion", "hinge", **SEPARATE),
    ],
    "embeddings": [Task("caltech")],
    "text": [Task(data, loss, **SEPARATE) for data in TEXTS for loss in HINGES]
    + [Task(data, C=10) for data in TEXTS],
    "tall": [Task("a9a", loss, fit_intercept=False) for loss in SMOOTH_AND_NOT]
    + [Task("letter"), *(Task("letter", loss, **SEPARATE) for loss in HINGES)],
    "tiny": [
        Task(data, loss, fit_intercept=False)
        for data in ("heart_scale", "svmguide1")
        for loss in SMOOTH_AND_NOT
    ],
    # No peer solves these exactly as posed; they are read beside our own matching rows.
    "ours": [
        Task(data, loss, multiclass=form)
        for data in (*TEXTS, "fashion")
        for loss in HINGES
        for form in ("ovr", "joint")
    ],
    "crammer": [Task(data, "crammer_singer", fit_intercept=False) for data in ("20news", "letter")],
    "l1": [
        Task(data, loss, fit_intercept=False, l1_ratio=1)
        for data in ("20news-halves", "a9a")
        for loss in SMOOTH_AND_NOT[:2]
    ],
    "l1-softmax": [Task(data, l1_ratio=1) for data in (*TEXTS, "fashion")],
    "unseen": [
        Task("made-up-dense"),
        Task("made-up-classes"),
        Task("made-up-text", C=10),
        *(Task("made-up-text", loss, **SEPARATE) for loss in HINGES),
    ],
}


def data_for(name):
    if name == "made-up-dense":
        return correlated(30_000, 300, 7, separation=0.15)
    if name == "made-up-classes":
        return correlated(4_000, 256, 80, separation=0.7)
    if name == "made-up-text":
        return text(20_000, 60_000, 30)
    X, y = datasets.load(name.removesuffix("-halves"))
    return X, y < np.median(np.unique(y)) if name.endswith("-halves") else y


def correlated(n_rows, n_features, n_classes, separation):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    latent = separation * random.normal(size=(n_classes, n_features))[y] + random.normal(
        size=(n_rows, n_features)
    )
    mixing = random.normal(size=(n_features, n_features)) / np.arange(1, n_features + 1)[:, None] ** 0.7
    return (latent @ mixing / 2 + random.normal(size=n_features)).astype(np.float32), y


def text(n_rows, n_words, n_classes, length=80):
    """Zipf's law, with a tenth of each document drawn from its class's own ordering of the words."""
    from sklearn.feature_extraction.text import TfidfTransformer

    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    words = (n_words ** random.random((n_rows, length))).astype(int)
    topical = (words + random.integers(n_words, size=n_classes)[y, None]) % n_words
    words = np.where(random.random(words.shape) < 0.1, topical, words).ravel().astype(np.int32)
    rows = np.arange(n_rows, dtype=np.int32).repeat(length)
    counts = sparse.csr_matrix((np.ones(words.size), (rows, words)), shape=(n_rows, n_words))
    return TfidfTransformer().fit_transform(counts), y
