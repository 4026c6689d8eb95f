"""Data larger than memory, Dask, many classes and GPUs:  python -m benchmarks.scale [JOB ...] [--size 0.1]

`--size` scales the rows of the made-up data. Without a job, all run but `gpu`.
"""

import argparse
import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import scale_peers as peers
from benchmarks.datasets import load
from benchmarks.timing import best_time, print_table
from hingeline.fitting.fit import fit
from hingeline.settings import Settings

WIDTH = 768
MEMORY_CAP = 1_500_000_000


def embeddings(n_rows, n_classes, separation, out=None):
    """Overlapping classes whose noise is strongest along a few directions, as in a network's embeddings."""
    random = np.random.default_rng(0)
    directions = (
        random.standard_normal((64, WIDTH), np.float32) / np.arange(1, 65, dtype="f4")[:, None] ** 0.75
    )
    families = random.standard_normal((n_classes, 64), np.float32) @ directions
    centres = separation * (families + random.standard_normal((n_classes, WIDTH), np.float32))
    y = random.permutation(n_rows) % n_classes
    X = np.empty((n_rows, WIDTH), np.float32) if out is None else out
    for start in range(0, n_rows, 4096):
        labels = y[start : start + 4096]
        noise = 3 * random.random((len(labels), WIDTH), np.float32) - 1
        noise += random.standard_normal((len(labels), 64), np.float32) @ directions
        X[start : start + 4096] = (noise + centres[labels]) / 10
    return X, y


def seconds_a_pass(fitted):
    """The quickest iteration is one pass. Others also renew the preconditioner or search the line."""
    return float(np.diff([point.seconds for point in fitted.history]).min())


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def fit_under_cap(path, y, cap):
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))  # counts private memory, and no mapped file
    return best_time(lambda: fit(np.load(path, mmap_mode="r")[: len(y)], y, Settings()), budget=0)


def disk(size):
    n_rows, cap = int(size * 8e9 / 4 / WIDTH), max(int(size * MEMORY_CAP), 700_000_000)
    tenth = n_rows // 10
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "X.npy"
        X, y = embeddings(n_rows, 10, 0.08, np.lib.format.open_memmap(path, "w+", "f4", (n_rows, WIDTH)))
        X.flush()
        seconds, streamed = in_fresh_process(fit_under_cap, path, y, cap)
        short_seconds, short = in_fresh_process(fit_under_cap, path, y[:tenth], cap)
        held = fit(np.array(X[:tenth]), y[:tenth], Settings())
    ours, theirs = seconds_a_pass(streamed) / n_rows, seconds_a_pass(held) / tenth
    job = (
        f"{X.nbytes / 1e9:.1f} GB file under a {cap / 1e9:.1f} GB cap, gap {streamed.gap:.0e}; a row and pass"
    )
    yield job, f"{ours * 1e9:.0f} ns", f"in memory {theirs * 1e9:.0f} ns", f"{ours / theirs:.2f}× the time"
    yield (
        f"{n_rows:,} rows, and a tenth of them",
        f"{seconds:.1f} s, {streamed.n_iter} steps",
        f"{short_seconds:.2f} s, {short.n_iter} steps",
        f"{seconds / short_seconds:.1f}× the time",
    )


@contextmanager
def two_workers():
    from distributed import Client

    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with Client(n_workers=2, threads_per_worker=1, **loopback) as client:
        yield client


@contextmanager
def on_the_workers(client, X):
    """X as a Dask array that the workers already hold, half each."""
    import dask
    import dask.array as da

    halves = zip(np.array_split(X, 2), client.nthreads(), strict=True)
    held = [(client.scatter(half, workers=[worker]), half.shape) for half, worker in halves]
    yield da.concatenate(
        [da.from_delayed(dask.delayed(part), shape, X.dtype) for part, shape in held]
    ).persist()


def dask(size):
    X, y = (array[: int(size * 60_000)] for array in load("fashion"))
    local_seconds, local = best_time(lambda: fit(X, y, Settings()), budget=8, most=2)
    with two_workers() as client, on_the_workers(client, X) as spread:
        seconds, fitted = best_time(lambda: fit(spread, y, Settings()), budget=15, most=2)
    apart = abs(fitted.objective / local.objective - 1)
    job = f"Fashion-MNIST on two workers; objectives differ by {apart:.0e}"
    yield (
        job,
        f"{seconds:.2f} s",
        f"in memory {local_seconds:.2f} s",
        f"{seconds / local_seconds:.2f}× the time",
    )


def dask_ml(size):
    X, y = (array[: int(size * 60_000)] for array in load("fashion"))
    y = (y % 2).astype(np.int64)
    settings = Settings(fit_intercept=False)  # dask-ml would penalise the intercept
    with two_workers() as client, on_the_workers(client, X) as spread:
        seconds, fitted = best_time(lambda: fit(spread, y, settings), budget=6, most=2)
        race = peers.Race(X, y, fitted, seconds)
        yield race.row("Fashion-MNIST, odd against even classes, on two workers", peers.dask_ml(race, spread))


def classes(size):
    X, y = embeddings(int(size * 200_000), 1000, 0.2)
    seconds, fitted = best_time(lambda: fit(X, y, Settings()), budget=0)
    race = peers.Race(X, y, fitted, seconds)
    yield race.row(f"{len(y):,} × {WIDTH}, 1,000 classes, {fitted.n_iter} steps", peers.scikit_learn(race))


def gpu(size, device):
    import torch

    X, y = embeddings(int(size * 1_280_000), 1000, 0.2)
    X = torch.from_numpy(X).to(device)
    name = torch.cuda.get_device_name(X.device) if X.is_cuda else device
    for precision, note in (("highest", ""), ("high", ", TF32 allowed")):
        torch.set_float32_matmul_precision(precision)
        fit(X[:20_000], y[:20_000] % 40, Settings())  # the device's libraries load on first use
        seconds, fitted = best_time(lambda: fit(X, y, Settings()), budget=10, most=2)
        race = peers.Race(X, y, fitted, seconds)
        job = f"{len(y):,} × {WIDTH}, 1,000 classes, on {name}{note}; {fitted.n_iter} steps"
        yield race.row(job, peers.pytorch(race))


JOBS = {"disk": disk, "dask": dask, "dask-ml": dask_ml, "classes": classes, "gpu": gpu}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--size", type=float, default=1.0, help="the share of the rows to use")
    parser.add_argument("--device", default="cuda", help="for the gpu job")
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")

    jobs = args.jobs or [name for name in JOBS if name != "gpu"]
    rows = (row for name in jobs for row in JOBS[name](args.size, *[args.device] * (name == "gpu")))
    print_table(["job", "Hingeline", "compared with", "ratio"], rows)


if __name__ == "__main__":
    main()
