#!/usr/bin/env python3
"""Time what users run, with every default, on one, two and eight threads.

Exits 4 if two threads are over 5% slower than one, or eight over 30% slower than two.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from timing import ROOT, fastest, measure

TREE = 'topology = { kind = "fat_tree"; k = 8; };'
INCAST = TREE + 'workload = { kind = "incast"; size = "16MiB"; };'
PERMUTATION = 'workload = { kind = "permutation"; size = "16MiB"; };'
CASES: dict[str, str | Path] = {
    "DCQCN incast": INCAST,
    "Swift incast": INCAST + 'nic = { cc = "swift"; };',
    "Poisson": TREE + 'workload = { kind = "poisson"; cdf = "web_search"; duration = "1ms"; };',
    "Spraying": TREE + PERMUTATION + 'preset = "ultra-ethernet";',
    "10 ns cables": TREE.replace("k = 8;", 'k = 8; delay = "10ns";') + PERMUTATION,
    "10 ns to hosts, no latency": TREE.replace(
        "k = 8;", 'k = 8; delay = "10ns"; uplink_delay = "1us";'
    )
    + PERMUTATION
    + 'switch = { latency = "0s"; }; nic = { latency = "0s"; };',
    "Two hosts": """topology = { kind = "star"; hosts = 2; };
        workload = { kind = "incast"; size = "8GiB"; };""",
    "LLM": ROOT / "examples" / "llm.cfg",
    "DLRM": ROOT / "examples" / "dlrm.cfg",
}
THREADS = (1, 2, 8)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loomsim", type=Path, default=ROOT / "build" / "loomsim")
    parser.add_argument("--repeats", type=int, default=3, help="(default: 3)")
    args = parser.parse_args()
    missed = False
    print("| Case | Packet-hops | Each hop | Peak memory | Two threads' speed | Eight's |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, scenario in CASES.items():
            path = scenario if isinstance(scenario, Path) else folder / "case.cfg"
            if isinstance(scenario, str):
                path.write_text(scenario)
            run = [str(args.loomsim.resolve()), "run", str(path), "--json", "-o", "case.h5"]
            rounds = [
                [measure([*run, f"--threads={count}"], folder) for count in THREADS]
                for _ in range(args.repeats)
            ]
            one, two, eight = (fastest(own[i] for own in rounds) for i in range(3))
            missed |= two.seconds > 1.05 * one.seconds or eight.seconds > 1.3 * two.seconds
            print(
                f"| {name} | {one.hops / 1e6:.1f} M | {one.ns_per_hop:.0f} ns "
                f"| {one.peak_mb:.0f} MB | {one.seconds / two.seconds:.2f}x "
                f"| {one.seconds / eight.seconds:.2f}x |",
                flush=True,
            )
    return 4 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
