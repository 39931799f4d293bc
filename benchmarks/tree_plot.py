"""Draws the speed-up plot, in the peers' environment: `python tree_plot.py FILE.svg`, given its lines as JSON."""

import json
import sys

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "kubereduce"})

figure = Figure(figsize=(7, 4), layout="constrained")
axes = figure.subplots()
workers = set()
for line in json.load(sys.stdin):
    [measured] = axes.plot(*zip(*line["measured"], strict=True), marker="o", label=line["label"])
    axes.plot(*zip(*line["projected"], strict=True), linestyle=":", color=measured.get_color())
    workers.update(count for count, _ in line["measured"] + line["projected"])
axes.set_xscale("log", base=2)
axes.set_xticks(sorted(workers), map(str, sorted(workers)))
axes.set(xlabel="Workers", ylabel="Speed-up over one worker", title="Decision tree training")
styles = [
    Line2D([], [], color="grey", marker="o", label="measured"),
    Line2D([], [], color="grey", linestyle=":", label="projected by Amdahl's law"),
]
axes.legend(handles=[*axes.get_legend_handles_labels()[0], *styles], frameon=False)
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[1], metadata={"Date": None})
