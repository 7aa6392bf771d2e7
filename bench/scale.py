#!/usr/bin/env python3
"""Time and memory as fabrics grow, and as runs get longer. Exits 4 if a target is missed."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from timing import ROOT, Run, fastest, measure

PERMUTATION = """topology = { kind = "fat_tree"; k = %d; };
    workload = { kind = "permutation"; size = "1MiB"; };"""
POISSON = """topology = { kind = "fat_tree"; k = 8; };
    workload = { kind = "poisson"; cdf = "web_search"; duration = "%dms"; };"""
STEADY = """topology = { kind = "fat_tree"; k = 8; }; nic = { cc = "swift"; };
    workload = { kind = "incast"; size = "%dMiB"; };"""
RING = """topology = { leaves = 128; hosts_per_leaf = 32; };
    workload = { algorithm = "ring"; size = "16MiB"; };"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loomsim", type=Path, default=ROOT / "build" / "loomsim")
    loomsim = parser.parse_args().loomsim.resolve()
    print("| Case | Packet-hops | Time | Each hop | Peak memory |\n" + "|---" * 5 + "|")

    def run(name: str, scenario: str, *flags: str, repeats: int = 1) -> Run:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "case.cfg").write_text(scenario)
            command = [str(loomsim), "run", "case.cfg", "--json", "--threads=1"]
            command += flags or ("-o", "case.h5")
            own = fastest(measure(command, Path(folder)) for _ in range(repeats))
        each = f"| {own.seconds:.1f} s |" + ("" if flags else f" {own.ns_per_hop:.0f} ns")
        print(f"| {name} | {own.hops / 1e6:.1f} M {each} | {own.peak_mb:.0f} MB |", flush=True)
        return own

    trees = {
        k: run(
            f"1 MiB permutation, {k**3 // 4:,} hosts", PERMUTATION % k, repeats=3 if k < 64 else 1
        )
        for k in (16, 32, 64, 74)
    }
    ready = run(
        "The last, stopped at once and not saved",
        PERMUTATION % 74,
        "--set=stop_time=1ns",
        repeats=3,
    )
    short, long = (
        run(f"Poisson traffic for {ms} ms, 128 hosts", POISSON % ms, repeats=3) for ms in (2, 20)
    )
    brief, steady = (
        run(f"Incast of {mib} MiB by Swift, 128 hosts", STEADY % mib, repeats=3)
        for mib in (16, 160)
    )
    ring = run("Ring all-reduce, 4,096 ranks", RING)
    targets = {
        "100,000 hosts are ready in 5 s": ready.seconds < 5,
        "and run in 4 GB": trees[74].peak_mb < 4000,
        "a hop of 65,536 hosts takes twice that of 1,024": trees[64].ns_per_hop
        <= 2 * trees[16].ns_per_hop,
        "ten times as long takes 11x the time": long.seconds <= 11 * short.seconds,
        "and 1.2x the memory": long.peak_mb <= 1.2 * short.peak_mb,
        "and so for the incast": steady.seconds <= 11 * brief.seconds
        and steady.peak_mb <= 1.2 * brief.peak_mb,
        "the ring takes 300 MB": ring.peak_mb < 300,
    }
    for target in (target for target, holds in targets.items() if not holds):
        print(f"Missed: {target}")
    return 0 if all(targets.values()) else 4


if __name__ == "__main__":
    sys.exit(main())
