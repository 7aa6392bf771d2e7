"""Seeded random training jobs, on random fabrics, for hybrid.py."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

Settings = dict[str, object]
# A job's settings at a size, to which its traffic is about proportional.
Job = Callable[[float], Settings]

CONTROLS = ("dcqcn",) * 4 + ("none", "swift", "hpcc", "timely", "dctcp", "nscc")
# What trains cannot stand for, so that hybrid fidelity samples packets.
SAMPLED: dict[str, Settings] = {
    "NSCC": {"preset": "ultra-ethernet"},
    "RCCC": {"preset": "ultra-ethernet", "nic": {"cc": "rccc"}},
    "RCCC and NSCC": {"preset": "ultra-ethernet", "nic": {"cc": "rccc", "rccc": {"nscc": True}}},
    "MRC": {"preset": "mrc"},
    "UGAL": {"preset": "pfc-only", "routing": {"kind": "ugal"}},
    "UGAL and DCQCN": {"routing": {"kind": "ugal"}},
    "flowlets": {"routing": {"kind": "flowlet"}},
    "lossy": {"preset": "lossy"},
}


def written(value: object) -> str:
    """In the syntax of scenarios."""
    if isinstance(value, dict):
        return "{ " + "".join(f"{key} = {written(own)}; " for key, own in value.items()) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(written, value)) + ")"
    return json.dumps(value)


def rounded(value: float, unit: int) -> int:
    return unit * max(1, round(value / unit))


def draw_fabric(draw: Random) -> tuple[dict[str, Settings], int, int]:
    """Returns the settings, the GPUs, and the GPUs in each host."""
    kind = draw.choice(("rail", "rail", "leaf_spine", "leaf_spine", "fat_tree"))
    topology: Settings = {"kind": kind, "rate": draw.choice(("200Gbps", "400Gbps", "400Gbps"))}
    gpus, per_host = draw.choice((16, 32, 64, 128)), 1
    if kind == "rail":
        gpus, per_host = max(gpus, 32), 8
        topology |= {"servers": gpus // 8, "servers_per_leaf": draw.choice((2, gpus // 16))}
        if draw.random() < 0.6:
            topology |= {"pod_size": gpus // 16, "oversubscription": draw.choice((1, 2, 4))}
    elif kind == "leaf_spine":
        down = draw.choice((4, 8) if gpus < 64 else (8, 16))
        spines = down // draw.choice((1, 1, 2, 4))
        topology |= {"leaves": gpus // down, "hosts_per_leaf": down, "spines": spines}
    else:
        gpus = draw.choice((16, 128))
        topology |= {"k": 4 if gpus == 16 else 8}
        if draw.random() < 0.3:
            topology |= {"core_rate": "100Gbps"}
    # These jobs' layers are small, and the time to launch real ones would hide the network.
    server: Settings = {"gpu": "h100", "gpus": per_host, "layer_floor": "0s"}
    return {"topology": topology, "server": server}, gpus, per_host


def draw_transport(draw: Random) -> Settings:
    nic: Settings = {"cc": draw.choice(CONTROLS)}
    settings: Settings = {"nic": nic}
    if nic["cc"] in ("dcqcn", "nscc") and draw.random() < 0.5:
        kmin = draw.choice((20, 50, 150, 400, 800))
        ecn: Settings = {"kmin": f"{kmin}kB", "kmax": f"{kmin * draw.choice((2, 4, 10))}kB"}
        ecn["pmax"] = draw.choice((0.01, 0.05, 0.2, 1))
        settings["switch"] = {"ecn": ecn}
    if draw.random() < 0.2:
        if draw.random() < 0.5:
            settings["routing"] = {"kind": "spray"}
        else:
            nic["entropy"] = "random"
    elif draw.random() < 0.3:
        nic["qps"] = draw.choice((2, 4))
    return settings


def describe_transport(transport: Settings) -> list[str]:
    nic = transport["nic"]
    assert isinstance(nic, dict)
    words = [nic["cc"]] + ["sprayed"] * ("routing" in transport or "entropy" in nic)
    return words + [f"{nic.get('qps')} QPs"] * ("qps" in nic)


def draw_llm(draw: Random, kind: str, gpus: int, per_host: int) -> Job:
    plan: Settings = {"kind": "llm", "heads": 16, "vocab": 4096, "steps": draw.choice((1, 2))}
    tp = pp = 1
    if kind == "dense":
        tp, pp = draw.choice((2, 4, 8) if per_host > 1 else (1, 2)), draw.choice((1, 2, 2))
        plan |= {"zero": draw.choice((0, 1)), "dp_overlap": draw.random() < 0.5}
    elif kind == "fsdp":
        plan |= {"zero": 3}
    else:
        pp = draw.choice((1, 2)) if gpus > 16 else 1
        ep = min(gpus // pp, draw.choice((16, 32)))
        plan |= {"experts": ep, "top_k": 2, "ep": ep, "zero": 1}
    batch = gpus // (tp * pp) * (pp * draw.choice((1, 2)))
    plan |= {"tp": tp, "pp": pp, "dp": gpus // (tp * pp), "global_batch": batch}
    plan |= {"layers": draw.choice((2, 4))}

    def at(size: float) -> Settings:
        hidden = rounded(512 * math.sqrt(size), 64)
        return plan | {"hidden": hidden, "ffn": 4 * hidden, "sequence": 2 * hidden}

    return at


def draw_job(draw: Random, kind: str, gpus: int, per_host: int) -> Job:
    steps = draw.choice((2, 3))
    if kind == "dlrm":
        return lambda size: {
            "kind": "dlrm",
            "ranks": gpus,
            "steps": steps,
            "global_batch": rounded(min(256 * gpus * size, 2**21), gpus),
            "top_mlp": [rounded(256 * min(size, 4), 16), 256, 1],
            "cross_rank": rounded(128 * min(size, 4), 16),
        }
    if kind == "data_parallel":
        buckets, forward = draw.choice((1, 2, 4, 8)), draw.choice((50, 200))
        return lambda size: {
            "kind": "data_parallel",
            "ranks": gpus,
            "steps": steps,
            "gradients": rounded(32e6 * size, buckets << 10),
            "bucket": rounded(32e6 * size, buckets << 10) // buckets,
            "forward": f"{rounded(forward * size, 1)}us",
        }
    return draw_llm(draw, kind, gpus, per_host)


@dataclass(frozen=True)
class Case:
    title: str
    settings: Settings
    jobs: list[tuple[Settings, Job]]

    def scenario(self, size: float) -> str:
        jobs = tuple(placed | job(size) for placed, job in self.jobs)
        settings = self.settings | {"workload": jobs if len(jobs) > 1 else jobs[0]}
        lines = [f"{key} = {written(value)};\n" for key, value in settings.items()]
        return f"# {self.title}\n" + "".join(lines)


def suit_fabric(fabric: dict[str, Settings], transport: str, gpus: int) -> None:
    """MRC gets two planes, and UGAL a dragonfly with room for the job."""
    topology, server = fabric["topology"], fabric["server"]
    if transport == "MRC" and topology["kind"] != "fat_tree":
        topology |= {"planes": 2, "rate": "200Gbps"}
        server["nic_ports"] = 2
    elif transport.startswith("UGAL") and server["gpus"] == 1:
        hosts, switches, ports = (2, 2, 2) if gpus <= 20 else (-(-gpus // 36), 4, 2)
        fabric["topology"] = {
            "kind": "dragonfly",
            "hosts_per_switch": hosts,
            "switches_per_group": switches,
            "global_ports": ports,
        }


def draw_case(seed: int, is_sampled: bool = False) -> Case:
    draw = Random(seed)
    fabric, gpus, per_host = draw_fabric(draw)
    if is_sampled:
        words = [draw.choice(list(SAMPLED))]
        transport = SAMPLED[words[0]]
        suit_fabric(fabric, words[0], gpus)
    else:
        transport = draw_transport(draw)
        words = describe_transport(transport)
    count = 2 if gpus >= 32 and draw.random() < 0.25 else 1
    kinds = [draw.choice(("dense", "fsdp", "moe", "dlrm", "data_parallel")) for _ in range(count)]
    placement = draw.choice(("packed", "random", "random", "spread"))
    jobs: list[tuple[Settings, Job]] = [
        ({"name": name, "placement": placement}, draw_job(draw, kind, gpus // count, per_host))
        for name, kind in zip("ab", kinds, strict=False)
    ]
    words = [" + ".join(kinds), f"{gpus} GPUs", str(fabric["topology"]["kind"]), placement, *words]
    return Case(", ".join(words), {"seed": seed, **fabric, **transport}, jobs)
