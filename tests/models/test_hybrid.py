"""Hybrid fidelity, against closed forms and against packets."""

import json
import random
from statistics import mean

import pytest
from harness import HEADER, MIB, MTU, ROOT, SEEDS, build_plugin, incast, servers, star
from pytest import approx
from test_faults import fault, timeout

HYBRID = "fidelity=hybrid"
NIC = 50e9 * MTU / (MTU + HEADER)
CLOS = "topology = { leaves = 2; hosts_per_leaf = 4; spines = 1; };"


def collective(op, size, more=""):
    return f'workload = {{ op = "{op}"; size = "{size}"; library = "nccl"; {more} }};'


RING = star(4) + collective("all_reduce", "64MiB")
CROWDED = CLOS + collective("all_to_all", "32MiB", "steps = 2;")
# Each hop of this ring goes by the spine.
CROSSING = CLOS + collective("all_gather", "64MiB", "steps = 4; hosts = [0, 4, 1, 5, 2, 6, 3, 7];")


def both(sim, scenario, *settings):
    exact, own = sim.run(scenario, *settings), sim.run(scenario, *settings, HYBRID)
    assert own.json["fidelity"] == "hybrid"
    # Packets round each slice up to a whole byte.
    assert own.flows["bytes"] == approx(exact.flows["bytes"], rel=1e-4)
    return exact, own


def test_a_lone_ring_is_skipped_at_the_rate_of_its_links(sim):
    result = sim.run(star(4) + collective("all_gather", "64GiB"), HYBRID)
    assert result.time == approx(48 * 2**30 / NIC, rel=0.003)
    assert result.json["hybrid"]["skipped"] > 0.99
    assert sum(result.json["hybrid"].values()) == approx(1)
    assert result.ports().tx_bytes["leaf0->host1"] == approx(48 * 2**30 * 50e9 / NIC, rel=0.001)


@pytest.mark.parametrize("op", ["all_reduce", "reduce_scatter", "broadcast", "sendrecv"])
def test_a_collective_of_servers_takes_as_long_as_by_packets(sim, op):
    exact, own = both(sim, servers(2) + collective(op, "128MiB"))
    assert own.time == approx(exact.time, rel=0.03)


def test_a_long_ring_of_small_slices_waits_for_its_slots_as_packets_do(sim):
    scenario = servers(16, "dgx-a100") + collective("all_gather", "64MiB", 'slice = "32KiB";')
    exact, own = both(sim, scenario, "workload.algorithm=ring", "workload.protocol=simple")
    assert own.time == approx(exact.time, rel=0.04)


def test_slots_limit_a_ring_on_long_cables_as_they_do_packets(sim):
    exact, own = both(sim, RING, "topology.delay=200us")
    assert exact.time > 2 * sim.run(RING, HYBRID).time
    assert own.time == approx(exact.time, rel=0.05)


@pytest.mark.parametrize("qps", ["nic.qps=4", 'overrides=({node="host5"; nic={qps=4;};})'])
def test_a_slow_queue_pair_holds_up_its_ring_as_it_does_by_packets(sim, qps):
    exact, own = both(sim, CROSSING, "topology.spines=4", "workload.steps=1", "nic.cc=dctcp", qps)
    assert own.time == approx(exact.time, rel=0.05)


# One run under DCQCN is a draw, so that has the tests of means below.
@pytest.mark.parametrize("cc", ["swift", "hpcc", "dctcp", "none"])
def test_contention_costs_what_it_does_by_packets(sim, cc):
    exact, own = both(sim, CROWDED, f"nic.cc={cc}")
    assert own.json["hybrid"]["trains"] > 0.9
    assert own.time == approx(exact.time, rel=0.05)
    if cc != "hpcc":  # whose queues barely reach kmin
        assert own.network["ecn_marks"] == approx(exact.network["ecn_marks"], rel=0.3)
    assert own.network["pfc_pauses"] == approx(exact.network["pfc_pauses"], rel=0.5, abs=10)


@pytest.mark.long
def test_dcqcn_is_as_unfair_to_trains_as_to_packets(sim):
    exact, own = (
        mean(sim.run(CROSSING, *more, f"seed={seed}").time for seed in range(12))
        for more in ([], [HYBRID])
    )
    fair = 4 * 4 * 56 * MIB / NIC
    assert exact > 1.3 * fair and own == approx(exact, rel=0.08)


@pytest.mark.long
def test_it_sees_an_ecn_setting_and_rates_that_carry_over(sim):
    steep = "switch.ecn.kmin=50kB", "switch.ecn.kmax=200kB", "switch.ecn.pmax=1"
    late = "switch.ecn.kmin=8MB", "switch.ecn.kmax=16MB"

    def time(seeds, *settings):
        process = sim.call(*sim.arguments(CROSSING, settings), "--json", "--seeds", seeds)
        return json.loads(process.stdout)["metrics"]["step_time_s"]["mean"]

    def effect(*more):
        return time(32, *more, *steep) / time(8, *more, *late)

    exact = effect()
    assert exact > 1.2 and effect(HYBRID) - 1 == approx(exact - 1, rel=1 / 3)


