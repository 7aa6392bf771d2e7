"""Hybrid fidelity where flows meet: as fluid, in trains, and skipped at measured rates."""

import json
import random
from statistics import mean

import pytest
from harness import MIB, ROOT, SEEDS, star
from pytest import approx
from test_faults import fault
from test_hybrid import HYBRID, NIC, both, collective

SPINES = "topology = { leaves = 2; hosts_per_leaf = 4; spines = 2; };"
UPLINK = SPINES.replace("spines = 2", "spines = 1")
ACROSS = "hosts = [0, 4, 1, 5, 2, 6, 3, 7];"


def means(sim, scenario, seeds, *settings):
    """Of packets, and of hybrid fidelity."""
    for more in ([], [HYBRID]):
        arguments = sim.arguments(scenario, [*settings, *more])
        metrics = json.loads(sim.call(*arguments, "--json", "--seeds", seeds).stdout)["metrics"]
        yield {name: metric["mean"] for name, metric in metrics.items()}


def test_flows_that_fit_their_shared_link_are_fluid(sim):
    """Each send is one channel, which is good for 15.2 GB/s, so three fit one uplink."""
    job = (
        '{{ op = "sendrecv"; size = "256MiB"; library = "nccl"; channels = 1; hosts = [{}, {}]; }}'
    )
    jobs = ", ".join(job.format(host, host + 4) for host in range(3))
    result = sim.run(SPINES + f"workload = ({jobs});", HYBRID, "topology.spines=1")
    assert result.json["hybrid"]["fluid"] > 0.99 and result.network["ecn_marks"] == 0
    assert result.time == approx(256 * MIB / 15.2e9, rel=0.01)


@pytest.mark.parametrize("delay", ["1us", "40us"])
def test_a_long_send_keeps_the_pace_of_its_slots(sim, delay):
    exact, own = both(sim, star(2) + collective("sendrecv", "64MiB"), f"topology.delay={delay}")
    assert own.time == approx(exact.time, rel=0.02)


def test_bursts_of_fluid_that_meet_draw_the_marks_of_packets(sim):
    scenario = star(3) + 'workload = { op = "gather"; size = "3MiB"; library = "plain"; };'
    assert 0.1 < sim.run(scenario, HYBRID).json["hybrid"]["fluid"] < 0.9
    exact, own = means(sim, scenario, 60)
    assert own["step_time_s"] == approx(exact["step_time_s"], rel=0.01)
    assert exact["ecn_marks"] > 10 and own["ecn_marks"] == approx(exact["ecn_marks"], rel=0.1)


def test_the_series_of_fluid_are_even_and_add_up(sim):
    scenario = SPINES + collective("all_gather", "128MiB", ACROSS)
    result = sim.run(scenario, HYBRID, "record.ports=host0", "record.interval=50us")
    rates = result.table("series/ports").tx_rate_bps
    assert result.json["hybrid"]["fluid"] > 0.3 and rates.min() >= 0 and rates.max() < 401e9
    assert rates.sum() * 50e-6 / 8 == approx(result.ports().tx_bytes["host0->leaf0"], rel=0.01)
    assert result.table("series/fabric").goodput_bps.max() < 8 * 440e9
    late = sim.run(
        scenario, HYBRID, "record.ports=host0", "record.interval=50us", "record.start=1ms"
    )
    assert late.table("series/ports").tx_rate_bps.sum() == approx(rates[20:].sum(), rel=0.01)


def test_the_series_of_a_skip_are_even_within_a_slice(sim):
    scenario = star(4) + collective("all_gather", "1GiB")
    settings = "record.ports=host0", "record.flows=host0->host1", "record.interval=5us"
    result = sim.run(scenario, HYBRID, *settings)
    assert result.json["hybrid"]["skipped"] > 0.9
    for name in ("series/ports", "series/flows"):
        rates = result.table(name).groupby("time_ps").tx_rate_bps.sum()
        assert len(rates) == approx(result.time / 5e-6, rel=0.02) and rates.min() >= 0
        assert rates.quantile(0.1) == approx(rates.quantile(0.9), rel=0.05)


def pairs(size, uplink):
    """Two sends each way over one uplink."""
    job = f'workload = {{ op = "sendrecv"; size = "{size}"; hosts = [0, 4, 1, 5]; }};'
    return UPLINK.replace("spines = 1;", f'spines = 1; uplink_rate = "{uplink}";') + job


