"""Runs scripts/figures/tables.py on made-up results."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TABLES = Path(__file__).resolve().parents[2] / "scripts/figures/tables.py"


class Tables(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def save(self, where, cells, mpi="MPICH 4.0.2", check="pass"):
        """Adds a run. A cell is a benchmark, its bytes, the ratio and Ferry's time."""
        folder = self.folder / where
        folder.mkdir(parents=True, exist_ok=True)
        fields = ("benchmark", "bytes", "ratio", "latency_us")
        results = [dict(zip(fields, cell, strict=True), check=check) for cell in cells]
        file = folder / f"run-{len(list(folder.iterdir())) + 1}.json"
        file.write_text(json.dumps({"versions": {"mpi": mpi, "ucx": "1.13.1"}, "results": results}))
        return file

    def run_tables(self):
        command = [sys.executable, TABLES, self.folder]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)

    def expect_lines(self, *lines):
        done = self.run_tables()
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("\n".join(lines), done.stdout)

    def expect_refusal(self, reason):
        done = self.run_tables()
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn(reason, done.stderr)
        self.assertNotIn("Traceback", done.stderr)

    def test_each_cell_is_its_own_median(self):
        # No one run holds both medians, and the outliers would move a mean.
        self.save("system/reuse", [("gather", 8, 2, 9.0), ("gather", 3000, 0.1, 40)])
        self.save("system/reuse", [("gather", 8, 50, 0.25), ("gather", 3000, 8, 30)])
        self.save("system/reuse", [("gather", 8, 1, 0.5), ("gather", 3000, 9, 900)])
        self.expect_lines("| Collectives, input left alone | **4.00** (2.00) |")
        self.expect_lines(
            "### Collectives, input left alone, against MPICH 4.0.2 (3 runs)\n",
            "|  | 8 B | 3 kB | geometric mean |",
            "|---|---|---|---|",
            "| gather | 2.00 (0.50) | 8.00 (40) | 4.00 |",
        )

    def test_the_summary_puts_each_figure_under_its_peer(self):
        self.save("ucc/collectives", [("gather", 8, 0.5, 1), ("scatter", 8, 18, 1)], "Open MPI 5")
        (self.folder / "ucc/peer.txt").write_text("UCC: 1.8.0\n")
        self.save("system/p2p", [("bw", 8, 1.25, 1)])
        self.save("system/alloc", [("bw", 8, 1.5, 1)])
        self.expect_lines(
            "|  | MPICH 4.0.2 | UCC 1.8.0 | ordinary memory |",
            "|---|---|---|---|",
            "| Collectives, input rewritten |  | **3.00** (0.50) |  |",
            "| Point to point | **1.25** (1.25) |  |  |",
            "| `ferry_alloc` |  |  | **1.50** (1.50) |",
        )

    def test_an_empty_folder_is_refused(self):
        self.expect_refusal("has no results")

    def test_a_wrong_result_is_refused(self):
        self.save("system/p2p", [("bw", 8, 2, 1)], check="fail")
        self.expect_refusal("run-1.json has a result that is wrong")

    def test_a_truncated_run_is_refused(self):
        file = self.save("system/p2p", [("bw", 8, 2, 1)])
        file.write_text(file.read_text()[:-9])
        self.expect_refusal("run-1.json is not the JSON")

    def test_runs_of_different_sizes_are_refused(self):
        self.save("system/p2p", [("bw", 8, 2, 1)])
        self.save("system/p2p", [("bw", 16, 2, 1)])
        self.expect_refusal("differ in their benchmarks or sizes")


if __name__ == "__main__":
    unittest.main()