@pytest.mark.long
def test_a_short_queue_draws_as_many_cnps_as_by_packets(sim):
    scenario = CROSSING + 'switch = { ecn = { kmin = "50kB"; kmax = "200kB"; pmax = 1; }; };'
    small = "topology.hosts_per_leaf=2", "workload.hosts=0,2,1,3", "workload.channels=2"
    small += ("workload.steps=10",)
    exact, own = (
        mean(sim.run(scenario, *small, *more, f"seed={seed}").network["cnps"] for seed in range(6))
        for more in ([], [HYBRID])
    )
    assert own == approx(exact, rel=0.15)


def test_the_critical_path_and_the_diagnosis_name_what_packets_do(sim):
    exact, own = both(sim, CROWDED + fault("slow_link", link="host2", rate="50G"))
    assert own.time == approx(exact.time, rel=0.03)
    path = own.job["critical_path"]
    assert path["communication"]["total_s"] == approx(own.job["step_time_s"])
    assert "1. slow link: host2" in sim.call("diagnose", own.path).stdout.replace("leaf0->", "")


def test_sprayed_trains_fill_the_spines_alike(sim):
    scenario = "topology = { leaves = 2; hosts_per_leaf = 4; spines = 4; };"
    exact, own = both(sim, scenario + collective("all_to_all", "32MiB"), "routing.kind=spray")
    assert own.time == approx(exact.time, rel=0.05)
    sent = own.ports().tx_bytes[[f"leaf0->spine{spine}" for spine in range(4)]]
    assert sent.max() < 1.2 * sent.min()


def test_jobs_slow_each_other(sim):
    job = '{{ op = "all_gather"; size = "64MiB"; library = "nccl"; hosts = [{}, {}]; }}'
    jobs = ", ".join(job.format(host, host + 4) for host in range(4))
    exact, own = both(sim, CLOS + f"workload = ({jobs}); compare_alone = true;", "nic.cc=none")
    slowdowns = [[job["sharing_slowdown"] for job in run.json["jobs"]] for run in (exact, own)]
    assert mean(slowdowns[0]) > 1.5 and mean(slowdowns[1]) == approx(mean(slowdowns[0]), rel=0.05)


def test_a_plug_in_paces_its_trains(sim):
    library = build_plugin(ROOT / "tests" / "cli" / "witness.c", sim.folder)
    scenario = star(2) + collective("sendrecv", "32MiB", "channels = 1;")
    exact, own = both(sim, scenario + f'plugins = ["{library}"];', "nic.cc=witness")
    assert own.time == approx(32 * MIB / (NIC / 4), rel=0.03)
    assert own.network["cnps"] == approx(exact.network["cnps"], rel=0.05)


def test_a_plug_in_that_says_when_its_rate_rises_is_as_the_built_in_one(sim):
    source = (ROOT / "models" / "cc" / "dcqcn.c").read_text().replace("loom_dcqcn", "mine")
    source = source.replace('"dcqcn"', '"mine"').replace('.variant = "paper",', "")
    silent = source.replace("= bytes_to_rise", "= NULL").replace('"mine"', '"silent"')
    for name, text in {"mine": source, "silent": silent}.items():
        (sim.folder / f"{name}.c").write_text(text + "LOOM_PLUGIN(&mine);")
        build_plugin(sim.folder / f"{name}.c", sim.folder)
    scenario = CROSSING + 'plugins = ["mine.so", "silent.so"];'
    built_in = sim.run(scenario, HYBRID, "nic.dcqcn.variant=paper")
    assert sim.run(scenario, HYBRID, "nic.cc=mine").digest == built_in.digest
    assert sim.run(scenario, HYBRID, "nic.cc=silent").digest != built_in.digest


def test_a_fault_ends_a_skip_and_its_flow_loses_packets(sim):
    entry = fault("link_down", link="host1", start="50ms", duration="1ms")
    slow = fault("slow_link", link="host1", start="50ms", duration="10ms", rate="100G")
    scenario = (
        star(4) + collective("all_gather", "64MiB", "steps = 100;") + 'nic = { cc = "none"; };'
    )
    healthy = sim.run(scenario, HYBRID).time
    assert sim.run(scenario + slow, HYBRID).time - healthy == approx(7.5e-3, rel=0.03)
    flap = sim.run(
        scenario + entry, HYBRID, "nic.ack_timeout=14", "nic.adaptive_retransmission=false"
    )
    assert flap.time - healthy == approx(timeout(14), rel=0.02)
    assert flap.network["link_drops"] > 0 and 0 < flap.json["hybrid"]["packets"] < 0.1


