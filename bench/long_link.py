#!/usr/bin/env python3
"""Time SDR over a 25 ms round trip, beside the incast case of speed.py.

Exits 4 if a packet-hop takes over twice as long, or if memory grows with the number of messages.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from speed import CASES, commands_for
from timing import ROOT, measure

SCHEMES = ("sdr_nack", "sdr_mds")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loomsim", type=Path, default=ROOT / "build" / "loomsim")
    parser.add_argument("--repeats", type=int, default=3, help="(default: 3)")
    args = parser.parse_args()
    loomsim = args.loomsim.resolve()

    def writes(scheme: str, count: int, at_once: bool) -> list[str]:
        key = "flows_per_sender" if at_once else "steps"
        settings = [f"nic.wan.reliability={scheme}", "workload.steps=1", f"workload.{key}={count}"]
        command = [str(loomsim), "run", str(ROOT / "examples" / "long_link.cfg"), "--json"]
        return [*command, "--threads", "1", "-o", "case.h5", *(f"--set={s}" for s in settings)]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commands = {"incast128": commands_for(CASES["incast128"], loomsim, folder)["plain"]}
        for scheme in SCHEMES:
            commands[f"{scheme}, 10 in turn"] = writes(scheme, 10, False)
            commands[f"{scheme}, 1,000 in turn"] = writes(scheme, 1000, False)
            commands[f"{scheme}, 1,000 at once"] = writes(scheme, 1000, True)
        rounds = [
            {case: measure(command, folder) for case, command in commands.items()}
            for _ in range(args.repeats)
        ]
    best = {case: min((r[case] for r in rounds), key=lambda r: r.seconds) for case in commands}
    missed = False
    print(f"{'case':26}{'packet-hops':>13}{'time':>10}{'each hop':>11}{'memory':>9}  over incast")
    for case, run in best.items():
        ratio = run.ns_per_hop / best["incast128"].ns_per_hop
        missed |= "1,000" in case and ratio > 2
        print(
            f"{case:26}{run.hops / 1e6:11.1f} M{run.seconds:8.2f} s{run.ns_per_hop:8.0f} ns"
            f"{run.peak_mb:6.0f} MB  {ratio:.2f}x"
        )
    for scheme in SCHEMES:
        few, many = (best[f"{scheme}, {count} in turn"].peak_mb for count in ("10", "1,000"))
        missed |= many > 1.5 * few
    return 4 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
