"""The suite's matrices by name. Each is made once, without Hingeline, and kept in a scratch folder."""

import gzip
import lzma
import pickle
import tarfile
from functools import lru_cache

import numpy as np
from scipy import sparse

from benchmarks import made_up
from benchmarks.datasets import DATA, LIBSVM, SCRATCH, load


@lru_cache(maxsize=1)
def matrix(name):
    """X, and y as class indices."""
    path = SCRATCH / "matrices" / f"{name}.pickle"
    if not path.exists():
        X, y = _MAKERS[name]()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps((X, np.unique(y, return_inverse=True)[1])))
        path.with_suffix(".part").replace(path)
    return pickle.loads(path.read_bytes())


def _files(archive, folder):
    """The contents of an archive's files under `folder`, and the name of each one's own folder."""
    with tarfile.open(DATA / archive) as tar:
        members = (member for member in tar if member.isfile() and member.name.startswith(folder))
        found = [(tar.extractfile(member).read(), member.name.split("/")[-2]) for member in members]
    return zip(*found, strict=True)


def _documents(archive, folder):
    contents, labels = _files(archive, folder)
    return [content.decode("latin-1") for content in contents], np.array(labels)


def _reviews():
    return _documents("text/movie-reviews.tar.xz", "movie-reviews/")


def _sentences():
    """Each line of a review, with the review's label."""
    lines = [(line, label) for text, label in zip(*_reviews(), strict=True) for line in text.splitlines()]
    return zip(*lines, strict=True)


def _halves(X, y):
    return X, np.isin(y, np.unique(y)[: len(np.unique(y)) // 2])


def _queries():
    frame = _frame("text/banking77-train.csv.gz")
    return frame["text"], frame["category"]


def _comments():
    """Each with the first of its emotions."""
    with gzip.open(DATA / "text/goemotions-train.tsv.gz", "rt", encoding="utf-8") as file:
        cells = [line.split("\t") for line in file]
    return [row[0] for row in cells], np.array([int(row[1].split(",")[0]) for row in cells])


def _neutral_or_not():
    texts, emotions = _comments()
    return texts, emotions == emotions.max()


def _questions():
    """Each with the first of its tags."""
    with gzip.open(DATA / "text/cooking-train.txt.gz", "rt", encoding="utf-8") as file:
        lines = [line.split() for line in file]
    texts = [" ".join(word for word in words if not word.startswith("__label__")) for words in lines]
    return texts, [words[0] for words in lines]


def _terms(texts, labels, **options):
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, **options).fit_transform(texts), labels


def _pairs(texts, labels):
    return _terms(texts, labels, ngram_range=(1, 2))


def _characters(texts, labels):
    return _terms(texts, labels, analyzer="char_wb", ngram_range=(2, 5))


def _counts(texts, labels, **options):
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(dtype=float, **options).fit_transform(texts), labels


def _about_baking():
    texts, tags = _questions()
    return texts, np.array(tags) == "__label__baking"


def _crossed(levels, y):
    """One-hot fields for each column of `levels`, and for its pairs with the next."""
    from sklearn.preprocessing import OneHotEncoder

    codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in levels.T])
    pairs = codes[:, :-1] * (codes.max() + 1) + codes[:, 1:]
    return OneHotEncoder().fit_transform(np.c_[codes, pairs]), y


def _adult_crossed():
    frame = _frame("tables/adult-train.csv.gz").drop(columns="fnlwgt")
    y = frame.pop("income").to_numpy()
    return _crossed(frame.astype(str).to_numpy(), y)


def _letter_crossed():
    X, y = _halves(*load("letter"))
    return _crossed(X.toarray(), y)


def _frame(path, **options):
    import pandas as pd

    return pd.read_csv(DATA / path, **options)


def _table(file, target=None, unused=(), **options):
    """Numbers as they are, unscaled, and a 0/1 column for each category. The target defaults to the last."""
    import pandas as pd

    frame = _frame(f"tables/{file}", **options).drop(columns=list(unused))
    y = frame.pop(target or frame.columns[-1])
    columns = pd.get_dummies(frame).astype(float)
    return np.ascontiguousarray(columns.fillna(columns.median())), y.to_numpy()


def _commonest_tag():
    from sklearn.datasets import load_svmlight_file

    with lzma.open(DATA / "libsvm/bibtex.train.svm.xz") as file:
        X, tags = load_svmlight_file(file, multilabel=True)
    commonest = np.bincount([int(tag) for row in tags for tag in row]).argmax()
    return sparse.csr_matrix(X.toarray()), [commonest in row for row in tags]


