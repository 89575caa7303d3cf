#!/usr/bin/env python3
"""Draws the collectives' latency and speed-up as a PNG file. Needs matplotlib."""

import argparse
import sys
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from statistics import median

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator
from PIL import Image
from results import Comparison, mean_speed_up, read_comparisons, size_text

TIMED = "all_reduce"
# Okabe and Ito's colours, which the colour-blind can tell apart, and a marker for each.
STYLES = {
    "system": ("#0072B2", "s"),
    "mpich5": ("#56B4E9", "D"),
    "openmpi5": ("#D55E00", "^"),
    "ucc": ("#E69F00", "v"),
}
GREY = "#555555"


def mark_sizes(axes: Axes, places: Sequence[int], sizes: Sequence[int]) -> None:
    axes.set_xticks(places, [size_text(size).replace(" ", "\n") for size in sizes])
    axes.set_xlabel("size of a rank's block")
    axes.xaxis.set_minor_locator(NullLocator())


def frame(axes: Axes, title: str, quantity: str) -> None:
    axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
    axes.set_yscale("log")
    axes.set_ylabel(quantity)
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.grid(axis="y", color="#E5E5E5")
    axes.spines[["top", "right"]].set_visible(False)


def add_caption(axes: Axes, *lines: str) -> None:
    axes.text(0, -0.25, "\n".join(lines), transform=axes.transAxes, va="top", color=GREY, size=9.5)


def draw_latency(axes: Axes, comparisons: Sequence[Comparison], sizes: Sequence[int]) -> None:
    """Times of different runs do not compare, so each peer's is Ferry's times their paired ratio."""
    frame(axes, f"Latency of {TIMED}: lower is better", "time of a call (µs)")
    axes.set_xscale("log")
    mark_sizes(axes, sizes, sizes)
    peers = [{c.size: c for c in each.cells if c.benchmark == TIMED} for each in comparisons]
    ferry = {size: median(cells[size].microseconds for cells in peers) for size in sizes}
    axes.plot(
        sizes, list(ferry.values()), "o-", color="black", lw=2.2, ms=5, label="Ferry", zorder=3
    )
    for each, cells in zip(comparisons, peers, strict=True):
        color, marker = STYLES[each.peer]
        times = [ferry[size] * cells[size].speed_up for size in sizes]
        axes.plot(sizes, times, color=color, marker=marker, lw=1.4, ms=5, label=each.label)
    add_caption(
        axes,
        "2 ranks, input rewritten. Ferry: the median of its runs.",
        "Peers: that time × the ratio from alternating batches.",
    )


def draw_speed_up(axes: Axes, comparisons: Sequence[Comparison], sizes: Sequence[int]) -> None:
    frame(axes, "Ferry's speed-up: higher is better", "the peer's time / Ferry's")
    mark_sizes(axes, range(len(sizes)), sizes)
    for order, each in enumerate(comparisons):
        color, marker = STYLES[each.peer]
        # Side by side, so that the peers' bars do not hide each other.
        shift = 0.17 * (order - (len(comparisons) - 1) / 2)
        places = [place + shift for place in range(len(sizes))]
        groups = [[cell for cell in each.cells if cell.size == size] for size in sizes]
        lowest = [min(cell.speed_up for cell in group) for group in groups]
        highest = [max(cell.speed_up for cell in group) for group in groups]
        axes.vlines(places, lowest, highest, color=color, lw=1.4)
        axes.plot(places, list(map(mean_speed_up, groups)), marker, color=color, ms=6)
    for place in range(1, len(sizes), 2):
        axes.axvspan(place - 0.5, place + 0.5, color="#F3F3F3", zorder=0)
    axes.set_xlim(-0.5, len(sizes) - 0.5)
    axes.axhline(1, color="black", lw=1)
    bottom, top = axes.get_ylim()
    axes.set_yticks([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 32])
    axes.set_ylim(min(bottom, 0.9), top)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
    add_caption(
        axes,
        "Marks: the geometric mean of six collectives.",
        "Bars: from the lowest of the six to the highest.",
    )


def draw(comparisons: Sequence[Comparison]) -> Figure:
    sizes = sorted(set.intersection(*({cell.size for cell in each.cells} for each in comparisons)))
    if not sizes:
        sys.exit("the peers' results have no size in common")
    figure = Figure(figsize=(10, 5), dpi=150, facecolor="white")
    figure.subplots_adjust(left=0.095, right=0.985, top=0.85, bottom=0.24, wspace=0.22)
    left, right = figure.add_subplot(121), figure.add_subplot(122)
    draw_latency(left, comparisons, sizes)
    draw_speed_up(right, comparisons, sizes)
    figure.legend(loc="upper center", ncol=len(comparisons) + 1, frameon=False, fontsize=11)
    return figure


def save_small(figure: Figure, path: Path) -> None:
    """With a palette, which takes a third of the bytes."""
    drawn = BytesIO()
    figure.savefig(drawn, format="png")
    Image.open(drawn).convert("RGB").quantize(128, dither=0).save(path, "PNG", optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what scripts/compare wrote")
    parser.add_argument("picture", type=Path, help="the file to write")
    arguments = parser.parse_args()
    comparisons = [
        each for each in read_comparisons(arguments.folder) if each.suite == "collectives"
    ]
    if not comparisons:
        sys.exit(f"{arguments.folder} has no results of the suite 'collectives'")
    save_small(draw(comparisons), arguments.picture)


if __name__ == "__main__":
    main()
