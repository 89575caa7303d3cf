#!/usr/bin/env python3
"""Prints the tables of docs/performance.md, in Markdown."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from results import (
    OWN_PEER,
    PEERS,
    SUITES,
    Cell,
    Comparison,
    mean_speed_up,
    read_comparisons,
    read_notes,
    size_text,
)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    lines.insert(1, "|---" * len(headings) + "|")
    return "\n".join(lines)


def cell_text(cell: Cell) -> str:
    decimals = 2 if cell.microseconds < 10 else 0
    return f"{cell.speed_up:.2f} ({cell.microseconds:.{decimals}f})"


def summary_table(comparisons: Sequence[Comparison]) -> str:
    labels = {each.peer: each.label for each in comparisons}
    peers = [peer for peer in (*PEERS, OWN_PEER) if peer in labels]
    texts: dict[str, dict[str, str]] = {each.suite: {} for each in comparisons}
    for each in comparisons:
        lowest = min(cell.speed_up for cell in each.cells)
        texts[each.suite][each.peer] = f"**{mean_speed_up(each.cells):.2f}** ({lowest:.2f})"
    rows = [[SUITES[suite], *(row.get(peer, "") for peer in peers)] for suite, row in texts.items()]
    return table(["", *(labels[peer] for peer in peers)], rows)


def cell_table(comparison: Comparison) -> str:
    sizes = sorted({cell.size for cell in comparison.cells})
    rows = []
    for benchmark in dict.fromkeys(cell.benchmark for cell in comparison.cells):
        cells = {cell.size: cell for cell in comparison.cells if cell.benchmark == benchmark}
        texts = (cell_text(cells[size]) if size in cells else "" for size in sizes)
        rows.append([benchmark, *texts, f"{mean_speed_up(cells.values()):.2f}"])
    return table(["", *map(size_text, sizes), "geometric mean"], rows)


def peer_table(folder: Path, comparisons: Sequence[Comparison]) -> str:
    rows = []
    by_peer = {each.peer: each for each in comparisons}
    for each in (by_peer[peer] for peer in PEERS if peer in by_peer):
        notes = read_notes(folder / each.peer / "peer.txt")
        settings = " ".join(f"`{setting}`" for setting in notes.get("Settings", "").split())
        rows.append([each.label, each.ucx, notes.get("Compiler", ""), settings])
    return table(["peer", "UCX", "Ferry's compiler", "settings"], rows)


def paragraphs(folder: Path, every_cell: bool) -> Iterator[str]:
    comparisons = read_comparisons(folder)
    yield "## Summary"
    yield "The peer's time divided by Ferry's: the geometric mean of the cells, then the lowest."
    yield summary_table(comparisons)
    if not every_cell:
        return
    yield "## Machine and peers"
    yield table(["", ""], list(read_notes(folder / "machine.txt").items()))
    yield peer_table(folder, comparisons)
    yield "## Every cell"
    yield "The speed-up, then Ferry's time in µs. Each is the median over the runs."
    if any(each.peer == "ucc" for each in comparisons):
        yield "UCC 1.8 has no scatter, so that row against UCC is Open MPI's own."
    for each in comparisons:
        runs = f"{each.runs} run{'s' if each.runs > 1 else ''}"
        yield f"### {SUITES[each.suite]}, against {each.label} ({runs})"
        yield cell_table(each)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what scripts/compare wrote")
    parser.add_argument("--summary", action="store_true", help="print only the first table")
    arguments = parser.parse_args()
    print("\n\n".join(paragraphs(arguments.folder, every_cell=not arguments.summary)))


if __name__ == "__main__":
    main()
