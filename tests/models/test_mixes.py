"""Random mixes of features: few are refused, none crashes, and each has one digest."""

import json
import random

import pytest
from harness import SEEDS

TOPOLOGIES = [
    'kind = "star"; hosts = 8;',
    'kind = "leaf_spine"; leaves = 4; hosts_per_leaf = 2; spines = 2;',
    'kind = "fat_tree"; k = 4;',
    'kind = "clos"; leaves = 8; hosts_per_leaf = 2; planes = 2; spines = 2;',
    'kind = "clos"; leaves = 8; hosts_per_leaf = 4; planes = 4; spines = 2;',
    'kind = "rail"; servers = 4;',
    'kind = "dragonfly"; switches_per_group = 2; global_ports = 2; hosts_per_switch = 1;',
    'kind = "torus"; dimensions = [3, 3];',
    'kind = "sites"; hosts_per_site = 4; wan = { delay = "30us"; };',
]
PRESETS = ["roce", "roce", "lossy", "pfc-only", "infiniband", "ultra-ethernet", "mrc"]
OPTIONS = {
    "fidelity": ["packet", "hybrid", "flow"],
    "nic.cc": ["none", "dcqcn", "swift", "hpcc", "timely", "dctcp", "nscc", "rccc", "rccc"],
    "nic.rccc.nscc": ["true"],
    "nic.reliability": ["go_back_n", "selective", "sdr_rto", "sdr_nack", "sdr_mds", "sdr_xor"],
    "nic.entropy": ["nic_pair", "random", "recycled"],
    "nic.sprayer": ["none", "mrc", "mixed"],
    "nic.qps": [2, 4],
    "nic.pcie_rate": ["200G"],
    "routing.kind": ["pinned", "destination", "te", "flowlet", "spray", "adaptive", "ugal"],
    "switch.trim.enabled": ["true"],
    "link_retry.enabled": ["true"],
    "topology.loss": [0.002],
}
FAULTS = [
    'kind = "link_down"; link = "host1"; pick = 1; start = "10us"; duration = "300us";',
    'kind = "flap"; link = "host3"; pick = 1; start = "5us"; duration = "40us";',
    'kind = "link_down"; link = "*"; pick = 1; start = "5us"; duration = "2ms";',
    'kind = "marginal_link"; link = "host0";',
    'kind = "slow_link"; link = "host2";',
]
WORKLOADS = [
    'kind = "incast"; size = 200001;',
    'kind = "permutation"; size = "500kB";',
    'op = "all_reduce"; size = "1MB"; steps = 2;',
    'op = "all_to_all"; size = "400kB"; library = "nccl";',
    'kind = "poisson"; cdf = "hadoop"; duration = "30us";',
]


def random_mix(seed):
    """Returns the scenario and its settings. Each option is set in two mixes of five."""
    rng = random.Random(seed)
    topology = rng.choice(TOPOLOGIES)
    ports = int(topology.partition("planes = ")[2][:1] or 1)
    scenario = f"""seed = {seed}; preset = "{rng.choice(PRESETS)}";
        topology = {{ {topology} }}; server = {{ nic_ports = {ports}; }};
        nic = {{ failover = "50us"; }}; workload = {{ {rng.choice(WORKLOADS)} }};"""
    if rng.random() < 0.4:
        scenario += f"faults = ({{ {rng.choice(FAULTS)} }});"
    chosen = [key for key in OPTIONS if rng.random() < 0.4]
    return scenario, [f"{key}={rng.choice(OPTIONS[key])}" for key in chosen]


def run_mix(sim, seed, *flags):
    process = sim.call(*sim.arguments(*random_mix(seed)), "--json", *flags, status=(0, 2, 3))
    return json.loads(process.stdout) if process.returncode != 2 else None


@pytest.mark.parametrize("seed", range(2 * SEEDS))
def test_a_mix_has_one_digest(sim, seed):
    reports = [
        run_mix(sim, seed, *flags)
        for flags in (["--threads", 1], ["--verify"], ["--threads", 3, "--force-threads"])
    ]
    assert len({report and (report["digest"], report["status"]) for report in reports}) == 1


@pytest.mark.long
def test_few_mixes_are_refused(sim):
    reports = [run_mix(sim, seed, "--threads", 1) for seed in range(1000, 1200)]
    assert reports.count(None) < 0.05 * len(reports)
    assert {report["status"] for report in reports if report} == {"completed"}
