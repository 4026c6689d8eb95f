"""One job against its fastest peer, each with a time limit, as a row of a table."""

import signal
import sys
import time

from benchmarks.timing import best_time, print_table

PEER_SECONDS = 10
SIZES = (1, 10)  # the usual size, and ten times it


class _OutOfTime(BaseException):
    """Not an Exception, which a peer might catch."""


def settled(function, budget):
    """`best_time`, once BLAS's threads have stopped spinning. Only a slow function is judged by one run."""
    time.sleep(0.1)
    first = best_time(function, most=1)
    return first if first[0] > 2 else best_time(function, budget=budget, most=200)


def limited(function, *, limit=PEER_SECONDS, budget=0.4):
    """`best_time`, or (`limit`, None) once that has passed. A call into compiled code ends first."""

    def stop(*_):
        raise _OutOfTime

    before = signal.signal(signal.SIGALRM, stop)
    signal.alarm(limit)
    try:
        return settled(function, budget)
    except _OutOfTime:
        return limit, None
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def duel(job, ours, peers, check=None, floor=None, *, limit=PEER_SECONDS, budget=0.4):
    """`peers` maps names to functions. `check(ours, theirs)` raises if results differ, and may return a note.

    `floor` is the name and function of a step that both sides must take, timed alone.
    """
    seconds, result = settled(ours, budget)
    runs = {name: limited(peer, limit=limit, budget=budget) for name, peer in peers.items()}
    notes = {name: check(result, run[1]) for name, run in runs.items() if check and run[1] is not None}
    name = min(runs, key=lambda name: runs[name][0])
    theirs, over = runs[name][0], "over " * (runs[name][1] is None)
    note = f"{floor[0]} alone: {shown(best_time(floor[1], budget=budget)[0])}" if floor else notes.get(name)
    return job, shown(seconds), f"{name}, {over}{shown(theirs)}", f"{over}{theirs / seconds:.1f}×", note or ""


def shown(seconds):
    unit, size = ("s", 1) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 0.9995e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def main(jobs):
    """Run the jobs that the command line names, or all. Each is a function that yields rows."""
    jobs = {job.__name__: job for job in jobs}
    if unknown := set(sys.argv[1:]) - set(jobs):
        sys.exit(f"unknown job {unknown.pop()!r}; the jobs are {', '.join(jobs)}")
    rows = (row for name in sys.argv[1:] or jobs for row in jobs[name]())
    print_table(("job", "Hingeline", "fastest peer", "ratio", "note"), rows)
