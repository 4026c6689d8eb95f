"""Time the suite of fits: alone, against another version, with a solver forced or a mechanism switched off,
or against scikit-learn, LIBLINEAR, cyanure and skglm."""

import argparse
import json
import sys
from pathlib import Path
from statistics import geometric_mean

from benchmarks.duel import shown
from benchmarks.matrices import matrix
from benchmarks.mechanisms import MECHANISMS
from benchmarks.stopwatch import Stopwatch
from benchmarks.suite import RACES, SET_ASIDE, TUNING, TWO_CLASSES, TWO_CLASSES_SET_ASIDE
from benchmarks.timing import print_table

PARTS = {"tuning": TUNING, "set-aside": SET_ASIDE, "all": TUNING + SET_ASIDE, "races": RACES}
PARTS |= {"two-classes": TWO_CLASSES, "two-classes-set-aside": TWO_CLASSES_SET_ASIDE}
SOLVERS = ("newton", "dual", "coordinate", "interior")
TURNS = 4
RESULTS = Path("benchmarks/results")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "words", nargs="*", metavar="WORDS", help="only problems whose names hold any of these"
    )
    parser.add_argument("--part", choices=PARTS, default="tuning", help="(default: %(default)s)")
    parser.add_argument(
        "--limit", type=float, default=40, help="each fit's time-out (default: %(default)s s)"
    )
    parser.add_argument(
        "--patience", type=float, default=3, help="a rival's, in multiples of the default fit"
    )
    parser.add_argument(
        "--budget", type=float, default=1, help="seconds of repeats, of which the best counts"
    )
    parser.add_argument("--memory", action="store_true", help="add the peak memory beyond X, over X's size")
    rivals = parser.add_mutually_exclusive_group()
    rivals.add_argument(
        "--against", type=Path, metavar="SRC", help="take turns with the version in this folder"
    )
    rivals.add_argument("--solver", nargs="*", choices=SOLVERS, help="force these in turn, or each")
    rivals.add_argument("--without", nargs="*", choices=MECHANISMS, help="switch these off in turn, or each")
    rivals.add_argument("--peers", nargs="*", help="race the peers whose names hold one of these, or all")
    args = parser.parse_args()
    tasks = [task for task in PARTS[args.part] if any(word in str(task) for word in args.words or [""])]
    if args.peers is not None:
        race_peers(tasks, args)
    elif args.solver is None and args.without is None:
        time_defaults(tasks, args)
    else:
        print_table(("problem", "default", "variant", "time", "over the default"), variants(tasks, args))


def time_defaults(tasks, args):
    """Two versions take turns, so that a busy spell on the computer falls on both."""
    if args.against and not (args.against / "hingeline").is_dir():
        sys.exit(f"{args.against} has no folder named hingeline")
    sources = [None, args.against] if args.against else [None]
    stopwatches, timings, before = [Stopwatch(args.budget / TURNS, source) for source in sources], {}, {}

    def rows():
        for task in tasks:
            turns = []
            while len(turns) < TURNS and sum(turn[0].seconds for turn in turns) < 2 * args.budget:
                turns.append([stopwatch(task, args.limit, memory=args.memory) for stopwatch in stopwatches])
            timing, *other = map(min, zip(*turns, strict=True))
            timings[task], extra = timing, [f"{timing.memory:.2f}"] * args.memory
            if other:
                before[task] = other[0]
                extra += [other[0].n_iter, _described(other[0]), f"{timing.seconds / other[0].seconds:.2f}"]
            yield task, timing.solver, timing.n_iter, _described(timing), *extra

    extra = ["memory"] * args.memory + ["steps before", "time before", "now over before"] * bool(args.against)
    print_table(("problem", "solver", "steps", "time", *extra), rows())
    for part in ("tuning", "set-aside", "all") if args.part == "all" else (args.part,):
        if own := {task: timings[task] for task in PARTS[part] if task in timings}:
            print(f"\n{part}: {_summary(own, before)}")


def _summary(timings, before):
    certified = sum(timing.outcome == "certified" for timing in timings.values())
    mean = geometric_mean(timing.seconds for timing in timings.values())
    summary = f"{certified} of {len(timings)} certified; geometric mean {shown(mean)}"
    if ratios := {task: timings[task].seconds / before[task].seconds for task in timings if task in before}:
        worst = max(ratios, key=ratios.get)
        lost = sum(before[task].outcome == "certified" != timings[task].outcome for task in ratios)
        summary += f", {geometric_mean(ratios.values()):.3f} of before; {lost} certificates lost"
        summary += f"; worst {ratios[worst]:.2f} ({worst})"
    return summary


def variants(tasks, args):
    """A row for each solver that takes a problem, or for each mechanism that its default fit uses."""
    stopwatch = Stopwatch(args.budget)
    for task in tasks:
        watch = () if args.without is None else args.without or list(MECHANISMS)
        default = stopwatch(task, args.limit, watch=watch)
        limit = min(args.limit, 1 + args.patience * default.seconds)
        key, names = ("without", default.used) if watch else ("solver", args.solver or SOLVERS)
        for name in names:
            if (timing := stopwatch(task, limit, **{key: name})).outcome != "refused":
                ratio = f"{timing.seconds / default.seconds:.2f}"
                yield (
                    task,
                    f"{default.solver} {_described(default)}",
                    f"{key} {name}",
                    _described(timing),
                    ratio,
                )


def race_peers(tasks, args):
    from benchmarks.race import draw, fastest_peer, race, row

    RESULTS.mkdir(exist_ok=True)
    results = []

    def rows():
        for task in tasks:
            results.append(
                race(task, *matrix(task.data), args.limit, args.peers or None, args.patience, args.budget)
            )
            (RESULTS / f"{task}.json").write_text(json.dumps(results[-1]))
            yield row(results[-1])

    print_table(["problem", "ours", "gap", "test accuracy", "peers: time (times ours)"], rows())
    ratios = [peer[1] / result["seconds"] for result in results if (peer := fastest_peer(result))]
    if ratios:
        mean, short = geometric_mean(ratios), sum(ratio < 2 for ratio in ratios)
        print(f"\n{mean:.2f}× the fastest peer in geometric mean; {short} of {len(ratios)} are under 2×")
    draw([result for result in results if result["peers"]], RESULTS / "races.png")


def _described(timing):
    return shown(timing.seconds) + f", {timing.outcome}" * (timing.outcome != "certified")


if __name__ == "__main__":
    main()
