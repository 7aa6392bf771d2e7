"""Fits the software's speeds and the GPUs' sustained clocks to published training runs.

Usage: python3 validation/fit/steps.py LOOMSIM DIR, where DIR is the folder of `validate --data`.

It prints the rows for workloads/llm/training/software.c, topologies/gpus.c and, with each set of
runs left out in turn, validation/measured/folds.c. Every run is simulated, and its logarithm is
taken as linear in those of the constants; that is repeated around the constants found.

A constant is a product of factors, such as one for all software and one for its own. Each factor
is drawn towards 1, so software or a GPU that has no runs gets what its kin have.
"""

from __future__ import annotations

import csv
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

Array = Any
Factors = dict[str, float]  # their logarithms, by name

KEYS = ["sustained_clock", "attention_speed", "elementwise_speed", "expert_speed", "layer_floor"]
STARTS = [0.9, 1, 1, 1, 3]  # the floor is in milliseconds
SOFTWARE = ["megatron", "nemo", "fsdp", "torchtitan", "nanotron"]
ON_TRANSFORMER_ENGINE = ["megatron", "nemo"]  # NVIDIA's kernels, as in the measured tables
GPUS = ["a100", "h100", "b200", "b300"]
ROUNDS, PROBE = 2, 1.15
MOST_IN_SET, FULL_WEIGHT = 80, 25  # a set counts as that many rows, or as those that it has
MOST_PASSES = {"dense": 1.4e5, "experts": 3e5}  # as `size_of` counts them
NOISE = {"dense": 0.1, "experts": 0.25, "selene": 0.04}


@dataclass(frozen=True)
class Run:
    set: str
    organisation: str
    software: str
    gpu: str
    measured: float
    scenario: str


def factors_of(key: str, software: str, gpu: str) -> list[tuple[str, float, float]]:
    """Each factor's name, the standard deviation of its logarithm, and its power."""
    if key == "sustained_clock":
        return [(key, 0.1, 1), (f"{key} {gpu}", 0.05, 1)]
    if key == "attention_speed" and gpu == "a100":
        return [(f"{key} early", 0.2, 1)]
    if software == "typical":
        each = [factor for name in SOFTWARE for factor in factors_of(key, name, gpu)]
        return [(name, spread, 1 / len(SOFTWARE)) for name, spread, _ in each]
    if key in ("expert_speed", "layer_floor"):
        kin = (key, 0.5, 1)
    elif software in ON_TRANSFORMER_ENGINE:
        kin = (f"{key} of Transformer Engine", 0.2, 1)
    else:
        kin = (f"{key} of PyTorch", 0.7, 1)
    return [kin, (f"{key} {software}", 0.25, 1)]


def constants(factors: Factors, software: str, gpu: str) -> list[float]:
    return [
        start * math.exp(sum(factors.get(n, 0) * p for n, _, p in factors_of(key, software, gpu)))
        for key, start in zip(KEYS, STARTS, strict=True)
    ]


def simulate(program: str, run: Run, values: list[float]) -> float:
    """Returns the logarithm of the simulated time over the measured one."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.cfg").write_text(run.scenario)
        command = [program, "run", "run.cfg", "--json", "--set", "record.operation_table=false"]
        command += ["--set", "record.flow_table=false"]
        for key, value in zip(KEYS, values, strict=True):
            command += ["--set", f"server.{key}={value:.5f}{'ms' * (key == 'layer_floor')}"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return math.log(json.loads(done.stdout)["jobs"][0]["step_time_s"] / run.measured)


def error_and_slopes(program: str, run: Run, factors: Factors) -> list[float]:
    values = constants(factors, run.software, run.gpu)
    result = [simulate(program, run, values)]
    for place, key in enumerate(KEYS):
        probed = [value * PROBE ** (i == place) for i, value in enumerate(values)]
        matters = key != "expert_speed" or run.set.startswith("experts")
        change = simulate(program, run, probed) - result[0] if matters else 0
        result.append(change / math.log(PROBE))
    return result


class Linearised:
    """The runs' errors, as they go with the factors near those given."""

    def __init__(self, program: str, runs: list[Run], factors: Factors) -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(lambda run: error_and_slopes(program, run, factors), runs))
        self.runs = runs
        self.spreads = {
            name: spread
            for key in KEYS
            for software in SOFTWARE
            for gpu in GPUS
            for name, spread, _ in factors_of(key, software, gpu)
        }
        names = list(self.spreads)
        self.slopes = np.zeros((len(runs), len(names)))
        for row, (run, result) in enumerate(zip(runs, results, strict=True)):
            for key, slope in zip(KEYS, result[1:], strict=True):
                for name, _, power in factors_of(key, run.software, run.gpu):
                    self.slopes[row, names.index(name)] += slope * power
        self.near = np.array([factors.get(name, 0) for name in names])
        self.errors = np.array([result[0] for result in results])

    def errors_at(self, point: Array) -> Array:
        return self.errors + self.slopes @ (point - self.near)

    def fit(self, left_out: str = "") -> Factors:
        """Leaves out a set of runs with experts, or all runs of a dense set's organisation."""
        sizes = Counter(run.set for run in self.runs)
        weights = np.array(
            [
                (left_out not in (run.set, f"dense: {run.organisation}"))
                * math.sqrt(min(1, FULL_WEIGHT / sizes[run.set]))
                / NOISE.get(run.set.split(":")[0], NOISE["dense"])
                for run in self.runs
            ]
        )
        spreads = np.array(list(self.spreads.values()))

        def misfits(point: Array) -> Array:
            errors = self.errors_at(point)
            softened = errors / (1 + (errors / 0.15) ** 2) ** 0.25  # so that strays count less
            return np.concatenate([weights * softened, point / spreads])

        return dict(zip(self.spreads, least_squares(misfits, self.near).x, strict=True))


