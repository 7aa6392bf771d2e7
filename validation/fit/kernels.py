"""Fits each GPU's kernels to the measured tables, and prints the rows of topologies/gpus.c.

Usage: python3 validation/fit/kernels.py DIR, where DIR is the folder of `validate --data`.

The formulas are those of workloads/llm/model/kernels.c. Every other row of a table is fitted, and
the errors are of the rest. Times are microseconds.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from scipy.optimize import least_squares

Array = Any
TILE = 128
HEAD = 128  # values, in the tables of attention
MANY_ROWS = 1024
CAST_BYTES, CAST_KERNELS = 6, 3
ROUTED_BYTES, TOKEN_BYTES, GATED_BYTES = 8, 12, 6
MOST_EP = 32  # beyond it a GPU has hardly any experts, and the tables time mostly their harness


@dataclass(frozen=True)
class Gpu:
    system: str
    processors: int
    flops: float  # in a microsecond, at 16 bits
    memory_rate: float  # bytes in a microsecond


GPUS = {
    "a100": Gpu("a100_sxm", 108, 312e6, 2039e3),
    "h100": Gpu("h100_sxm", 132, 989e6, 3350e3),
    "b200": Gpu("b200_sxm", 148, 2250e6, 8000e3),
}


@dataclass(frozen=True)
class Products:
    """A GPU's matrix products."""

    gpu: Gpu
    efficiency: float
    memory_efficiency: float
    wasted_waves: float
    tile_start: float
    start: float

    def memory_time(self, size: Array) -> Array:
        return size / (self.gpu.memory_rate * self.memory_efficiency)

    def time(self, rows: Array, columns: Array, depth: Array, count: Array, width: Array) -> Array:
        """`width` is the bytes of a value."""
        height = np.minimum(TILE, 16 * np.ceil(rows / 16))
        tiles = count * np.ceil(rows / height) * np.ceil(columns / TILE)
        tiles += self.wasted_waves * self.gpu.processors * np.minimum(1, count * rows / MANY_ROWS)
        flops = tiles * 2 * height * TILE * (depth * width / 2 + self.tile_start)
        size = count * (width * depth * (rows + columns) + 2 * rows * columns)
        arithmetic = flops / (self.gpu.flops * self.efficiency)
        return self.start + np.maximum(arithmetic, self.memory_time(size))


def fit(table: Any, model: Callable[[Array, Any], Array], guess: list[float]) -> tuple[Array, str]:
    """Returns the constants, and their mean error on the rows that were not fitted."""

    def errors(constants: Array, rows: Any) -> Array:
        return np.log(model(constants, rows) / rows.time_us)

    options = {"bounds": (0, np.inf), "x_scale": guess, "loss": "soft_l1", "f_scale": 0.1}
    constants = least_squares(errors, guess, args=(table[::2],), **options).x
    return constants, f"{np.abs(np.expm1(errors(constants, table[1::2]))).mean():.0%}"


def linear_time(own: Products, rows: Any) -> Array:
    """In fp8 the table's time includes casting the input."""
    is_fp8 = rows.gemm_dtype == "fp8"
    cast = CAST_KERNELS * own.start + own.memory_time(CAST_BYTES * rows.m * rows.k)
    return own.time(rows.m, rows.n, rows.k, 1, 2 - is_fp8) + is_fp8 * cast


def prefill_time(own: Products, constants: Array, rows: Any) -> Array:
    efficiency, wasted_waves, start_keys = constants
    blocks = rows.batch_size * rows.num_heads * rows.isl / TILE + wasted_waves * own.gpu.processors
    flops = blocks * 4 * TILE * HEAD * (rows.isl / 2 + start_keys)
    return own.start + flops / (own.gpu.flops * efficiency)


def decode_time(own: Products, constants: Array, rows: Any) -> Array:
    cache = rows.batch_size * (rows.step + 1) * rows.num_key_value_heads * 4 * HEAD
    return constants[0] + own.memory_time(cache)


def experts_time(own: Products, constants: Array, rows: Any) -> Array:
    speed, start = constants
    routed = rows.num_tokens * rows.topk / rows.moe_ep_size
    experts = np.clip(routed, 1, rows.num_experts / rows.moe_ep_size)
    each, hidden, width = np.maximum(routed / experts, 1), rows.hidden_size, rows.inter_size
    gates = 2 - rows.kernel_source.str.contains("nongated")
    both = own.time(each, gates * width, hidden, experts, 2)
    both += own.time(each, hidden, width, experts, 2)
    size = routed * (ROUTED_BYTES * hidden + GATED_BYTES * width)
    return start + both / speed + own.memory_time(size + TOKEN_BYTES * rows.num_tokens * hidden)


def fit_gpu(folder: Path, name: str, gpu: Gpu) -> None:
    def table(kind: str) -> Any:
        rows = pandas.read_csv(folder / f"{kind}.csv")
        return rows[rows.system == gpu.system]

    constants, product_error = fit(
        table("gemm"), lambda x, rows: linear_time(Products(gpu, *x), rows), [0.8, 0.8, 0.2, 80, 4]
    )
    own = Products(gpu, *constants)
    prefill, prefill_error = fit(
        table("attention_prefill"), lambda x, rows: prefill_time(own, x, rows), [0.5, 1, 400]
    )
    # Where heads share keys, the B200's table is of a kernel that reads them again for each.
    decodes = table("attention_decode").query("num_heads == num_key_value_heads")
    decode, decode_error = fit(decodes, lambda x, rows: decode_time(own, x, rows), [15])
    # The A100's table has no balanced routing, so its experts keep the first guess.
    balanced = table("moe").query(f"distribution == 'balanced' and moe_ep_size <= {MOST_EP}")
    experts, expert_error = [1, 25], "not fitted"
    if len(balanced):
        experts, expert_error = fit(balanced, lambda x, rows: experts_time(own, x, rows), [1, 25])
    print(
        f"/* Mean errors: products {product_error}, prefill {prefill_error}, "
        f"decode {decode_error}, experts {expert_error}. */\n"
        f"static const loom_kernel_fit {name} = {{{own.efficiency:.3f}, "
        f"{own.memory_efficiency:.3f}, {own.wasted_waves:.2f}, {own.tile_start:.0f}, "
        f"{own.start:.1f}, {prefill[0]:.3f}, {prefill[1]:.2f}, {prefill[2]:.0f}, {decode[0]:.1f}, "
        f"{experts[0]:.2f}, {experts[1]:.0f}}};"
    )


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name, gpu in GPUS.items():
        fit_gpu(Path(sys.argv[1], "measured/clusters/kernels"), name, gpu)


if __name__ == "__main__":
    main()
