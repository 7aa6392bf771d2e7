"""Hybrid fidelity where it has no trains, and samples real packets. Each case is held against the
same run by packets, or against the rate of its links."""

import random

import pytest
from harness import MIB, ROOT, SEEDS, build_plugin, star
from pytest import approx
from test_faults import fault
from test_hybrid import HYBRID, both, collective
from test_mixes import OPTIONS, PRESETS, TOPOLOGIES

CLOS = "topology = { leaves = 2; hosts_per_leaf = 4; spines = 4; };"
ACROSS = "hosts = [0, 4, 1, 5];"  # each hop of this ring goes by a spine
RING = collective("all_reduce", "128MiB", ACROSS)
PLANES = """preset = "mrc"; server = { nic_ports = 4; };
    topology = { kind = "clos"; planes = 4; leaves = 8; hosts_per_leaf = 4; rate = "100G"; };"""
DRAGONFLY = """preset = "pfc-only"; routing = { kind = "ugal"; };
    topology = { kind = "dragonfly"; hosts_per_switch = 2; switches_per_group = 2;
                 global_ports = 2; };"""
RCCC = 'preset = "ultra-ethernet"; nic = { cc = "rccc"; };'
FABRICS = {
    "rccc": CLOS + RCCC,
    "rccc and nscc": CLOS + RCCC.replace('"rccc";', '"rccc"; rccc = { nscc = true; };'),
    "mrc": PLANES,
    "ugal": DRAGONFLY,
    "flowlets": CLOS + 'routing = { kind = "flowlet"; }; nic = { cc = "swift"; };',
}
APART = {"ugal": "hosts = [0, 4, 8, 12];"}


@pytest.mark.parametrize("name", FABRICS)
def test_a_long_ring_is_mostly_skipped_and_takes_as_long_as_by_packets(sim, name):
    ring = collective("all_reduce", "256MiB", APART.get(name, ACROSS))
    exact, own = both(sim, FABRICS[name] + ring)
    assert own.json["hybrid"]["skipped"] > 0.7 and own.json["hybrid"]["trains"] == 0
    assert own.time == approx(exact.time, rel=0.01) and own.stderr == exact.stderr
    assert own.flows["count"] == exact.flows["count"]
    assert own.flows["fct_s"]["p50"] == approx(exact.flows["fct_s"]["p50"], rel=0.1)
    nics = [port for port in exact.ports().index if port.startswith("host")]
    assert list(own.ports().tx_bytes[nics].groupby(level=0).sum()) == approx(
        list(exact.ports().tx_bytes[nics].groupby(level=0).sum()), rel=0.03
    )


def test_one_queue_pair_is_skipped_at_the_rate_of_all_its_planes(sim):
    result = sim.run(PLANES + collective("all_gather", "8GiB", ACROSS), HYBRID)
    frames = 6 * 2**30 / 4096
    # Each frame has 98 bytes of headers and a gap of 20, and every fourth draws an ACK.
    assert result.time == approx(frames * (4096 + 98 + (122 / 4)) / 50e9, rel=0.01)
    assert result.json["hybrid"]["skipped"] > 0.99


@pytest.mark.parametrize("name", ["rccc", "mrc", "ugal"])
def test_a_round_that_recurs_is_reused_with_its_counters(sim, name):
    """Under RCCC this one is a tenth faster if credit piles up while rounds are replayed."""
    op = "all_gather" if name == "mrc" else "all_to_all"
    job = collective(op, "8MiB", "ranks = 8; steps = 60;")
    exact, own = both(sim, FABRICS[name] + job)
    assert own.json["hybrid"]["reused"] > 0.5 and own.time == approx(exact.time, rel=0.02)
    assert own.ports().tx_bytes.sum() == approx(exact.ports().tx_bytes.sum(), rel=0.02)
    never = sim.run(FABRICS[name] + job, HYBRID, "workload.reuse_above=never")
    assert never.json["hybrid"]["reused"] == 0


def test_a_plugin_with_a_header_and_feedback_is_sampled(sim):
    plugin = build_plugin(ROOT / "examples" / "plugin" / "conga.c", sim.folder)
    fabric = CLOS + f'plugins = ["{plugin}"]; routing = {{ kind = "conga"; }};'
    exact, own = both(sim, fabric + collective("all_reduce", "256MiB", "hosts = [0, 4];"))
    assert own.json["hybrid"]["skipped"] > 0.5 and own.time == approx(exact.time, rel=0.01)


