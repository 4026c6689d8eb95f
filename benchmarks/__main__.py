"""Race Hingeline against scikit-learn, LIBLINEAR, cyanure and skglm, and draw error against time."""

import argparse
import json
from pathlib import Path

from benchmarks.race import ERROR, race
from benchmarks.tasks import GROUPS, data_for
from benchmarks.timing import print_table


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"all, or some of: {', '.join(GROUPS)}")
    parser.add_argument(
        "--limit", type=float, default=300, help="cut a peer's run off after this many seconds"
    )
    parser.add_argument("--patience", type=float, default=1e9, help="or after this many times our own time")
    parser.add_argument("--peers", nargs="*", help="only the peers whose names contain one of these")
    parser.add_argument("--tasks", default="", help="only the tasks whose names contain this")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results"))
    args = parser.parse_args()
    args.out.mkdir(exist_ok=True)
    results = []

    def rows():
        for group in args.groups or GROUPS:
            for task in (task for task in GROUPS[group] if args.tasks in str(task)):
                only = [] if group == "ours" else args.peers
                results.append(race(task, *data_for(task.data), args.limit, only, args.patience))
                (args.out / f"{task}.json").write_text(json.dumps(results[-1]))
                yield _row(results[-1])

    print_table(["task", "ours", "gap", "peers: time (times ours)"], rows())
    draw([result for result in results if result["peers"]], args.out / "races.png")


def _row(result):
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


if __name__ == "__main__":
    main()
