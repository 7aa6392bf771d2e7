"""Faults, against what their timing and their physics imply."""

import math
import random
from statistics import NormalDist

import pytest
from harness import HEADER, MIB, MTU, ROOT, SEEDS, US, fixed_timeout, flows, servers, star
from test_determinism import outcome, random_job, random_timeouts

CLOS = "topology = { leaves = 2; hosts_per_leaf = 2; spines = 2; };"
STREAM = star(2) + flows((0, 1, "50MB"))
FRAME_S = (MTU + HEADER) * 8 / 400e9


def fault(kind, **keys):
    settings = " ".join(f'{key} = "{value}";' for key, value in keys.items())
    return f'faults = ({{ kind = "{kind}"; {settings} }});'


def timeout(exponent):
    return 4.096e-6 * 2**exponent


@pytest.mark.parametrize(
    ("exponent", "down", "waits"), [(14, "5ms", 1), (20, "5ms", 1), (14, "150ms", 3)]
)
def test_a_flap_costs_whole_ack_timeouts(sim, exponent, down, waits):
    path = ROOT / "examples" / "faults" / "flap.cfg"
    small = "workload.size=4MiB", "faults.nic.start=300us"
    healthy = sim.run(path, *small, "faults=()").time
    result = sim.run(path, *small, *fixed_timeout(exponent), f"faults.nic.duration={down}")
    assert result.time - healthy == pytest.approx(waits * timeout(exponent), abs=100e-6)


@pytest.mark.parametrize("scheme", ["go_back_n", "selective", "sdr_nack"])
@pytest.mark.parametrize(
    "cut", [fault("switch_down", node="spine*", start="9us"), fault("link_down", link="host3")]
)
def test_a_partition_fails_the_job_and_names_a_link(sim, cut, scheme):
    scenario = CLOS + 'workload = { size = "1MiB"; };' + cut
    result = sim.run(scenario, f"nic.reliability={scheme}", status=3)
    assert result.status == "failed" and "down: " in result.stderr
    assert "retry limit" in result.stderr or scheme == "sdr_nack"


def test_a_partition_fails_the_job_without_any_timeout(sim):
    result = sim.run(STREAM + fault("link_down", link="host1"), "nic.ack_timeout=0", status=3)
    assert result.status == "failed" and "down: leaf0->host1" in result.stderr


def used_uplink(sim, scenario):
    ports = sim.run(scenario).ports()
    return ports.loc[["leaf0->spine0", "leaf0->spine1"]].tx_data_packets.idxmax()


@pytest.mark.parametrize("routing", ["ecmp", "pinned", "flowlet"])
def test_packets_are_lost_until_the_nearest_switch_with_a_choice_knows(sim, routing):
    scenario = CLOS + flows((0, 2, "50MB")) + f'routing = {{ kind = "{routing}"; }};'
    up = used_uplink(sim, scenario)
    down = up.split("->")[1] + "->leaf1"
    timing = {"start": "100us", "detection": "50us", "reroute": "200us"}
    for link, seconds in ((up, 50e-6), (down, 250e-6)):
        result = sim.run(scenario + fault("link_down", link=link, **timing))
        assert result.ports().down_drops[link] == pytest.approx(seconds / FRAME_S, rel=0.02)


def test_routes_return_to_a_link_that_is_back(sim):
    scenario = CLOS + flows((0, 2, "50MB"))
    up = used_uplink(sim, scenario)
    outage = fault("link_down", link=up, duration="300us", detection="0s", reroute="100us")
    ports = sim.run(scenario + outage).ports()
    other = "leaf0->spine" + str(1 - int(up[-1]))
    assert ports.tx_data_packets[other] == pytest.approx(400e-6 / FRAME_S, rel=0.02)
    assert ports.link_downs[up] == 1 and ports.down_drops.sum() == 0


def test_a_torus_routes_the_long_way_round(sim):
    ring = 'topology = { kind = "torus"; dimensions = [5]; };' + flows((0, 1, MIB))
    result = sim.run(ring + fault("link_down", link="router0->router1"), *fixed_timeout(12))
    assert result.ports().tx_data_packets["router2->router1"] == 256


@pytest.mark.parametrize("kind", ["slow_link", "slow_receiver"])
def test_a_slow_part_sets_the_rate_while_it_lasts(sim, kind):
    place = {"link" if kind == "slow_link" else "node": "host1"}
    slow = fault(kind, rate="100G", start="100us", duration="400us", **place)
    share = 0.25 if kind == "slow_link" else 0.25 * (MTU + HEADER) / MTU
    # A receiver's buffer makes up for some of it afterwards, as it then drains at once.
    settings = ["nic.cc=none", *["nic.buffer=200kB"] * (kind == "slow_receiver")]
    lost = sim.run(STREAM + slow, *settings).time - sim.run(STREAM, "nic.cc=none").time
    assert lost == pytest.approx(400e-6 * (1 - share), rel=0.02)


