"""Max-min fair sharing, and how near it comes to packets."""

import random

import pytest
from harness import HEADER, MIB, MTU, flows, incast, servers, star
from pytest import approx

NIC = 50e9 * MTU / (MTU + HEADER)
FLOW = "fidelity=flow"
MODEL = """workload = { kind = "llm"; layers = 4; hidden = 2048; heads = 16; sequence = 1024;
    vocab = 2048; global_batch = 8; }; server = { layer_floor = "0s"; };"""


def fair_times(entries):
    """By progressive filling, on a star. Each entry is (src, dst, bytes)."""
    left, times, now = {i: entry[2] for i, entry in enumerate(entries)}, {}, 0
    while left:
        rates = {}
        while len(rates) < len(left):
            links = [
                [i for i in left if entries[i][end] == host] for end in (0, 1) for host in range(6)
            ]
            share, rising = min(
                ((NIC - sum(rates.get(i, 0) for i in link)) / len(rising), rising)
                for link in links
                if (rising := [i for i in link if i not in rates])
            )
            rates |= dict.fromkeys(rising, share)
        step = min(left[i] / rates[i] for i in left)
        now += step
        left = {i: size - step * rates[i] for i, size in left.items()}
        times |= {i: now for i, size in left.items() if size < 1}
        left = {i: size for i, size in left.items() if size >= 1}
    return [times[i] for i in range(len(entries))]


@pytest.mark.parametrize("seed", range(3))
def test_rates_are_max_min_fair(sim, seed):
    rng = random.Random(seed)
    entries = [(*rng.sample(range(6), 2), (50 + 7 * i) * MIB) for i in range(25)]
    rows = sim.run(star(6) + flows(*entries), FLOW).table("flows").sort_values("size_bytes")
    round_trip = sim.run(star(6) + flows((0, 1, MTU))).time
    assert list(rows.fct_ps / 1e12) == approx(
        [t + round_trip for t in fair_times(entries)], rel=0.001
    )


@pytest.mark.parametrize("size", [1, 5000, 4 * MIB])
def test_a_lone_flow_takes_what_its_packets_do(sim, size):
    scenario = flows((0, 100, size))
    assert sim.run(scenario, FLOW).time == approx(sim.run(scenario).time, rel=0.001)


def test_flows_take_their_packets_routes(sim):
    scenario = 'workload = { kind = "permutation"; size = "64KiB"; };'
    packets, fluid = sim.run(scenario).ports(), sim.run(scenario, FLOW).ports()
    assert list(packets.tx_bytes > 64_000) == list(fluid.tx_bytes > 0)


@pytest.mark.parametrize(
    "job",
    [
        'op = "all_reduce"; size = "64MiB"; algorithm = "ring";',
        'op = "all_reduce"; size = "8MiB";',
        'op = "all_gather"; size = "64MiB";',
        'op = "all_to_all"; size = "8MiB";',
        'op = "all_gather"; size = "64MiB"; ranks = 23;',
        'op = "sendrecv"; size = "16MiB";',
        'op = "all_reduce"; size = "16MiB"; library = "plain"; gpus_per_host = 1;',
    ],
)
def test_an_uncongested_collective_is_within_five_percent(sim, job):
    scenario = servers(3) + f"workload = {{ {job} }};"
    assert sim.run(scenario, FLOW).time == approx(sim.run(scenario).time, rel=0.05)


@pytest.mark.parametrize("op", ["all_reduce", "all_gather", "broadcast"])
def test_a_collective_that_is_all_latency_is_as_near_as_the_manual_says(sim, op):
    scenario = servers(3) + f'workload = {{ op = "{op}"; size = "64KiB"; }};'
    assert sim.run(scenario, FLOW).time == approx(sim.run(scenario).time, rel=0.25)


@pytest.mark.parametrize("plan", ["tp=8 pp=2", "tp=8 zero=3 tp_overlap=full", "tp=2 pp=2 cp=2"])
def test_an_uncongested_step_is_within_five_percent(sim, plan):
    settings = [f"workload.{setting}" for setting in plan.split()]
    packets, fluid = (sim.run(servers(2) + MODEL, *settings, *more) for more in ([], [FLOW]))
    assert fluid.time == approx(packets.time, rel=0.05)


@pytest.mark.parametrize("overlap", ["none", "backward", "full"])
def test_folded_exchanges_take_the_time_that_their_tasks_would(sim, overlap):
    settings = ["workload.tp=8", f"workload.tp_overlap={overlap}"]
    tasks, folded = (sim.run(servers(1) + MODEL, *settings, *more) for more in ([], [FLOW]))
    assert len(folded.table("operations")) < len(tasks.table("operations")) / 10
    for key in ("step_time_s", "exposed_comm_s"):
        assert folded.job[key] == approx(tasks.job[key], rel=1e-6)
    assert folded.job["critical_path"]["tensor"] == approx(
        tasks.job["critical_path"]["tensor"], abs=1e-7
    )


def test_it_says_so_and_warns_of_what_it_cannot_honour(sim):
    lost = ["nic.cc=swift", "switch.buffer=5MB", "topology.loss=0.1", "record.ports=leaf0"]
    result = sim.run(incast(2, MIB), FLOW, "nic.mtu=1024", *lost)
    assert result.json["fidelity"] == "flow" and "nic.mtu" not in result.stderr
    for setting in lost:
        assert f"{setting.split('=')[0]}: has no effect at fidelity flow" in result.stderr
    assert "completed at flow fidelity" in sim.call("run", "case.cfg", "--set", FLOW).stdout


def test_a_stopped_run_does_not_count_what_is_under_way(sim):
    result = sim.run(incast(2, "1GiB"), FLOW, "stop_time=1ms")
    assert (result.status, result.flows["count"], result.flows["completed"]) == ("stopped", 2, 0)


@pytest.mark.parametrize("op", ["sendrecv", "all_gather"])
def test_slots_limit_a_long_path_as_they_do_for_packets(sim, op):
    job = f'workload = {{ op = "{op}"; size = "256MiB"; gpus_per_host = 1; }};'
    scenario = servers(2, more='delay = "200us";') + job
    assert sim.run(scenario, FLOW).time == approx(sim.run(scenario).time, rel=0.05)


@pytest.mark.parametrize("routing", ["ecmp", "spray"])
def test_a_spine_that_is_out_all_along_leaves_its_load_to_the_other(sim, routing):
    scenario = "topology = { leaves = 2; hosts_per_leaf = 4; spines = 2; };"
    scenario += flows(*((host, host + 4, "50MB") for host in range(4)))
    scenario += (
        'faults = { kind = "switch_down"; node = "spine0"; detection = "0s"; reroute = "0s"; };'
    )
    result = sim.run(scenario, FLOW, f"routing.kind={routing}")
    assert result.time == approx(4 * 50e6 / NIC, rel=0.01)
    assert result.ports().tx_bytes["leaf0->spine0"] == 0
