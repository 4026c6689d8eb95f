"""Clocks and tables."""

import time


def best_time(function, *, budget=2.0, most=30):
    """The best of as many runs as fit in `budget` seconds (at least one), and the last result."""
    times = []
    while not times or (sum(times) + min(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_table(header, rows):
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
