"""Draws the hardware's curves and the model's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from measurements import WORKING_SETS, Comparison

AXES = {"latency": ("Message size, bytes", "Half round trip, us"),
        "rate": ("Message size, bytes", "Million messages a second"),
        "queue-pairs": ("Queue pairs", "Million messages a second")}


def save(figure: Figure, path: Path) -> None:
    # The same figures give the same file.
    matplotlib.rcParams.update({"svg.hashsalt": "fauxnic", "svg.fonttype": "none"})
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_comparisons(comparisons: Sequence[Comparison], path: Path) -> None:
    rows = (len(comparisons) + 1) // 2
    figure = Figure(figsize=(9, 2.9 * rows), layout="constrained")
    for index, comparison in enumerate(comparisons):
        chart = figure.add_subplot(rows, 2, index + 1)
        xs = [point.x for point in comparison.points]
        chart.plot(xs, [point.hardware for point in comparison.points], "o", label="Hardware")
        chart.plot(xs, [point.model for point in comparison.points], "-", label="fauxnic")
        benchmark = comparison.table["benchmark"]
        chart.set(title=comparison.name + ("" if comparison.fitted else " (not fitted)"),
                  xscale="log", xlabel=AXES[benchmark][0], ylabel=AXES[benchmark][1])
        if benchmark == "queue-pairs":
            chart.set_ylim(0, 140)
        else:
            chart.set_yscale("log")
        chart.legend()
    save(figure, path)


def draw_cliffs(cliffs: Mapping[str, Sequence[float]], path: Path) -> None:
    figure = Figure(figsize=(7, 3), layout="constrained")
    chart = figure.add_subplot()
    for (page_size, rates), marker in zip(cliffs.items(), "os^"):
        chart.plot(WORKING_SETS, rates, marker=marker, label=f"{page_size} pages")
    chart.set(title="cx5-100g, random writes of 64 bytes", xlabel="Working set",
              ylabel="Million messages a second", ylim=0)
    chart.legend()
    save(figure, path)
