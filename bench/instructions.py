#!/usr/bin/env python3
"""Count the instructions of small runs with callgrind, whose counts repeat.

Exits 4 if a case is over its budget. The budgets are for x86-64, GCC 12 and a release build.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import ROOT

TOLERANCE = 1.05
TREE = 'topology = { kind = "fat_tree"; k = 4; };'
INCAST = TREE + 'workload = { kind = "incast"; size = "3MiB"; };'
PERMUTATION = TREE + 'workload = { kind = "permutation"; size = "3MiB"; };'
SHORT_CABLES = PERMUTATION.replace("k = 4;", 'k = 4; delay = "10ns"; uplink_delay = "1us";') + (
    'switch = { latency = "0s"; }; nic = { latency = "0s"; };'
)
# Each has its scenario, and its budget of instructions for a data packet-hop.
CASES = {
    "permutation": (PERMUTATION + 'nic = { cc = "none"; };', 471),
    "dcqcn incast": (INCAST, 613),
    "swift incast": (INCAST + 'nic = { cc = "swift"; };', 1020),
    "spraying": (PERMUTATION + 'preset = "ultra-ethernet";', 1017),
    "short cables": (SHORT_CABLES, 651),
    "ring": (TREE + 'workload = { size = "3MiB"; };', 478),
}


def count(loomsim: Path, scenario: str) -> float:
    """Only the simulation counts, as the rest depends on the libraries' versions."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.cfg").write_text(scenario)
        tool = ["valgrind", "--tool=callgrind", "--toggle-collect=loom_simulation_advance*"]
        run = [str(loomsim), "run", "case.cfg", "--json", "--threads", "1"]
        done = subprocess.run(tool + run, cwd=folder, capture_output=True, text=True, check=True)
    collected = re.search(r"Collected : ([1-9]\d*)", done.stderr)
    if not collected:
        sys.exit("callgrind found no loom_simulation_advance to count")
    return int(collected[1]) / int(json.loads(done.stdout)["network"]["data_packet_hops"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loomsim", type=Path, default=ROOT / "build" / "loomsim")
    loomsim = parser.parse_args().loomsim.resolve()
    with ThreadPoolExecutor() as pool:
        counts = list(pool.map(lambda case: count(loomsim, case[0]), CASES.values()))
    missed = False
    for (name, (_, budget)), own in zip(CASES.items(), counts, strict=True):
        missed |= own > TOLERANCE * budget
        print(f"{name:14}{own:7.0f} instructions a packet-hop, {own / budget - 1:+.1%} of budget")
    return 4 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
