"""What the benchmarks share: timing a process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    hops: int
    cpu_seconds: float

    @property
    def ns_per_hop(self) -> float:
        return 1e9 * self.seconds / self.hops


def measure(command: list[str], folder: Path, *, counts_hops: bool = True) -> Run:
    """Time a whole process, set-up included. What it prints is left in `folder`/output."""
    with (folder / "output").open("w+") as output, (folder / "errors").open("w") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            said = (folder / "errors").read_text()
            sys.exit(f"{' '.join(command)}: exit status {child.returncode}\n{said}")
        output.seek(0)
        report = json.load(output) if counts_hops else {"data_packet_hops": 0}
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    hops = report.get("network", report)["data_packet_hops"]
    return Run(seconds, peak_bytes / 1e6, hops, usage.ru_utime + usage.ru_stime)


def fastest(runs: Iterable[Run]) -> Run:
    return min(runs, key=lambda run: run.seconds)
