#!/usr/bin/env python3
"""Hold hybrid fidelity against the exact run, on one thread. Exits 4 if a target is missed.

A nudged run has topology.delay raised by 1 ns, 2 ns and so on, and shows how far congestion alone
scatters a result. All parts together take one to two hours, nearly all of it in exact runs. Random
jobs outside seeds 501 to 600 have served in the model's development.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import math
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import mean, median, stdev

from random_jobs import draw_case
from timing import ROOT, measure

JOBS = ROOT / "bench" / "jobs"
# Each job's least speed-up.
CALM = {"dense-3d": 100, "fsdp": 100}
CONGESTED = {"moe": 10, "scattered": 10, "two-tenants": 10, "dlrm": 3}
CHANGES = {
    "early, steep ECN": ["switch.ecn.kmin=50kB", "switch.ecn.kmax=200kB", "switch.ecn.pmax=1"],
    "Swift": ["nic.cc=swift"],
    "no control": ["nic.cc=none"],
}
# Jobs for what trains cannot stand for: the transport's preset, and further settings.
PORTS = ["server.nic_ports=4", "topology.rate=100G"]
SAMPLED_JOBS: dict[str, tuple[str, str, list[str]]] = {
    "fsdp, MRC on 4 ports": ("fsdp", "mrc", PORTS),
    "dense-3d, MRC on 4 ports": ("dense-3d", "mrc", PORTS),
    "moe, RCCC": ("moe", "ultra-ethernet", ["nic.cc=rccc"]),
    "scattered, RCCC": ("scattered", "ultra-ethernet", ["nic.cc=rccc"]),
    "dlrm, RCCC": ("dlrm", "ultra-ethernet", ["nic.cc=rccc"]),
    "dragonfly, UGAL": ("dragonfly", "pfc-only", []),
}
TREE = 'topology = { kind = "fat_tree"; k = 8; };'
FLOWS = {
    "incast": TREE + 'workload = { kind = "incast"; size = "64MiB"; };',
    "poisson": TREE + 'workload = { kind = "poisson"; cdf = "web_search"; duration = "5ms"; };',
}
RANDOM_BYTES = 16e9  # that a random job sends, which take an exact run a few seconds
SAMPLED_BYTES = 64e9  # with fewer, its transfers are too short to measure and skip


@dataclass(frozen=True)
class Result:
    cpu_seconds: float
    peak_mb: float
    bytes: int
    steps: dict[str, float]  # each job's step time, in seconds; NaN if it did not finish
    marks: int
    pauses: int
    p99: float | None


@dataclass
class Bench:
    args: argparse.Namespace
    missed: list[str] = field(default_factory=list)

    def simulate(self, scenario: str, settings: list[str]) -> Result:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "case.cfg").write_text(scenario)
            command = [str(self.args.loomsim.resolve()), "run", "case.cfg", "--json", "--threads=1"]
            run = measure(command + [f"--set={own}" for own in settings], folder)
            summary = json.loads((folder / "output").read_text())
        steps = {job["name"]: job["step_time_s"] or math.nan for job in summary["jobs"]}
        network, p99 = summary["network"], summary["flows"]["fct_s"]["p99"]
        counts = network["ecn_marks"], network["pfc_pauses"]
        return Result(run.cpu_seconds, run.peak_mb, summary["flows"]["bytes"], steps, *counts, p99)

    def cached(self, scenario: str, settings: list[str]) -> Result:
        if not self.args.cache:
            return self.simulate(scenario, settings)
        key = hashlib.sha256(json.dumps([scenario, settings]).encode()).hexdigest()[:24]
        path = self.args.cache / f"{key}.json"
        if not path.exists():
            result = self.simulate(scenario, settings)
            self.args.cache.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(asdict(result)))
        return Result(**json.loads(path.read_text()))

    def exact(self, scenario: str, runs: int = 1, *settings: str) -> list[Result]:
        return [self.cached(scenario, [*settings, *nudge(ns)]) for ns in range(runs)]

    def hybrid(self, scenario: str, runs: int = 1, *settings: str) -> list[Result]:
        own = [*settings, "fidelity=hybrid", *self.args.set]
        return [self.simulate(scenario, [*own, *nudge(ns)]) for ns in range(runs)]

    def chosen(self, *names: str) -> list[str]:
        return [name for name in names if not self.args.job or name in self.args.job]

    def expect(self, holds: bool, target: str) -> None:
        if not holds:
            self.missed.append(target)


def nudge(ns: int) -> list[str]:
    return [f"topology.delay={1000 + ns}ns"] if ns else []


def job_text(name: str) -> str:
    return (JOBS / f"{name}.cfg").read_text()


def heading(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def step(runs: list[Result], job: str) -> float:
    return mean(run.steps[job] for run in runs)


def scatter(runs: list[Result], job: str) -> float:
    """The standard deviation of the step time."""
    values = [run.steps[job] for run in runs]
    return stdev(values) if len(values) > 1 and all(map(math.isfinite, values)) else 0


def step_text(runs: list[Result], job: str) -> str:
    spread = f" ± {1e3 * scatter(runs, job):.2g}" if len(runs) > 1 else ""
    return f"{1e3 * step(runs, job):.4g}{spread} ms"


def error(exact: list[Result], hybrid: list[Result], job: str) -> float:
    value = step(hybrid, job) / step(exact, job) - 1
    return math.inf if math.isnan(value) else value


def cpu(runs: list[Result]) -> float:
    return mean(run.cpu_seconds for run in runs)


def time_cells(exact: list[Result], hybrid: list[Result]) -> list[str]:
    return [f"{cpu(exact):.1f} s", f"{cpu(hybrid):.2f} s", f"{cpu(exact) / cpu(hybrid):.1f}x"]


def label(name: str, runs: list[Result], job: str) -> str:
    return f"{name}, {job}" if len(runs[0].steps) > 1 else name


def jobs(bench: Bench) -> None:
    columns = "Exact step", "Hybrid step", "Error", "Marks: exact, hybrid", "Pauses: exact, hybrid"
    heading("Job", "Exact", "Hybrid", "Speed-up", *columns)
    for name in bench.chosen(*CALM, *CONGESTED):
        runs = 1 if name in CALM else bench.args.runs
        exact, hybrid = bench.exact(job_text(name), runs), bench.hybrid(job_text(name), runs)
        least = (CALM | CONGESTED)[name]
        bench.expect(cpu(exact) >= least * cpu(hybrid), f"{name} is {least} times as fast")
        counts = []
        for what in ("marks", "pauses"):
            real, own = (mean(getattr(run, what) for run in side) for side in (exact, hybrid))
            counts.append(f"{real:,.0f}, {own:,.0f}")
            bench.expect(name in CALM or abs(own - real) <= 0.3 * real, f"{name}: {what} to 30%")
        for job in exact[0].steps:
            title, off = label(name, exact, job), error(exact, hybrid, job)
            allowed = 0.01 if name in CALM else max(0.03, scatter(exact, job) / step(exact, job))
            bench.expect(abs(off) <= allowed, f"{title}: the step to {allowed:.1%}")
            steps = step_text(exact, job), step_text(hybrid, job)
            row(title, *time_cells(exact, hybrid), *steps, f"{off:+.2%}", *counts)


def settings(bench: Bench) -> None:
    heading("Job", "Change", "Exact step", "Hybrid step", "Exact effect", "Hybrid effect", "Leeway")
    for name in bench.chosen(*CONGESTED):
        text, runs = job_text(name), bench.args.runs
        exact_before, hybrid_before = bench.exact(text, runs), bench.hybrid(text, runs)
        for change, keys in CHANGES.items():
            exact, hybrid = bench.exact(text, runs, *keys), bench.hybrid(text, runs, *keys)
            for job in exact[0].steps:
                real = step(exact, job) - step(exact_before, job)
                own = step(hybrid, job) - step(hybrid_before, job)
                # The scatter of a difference between two exact runs.
                noise = math.hypot(scatter(exact, job), scatter(exact_before, job))
                leeway, title = max(abs(real) / 3, noise), label(name, exact, job)
                bench.expect(abs(own - real) <= leeway, f"{title}: the effect of {change}")
                effects = f"{1e3 * real:+.3g} ms", f"{1e3 * own:+.3g} ms", f"{1e3 * leeway:.2g} ms"
                row(title, change, step_text(exact, job), step_text(hybrid, job), *effects)


def sampled(bench: Bench) -> None:
    heading("Job", "Exact", "Hybrid", "Speed-up", "Exact step", "Error", "Marks: exact, hybrid")
    for title, (name, preset, keys) in SAMPLED_JOBS.items():
        if not bench.chosen(name):
            continue
        text = job_text(name).replace('"connectx"', f'"{preset}"')
        exact, hybrid = bench.exact(text, 1, *keys), bench.hybrid(text, 1, *keys)
        (job,) = exact[0].steps
        off = error(exact, hybrid, job)
        bench.expect(abs(off) <= 0.03, f"{title}: the step to 3%")
        marks = f"{exact[0].marks:,}, {hybrid[0].marks:,}"
        row(title, *time_cells(exact, hybrid), step_text(exact, job), f"{off:+.2%}", marks)


def large(bench: Bench) -> None:
    heading("Job", "Fidelity", "Time", "Peak memory", "Step", "Exact", "Error")
    limits = {"gpt3": 15, "llama3": 600, "large-overlap": 3, "large-moe": 120}
    for name in bench.chosen(*limits):
        text, is_flow = job_text(name), name.startswith("large")
        own = [bench.simulate(text, [])] if is_flow else bench.hybrid(text)
        (job,) = own[0].steps
        bench.expect(cpu(own) < limits[name], f"{name} takes under {limits[name]} s")
        bench.expect(name != "llama3" or own[0].peak_mb < 8000, f"{name} takes under 8 GB")
        against = ["", ""]
        if name == "gpt3":
            exact = bench.exact(text)
            against = [f"{cpu(exact):.0f} s", f"{error(exact, own, job):+.2%}"]
            bench.expect(abs(error(exact, own, job)) <= 0.01, f"{name}: the step to 1%")
        cost = f"{cpu(own):.1f} s", f"{own[0].peak_mb:,.0f} MB"
        row(name, "flow" if is_flow else "hybrid", *cost, step_text(own, job), *against)


def flows(bench: Bench) -> None:
    heading("Traffic", "Exact", "Hybrid", "Speed-up", "Error of p99")
    for name in bench.chosen(*FLOWS):
        # Never from the cache: 20% is less than a machine's speed drifts by.
        rounds = [(bench.simulate(FLOWS[name], []), *bench.hybrid(FLOWS[name])) for _ in range(3)]
        exact, hybrid = (
            min((pair[side] for pair in rounds), key=lambda run: run.cpu_seconds) for side in (0, 1)
        )
        off = (hybrid.p99 or math.inf) / (exact.p99 or math.nan) - 1
        bench.expect(hybrid.cpu_seconds <= 1.2 * exact.cpu_seconds, f"{name}: at most 20% slower")
        bench.expect(abs(off) <= 0.05, f"{name}: p99 to 5%")
        row(name, *time_cells([exact], [hybrid]), f"{off:+.2%}")


def random_scenario(bench: Bench, seed: int) -> str:
    """Sized by the bytes that it sends, which flow fidelity counts in a moment."""
    case, size = draw_case(seed, bench.args.sampled), 1.0
    wanted = SAMPLED_BYTES if bench.args.sampled else RANDOM_BYTES
    counting = ["fidelity=flow"] + ["routing.kind=ecmp"] * bench.args.sampled
    for _ in range(4):
        sent = max(1, bench.cached(case.scenario(size), counting).bytes)
        if 0.7 < sent / wanted < 1.4:
            break
        size *= min(16, 2 ** (round(2 * math.log2(wanted / sent)) / 2))
    return case.scenario(size)


def random(bench: Bench) -> None:
    heading("Seed", "Job", "Exact", "Hybrid", "Speed-up", "Exact step", "Error")
    errors, gains = [], []
    for seed in range(bench.args.first_seed, bench.args.first_seed + bench.args.random):
        text = random_scenario(bench, seed)
        exact, hybrid = bench.exact(text), bench.hybrid(text)
        job = max(exact[0].steps, key=lambda own: abs(error(exact, hybrid, own)))
        off = error(exact, hybrid, job)
        errors.append((abs(off), seed, job, text))
        gains.append(cpu(exact) / cpu(hybrid))
        cells = *time_cells(exact, hybrid), step_text(exact, job), f"{off:+.2%}"
        row(seed, draw_case(seed, bench.args.sampled).title, *cells)
    sizes = [own[0] for own in errors]
    print(
        f"\nError of the step time, of the worse job where there are two: median "
        f"{median(sizes):.2%}, worst {max(sizes):.2%}; "
        f"{mean(size <= 0.01 for size in sizes):.0%} are within 1%, and "
        f"{mean(size <= 0.03 for size in sizes):.0%} within 3%. "
        f"Speed-up: median {median(gains):.1f}x, least {min(gains):.1f}x."
    )
    if bench.args.worst:
        heading("Seed", "Error", "Exact step, nudged", "Hybrid step, nudged", "Error of the means")
    for size, seed, job, text in sorted(errors, reverse=True)[: bench.args.worst]:
        exact, hybrid = bench.exact(text, bench.args.runs), bench.hybrid(text, bench.args.runs)
        steps = step_text(exact, job), step_text(hybrid, job)
        row(seed, f"{size:.2%}", *steps, f"{error(exact, hybrid, job):+.2%}")


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (jobs, settings, sampled, large, flows)
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--loomsim", type=Path, default=ROOT / "build" / "loomsim")
    add("--part", action="append", choices=PARTS, help="(default: all, or none with --random)")
    names = [*sorted(path.stem for path in JOBS.glob("*.cfg")), *FLOWS]
    add("--job", action="append", choices=names, help="only this job of those parts")
    add(
        "--runs",
        type=int,
        default=5,
        choices=range(1, 101),
        metavar="N",
        help="nudged runs (default: 5)",
    )
    add("--random", type=int, default=0, metavar="N", help="run N random training jobs")
    add("--sampled", action="store_true", help="give those what trains cannot stand for")
    add("--first-seed", type=int, default=501, help="of those (default: 501)")
    add("--worst", type=int, default=3, metavar="N", help="nudge the N worst (default: 3)")
    add("--show", type=int, metavar="SEED", help="only print that random job's scenario")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for the hybrid runs")
    add("--cache", type=Path, metavar="FOLDER", help="keep exact results and their times here")
    return parser.parse_args()


def main() -> int:
    bench = Bench(parse())
    if bench.args.show is not None:
        print(random_scenario(bench, bench.args.show), end="")
        return 0
    for part in bench.args.part or ([] if bench.args.random else PARTS):
        PARTS[part](bench)
    if bench.args.random > 0:
        random(bench)
    for target in bench.missed:
        print(f"Missed: {target}")
    return 4 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
