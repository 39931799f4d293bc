"""Draws the speed-ups, in the peers' environment: `python chart.py FILE`, given [[job, ratio, target, label], ...]."""

import json
import sys

from matplotlib import rcParams
from matplotlib.figure import Figure

if __name__ == "__main__":
    rcParams["svg.hashsalt"] = "kubereduce"  # With no date either, the same results give the same file.
    jobs, ratios, targets, labels = zip(*json.load(sys.stdin), strict=True)
    figure = Figure(figsize=(10, 1.2 + 0.3 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2b6cb0" if ratio >= target else "#dd8a3b" for ratio, target in zip(ratios, targets, strict=True)]
    axes.barh(jobs, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.scatter(targets, jobs, marker="|", s=200, color="black", zorder=3)
    for job, ratio, target, label in zip(jobs, ratios, targets, labels, strict=True):
        axes.annotate(label, (max(ratio, target), job), (6, 0), textcoords="offset points", va="center", size=9)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, *ratios) / 1.05, 3 * max(*ratios, *targets))
    axes.set_ylim(len(jobs) - 0.5, -0.5)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("The fastest peer's time over kubereduce's. A tick marks the target; orange falls short of it.")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1], metadata={"Date": None})