@pytest.mark.parametrize("fidelity", ["packet", "flow"])
def test_a_slow_gpu_slows_the_tasks_that_start_meanwhile(sim, fidelity):
    job = (
        star(2)
        + """workload = { kind = "data_parallel"; gradients = "1kB"; forward = "1ms";
                                    backward = "2ms"; steps = 3; };"""
    )
    slow = fault("slow_gpu", node="host1", slowdown=2, start="2.99ms", duration="5.9ms")
    result = sim.run(job + slow, f"fidelity={fidelity}")
    steps = result.table("steps").query("rank == 1").worked_ps
    assert steps[:1].sum() == 3000 * US and steps[2:].sum() == 3000 * US
    assert result.time == pytest.approx(12e-3, rel=0.02)


def test_a_slow_gpu_slows_inference_and_folded_tensor_groups(sim):
    model = 'kind = "llm"; layers = 4; hidden = 1024; heads = 8; vocab = 512; tp = 8;'
    slow = fault("slow_gpu", node="host0", gpu=5, slowdown=3)
    for job in ("sequence = 2048; global_batch = 4;", 'mode = "inference"; requests = 1;'):
        scenario = servers(1) + f'fidelity = "flow"; workload = {{ {model} {job} }};'
        steps = sim.run(scenario + slow).table("steps").set_index("rank")
        assert list((steps.worked_ps / steps.work_ps).sort_index().round()) == [1] * 5 + [3, 1, 1]


@pytest.mark.parametrize(("fec", "parity", "dirt"), [("rs544", 30, 3.2), ("rs528", 14, 2.7)])
def test_a_power_budget_gives_the_loss_that_the_code_implies(sim, fec, parity, dirt):
    optic = fault("marginal_link", link="host1", dirt_db=dirt, fec=fec, length="200m")
    result = sim.run(STREAM + optic, "nic.reliability=selective")
    margin = -0.8 - 2 * 0.5 - dirt - 0.1 + 4.4
    ber = 0.75 * NormalDist().cdf(-3.414 * 10 ** (margin / 10))  # IEEE 802.3's Q at 2.4e-4
    symbol, n = 1 - (1 - ber) ** 10, 514 + parity
    right = [math.comb(n, i) * symbol**i * (1 - symbol) ** (n - i) for i in range(parity // 2 + 1)]
    codewords = (MTU + HEADER - 20) * 8 / 5140
    port = result.ports().loc["leaf0->host1"]
    expected = port.tx_data_packets * (1 - sum(right) ** (codewords + 1))
    assert result.table("faults").bit_error_rate[0] == pytest.approx(ber, rel=0.01)
    assert expected > 100 and abs(port.link_drops - expected) < 4 * math.sqrt(expected)
    corrected = port.tx_data_packets * codewords * sum(right[1:])
    assert port.fec_corrected == pytest.approx(corrected, rel=0.01)


def test_drift_is_an_override_on_the_nodes_that_it_picks(sim):
    job = CLOS + flows((0, 2, MIB))
    change = 'node = "%s"; switch = { latency = "9us"; };'
    drifted = sim.run(job + f'faults = ({{ kind = "drift"; pick = 1; {change % "leaf*"} }});')
    picked = drifted.table("faults").place.str.decode("utf-8").item()
    assert drifted.digest == sim.run(job + f"overrides = ({{ {change % picked} }});").digest
    assert drifted.digest != sim.run(job).digest


def test_drawn_faults_come_at_their_rate_whatever_the_traffic(sim):
    job = star(20) + 'workload = { kind = "data_parallel"; gradients = "1kB"; forward = "99ms"; };'
    drawn = fault("slow_receiver", node="host*", mtbf="4ms", duration="1ms")
    rows = sim.run(job + drawn).table("faults").query("start_ps < 1e11")
    assert len(rows) == pytest.approx(20 * 100 / 5, rel=0.15)
    lives = rows.start_ps - rows.groupby("node").end_ps.shift()
    assert lives.std() / lives.mean() == pytest.approx(1, abs=0.2)
    assert rows.equals(
        sim.run(job + drawn, "nic.cc=swift").table("faults").query("start_ps < 1e11")
    )


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (fault("link_down", link="leaf0->leaf1"), 'no link matches "leaf0->leaf1"'),
        (fault("link_down", link="host0", port=1), "with a port 1"),
        (fault("switch_down", node="host0"), 'no switch matches "host0"'),
        (fault("slow_gpu", node="host9"), 'no host matches "host9"'),
        (fault("slow_gpu", node="host0", gpu=1), "with a GPU 1"),
        (fault("slow_receiver", node="host*", pick=5), "it names 4 parts"),
        (fault("slow_link", link="host0", rate="800G"), "less than the link's 400 Gb/s"),
        (fault("flap", link="host0"), "expected a duration"),
        (fault("flap", link="host0", duration="2ms", period="1ms"), "more than the duration"),
        (fault("link_down", link="*", duration="1us", mtbf="1us"), "too many faults"),
        (fault("drift", node="leaf0"), "these settings are for"),
        (fault("link_down"), "link"),
    ],
)
def test_a_fault_that_cannot_happen_is_refused(sim, entry, message):
    refusal = sim.refuse(CLOS + flows((0, 2, MIB)) + entry)
    assert message in refusal and "case.cfg:2" in refusal


