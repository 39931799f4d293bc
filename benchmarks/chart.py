"""Draws the speed-ups, in the peers' environment: `python chart.py FILE`, given [[job, ratio, version, label], ...]."""

import json
import sys

from matplotlib import rcParams
from matplotlib.figure import Figure

if __name__ == "__main__":
    # With no date either, the same results give the same file.
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "kubereduce"})
    jobs, ratios, versions, labels = zip(*json.load(sys.stdin), strict=True)
    figure = Figure(figsize=(11, 1.2 + 0.3 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    for version in sorted(set(versions)):
        places = [place for place, each in enumerate(versions) if each == version]
        axes.barh(places, [ratios[place] - 1 for place in places], left=1, label=f"kubereduce {version}")
    for place, (ratio, label) in enumerate(zip(ratios, labels, strict=True)):
        axes.annotate(label, (max(ratio, 1), place), (6, 0), textcoords="offset points", va="center", size=9)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(1, *ratios) / 1.05, 64 * max(ratios))
    axes.set_yticks(range(len(jobs)), jobs)
    axes.set_ylim(len(jobs) - 0.5, -0.5)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("The peer's time over kubereduce's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(sys.argv[1], metadata={"Date": None})