@pytest.mark.parametrize("uplink", ["780Gbps", "700Gbps", "400Gbps"])
def test_a_link_pauses_as_often_as_by_packets_however_slight_its_overload(sim, uplink):
    exact, own = both(sim, pairs("512MiB", uplink), "nic.cc=none")
    assert exact.network["pfc_pauses"] > 100
    assert own.network["pfc_pauses"] == approx(exact.network["pfc_pauses"], rel=0.3)


def test_a_queue_that_hovers_at_dctcps_step_draws_the_marks_of_packets(sim):
    exact, own = both(sim, pairs("256MiB", "300Gbps"), "nic.cc=dctcp", "topology.uplink_delay=10us")
    assert own.network["ecn_marks"] == approx(exact.network["ecn_marks"], rel=0.3)


@pytest.mark.long
def test_the_rate_of_fluid_rises_when_its_byte_counter_says(sim):
    """By packets it takes 24.3 +- 0.2 ms, over 300 seeds."""
    own = next(means(sim, pairs("512MiB", "400Gbps"), 300, HYBRID))
    assert own["step_time_s"] == approx(0.0243, rel=0.02)


@pytest.mark.long
def test_a_port_that_spaces_cnps_locks_on_to_no_flow(sim):
    scenario = UPLINK + collective("all_gather", "64MiB", "steps = 4;" + ACROSS)
    steep = "switch.ecn.kmin=50kB", "switch.ecn.kmax=200kB", "switch.ecn.pmax=1"
    exact, own = means(sim, scenario, 20, *steep)
    assert own["step_time_s"] == approx(exact["step_time_s"], rel=0.05)


@pytest.mark.long
def test_mirror_images_swing_apart_under_timely_as_packets_do(sim):
    scenario = UPLINK + collective("all_to_all", "512MiB", "hosts = [0, 1, 4, 5];")
    exact, own = means(sim, scenario, 4, "nic.cc=timely")
    assert own["ecn_marks"] == approx(exact["ecn_marks"], rel=0.12)


@pytest.mark.long
def test_a_port_that_spaces_cnps_favours_no_flow_for_its_bursts(sim):
    exact, own = means(sim, star(6) + collective("gather", "3GiB"), 2)
    assert own["step_time_s"] == approx(exact["step_time_s"], rel=0.08)


@pytest.mark.long
def test_a_flow_that_was_cut_deeply_recovers_as_it_leaves_the_fluid(sim):
    """By packets the two steps are 429 +- 9 ms and 11.05 +- 0.37 ms, over five nudged runs."""
    result = sim.run((ROOT / "bench" / "jobs" / "two-tenants.cfg").read_text(), HYBRID)
    assert [job["step_time_s"] for job in result.json["jobs"]] == approx([0.429, 0.01105], rel=0.1)


@pytest.mark.long
def test_a_slow_flow_is_cut_nearly_as_deeply_as_by_packets(sim):
    """By packets the second job's step is 75 +- 5 ms, over 30 nudged runs. Four fifths are cuts."""
    job = """placement = "random"; kind = "llm"; heads = 16; vocab = 4096; layers = 4; hidden = 704;
        ffn = 2816; sequence = 1408; algorithm = "ring";"""
    scenario = f"""seed = 469; topology = {{ leaves = 4; hosts_per_leaf = 16; spines = 4; }};
        server = {{ gpu = "h100"; layer_floor = "0s"; }};
        switch = {{ ecn = {{ kmin = "150kB"; kmax = "300kB"; pmax = 0.05; }}; }};
        workload = ({{ {job} steps = 2; zero = 1; dp_overlap = true; tp = 2; pp = 2; dp = 8;
                       global_batch = 16; }}, {{ {job} zero = 3; dp = 32; global_batch = 64; }});"""
    runs = (sim.run(scenario, HYBRID, f"topology.delay={1000 + ns}ns") for ns in range(10))
    assert mean(run.json["jobs"][1]["step_time_s"] for run in runs) == approx(0.075, rel=0.2)


@pytest.mark.long
def test_hpcc_does_not_take_trains_for_queues(sim):
    exact, own = both(sim, SPINES + collective("all_gather", "256MiB", ACROSS), "nic.cc=hpcc")
    assert own.time == approx(exact.time, rel=0.05)


@pytest.mark.parametrize("cc", ["swift", "none"])
def test_a_settled_incast_is_skipped_at_the_rate_of_its_link(sim, cc):
    scenario = star(6) + f'nic = {{ cc = "{cc}"; }};'
    marks = [
        sim.run(scenario + collective("gather", size)).network["ecn_marks"]
        for size in ("768MiB", "1536MiB")
    ]
    long = sim.run(scenario + collective("gather", "48GiB"), HYBRID)
    assert long.json["hybrid"]["skipped"] > 0.8
    assert long.time == approx(40 * 2**30 / NIC, rel=0.005)
    assert long.network["ecn_marks"] == approx(marks[0] + 63 * (marks[1] - marks[0]), rel=0.15)


