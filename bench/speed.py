#!/usr/bin/env python3
"""Time loomsim beside the speed floor and, if given, htsim.

Runs are interleaved and the fastest of each kind counts, because machines are noisy.
Only the ratios mean anything elsewhere. Exits 4 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MIB = 1 << 20
HTSIM_FLAGS = (
    "-linkspeed 400000 -hop_latency 1 -seed 13 -mtu 4096 -strat ecmp_host -paths 1 "
    "-end 100000 -q 1000 -host_queue_type prio"
)


@dataclass(frozen=True)
class Case:
    k: int
    workload: str
    floor_pattern: str
    floor_bytes: int

    @property
    def hosts(self) -> int:
        return self.k**3 // 4


CASES = {
    "incast128": Case(8, 'kind = "incast"; size = "8MiB";', "incast", 8 * MIB),
    "perm128": Case(8, 'kind = "permutation"; size = "8MiB";', "permutation", 8 * MIB),
    "perm1024": Case(16, 'kind = "permutation"; size = "16MiB";', "permutation", 16 * MIB),
    "alltoall128": Case(8, 'op = "all_to_all"; size = "128MiB";', "all_to_all", MIB),
    # The floor has no ring, so this one is held against its perm128.
    "ring128": Case(8, 'op = "all_reduce"; size = "64MiB";', "permutation", 8 * MIB),
    "perm8192": Case(32, 'kind = "permutation"; size = "2MiB";', "permutation", 2 * MIB),
}
TOO_SLOW_FOR_HTSIM = {"perm8192"}


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    hops: int

    @property
    def ns_per_hop(self) -> float:
        return 1e9 * self.seconds / self.hops


def measure(command: list[str], folder: Path, *, counts_hops: bool = True) -> Run:
    """Time a whole process, set-up included."""
    with (folder / "output").open("w+") as output:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"{' '.join(command)}: exit status {child.returncode}")
        output.seek(0)
        report = json.load(output) if counts_hops else {"data_packet_hops": 0}
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(seconds, peak_bytes / 1e6, report.get("network", report)["data_packet_hops"])


def commands_for(case: Case, loomsim: Path, folder: Path) -> dict[str, list[str]]:
    (folder / "case.cfg").write_text(
        f'topology = {{ kind = "fat_tree"; k = {case.k}; }};\n'
        f"nic = {{ ack_every = 1; }};\nworkload = {{ {case.workload} }};\n"
    )
    run = [str(loomsim), "run", "case.cfg", "--json", "-o", "case.h5"]
    return {
        "floor": ["./floor", str(case.k), case.floor_pattern, str(case.floor_bytes)],
        "plain": [*run, "--threads", "1", "--set", "nic.cc=none"],
        "dcqcn": [*run, "--threads", "1", "--set", "nic.cc=dcqcn"],
        "two": [*run, "--threads", "2", "--set", "nic.cc=none"],
    }


def run_case(name: str, args: argparse.Namespace, folder: Path) -> dict[str, Run]:
    case = CASES[name]
    commands = commands_for(case, args.loomsim.resolve(), folder)
    rounds = [
        {kind: measure(command, folder) for kind, command in commands.items()}
        for _ in range(args.repeats)
    ]
    best = {kind: min((r[kind] for r in rounds), key=lambda r: r.seconds) for kind in commands}
    if args.htsim and name not in TOO_SLOW_FOR_HTSIM:
        maker = [sys.executable, str(args.reference / "make_cases.py"), str(folder), name]
        subprocess.run(maker, check=True, stdout=subprocess.DEVNULL)
        htsim = [str(args.htsim.resolve()), "-tm", f"{name}.cm", "-nodes", str(case.hosts)]
        best["htsim"] = measure(htsim + HTSIM_FLAGS.split(), folder, counts_hops=False)
    return best


def ratios_of(runs: dict[str, Run]) -> dict[str, float]:
    plain = runs["plain"]
    ratios = {
        "floor": plain.ns_per_hop / runs["floor"].ns_per_hop,
        "dcqcn": runs["dcqcn"].seconds / plain.seconds,
        "two": plain.seconds / runs["two"].seconds,
    }
    if "htsim" in runs:
        ratios["htsim"] = runs["htsim"].seconds / plain.seconds
    return ratios


def misses(name: str, ratios: dict[str, float], peak_mb: float) -> Iterator[str]:
    if ratios["floor"] > 2.5:
        yield "over 2.5x the floor's time for each packet-hop"
    if ratios["dcqcn"] > 1.3:
        yield "DCQCN costs over 30% more"
    if name in ("perm1024", "alltoall128") and ratios.get("htsim", 15) < 15:
        yield "under 15x htsim's speed"
    if name == "perm1024" and ratios["two"] < 1.5:
        yield "two threads are under 1.5x one"
    if name == "perm8192" and peak_mb > 600:
        yield "over 600 MB"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--loomsim", type=Path, default=ROOT / "build" / "loomsim")
    parser.add_argument(
        "--reference",
        type=Path,
        default=ROOT.parent / "shared" / "bench",
        help="the folder that holds floor.c and make_cases.py",
    )
    parser.add_argument("--htsim", type=Path, help="path of an htsim_roce binary")
    parser.add_argument("--repeats", type=int, default=3, help="of all but htsim (default: 3)")
    args = parser.parse_args()
    if unknown := [name for name in args.cases if name not in CASES]:
        parser.error(f"unknown case: {', '.join(unknown)}")
    for needed in (args.loomsim, args.reference / "floor.c", args.htsim):
        if needed and not needed.is_file():
            parser.error(f"there is no {needed}")
    return args


def main() -> int:
    args = parse_arguments()
    missed: list[str] = []
    print(
        "| Case | Packet-hops | Time | Each hop | Peak memory | Over the floor "
        "| With DCQCN | Two threads' speed | htsim |\n" + "|---" * 9 + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        floor = [os.environ.get("CC", "cc"), "-O2", str(args.reference / "floor.c")]
        subprocess.run([*floor, "-o", str(folder / "floor")], check=True)
        for name in args.cases or CASES:
            runs = run_case(name, args, folder)
            plain, ratios = runs["plain"], ratios_of(runs)
            peer = f"{ratios['htsim']:.0f}x slower" if "htsim" in ratios else "not run"
            print(
                f"| {name} | {plain.hops / 1e6:.1f} M | {plain.seconds:.2f} s "
                f"| {plain.ns_per_hop:.0f} ns | {plain.peak_mb:.0f} MB | {ratios['floor']:.2f}x "
                f"| {ratios['dcqcn'] - 1:+.0%} | {ratios['two']:.2f}x | {peer} |",
                flush=True,
            )
            missed += [f"{name}: {miss}" for miss in misses(name, ratios, plain.peak_mb)]
    for miss in missed:
        print(f"Missed: {miss}")
    return 4 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