@pytest.mark.parametrize("library", ["plain", "nccl"])
def test_a_balancer_takes_no_skip_or_reused_round_for_a_gap(sim, library):
    """These flowlets find paths that do not collide. A gap would have them draw again."""
    scenario = (
        CLOS
        + """routing = { kind = "flowlet"; }; nic = { cc = "dctcp"; };
        workload = { size = "8MiB"; steps = 40; placement = "spread"; reuse_above = 0; };"""
    )
    exact, own = both(sim, scenario, f"workload.library={library}")
    assert own.time == approx(exact.time, rel=0.01) and own.json["hybrid"]["reused"] == 0
    assert library == "nccl" or own.json["hybrid"]["skipped"] > 0.3


@pytest.mark.parametrize("control", ["nscc", "rccc", "timely"])
def test_shares_that_congestion_controls_set_are_not_skipped(sim, control):
    scenario = (
        star(3)
        + """preset = "ultra-ethernet"; workload = (
        { name = "a"; hosts = [0, 2]; op = "broadcast"; size = "256MiB"; },
        { name = "b"; hosts = [1, 2]; op = "broadcast"; size = "128MiB"; });"""
    )
    exact, own = both(sim, scenario, f"nic.cc={control}")
    times = [sorted(job["time_s"] for job in result.json["jobs"]) for result in (exact, own)]
    assert times[1][0] == times[0][0] and times[1][1] == approx(times[0][1], rel=0.01)


def test_a_balancer_sees_the_true_queues_after_a_skip(sim):
    """The late job's detours depend on how much of each leaving packet is left."""
    scenario = (
        DRAGONFLY.replace("global_ports = 2", "global_ports = 1")
        + """workload = (
        { name = "late"; hosts = [7, 6, 0, 1]; op = "broadcast"; size = "128MiB"; slice = "1MiB";
          slots = 2; start = "1200us"; },
        { name = "early"; hosts = [4, 5, 2]; op = "broadcast"; size = "256MiB"; slice = "1MiB"; },
        { name = "ring"; hosts = [3, 4]; size = "256MiB"; slice = "1MiB"; start = "1ms"; });"""
    )
    exact, own = both(sim, scenario)
    assert own.json["hybrid"]["skipped"] > 0.01 and own.time == approx(exact.time, rel=0.02)


def test_a_queue_that_creeps_up_to_dcqcns_threshold_is_not_skipped(sim):
    """The middle of the chain is sent data at line rate, and the ACKs of what it passes on."""
    scenario = star(3) + 'preset = "ultra-ethernet"; nic = { cc = "dcqcn"; };'
    scenario += 'workload = { op = "broadcast"; size = "160MB"; slice = "128KiB"; };'
    exact, own = both(sim, scenario)
    assert exact.network["ecn_marks"] > 0 and own.time == approx(exact.time, rel=0.01)


def test_the_counters_of_equipment_have_what_was_skipped_and_reused(sim):
    job = collective("all_reduce", "64MiB", ACROSS + "steps = 30;")
    result = sim.run(CLOS + 'preset = "ultra-ethernet";' + job, HYBRID, "workload.reuse_above=0")
    counters = result.table("series/counters")
    late = counters.value[counters.name == b"out_of_sequence"].sum()
    assert result.json["hybrid"]["packets"] < 0.3
    assert late == approx(result.network["out_of_order_packets"], rel=0.01) and late > 0


def test_links_that_seldom_replay_frames_are_skipped(sim):
    scenario = CLOS + RCCC + collective("all_reduce", "512MiB", "hosts = [0, 4];")
    scenario += "link_retry = { enabled = true; };"
    exact, own = both(sim, scenario, "topology.loss=0.0001")
    assert exact.ports().link_replays.sum() > 50
    assert own.json["hybrid"]["skipped"] > 0.3 and own.time == approx(exact.time, rel=0.02)
    assert own.ports().link_replays.sum() == approx(exact.ports().link_replays.sum(), rel=0.5)


def test_what_may_lose_packets_is_neither_skipped_nor_reused(sim):
    job = collective("all_reduce", "32MiB", ACROSS + "steps = 12;")
    exact, own = both(sim, CLOS + RCCC + job, "topology.loss=1e-6", "workload.reuse_above=0")
    assert own.json["hybrid"]["packets"] == 1 and own.time == exact.time


