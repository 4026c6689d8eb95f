"""Made-up data in shapes that users bring and that no public set at hand has. Each function gives X and y."""

import numpy as np
from scipy import sparse


def correlated(n_rows, n_features, n_classes, separation, seed=0):
    """Dense float32 with a decaying spectrum, like embeddings."""
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centres = separation * random.normal(size=(n_classes, n_features))
    mixing = random.normal(size=(n_features, n_features)) / np.arange(1, n_features + 1)[:, None] ** 0.7
    latent = centres[y] + random.normal(size=(n_rows, n_features))
    return (latent @ mixing / 2 + random.normal(size=n_features)).astype(np.float32), y


def features(n_rows, n_features, n_causes=300, seed=0):
    """Many rectified mixtures of a few causes, like the codes of image patches. Two classes."""
    random = np.random.default_rng(seed)
    causes = random.standard_normal((n_rows, n_causes), np.float32)
    mixing = random.normal(size=(n_causes, n_features)) / np.arange(1, n_causes + 1)[:, None]
    y = causes[:, :20].sum(axis=1) + random.logistic(size=n_rows) > 0
    return np.maximum(causes @ mixing.astype(np.float32), 0) / 4, y


def long_tail(n_rows, n_features, n_classes, seed=0):
    """Dense, with class sizes that follow Zipf's law."""
    random = np.random.default_rng(seed)
    y = _zipf(random, n_classes, n_rows, power=1)
    return random.normal(random.normal(0, 0.7, (n_classes, n_features))[y]), y


def orders(n_rows, n_classes, seed=0):
    """An unscaled table: the times of an order and its delivery, amounts, a serial number and categories."""
    random = np.random.default_rng(seed)
    placed = _timestamps(random, n_rows)
    numbers = [
        placed,
        placed + random.exponential(24 * 3600, n_rows),
        random.lognormal(4, 1.5, n_rows),
        random.integers(1_000_000, 10_000_000, n_rows),
        random.random(n_rows) / 100,
        random.poisson(3, n_rows),
    ]
    categories = [_one_hot(random.integers(count, size=n_rows), count).toarray() for count in (8, 15)]
    X = np.column_stack(numbers + categories)
    return X, _drawn(random, _effects(random, X, n_classes) * 2 / np.sqrt(X.shape[1]))


def clicks(n_rows, levels, n_classes=2, unscaled=False, seed=0):
    """Sparse: a one-hot field with so many long-tailed `levels` each, and perhaps three unscaled numbers."""
    random = np.random.default_rng(seed)
    values = [_zipf(random, count, n_rows, power=1.3) for count in levels]
    X = sparse.hstack(list(map(_one_hot, values, levels)), "csr")
    scores = X @ random.normal(0, 0.3, (X.shape[1], n_classes))
    if unscaled:
        price, age = random.lognormal(10, 1, n_rows), random.integers(18, 90, n_rows)
        numbers = np.column_stack([price, age, _timestamps(random, n_rows)])
        X = sparse.hstack([X, sparse.csr_matrix(numbers)], "csr")
        scores += _effects(random, numbers, n_classes)
    return X, _drawn(random, scores - scores.mean(axis=0))


def nested_clicks(n_rows, levels, n_classes=2, seed=0):
    """Each field of so many `levels` decides two coarser ones, as a town does a county and a country."""
    random, fields = np.random.default_rng(seed), []
    for count in levels:
        values = _zipf(random, count, n_rows, power=1.1)
        fields.append(_one_hot(values, count))
        for fewer in (count // 10, count // 100 + 3):
            values = _zipf(random, fewer, values.max() + 1, power=1)[values]
            fields.append(_one_hot(values, fewer))
    X = sparse.hstack(fields, "csr")
    scores = X @ random.normal(0, 0.4, (X.shape[1], n_classes))
    return X, _drawn(random, scores - scores.mean(axis=0) + 1.5 * (np.arange(n_classes) == 0))


def flags(n_rows, n_features, positive_share, seed=0):
    """Sparse 0/1 columns of unequal frequency, and a rare positive class."""
    random = np.random.default_rng(seed)
    X = sparse.csr_matrix(random.random((n_rows, n_features)) < random.beta(0.5, 12, n_features), dtype=float)
    scores = X @ random.normal(size=n_features) + random.logistic(size=n_rows)
    return X, scores > np.quantile(scores, 1 - positive_share)


def rare_flags(n_rows, n_classes, seed=0):
    """A standardised table in which some flags are set in only a few rows."""
    X, y = correlated(n_rows, 20, n_classes, separation=0.4, seed=seed)
    X = np.c_[X, np.random.default_rng(seed).random((n_rows, 5)) < 5 / n_rows]
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def tagged(n_rows, n_features, n_labels, n_tags=3, n_words=50, seed=0):
    """TF-IDF of texts with long-tailed tags. Each tag has a few words of its own, among common ones."""
    random = np.random.default_rng(seed)
    tags = _zipf(random, n_labels, n_rows * n_tags, 0.8).reshape(n_rows, n_tags)
    own_words = _zipf(random, n_features, n_labels * 20, 0.5).reshape(n_labels, 20)
    words = _zipf(random, n_features, n_rows * n_words, 1).reshape(n_rows, n_words)
    sources = np.take_along_axis(tags, random.integers(n_tags, size=words.shape), axis=1)
    topical = own_words[sources, random.integers(20, size=words.shape)]
    words = np.where(random.random(words.shape) < 0.3, topical, words)
    X, Y = _flags(words, n_features), _flags(tags, n_labels)
    X.data = np.log(n_rows / np.bincount(X.indices)[X.indices]) + 1
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])), np.diff(X.indptr))
    return X, Y


def _flags(places, width):
    starts = np.arange(0, places.size + 1, places.shape[1], dtype=np.int32)
    flags = sparse.csr_matrix(
        (np.ones(places.size), places.ravel().astype(np.int32), starts), (len(places), width)
    )
    flags.sum_duplicates()
    flags.data[:] = 1
    return flags


def _zipf(random, count, n_rows, power):
    cumulative = np.cumsum(np.arange(1.0, count + 1) ** -power)
    return np.searchsorted(cumulative, random.random(n_rows) * cumulative[-1])


def _one_hot(values, count):
    return sparse.csr_matrix((np.ones(len(values)), (np.arange(len(values)), values)), (len(values), count))


def _timestamps(random, n_rows):
    """Seconds since 1970, within one year."""
    return random.uniform(1.7e9, 1.73e9, n_rows)


def _effects(random, X, n_classes):
    """Scores in which every column counts alike, whatever its scale."""
    return (X - X.mean(axis=0)) / X.std(axis=0) @ random.normal(size=(X.shape[1], n_classes))


def _drawn(random, scores):
    """Classes with the probabilities softmax(scores)."""
    return np.argmax(scores + random.gumbel(size=scores.shape), axis=1)
