"""Draw the README's chart from the results that `python -m benchmarks --part races --peers` left."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.race import fastest_peer
from benchmarks.suite import HEADLINE

if __name__ == "__main__":
    ratios = {}
    for task in HEADLINE:
        result = json.loads(Path(f"benchmarks/results/{task}.json").read_text())
        if (peer := fastest_peer(result)) and peer[2]:  # only a peer that reached the error
            ratios[str(task)] = peer[1] / result["seconds"]
    figure = Figure(figsize=(8.5, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel="times as fast as the fastest peer tried, to an error of 1e-4")
    axes.bar_label(axes.barh(list(ratios), list(ratios.values())), fmt="%.1f×", padding=3)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig("docs/images/speed.png", dpi=100)