def _cats_and_dogs():
    from simplejpeg import decode_jpeg

    folders = ("cifar10-jpeg/train/cat/", "cifar10-jpeg/train/dog/")
    contents, labels = _files("images/cifar10-jpeg.tar.xz", folders)
    return np.array([decode_jpeg(content).ravel() for content in contents]) / np.float32(255), labels


def _first(n_rows, X, y):
    return X[:n_rows], y[:n_rows]


def _few_shot(n_classes, n_shots):
    X, y = load("caltech")
    rows = np.concatenate([np.flatnonzero(y == label)[:n_shots] for label in np.unique(y)[:n_classes]])
    return X[rows], y[rows]


_WIDE_FIELDS = np.geomspace(4, 200_000, 20).astype(int).tolist()

_MAKERS = {
    **{name: lambda name=name: load(name) for name in (*LIBSVM, "fashion", "caltech")},
    **{
        name: lambda name=name: _table(f"{name}.csv.gz") for name in ("satellite", "sonar", "vehicle", "pima")
    },
    "fashion-12k": lambda: _first(12_000, *load("fashion")),
    "fashion-halves": lambda: _halves(*load("fashion")),
    "caltech-5-shot": lambda: _few_shot(5, 5),
    "cats-and-dogs": _cats_and_dogs,
    "bibtex": _commonest_tag,
    "adult": lambda: _table("adult-train.csv.gz"),
    "bank": lambda: _table("bank-additional.csv", sep=";"),
    "titanic": lambda: _table("titanic.csv", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"]),
    "penguins": lambda: _table("penguins.csv", "species"),
    "20news-halves": lambda: _halves(*load("20news")),
    "20news-pairs": lambda: _pairs(*_halves(*_documents("text/20news.tar.xz", "20news/train/"))),
    "reviews-pairs": lambda: _pairs(*_reviews()),
    "reviews-characters": lambda: _characters(*_reviews()),
    "sentences-pairs": lambda: _pairs(*_sentences()),
    "banking77-characters": lambda: _characters(*_queries()),
    "emotions-pairs": lambda: _pairs(*_comments()),
    "neutral-characters": lambda: _characters(*_neutral_or_not()),
    "reviews-counts": lambda: _counts(*_reviews()),
    "banking77-halves": lambda: _characters(*_halves(*_queries())),
    "baking-counts": lambda: _counts(*_about_baking(), ngram_range=(1, 2)),
    "adult-crossed": _adult_crossed,
    "letter-crossed": _letter_crossed,
    "cooking": lambda: _terms(*_questions()),
    "clicks-1m": lambda: made_up.clicks(1_000_000, _WIDE_FIELDS),
    "clicks-100k": lambda: made_up.clicks(100_000, [3, 5, 10, 50, 200, 260]),
    "clicks-unscaled": lambda: made_up.clicks(20_000, [4, 12, 40, 150], 4, unscaled=True),
    "clicks-200k": lambda: made_up.clicks(200_000, _WIDE_FIELDS[:14], seed=1),
    "nested-300k": lambda: made_up.nested_clicks(300_000, [30_000, 8_000, 2_000, 500], seed=3),
    "nested-60k": lambda: made_up.nested_clicks(60_000, [12_000, 900, 300], 4, seed=1),
    "orders-100k": lambda: made_up.orders(100_000, 5),
    "orders-30k": lambda: made_up.orders(30_000, 2, seed=1),
    "flags": lambda: made_up.flags(50_000, 300, 0.03),
    "long-tail": lambda: made_up.long_tail(5_000, 30, 200),
    "long-tail-60": lambda: made_up.long_tail(20_000, 100, 60, seed=1),
    "tall-1m": lambda: made_up.correlated(1_000_000, 30, 2, separation=0.2),
    "tall-400k": lambda: made_up.correlated(400_000, 40, 5, separation=0.3, seed=1),
    "wide": lambda: made_up.correlated(120, 1_500, 2, separation=0.1),
    "wide-1200": lambda: made_up.correlated(1_200, 3_000, 3, separation=0.05, seed=1),
    "wide-600": lambda: made_up.correlated(600, 2_000, 2, separation=0.1),
    "features-11k": lambda: made_up.features(8_000, 11_000),
    "features-2k": lambda: made_up.correlated(15_000, 2_000, 10, separation=0.1),
    "rare-flags": lambda: made_up.rare_flags(50_000, 4),
    "blobs": lambda: made_up.correlated(150, 8, 3, separation=0.8),
    "classes-12": lambda: made_up.correlated(1_500, 32, 12, separation=0.6),
    "classes-500": lambda: made_up.correlated(45_000, 384, 500, separation=0.25),
}