@pytest.mark.long
def test_a_settled_ring_is_skipped_as_a_whole(sim):
    exact, own = both(sim, SPINES + collective("all_gather", "1GiB", ACROSS), "nic.cc=swift")
    assert own.json["hybrid"]["skipped"] > 0.4 and own.time == approx(exact.time, rel=0.02)
    assert own.network["ecn_marks"] == approx(exact.network["ecn_marks"], rel=0.2)


def test_a_queue_that_grows_slowly_is_not_taken_as_settled(sim):
    scenario = UPLINK + 'workload = { op = "sendrecv"; size = "512MiB"; hosts = [0, 4, 1, 5]; };'
    result = sim.run(scenario, HYBRID, "topology.uplink_rate=780G", "nic.cc=none")
    assert result.time == approx(1024 * MIB / (NIC * 780 / 400), rel=0.005)


def test_a_skip_keeps_its_queue_and_counts_its_marks_if_stopped(sim):
    scenario = star(6) + collective("gather", "6GiB") + 'stop_time = "25ms";'
    exact, own = (
        sim.run(scenario, "nic.cc=none", "record.ports=leaf0->host0", *more)
        for more in ([], [HYBRID])
    )
    assert own.json["hybrid"]["skipped"] > 0.4
    assert own.network["ecn_marks"] == approx(exact.network["ecn_marks"], rel=0.02)
    queues = [run.table("series/ports").queue_bytes.mean() for run in (exact, own)]
    assert queues[1] == approx(queues[0], rel=0.05)


def test_rates_that_recover_slowly_are_never_taken_as_settled(sim):
    result = sim.run(SPINES + collective("all_gather", "2GiB", ACROSS), HYBRID)
    assert result.network["cnps"] > 0 and result.json["hybrid"]["skipped"] < 0.05


def test_a_new_flow_and_a_fault_end_a_measured_skip(sim):
    job = '{{ op = "gather"; size = "{}"; library = "nccl"; hosts = [{}]; start = "{}"; }}'
    first, second = job.format("12GiB", "5, 1, 2", "0s"), job.format("4GiB", "4, 3", "80ms")
    scenario = UPLINK + f'workload = ({first}, {second}); nic = {{ cc = "swift"; }};'
    result = sim.run(scenario, HYBRID)
    assert result.json["hybrid"]["skipped"] > 0.7
    assert result.time == approx(10 * 2**30 / NIC, rel=0.01)
    slow = fault("slow_link", link="leaf0->spine0", start="30ms", duration="40ms", rate="100G")
    assert sim.run(scenario + slow, HYBRID).time - result.time == approx(30e-3, rel=0.1)


def random_long_scenario(seed):
    rng = random.Random(seed)
    pick = rng.choice
    ops = "all_reduce", "all_to_all", "all_gather", "gather", "broadcast", "sendrecv"
    jobs = [
        f"""{{ op = "{pick(ops)}"; size = {pick([20_000_003, 90_000_000, 400_000_001])}; ranks = 4;
              library = "{pick(["nccl", "nccl", "plain"])}"; steps = {pick([1, 2])};
              placement = "random"; start = "{rng.randrange(2000)}us"; }}"""
        for _ in range(2)
    ]
    when = {"start": f"{rng.randrange(9000)}us", "duration": f"{rng.randint(1, 900)}us"}
    trouble = [
        "",
        fault("link_down", link=pick(["host1", "leaf0->spine0"]), detection="20us", **when),
        fault("slow_link", link=pick(["host2", "leaf1->spine1"]), rate="30G", **when),
    ]
    return f"""seed = {seed}; workload = ({", ".join(jobs)}); {trouble[seed % 3]}
        topology = {{ leaves = 3; hosts_per_leaf = 3; spines = 2; uplink_rate = "200G"; }};
        nic = {{ cc = "{pick(["dcqcn", "dcqcn", "swift", "none"])}"; qps = {pick([1, 1, 2])};
                adaptive_timeout = "200us"; }};"""


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_long_random_jobs_deliver_every_byte_once(sim, seed):
    scenario = random_long_scenario(seed)
    result = sim.run(scenario, HYBRID, flags=["--verify"])
    assert result.status == "completed" and sum(result.json["hybrid"].values()) == approx(1)
    ports = result.ports()
    assert ports.delivered_bytes.sum() == approx(result.flows["bytes"], rel=1e-3)
