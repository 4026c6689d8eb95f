"""Several labels a row: accuracy from the raw files, and races against LibMultiLabel and Omikuji.

pip install libmultilabel omikuji
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from benchmarks.datasets import DATA
from benchmarks.made_up import tagged
from benchmarks.timing import best_time, print_table
from hingeline import LinearClassifier, LinearClassifierCV
from hingeline.base.threads import thread_count
from hingeline.settings import Settings
from hingeline.training import learn_recipe

FILES = {
    "cooking": ("text/cooking-{}.txt.gz", {}),
    "goemotions": ("text/goemotions-{}.tsv.gz", {"target": "2", "label_separator": ","}),
    "bibtex": ("libsvm/bibtex.{}.svm.xz", {}),
}
# Squared hinge at C = 1, by dual coordinate descent at its own loose tolerance. Its intercept is penalised.
LIBLINEAR = "-s 1 -B 1"
OMIKUJI = """
import sys, time, omikuji
began = time.perf_counter()
omikuji.Model.train_on_data(sys.argv[1], omikuji.Model.default_hyper_param(), n_threads=int(sys.argv[2]))
print(f"\\n{time.perf_counter() - began}")
"""


def matrices(names):
    for name in names:
        if name in FILES:
            pattern, options = FILES[name]
            examples = learn_recipe(DATA / pattern.format("train"), Settings(), **options)[1]
            X, Y = examples.X, examples.y.to_sparse()
        else:  # the shape of the Delicious bookmarks
            X, Y = tagged(13_000, 500, 1_000, n_tags=19, n_words=25)
        yield name, sparse.csr_matrix(X, dtype=np.float64), sparse.csr_matrix(Y)


def accuracy(names, _):
    for name in (name for name in names if name in FILES):
        pattern, options = FILES[name]
        train, test = (str(DATA / pattern.format(part)) for part in ("train", "test"))
        flags = [word for key, value in options.items() for word in (f"--{key.replace('_', '-')}", value)]
        with tempfile.TemporaryDirectory() as folder:
            command = ["train", train, "--test", test, "-o", f"{folder}/model.hl", "--json", *flags]
            result = json.loads(_output("-m", "hingeline", *command))
            size = Path(folder, "model.hl").stat().st_size
        scores = [f"{key} {result['test'][key]:.3f}" for key in ("precision_at_1", "micro_f1", "macro_f1")]
        yield (
            f"{name}, from the file",
            f"{result['seconds']:.1f} s, {size / 1e6:.0f} MB",
            ", ".join(scores),
            "",
        )


def one_fit(names, stride):
    from libmultilabel.linear import train_1vsrest

    for name, X, Y in matrices(names):
        clf = LinearClassifier("squared_hinge")
        clf.fit(X, Y[:, :16])  # loads the kernels
        ours = best_time(partial(clf.fit, X, Y), budget=1)[0]
        job = f"{name}, {X.shape[0]:,} × {X.shape[1]:,} × {Y.shape[1]:,}"
        peer = _for_all_labels(train_1vsrest, X, Y, stride)
        yield _row(job, ours, "LibMultiLabel", peer)
        with tempfile.NamedTemporaryFile() as file:
            rows = np.flatnonzero(np.diff(X.indptr))  # it refuses an empty row
            file.write(f"{len(rows)} {X.shape[1]} {Y.shape[1]}\n".encode())
            dump_svmlight_file(X[rows].sorted_indices(), Y[rows], file, multilabel=True)
            file.flush()
            peer = float(_output("-c", OMIKUJI, file.name, str(thread_count(None))).split()[-1])
        yield _row(job, ours, "Omikuji, with its reading", peer)


def tuned(names, stride):
    from libmultilabel.linear import train_thresholding

    for name, X, Y in matrices(names):
        clf = LinearClassifierCV("squared_hinge")
        LinearClassifierCV("squared_hinge", Cs=[0.1, 1]).fit(X[:3000], Y[:3000, :16])  # loads the kernels
        ours = best_time(partial(clf.fit, X, Y), budget=0)[0]
        peer = _for_all_labels(train_thresholding, X, Y, stride)
        yield _row(f"{name}, tuned", ours, "LibMultiLabel's thresholding, at one C", peer)


def long_tail(_, stride):
    """Run it alone: the peak memory is the process's. The peer could not hold a tenth of the labels."""
    from libmultilabel.linear import get_topk_labels, predict_values, train_1vsrest

    from hingeline.model.predicting import score_batches
    from hingeline.objective.decisions import top_indices

    X, Y = tagged(100_000, 200_000, 30_000)
    clf = LinearClassifier("squared_hinge").fit(X[:5000], Y[:5000, :32])
    ours = best_time(partial(clf.fit, X, Y), budget=0)[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    yield "long tail", f"gap {clf.gap_:.1e}, {peak:.2f} GiB, {clf.coef_.nnz:,} weights", "", ""
    few, rows = sparse.csr_matrix(Y[:, 250::500]), X[:2000]
    peer, model = best_time(lambda: train_1vsrest(few, X, options=LIBLINEAR, verbose=False), budget=0)
    yield _row("long tail, 100,000 × 200,000 × 30,000", ours, "LibMultiLabel", peer * 500)

    def top_5():
        return [top_indices(scores, 5) for scores in score_batches(rows, clf.coef_, clf.intercept_)]

    ours = best_time(top_5, budget=2)[0]
    # A twentieth of the labels, laid out as SciPy multiplies fastest.
    model.weights = np.asmatrix(np.ascontiguousarray(np.tile(model.weights, 25)))
    names = np.arange(model.weights.shape[1])
    peer = best_time(lambda: get_topk_labels(predict_values(model, rows), names, 5), budget=2)[0]
    yield _row("the top 5 of 2,000 rows", ours, "LibMultiLabel", peer * 20)


class _Labels(sparse.csc_matrix):
    def sum(self, axis=None, **options):
        """LibMultiLabel's thresholding asks for axis 2, which older SciPy took for 0."""
        return super().sum(axis and axis % 2, **options)


def _for_all_labels(train, X, Y, stride):
    """It fits each label alone, so every `stride`th stands for them all."""
    some = _Labels(Y[:, np.argsort(np.diff(Y.tocsc().indptr))[stride // 2 :: stride]])
    began = time.perf_counter()
    train(some, X, options=LIBLINEAR, verbose=False)
    return (time.perf_counter() - began) * Y.shape[1] / some.shape[1]


def _row(job, ours, name, peer):
    return job, f"{ours:.2f} s", f"{name} {peer:.2f} s", f"{peer / ours:.1f}×"


def _output(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True, text=True).stdout


JOBS = {"accuracy": accuracy, "fit": one_fit, "tuned": tuned, "long-tail": long_tail}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("names", nargs="*", default=[*FILES, "few-features"])
    parser.add_argument("--stride", type=int, default=1, help="time LibMultiLabel on every so many labels")
    args = parser.parse_args()
    print_table(["job", "Hingeline", "compared with", "ratio"], JOBS[args.job](args.names, args.stride))


if __name__ == "__main__":
    main()
