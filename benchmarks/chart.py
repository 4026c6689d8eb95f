"""Draw the README's chart from the results that `python -m benchmarks` left."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.race import ERROR
from benchmarks.tasks import GROUPS

if __name__ == "__main__":
    ratios = {}
    for task in (task for group in ("fashion", "embeddings", "text") for task in GROUPS[group]):
        result = json.loads(Path(f"benchmarks/results/{task}.json").read_text())
        ends = [runs[-1] for runs in result["peers"].values() if runs]
        if times := [seconds for seconds, error in ends if error is not None and error <= ERROR]:
            ratios[str(task)] = min(times) / result["seconds"]
    figure = Figure(figsize=(8.5, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel="times as fast as the fastest peer tried, to an error of 1e-4")
    axes.bar_label(axes.barh(list(ratios), list(ratios.values())), fmt="%.1f×", padding=3)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig("docs/images/speed.png", dpi=100)