def size_of(scenario: str) -> float:
    """Passes through a layer, over the ranks of one stage."""

    def number(key: str) -> float:
        found = re.search(rf"\b{key} = (\d+)", scenario)
        return float(found[1]) if found else 1

    micro_batches = number("global_batch") / number("micro_batch")
    return micro_batches * number("layers") * number("tp") * number("cp")


def read_runs(program: str, data: str) -> list[Run]:
    command = [program, "validate", "--data", data, "--rows", "training", "vtrain", "selene"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [
        Run(
            row["set"],
            row["organisation"],
            row["software"],
            row["gpu"],
            float(row["measured"]),
            row["scenario"],
        )
        for row in csv.DictReader(lines)
        if row["fitted"] == "1" or row["set"].startswith(("dense", "experts"))
    ]


def sample(runs: list[Run]) -> list[Run]:
    """Evenly from each set, of the runs that are quick to simulate."""
    chosen = []
    for name in dict.fromkeys(run.set for run in runs):
        most = MOST_PASSES["experts" if name.startswith("experts") else "dense"]
        quick = [run for run in runs if run.set == name and size_of(run.scenario) <= most]
        chosen += quick[:: math.ceil(len(quick) / MOST_IN_SET) or 1]
    return chosen


def print_constants(model: Linearised, factors: Factors, runs: list[Run]) -> None:
    errors = np.abs(np.expm1(model.errors_at(np.array(list(factors.values())))))
    for name in dict.fromkeys(run.set for run in model.runs):
        own = [error for run, error in zip(model.runs, errors, strict=True) if run.set == name]
        print(f"{name}: {len(own)} runs were fitted, with a mean error of {np.mean(own):.1%}")
    print("\nsoftware.c")
    for software in ["typical", *SOFTWARE]:
        _, attention, elementwise, experts, floor = constants(factors, software, "h100")
        floor_us = round(floor * 1000, -1)
        print(f"{{{attention:.2f}, {elementwise:.2f}, {experts:.2f}, {floor_us:.0f} * LOOM_US}},")
    print(f"#define EARLY_ATTENTION_SPEED {constants(factors, 'typical', 'a100')[1]:.2f}")
    print("\ngpus.c")
    for gpu in GPUS:
        print(f"{gpu}: .sustained_clock = {constants(factors, 'typical', gpu)[0]:.3f}")
    print("\nfolds.c")
    for name in dict.fromkeys(run.set for run in runs if run.set.startswith(("dense", "experts"))):
        without = model.fit(name)
        for software, gpu in sorted({(run.software, run.gpu) for run in runs if run.set == name}):
            values = ", ".join(f"{value:.3f}" for value in constants(without, software, gpu))
            print(f'{{"{name}", "{software}", "{gpu}", {values}}},')


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    program = str(Path(sys.argv[1]).resolve())
    runs = read_runs(program, sys.argv[2])
    factors: Factors = {}
    for _ in range(ROUNDS):
        model = Linearised(program, sample(runs), factors)
        factors = model.fit()
    print_constants(model, factors, runs)


if __name__ == "__main__":
    main()
