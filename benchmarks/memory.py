"""The most memory that a fit of large float32 data takes beyond X itself."""

import tracemalloc

from benchmarks import datasets
from benchmarks.timing import print_table
from hingeline import LinearClassifier


def peak(X, y, **options):
    tracemalloc.start()  # NumPy reports its arrays to it
    LinearClassifier(**options).fit(X, y)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return used


if __name__ == "__main__":
    X, y = datasets.load("fashion")
    fits = [{"loss": "softmax"}, {"loss": "squared_hinge", "multiclass": "ovr"}, {"loss": "hinge"}]
    rows = ((" ".join(options.values()), f"{peak(X, y, **options) / X.nbytes:.2f}") for options in fits)
    print_table(["Fashion-MNIST", "peak beyond X, over X's size"], rows)
