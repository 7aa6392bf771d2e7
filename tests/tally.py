#!/usr/bin/env python3
"""Count the single tests in the logs of `meson test`."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path


def count(build: Path) -> Counter[str]:
    log = build / "meson-logs" / "testlog.json"
    if not log.exists():
        return Counter(failed=1)
    total: Counter[str] = Counter()
    for entry in map(json.loads, log.read_text().splitlines()):
        own: Counter[str] = Counter()
        lines = entry.get("stdout", "").splitlines()
        for line in lines:  # GLib's tests speak TAP
            if line.startswith("not ok"):
                own["failed"] += 1
            elif line.startswith("ok "):
                own["skipped" if "# SKIP" in line else "passed"] += 1
        for number, word in re.findall(r"(\d+) (passed|failed|skipped)", "".join(lines[-1:])):
            own[word] += int(number)  # pytest's last line
        # A program may die, or be skipped, without a line to say so.
        if entry["result"] != "OK":
            verdict = "skipped" if entry["result"] == "SKIP" else "failed"
            own[verdict] = max(own[verdict], 1)
        total += own
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", type=Path, nargs="+")
    parser.add_argument("--also-failed", type=int, default=0, help="failures outside these logs")
    args = parser.parse_args()
    total = sum(map(count, args.builds), Counter(failed=args.also_failed))
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
