"""SGD against scikit-learn's, CS231n's three CIFAR-10 figures, and the tutorial's table of image features.

python -m benchmarks.lab [20news] [fashion] [cifar] [features]
"""

import sys
import time
import warnings

import numpy as np

from benchmarks.datasets import load, unpacked
from benchmarks.timing import best_time, print_table
from hingeline import ConvergenceWarning, LinearClassifier, train
from hingeline.lab import Objective, random_search, sgd

MOST_EPOCHS = 30
JOBS = ["20news", "fashion", "cifar", "features"]
FEATURES = ["pixels", "color", "hog", "hog,color", "words", "convnet:epochs=15"]


def race(name):
    """Whole fits, ours with its certificate, of the objective that `SGDClassifier()` minimises."""
    from sklearn.linear_model import SGDClassifier

    X, y = load(name)
    C = 1 / (SGDClassifier().alpha * len(y))
    signs = np.where(y[:, None] == np.unique(y), 1.0, -1.0)

    def objective(model):
        coef = model.coef_.astype(np.float64)
        return C * np.maximum(0, 1 - signs * (X @ coef.T + model.intercept_)).sum() + (coef**2).sum() / 2

    def ours(epochs):
        return LinearClassifier(loss="hinge", multiclass="ovr", C=C, solver="sgd", max_iter=epochs).fit(X, y)

    peer_seconds, peer = best_time(lambda: SGDClassifier(random_state=0).fit(X, y), budget=4)
    target = objective(peer)
    yield name, "scikit-learn, defaults", peer.n_iter_, f"{target:,.0f}", f"{peer_seconds:.2f} s", ""
    enough = next((n for n in range(1, MOST_EPOCHS) if objective(ours(n)) <= target), MOST_EPOCHS)
    for title, epochs in (("Hingeline, until that objective", enough), ("Hingeline, defaults", None)):
        seconds, model = best_time(lambda epochs=epochs: ours(epochs))
        ratio = f"{peer_seconds / seconds:.1f}×"
        yield name, title, model.n_iter_, f"{objective(model):,.0f}", f"{seconds:.2f} s", ratio


def cifar_pixels(part):
    import simplejpeg

    paths = sorted((unpacked("cifar10-jpeg.tar.xz") / part).glob("*/*.jpg"))
    pixels = np.array([simplejpeg.decode_jpeg(path.read_bytes()).ravel() for path in paths])
    return pixels / 255, np.array([path.parent.name for path in paths])


def cifar():
    (X, y), (X_test, y_test) = cifar_pixels("train"), cifar_pixels("test")

    def accuracy(cost, run, X, y):
        return np.mean(cost.predict(run.W, run.b, X) == y)

    def held_out_accuracy(l2):
        cost = Objective(X[::2], y[::2], l2=l2, reduction="mean")
        return accuracy(cost, sgd(cost, epochs=2), X[1::10], y[1::10])

    l2 = max((1.0, 0.1, 0.01), key=held_out_accuracy)
    cost = Objective(X, y, "hinge", l2=l2, reduction="mean")
    for title, published, optimise in (
        ("1,000 random guesses", "15.5%", lambda: random_search(cost)),
        ("local random search, 1,000 guesses", "21.4%", lambda: random_search(cost, local=True)),
        (f"SVM by default SGD, l2 = {l2:g}", "about 39%", lambda: sgd(cost)),
    ):
        began = time.perf_counter()
        run = optimise()
        seconds = time.perf_counter() - began
        yield title, f"{accuracy(cost, run, X_test, y_test):.1%}", published, f"{seconds:.0f} s"


def cifar_sample(part, each):
    folders = sorted((unpacked("cifar10-jpeg.tar.xz") / part).iterdir())
    paths = [path for folder in folders for path in sorted(folder.glob("*.jpg"))[:each]]
    return paths, np.array([path.parent.name for path in paths])


def features():
    """C is tuned on the training photos."""
    (paths, y), (test_paths, y_test) = cifar_sample("train", 500), cifar_sample("test", 200)
    for name in FEATURES:
        model = train(paths, labels=y, features=name)
        yield name, f"{np.mean(model.predict(test_paths) == y_test):.1%}"


def main(jobs):
    if unknown := set(jobs) - set(JOBS):
        sys.exit(f"unknown job {unknown.pop()!r}\n{__doc__}")
    warnings.simplefilter("ignore", ConvergenceWarning)  # SGD stops far short of tol, as the peer does
    if races := [job for job in jobs if job in ("20news", "fashion")]:
        header = ["data", "SGD, one-vs-rest hinge", "epochs", "objective", "time", "speed-up"]
        print_table(header, (row for name in races for row in race(name)))
    if "cifar" in jobs:
        print()
        print_table(["CIFAR-10 pixels", "test accuracy, JPEG copy", "CS231n, lossless", "time"], cifar())
    if "features" in jobs:
        print()
        print_table(["5,000 CIFAR-10 photos", "accuracy on 2,000 others"], features())


if __name__ == "__main__":
    main(sys.argv[1:] or JOBS)