def test_a_fault_or_key_without_effect_draws_a_warning(sim):
    late = fault("link_down", link="host0", start="500ms", detection="1ms")
    result = sim.run(STREAM + late)
    assert "ended before it struck" in result.stderr and "detection" in result.stderr
    assert result.digest == sim.run(STREAM).digest
    assert "no job computes" in sim.run(STREAM + fault("slow_gpu", node="host0")).stderr


def random_faults(seed):
    rng = random.Random(seed)
    pick = rng.choice
    shape, switches = pick(
        [
            ('kind = "clos"; pods = 2; leaves = 2; hosts_per_leaf = 2; spines = 2;', "spine*"),
            ('kind = "fat_tree"; k = 4;', "core*"),
            ("leaves = 3; hosts_per_leaf = 2; spines = 2;", "*f*"),
            ('kind = "torus"; dimensions = [3, 3];', "router*"),
        ]
    )
    delays = f'detection = "{pick([0, 3, 20])}us"; reroute = "{pick([0, 10, 50])}us";'
    kinds = [
        f'kind = "link_down"; link = "*"; pick = 6; {delays}',
        f'kind = "switch_down"; node = "{switches}"; pick = 2; {delays}',
        f'kind = "flap"; link = "{switches}"; pick = 2; times = 2; {delays}',
        'kind = "slow_link"; link = "*"; pick = 5; rate = "33.3G";',
        'kind = "marginal_link"; link = "*"; pick = 5; dirt_db = 3.3;',
        'kind = "slow_receiver"; node = "host*"; pick = 3;',
        'kind = "slow_gpu"; node = "host*";',
    ]
    entries = [
        f'{{ {kind} mtbf = "{rng.randint(100, 900)}us"; duration = "{rng.randint(5, 60)}us"; }}'
        for kind in [kinds[seed % 3], *rng.sample(kinds, 3)]
    ]
    routing = ["ecmp", "te", "adaptive", "flowlet", "spray", "destination", "pinned"][seed % 7]
    return f"""seed = {seed}; preset = "{pick(["roce", "roce", "infiniband", "ultra-ethernet"])}";
        topology = {{ {shape} }}; switch = {{ pool = "400kB"; }};
        routing = {{ kind = "{routing}"; te = {{ period = "15us"; }}; }};
        nic = {{ {random_timeouts(seed, 5)} retry_count = {pick([1, 1000, 1000, 1000])};
                buffer = "30kB"; }};
        record = {{ delays = "{pick(["*", "host1"])}"; }}; stop_time = "20ms";
        workload = ({random_job(rng, 6)}, {{ size = 2000001; }});
        faults = ({", ".join(entries)});"""


@pytest.mark.parametrize("seed", range(SEEDS))
def test_under_random_faults_bytes_are_conserved_and_digests_agree(sim, seed):
    scenario = random_faults(seed)
    expected = outcome(sim, scenario, "--threads", 1, "-o", "saved.h5")
    assert expected["faults"] > 0 or expected["sim_time_s"] < 500e-6
    assert outcome(sim, scenario, "--verify") == expected
    assert outcome(sim, sim.folder / "saved.h5", "--threads", 3, "--force-threads") == expected


@pytest.mark.long
def test_one_marginal_link_in_thousands_costs_go_back_n_far_more(sim):
    path = ROOT / "examples" / "faults" / "marginal_link.cfg"
    healthy = sim.run(path, "faults=()")
    assert len(healthy.table("links")) > 2000
    assert (
        sim.run(path).time
        > 10 * sim.run(path, "nic.reliability=selective").time
        > 15 * healthy.time
    )


def test_a_link_that_turns_marginal_loses_the_same_frames_under_verify(sim):
    scenario = star(2) + flows((0, 1, "64MiB")) + 'nic = { reliability = "selective"; };'
    scenario += fault("marginal_link", link="host0", start="20us")
    result = sim.run(scenario)
    assert result.network["drops"] > 0
    assert sim.run(scenario, flags=("--verify",)).digest == result.digest
