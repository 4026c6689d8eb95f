"""Peers for the softmax loss at C = 1, on problems too large to solve again and again at tighter settings.

Each runs once with no tolerance, and is stopped from outside once it is within 1e-4 of the optimum.
"""

import time
import warnings
from contextlib import suppress
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.special import logsumexp

ERROR = 1e-4
PATIENCE = 6  # times our own time, after which a peer is stopped


class _Stop(Exception):
    pass


class Race:
    def __init__(self, X, y, fitted, seconds):
        self.X, self.y, self.seconds, self.limit = X, y, seconds, PATIENCE * seconds
        # Our point is above the optimum, so measuring from it can only flatter a peer.
        self.best = self.objective(fitted.coef.T, fitted.intercept)
        assert fitted.gap <= ERROR and abs(self.best / fitted.objective - 1) < 1e-9

    def objective(self, W, b):
        W, total = np.asarray(W, np.float64), 0.0
        for start in range(0, len(self.y), 8192):
            X, y = self.X[start : start + 8192], self.y[start : start + 8192]
            if not isinstance(X, np.ndarray):  # on its device, to spare sending every score to the host
                X = X.double()
                z = X @ X.new_tensor(W) + X.new_tensor(b)
                total += float((z.logsumexp(1) - z[np.arange(len(y)), y]).sum())
                continue
            z = X @ W + b
            z = np.hstack([np.zeros_like(z), z]) if z.shape[1] == 1 else z
            total += (logsumexp(z, axis=1) - z[np.arange(len(y)), y]).sum()
        return total + (W * W).sum() / 2

    def run(self, solve):
        """The seconds and the error at which `solve(judge)` was stopped. The clock waits for the judge."""
        started, judged, unjudged, result = time.perf_counter(), 0.0, [], None

        def judge(weights, final=False):
            nonlocal started, judged, result
            paused = time.perf_counter()
            seconds = paused - started
            unjudged.append(seconds)
            if final or seconds >= judged + self.seconds / 4:
                error = self.objective(*weights()) / self.best - 1
                # Judging every step is slow, so the peer is credited with the first that could have passed.
                judged, result = seconds, (unjudged[0] if error <= ERROR else seconds, error)
                unjudged.clear()
                if error <= ERROR or seconds > self.limit:
                    raise _Stop
                started += time.perf_counter() - paused

        with suppress(_Stop), warnings.catch_warnings(action="ignore"):
            solve(judge)
        if result[1] <= ERROR:  # later peers must beat it
            self.limit = min(self.limit, result[0])
        return result

    def row(self, job, results):
        name, (seconds, error) = min(results.items(), key=lambda item: (max(item[1][1], ERROR), item[1][0]))
        theirs, ratio = f"{name} {seconds:.1f} s", f"{seconds / self.seconds:.1f}× as fast"
        if error > ERROR:
            theirs, ratio = f"{theirs}, stopped at an error of {error:.0e}", f"over {ratio}"
        return job, f"{self.seconds:.2f} s", theirs, ratio


def scikit_learn(race):
    """newton-cholesky would need a matrix with a row for each weight, and sag and saga use no BLAS."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.linear_model._linear_loss import LinearModelLoss

    def solver(name, method):
        original = getattr(LinearModelLoss, method)

        def solve(judge):
            def watched(self, coef, *arguments, **options):
                table = coef.reshape(race.y.max() + 1, -1, order="F")
                judge(lambda: (table[:, :-1].T, table[:, -1]))
                return original(self, coef, *arguments, **options)

            with patch.object(LinearModelLoss, method, watched):
                model = LogisticRegression(solver=name, tol=0, max_iter=100_000).fit(race.X, race.y)
            judge(lambda: (model.coef_.T, model.intercept_), final=True)

        return race.run(solve)

    return {
        "newton-cg": solver("newton-cg", "gradient_hessian_product"),
        "lbfgs": solver("lbfgs", "loss_gradient"),
    }


def dask_ml(race, X):
    """L-BFGS and ADMM, its default, are watched step by step. Its Newton's method takes no penalty."""
    import dask.array as da
    from dask_glm import algorithms, regularizers
    from dask_ml.linear_model import LogisticRegression

    y = da.from_array(race.y, chunks=X.chunks[:1]).persist()

    def solver(name, owner, function, watch, **options):
        def solve(judge):
            # Left to itself it would scale the columns, and so solve another problem.
            settings = {"solver_kwargs": {"normalize": False, **options}, "fit_intercept": False}
            model = LogisticRegression(solver=name, max_iter=100_000, tol=0, **settings)
            with patch.object(owner, function, staticmethod(partial(watch, getattr(owner, function), judge))):
                model.fit(X, y)
            judge(lambda: (model.coef_[:, None], 0.0), final=True)

        return race.run(solve)

    def each_step(minimise, judge, *arguments, iprint=None, **options):
        return minimise(*arguments, **options, factr=1, callback=lambda w: judge(lambda: (w[:, None], 0.0)))

    def each_consensus(shrink, judge, w, step):
        w = shrink(None, w, step)
        judge(lambda: (w[:, None], 0.0))
        return w

    return {
        "dask-ml lbfgs": solver("lbfgs", algorithms, "fmin_l_bfgs_b", each_step),
        "dask-ml admm": solver(
            "admm", regularizers.L2, "proximal_operator", each_consensus, abstol=0, reltol=0
        ),
    }


def pytorch(race):
    import torch

    X, y = race.X, torch.from_numpy(race.y).to(race.X.device)
    W = X.new_zeros((X.shape[1], int(race.y.max()) + 1), requires_grad=True)
    b = X.new_zeros(W.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [W, b],
        max_iter=100_000,
        tolerance_grad=0,
        tolerance_change=0,
        history_size=20,
        line_search_fn="strong_wolfe",
    )

    def solve(judge):
        def weights():
            return W.detach().cpu().numpy(), b.detach().cpu().numpy()

        def closure():
            judge(weights)
            optimiser.zero_grad()
            total = 0.0
            for rows, labels in zip(X.split(2**17), y.split(2**17), strict=True):
                cost = torch.nn.functional.cross_entropy(rows @ W + b, labels, reduction="sum") / len(y)
                cost.backward()
                total += cost.detach().double()
            penalty = (W * W).sum() / 2 / len(y)
            penalty.backward()
            return total + penalty.detach()

        optimiser.step(closure)
        judge(weights, final=True)

    return {"PyTorch L-BFGS": race.run(solve)}
