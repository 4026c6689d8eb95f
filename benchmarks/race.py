"""One task: a default fit of ours against each peer's loosest setting that reaches an error of 1e-4."""

import multiprocessing
import warnings
from functools import partial

import numpy as np

from benchmarks.datasets import WITH_TEST_SETS, load
from benchmarks.judge import objective
from benchmarks.peers import peers_for
from benchmarks.timing import best_time
from hingeline import LinearClassifier

ERROR = 1e-4
BUDGET = 2.5  # seconds of repeats, of which the best counts


def race(task, X, y, limit, only=None, patience=np.inf, budget=BUDGET):
    """Plain values, for JSON. A peer's run is cut off after `limit` seconds, or `patience` times ours."""
    classes, y = np.unique(y, return_inverse=True)
    with warnings.catch_warnings(action="ignore"):
        LinearClassifier(**task.options(), max_iter=200).fit(X, y)  # load the kernels; fewer bar some solvers
    seconds, ours = best_time(lambda: LinearClassifier(**task.options()).fit(X, y), budget=budget)
    limit = min(limit, max(patience * seconds, 0.05))
    reached = objective(task, X, y, ours.coef_, ours.intercept_)
    # The best point known stands for the optimum, which can only flatter a peer.
    tight = LinearClassifier(**task.options(), tol=1e-5 if seconds > 1 else 1e-6, max_iter=3 * ours.n_iter_)
    with warnings.catch_warnings(action="ignore"):
        tight = tight.fit(X, y) if seconds < budget and not task.l1_ratio else ours
    best = min(reached, objective(task, X, y, tight.coef_, tight.intercept_))
    result = {
        "task": str(task),
        "seconds": seconds,
        "gap": ours.gap_,
        "accuracy": accuracy_on_test(task, ours),
        "limit": limit,
        "peers": {},
    }
    for peer in peers_for(task, X, len(classes)):
        if only is None or any(part in peer.name for part in only):
            runs = _climb(peer, task, X, y, best, limit, budget)
            result["peers"][peer.name] = runs
            if runs and runs[-1][1] is not None and runs[-1][1] <= ERROR:
                limit = min(limit, 1.5 * runs[-1][0] + 0.05)
    return result


def accuracy_on_test(task, fitted):
    """Of a model of class indices, or None if the data has no test set."""
    if task.data not in WITH_TEST_SETS:
        return None
    X, y = load(task.data, test=True)
    return float(np.mean(np.unique(load(task.data)[1])[fitted.predict(X)] == y))


def fastest_peer(result):
    """The name and time of the first to reach the error, or else of the first to be cut off; and which."""
    ends = {name: runs[-1] for name, runs in result["peers"].items() if runs}
    arrived = {name: end for name, end in ends.items() if end[1] is not None and end[1] <= ERROR}
    cut_off = {name: end for name, end in ends.items() if end[1] is None or end[0] >= result["limit"]}
    name = min(arrived or cut_off, key=lambda name: ends[name][0], default=None)
    return name and (name, ends[name][0], bool(arrived))


def _climb(peer, task, X, y, best, limit, budget):
    """(seconds, error) at ever tighter settings. A run that was cut off has no error."""
    context = multiprocessing.get_context("forkserver")  # a peer may crash, hang or bring its own OpenMP
    context.set_forkserver_preload([__name__])
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, peer, task, X, y, best, budget))
    process.start()
    theirs.close()
    runs = []
    try:
        while ours.recv():
            if not ours.poll(limit):
                runs.append((limit, None))
                break
            ours.recv()  # the run has ended, and is being judged
            runs.append(ours.recv())
            seconds = runs[-1][0]
            stuck = (
                len(runs) > 1
                and seconds > 5
                and runs[-1][1] > 0.9 * runs[-2][1]
                and seconds < 1.3 * runs[-2][0]
            )
            if runs[-1][1] <= ERROR or seconds > limit or stuck:
                break
            ours.send(2 if runs[-1][1] > 300 * ERROR and seconds > 1 else 1)
    except EOFError:
        pass
    process.kill()
    return runs


def _serve(pipe, peer, task, X, y, best, budget):
    warnings.simplefilter("ignore")
    data = peer.prepare(X, y)
    sample = np.r_[np.unique(y, return_index=True)[1], np.arange(50)]
    peer.fit(*peer.prepare(X[sample], y[sample]), 0.1)  # imports and compilation are not timed
    rung = 0
    while rung < len(peer.tols):
        pipe.send(True)
        run = partial(peer.fit, *data, peer.tols[rung])
        seconds, answer = best_time(run, budget=0)
        pipe.send(None)
        error = objective(task, X, y, *answer) / best - 1
        if error <= ERROR and seconds < budget:  # the winning setting is repeated as often as ours is
            seconds = min(seconds, best_time(run, budget=budget - seconds)[0])
        pipe.send((seconds, error))
        rung += pipe.recv()
    pipe.send(False)


def row(result):
    ours, outcomes = result["seconds"], []
    for name, runs in result["peers"].items():
        finished = [run for run in runs if run[1] is not None]
        if not runs:
            outcomes.append((float("inf"), f"{name} failed"))
        elif finished and finished[-1][1] <= ERROR:
            outcomes.append(
                (finished[-1][0], f"{name} {finished[-1][0]:.3g} s ({finished[-1][0] / ours:.1f}×)")
            )
        else:
            seconds, error = runs[-1]
            state = "cut off" if error is None else f"at {error:.0e}"
            outcomes.append((1e6 + seconds, f"{name} {state} after {seconds:.3g} s ({seconds / ours:.1f}×)"))
    return (
        result["task"],
        f"{ours:.3g} s",
        f"{result['gap']:.0e}",
        "" if result["accuracy"] is None else f"{result['accuracy']:.1%}",
        "; ".join(text for _, text in sorted(outcomes)),
    )


def draw(results, path):
    """A panel for each task. A peer's points are separate runs at ever tighter settings; ours is the gap."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    if not results:
        return
    columns = min(3, len(results))
    figure = Figure(figsize=(4.2 * columns, 3.4 * -(-len(results) // columns)), layout="constrained")
    for place, result in enumerate(results, 1):
        axes = figure.add_subplot(-(-len(results) // columns), columns, place)
        for name, runs in {"Hingeline": [(result["seconds"], result["gap"])], **result["peers"]}.items():
            points = [(seconds, max(error, 1e-6)) for seconds, error in runs if error is not None]
            style = (
                {"color": "black", "marker": "*", "markersize": 13, "linestyle": ""}
                if name == "Hingeline"
                else {"marker": "."}
            )
            if points:
                axes.loglog(*zip(*points, strict=True), label=name, **style)
        axes.axhline(ERROR, color="grey", linestyle=":")
        axes.set(title=result["task"], xlabel="seconds", ylabel="relative error")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.title.set_fontsize(10)
        axes.legend(fontsize=7)
    figure.savefig(path, dpi=90)