def test_a_short_send_takes_the_queue_pairs_that_its_slices_do(sim):
    scenario = star(4) + collective("all_to_all", "6MiB")
    exact, own = (run.table("flows").size_bytes for run in both(sim, scenario, "nic.qps=4"))
    assert len(exact) > 12 and sorted(own) == sorted(exact)


def test_a_slow_receiver_pauses_its_link_in_time(sim):
    scenario = star(9) + collective("all_reduce", "32MiB", "steps = 4;")
    scenario += fault("slow_receiver", node="host1", rate="40G", start="1ms")
    for result in both(sim, scenario, "nic.cc=none"):
        assert result.network["pfc_pauses"] > 100 and result.network["drops"] == 0


def test_a_run_starts_over_by_packets_if_shared_headroom_fills(sim):
    scenario = star(9) + collective("gather", "72MiB") + 'switch = { buffer = "4MB"; };'
    tight, ample = (f"switch.pfc.shared_headroom={size}" for size in ("400kB", "2.5MB"))
    exact, own = sim.run(scenario, tight), sim.run(scenario, tight, HYBRID)
    assert exact.network["headroom_drops"] > 0 and "starts over, packet by packet" in own.stderr
    assert (own.digest, own.json["fidelity"]) == (exact.digest, "packet")
    assert own.table("flows").equals(exact.table("flows"))
    roomy = sim.run(scenario, ample, HYBRID)
    assert roomy.json["fidelity"] == "hybrid" and roomy.network["pfc_pauses"] > 0


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        (incast(4, "1MiB"), "it has only flows"),
        (RING.replace("64MiB", "1MiB") + 'record = { packets = "host0"; };', "single packets"),
        (CROWDED + 'routing = { kind = "te"; };', "controller"),
        (CROWDED + 'nic = { cc = "timely"; qps = 4; };', "single round trips"),
    ],
)
def test_what_only_packets_can_do_is_exact_and_says_why(sim, scenario, reason):
    result = sim.run(scenario, HYBRID)
    assert (result.digest, result.json["fidelity"]) == (sim.run(scenario).digest, "packet")
    assert reason in result.stderr.partition("packet by packet, because")[2]


def test_threads_and_probes_change_nothing(sim):
    digest = sim.run(CROWDED, HYBRID).digest
    assert sim.run(CROWDED, HYBRID, flags=("--threads", 3, "--force-threads")).digest == digest
    assert sim.run(CROWDED, HYBRID, flags=("--verify",)).digest == digest
    watched = sim.run(CROWDED, HYBRID, "record.ports=leaf0", "record.flows=host0")
    assert watched.digest == digest and watched.table("series/ports").queue_bytes.max() > MIB


def random_scenario(seed):
    rng = random.Random(seed)
    pick = rng.choice
    ops = "all_reduce", "all_to_all", "all_gather", "gather", "broadcast", "sendrecv"
    jobs = [
        f"""{{ op = "{pick(ops)}"; size = {pick([1, 70_001, 3_000_003, 9_000_000])};
              library = "{pick(["nccl", "nccl", "plain"])}"; steps = {pick([1, 2, 7])};
              reuse_above = 0; }}"""
        for _ in range(rng.randint(1, 2))
    ]
    when = {"start": f"{rng.randrange(300)}us", "duration": f"{rng.randint(1, 300)}us"}
    trouble = [
        "",
        fault("link_down", link=pick(["host1", "leaf0->spine0"]), detection="20us", **when),
        fault("slow_link", link="host2", rate="30G", **when),
        fault("slow_receiver", node="host3", rate="50G", **when),
        'overrides = ({ link = "host0"; loss = 0.001; });',
    ]
    controls = "dcqcn", "swift", "hpcc", "timely", "dctcp", "nscc", "none"
    return f"""seed = {seed}; workload = ({", ".join(jobs)}); {trouble[seed % 5]}
        topology = {{ leaves = 3; hosts_per_leaf = 3; spines = 2; uplink_rate = "200G"; }};
        routing = {{ kind = "{pick(["ecmp", "ecmp", "spray", "adaptive"])}"; }};
        nic = {{ cc = "{controls[seed % 7]}"; qps = {pick([1, 1, 3])};
                adaptive_timeout = "200us"; }};"""


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_job_delivers_every_byte_once(sim, seed):
    scenario = random_scenario(seed)
    result = sim.run(scenario, HYBRID, flags=["--verify"])
    assert result.status == "completed"
    assert result.flows["bytes"] == approx(sim.run(scenario).flows["bytes"], rel=1e-4, abs=1000)


@pytest.mark.long
def test_a_long_exact_run_says_what_hybrid_would_save(sim):
    arguments = sim.arguments(star(2) + collective("all_gather", "200GiB"), ["nic.cc=none"])
    assert "fidelity=hybrid should be 10 to 300 times" in sim.call(*arguments).stdout
    assert "hybrid" not in sim.call(*arguments, "--set", "workload.size=1GiB").stdout
