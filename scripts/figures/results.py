"""Reads what scripts/compare saves: PEER/SUITE/run-N.json, PEER/peer.txt, machine.txt."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

PEERS = ("system", "mpich5", "openmpi5", "ucc")
# What the suite "alloc" compares with: Ferry itself.
OWN_PEER = "ferry"
SUITES = {
    "collectives": "Collectives, input rewritten",
    "reuse": "Collectives, input left alone",
    "read": "Collectives, output read",
    "p2p": "Point to point",
    "crowded12": "Collectives, 12 ranks on 2 cores",
    "crowded40": "Collectives, 40 ranks on 2 cores",
    "alloc": "`ferry_alloc`",
}


@dataclass(frozen=True)
class Cell:
    """One benchmark at one size. Both figures are medians over the runs."""

    benchmark: str
    size: int
    speed_up: float
    microseconds: float


@dataclass(frozen=True)
class Comparison:
    """One suite against one peer."""

    suite: str
    peer: str
    label: str
    ucx: str
    runs: int
    cells: list[Cell]


def mean_speed_up(cells: Iterable[Cell]) -> float:
    return geometric_mean(cell.speed_up for cell in cells)


def size_text(size: int) -> str:
    for unit, factor in (("MiB", 2**20), ("KiB", 2**10), ("MB", 10**6), ("kB", 10**3)):
        if size >= factor and size % factor == 0:
            return f"{size // factor} {unit}"
    return f"{size} B"


def read_notes(path: Path) -> dict[str, str]:
    """The file's `name: value` lines; none if there is no such file."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {name: value for name, _, value in (line.partition(": ") for line in lines) if value}


def read_comparison(folder: Path, peer: str, suite: str) -> Comparison | None:
    files = sorted((folder / peer / suite).glob("run-*.json"))
    if not files:
        return None
    samples: dict[tuple[str, int], list[tuple[float, float]]] = defaultdict(list)
    for file in files:
        try:
            run = json.loads(file.read_text())
            label, ucx = run["versions"]["mpi"], run["versions"]["ucx"]
            if not run["results"] or any(row["check"] != "pass" for row in run["results"]):
                sys.exit(f"{file} has a result that is wrong or was not checked")
            for row in run["results"]:
                pair = float(row["ratio"]), float(row["latency_us"])
                samples[row["benchmark"], row["bytes"]].append(pair)
        except (KeyError, TypeError, ValueError) as error:
            sys.exit(f"{file} is not the JSON of a comparison by ferry-bench: {error!r}")
    if any(len(pairs) != len(files) for pairs in samples.values()):
        sys.exit(f"the runs in {files[0].parent} differ in their benchmarks or sizes")
    if ucc := read_notes(folder / peer / "peer.txt").get("UCC"):
        label = f"UCC {ucc}"
    if suite == "alloc":
        peer, label = OWN_PEER, "ordinary memory"
    cells = []
    for (benchmark, size), pairs in samples.items():
        ratios, times = zip(*pairs, strict=True)
        cells.append(Cell(benchmark, size, median(ratios), median(times)))
    return Comparison(suite, peer, label, ucx, len(files), cells)


def read_comparisons(folder: Path) -> list[Comparison]:
    """In the order of SUITES, then of PEERS."""
    tried = (read_comparison(folder, peer, suite) for suite in SUITES for peer in PEERS)
    found = [comparison for comparison in tried if comparison]
    if not found:
        sys.exit(f"{folder} has no results; scripts/compare makes them")
    return found