def test_a_ring_that_never_settles_is_exact_and_the_summary_says_so(sim):
    scenario = CLOS.replace("spines = 4", "spines = 1") + RCCC
    scenario += collective("all_gather", "32MiB", "hosts = [0, 4, 1, 5, 2, 6, 3, 7];")
    exact, own = both(sim, scenario)
    assert own.time == exact.time and own.table("flows").equals(exact.table("flows"))
    text = sim.call(*sim.arguments(scenario, [HYBRID])).stdout
    assert "in place of trains, because its NICs' transport" in text and "no slower" in text
    assert "no slower" not in sim.call(*sim.arguments(CLOS + RCCC + RING, [HYBRID])).stdout


@pytest.mark.parametrize(
    "strike",
    [
        fault("slow_link", link="host4", rate="25G", start="2ms", duration="2ms"),
        fault("link_down", link="leaf0->spine0", pick=1, start="2ms"),
        fault("link_down", link="host1", port=2, start="2ms"),
    ],
    ids=["slow link", "uplink", "port"],
)
def test_a_fault_ends_a_skip(sim, strike):
    scenario = PLANES + collective("all_reduce", "256MiB", ACROSS) + strike
    exact, own = both(sim, scenario, "nic.failover=500us")
    assert own.json["hybrid"]["skipped"] > 0.1 and own.time == approx(exact.time, rel=0.03)


def test_jobs_that_come_and_go_end_each_others_skips(sim):
    scenario = (
        star(2)
        + """preset = "ultra-ethernet"; server = { gpus = 2; nics = 1; }; workload = (
        { name = "long"; op = "sendrecv"; size = "512MiB"; library = "nccl"; gpus = [0, 2]; },
        { name = "short"; op = "sendrecv"; size = "128MiB"; library = "nccl"; gpus = [1, 3];
          start = "2ms"; });"""
    )
    exact, own = both(sim, scenario)
    times = [[job["time_s"] for job in result.json["jobs"]] for result in (exact, own)]
    assert times[0][1] > 1.5 * 128 * MIB / 50e9
    assert own.json["hybrid"]["skipped"] > 0.5 and times[1] == approx(times[0], rel=0.02)


def test_a_run_that_stops_in_a_skip_has_its_messages_and_its_series(sim):
    settings = "stop_time=2ms", "record.ports=host0", "record.interval=200us"
    exact = sim.run(CLOS + RCCC + RING, *settings)
    own = sim.run(CLOS + RCCC + RING, *settings, HYBRID, flags=("--verify",))
    assert own.status == "stopped" and own.json["hybrid"]["skipped"] > 0.5
    left = [(result.table("flows").completed == 0).sum() for result in (exact, own)]
    assert left[0] > 0 and left[1] == approx(left[0], rel=0.2)
    rates = [result.table("series/ports").tx_rate_bps[2:] for result in (exact, own)]
    assert rates[1].mean() == approx(rates[0].mean(), rel=0.05) and rates[1].min() > 200e9


def random_long_mix(seed):
    """As test_mixes.py's, but with transfers long enough to skip, and rounds enough to reuse."""
    rng = random.Random(seed)
    topology = rng.choice(TOPOLOGIES)
    ports = int(topology.partition("planes = ")[2][:1] or 1)
    op = rng.choice(["all_reduce", "all_gather", "all_to_all", "sendrecv", "broadcast"])
    size, steps = rng.choice([("48MB", 1), ("16MB", 3), ("1MB", 30)])
    library = rng.choice(['library = "nccl";'] * 3 + ['slice = "128KiB";'])
    scenario = f"""seed = {seed}; preset = "{rng.choice(PRESETS[2:])}"; fidelity = "hybrid";
        topology = {{ {topology} }}; server = {{ nic_ports = {ports}; }};
        nic = {{ failover = "50us"; }};
        workload = {{ op = "{op}"; size = "{size}"; steps = {steps}; ranks = 4; {library}
                      placement = "random"; reuse_above = 0; }};"""
    if rng.random() < 0.4:
        kind = rng.choice(["link_down", "marginal_link", "slow_link"])
        scenario += fault(kind, link="*", pick=2, start="600us", duration="200us")
    keys = [key for key in OPTIONS if key not in ("fidelity", "topology.loss")]
    return scenario, [f"{key}={rng.choice(OPTIONS[key])}" for key in keys if rng.random() < 0.25]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_long_mix_has_one_digest_however_it_is_run(sim, seed):
    scenario, settings = random_long_mix(seed)
    process = sim.call(*sim.arguments(scenario, settings), "--json", status=(0, 2))
    if process.returncode == 2:
        assert "expected" in process.stderr
        return
    for flags in (["--verify"], ["--threads", 3, "--force-threads"]):
        assert sim.run(scenario, *settings, flags=flags).digest in process.stdout
