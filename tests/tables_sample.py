"""A small made-up table with a column of every kind, and ways to save it."""

import csv
import io
from datetime import date, timedelta

import numpy as np

from hingeline.recipes.table import TableRecipe

HEADER = ["order_id", "city", "amount", "day", "zip", "comment", "label"]
_WORDS = ["great", "bad", "slow", "fast", "café", "parcel", "broken", "lovely", "price", "late"]


def sample_rows(count=40):
    rng = np.random.default_rng(0)
    return [
        [
            str(1000 + row),
            str(rng.choice(["Zürich", "São Paulo", "Málaga"])),
            f"{rng.uniform(-500, 9000):.2f}",
            str(date(2023, 1, 1) + timedelta(int(rng.integers(700)))),
            str(rng.choice(["00501", "01234", "90210"])),
            " ".join(rng.choice(_WORDS, 5)) + ", thanks",
            "yes" if row % 3 else "no",
        ]
        for row in range(count)
    ]


def as_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def saved(folder, content, name="table.csv"):
    """`content` is rows, text or bytes."""
    content = as_text(content) if isinstance(content, list) else content
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def learn(folder, content, target="label", **options):
    return TableRecipe.learn(saved(folder, content), target=target, **options)


def dense(X):
    return X.toarray() if hasattr(X, "toarray") else X


def assert_same(examples, expected):
    np.testing.assert_allclose(dense(examples.X), dense(expected.X), atol=1e-6)
    assert examples.y.tolist() == expected.y.tolist()


def values_of(recipe, examples):
    """The numbers, or days since 1970, that the first column was read as."""
    encoder = recipe.columns[0].encoder
    return dense(examples.X)[:, 0].astype(float) * encoder.scales[0] + encoder.means[0]
