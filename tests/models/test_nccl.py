"""Collectives as NCCL runs them, and `loomsim scan`."""

import json

import pytest
from harness import HEADER, KIB, MIB, MTU, ROOT, servers
from pytest import approx

NIC = 50 * MTU / (MTU + HEADER)  # GB/s of payload
RING = 'workload = { size = "32MiB"; algorithm = "ring"; protocol = "simple"; };'
LOG = """# nThread 1 nGpus 1 minBytes 1048576 maxBytes 4194304 step: 4(factor)
#  Rank  0 Group  0 Pid 1 on a device  0 [0x18] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid 2 on b device  0 [0x18] NVIDIA H100 80GB HBM3
#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong
 1048576  262144 float sum -1  100.0  10.49  10.49  0  99.0  10.59  10.59  0
 4194304 1048576 float sum -1  200.0  20.97  20.97  0 199.0  21.08  21.08  0
"""


def sent(result):
    return result.table("flows").size_bytes.sum()


@pytest.mark.parametrize(("op", "laps"), [("all_reduce", 2), ("all_gather", 1)])
def test_a_ring_leaves_each_host_once_on_each_rail(sim, op, laps):
    result = sim.run(servers(3) + RING, f"workload.op={op}")
    flows, ports = result.table("flows"), result.ports()
    assert sent(result) == approx(3 * laps * 23 / 24 * 32 * MIB, rel=1e-4)
    assert (flows.dst == (flows.src + 1) % 3).all() and (flows.src_nic == flows.dst_nic).all()
    assert flows.groupby("src_nic").size_bytes.sum().values == approx(sent(result) / 8, rel=1e-4)
    assert ports.tx_data_packets.filter(regex="^spine").sum() == 0


@pytest.mark.parametrize("gpus", [1, 2, 4])
def test_a_large_ring_fills_the_nics_that_it_has(sim, gpus):
    settings = [f"workload.gpus_per_host={gpus}", f"workload.size={64 * gpus}MiB"]
    result = sim.run(servers(3) + RING, *settings)
    assert 0.93 < result.job["busbw_GBps"] / (gpus * NIC) < 1


@pytest.mark.parametrize(("protocol", "share"), [("ll", 1 / 2), ("ll128", 120 / 128)])
def test_a_protocols_flags_take_wire_bytes(sim, protocol, share):
    simple = sim.run(servers(2) + RING, "workload.size=4MiB")
    other = sim.run(servers(2) + RING, "workload.size=4MiB", f"workload.protocol={protocol}")
    assert sent(simple) / sent(other) == approx(share, rel=0.001)


@pytest.mark.parametrize("fidelity", ["packet", "flow"])
def test_a_connection_carries_its_slots_in_a_round_trip(sim, fidelity):
    far = servers(2, more='delay = "250us";') + 'nic = { cc = "none"; };'
    job = 'workload = { op = "broadcast"; size = "64MiB"; gpus_per_host = 1; channels = 1; };'
    result = sim.run(far + job, "workload.protocol=simple", f"fidelity={fidelity}")
    assert result.time == approx(64 / 4 * 1e-3, rel=0.1)  # 8 slots of 512 KiB, and 1 ms


@pytest.mark.parametrize("fidelity", ["packet", "hybrid"])
def test_a_slice_is_passed_on_whatever_has_come_since(sim, fidelity):
    """NCCL's waitPeer waits for a slice's own step, so NVLink's hops are not in a slot's round."""
    ring = servers(16, "dgx-a100") + RING, f"fidelity={fidelity}", "workload.op=all_gather"
    small = "workload.slice=32KiB", "server.proxy_delay=0s"
    times = [sim.run(*ring, *small, f"workload.size={size}MiB").time for size in (128, 256)]
    rounds = 127 * MIB / 16 / (4 * 32 * KIB)  # of 16 channels, with four slices each
    # NCCL's 14 us for a hop, the clearance's 2 us, and two channels' slices on a wire.
    assert (times[1] - times[0]) / rounds == approx(16e-6 + 2 * 32 * KIB / 25e9, rel=0.15)


def test_nothing_is_sent_before_the_receiver_clears_it(sim):
    job = """workload = { kind = "data_parallel"; gradients = "1MB"; forward = "1ms";
        backward = "0s"; gpus_per_host = 1; stragglers = [1]; straggler_slowdown = 3; };"""
    assert sim.run(servers(2) + job).table("flows").start_ps.min() > 3e9
    assert sim.run(servers(2) + job, "workload.library=plain").table("flows").start_ps.min() < 2e9


def test_a_trees_latency_grows_with_its_depth_and_a_rings_with_its_length(sim):
    def growth(algorithm):
        job = f'workload = {{ size = 1024; gpus_per_host = 1; algorithm = "{algorithm}"; }};'
        small, middle, large = (sim.run(servers(n) + job).time for n in (4, 8, 16))
        return (large - middle) / (middle - small)

    assert growth("tree") == approx(1, abs=0.2) and growth("ring") == approx(2, abs=0.2)


@pytest.mark.parametrize("size", [KIB, 256 * KIB, 16 * MIB])
def test_the_automatic_choice_is_near_the_fastest(sim, size):
    scenario = servers(4, "dgx-a100") + f"workload = {{ size = {size}; }};"
    times = [
        sim.run(scenario, f"workload.algorithm={algorithm}", f"workload.protocol={protocol}").time
        for algorithm in ("ring", "tree")
        for protocol in ("ll", "ll128", "simple")
    ]
    assert sim.run(scenario).time < 1.15 * min(times) < max(times)


def test_nvls_beats_a_ring_within_a_host(sim):
    scenario = servers(1) + 'workload = { size = "4GiB"; };'
    assert sim.run(scenario).job["busbw_GBps"] == approx(482, rel=0.03)  # as eight H100 measure
    assert sim.run(scenario, "workload.algorithm=ring").job["busbw_GBps"] == approx(360, rel=0.03)
    assert "h100 or later" in sim.refuse(servers(1, "dgx-a100"), "workload.algorithm=nvls")


def test_pxn_keeps_an_all_to_all_on_its_rails(sim):
    scenario = servers(2) + 'workload = { op = "all_to_all"; size = "32MiB"; };'
    relayed, crossing = sim.run(scenario), sim.run(scenario, "workload.pxn=false")
    assert relayed.ports().tx_data_packets.filter(regex="^spine").sum() == 0
    assert crossing.ports().tx_data_packets.filter(regex="^spine").sum() > 0
    assert sent(relayed) == sent(crossing) == 32 * 15 * MIB
    assert 0.8 < relayed.job["busbw_GBps"] / (NIC * 15 / 8) < 1


def test_a_scan_prints_the_runs_of_its_sizes(sim):
    case = sim.write(servers(2), "scan.cfg")
    text = sim.call("scan", case, "-b", "4K", "-e", "1M", "-f", 16, "--op", "all_gather").stdout
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    assert [int(row[0]) for row in rows] == [4 * KIB, 64 * KIB, MIB]
    job = sim.run(servers(2), "workload.op=all_gather", "workload.size=1MiB").job
    expected = [job["time_s"] * 1e6, job["algbw_GBps"], job["busbw_GBps"]]
    assert [float(word) for word in rows[-1][5:8]] == approx(expected, rel=0.002)


@pytest.mark.long
def test_a_scan_lays_a_log_beside_itself(sim):
    arguments = ["scan", sim.write(servers(4), "scan.cfg"), "--log", sim.write(LOG, "a.log")]
    (scan,) = json.loads(sim.call(*arguments, "--json").stdout)["scans"]
    time = sim.run(servers(2), "workload.gpus_per_host=1", "workload.size=4MiB").time
    assert (scan["op"], scan["ranks"]) == ("all_reduce", 2)
    assert scan["points"][1]["time_s"] == time and scan["points"][1]["measured_time_s"] == 200e-6
    assert f"{200e-6 / time - 1:+.1%}" in sim.call(*arguments).stdout


@pytest.mark.parametrize(
    ("log", "message"),
    [(LOG.replace("200.0", "2OO.O"), "a.log:6: expected a size"), ("hello", "output of nccl")],
)
def test_a_broken_log_is_refused(sim, log, message):
    arguments = ["scan", sim.write(servers(4), "scan.cfg"), "--log", sim.write(log, "a.log")]
    assert message in sim.call(*arguments, status=2).stderr


SPLIT = ROOT / "tests" / "answers" / "nccl-split-groups"
H100 = "NVIDIA H100 80GB HBM3"


def log_of(ranks, gpu=H100, time=100):
    """Each rank is its group and its host. A group of None has no column."""
    lines = [
        f"# Rank {rank} {'' if group is None else f'Group {group}'} Pid 1 on h100-{host} device 0 "
        f"[0x18] {gpu}"
        for rank, (group, host) in enumerate(ranks)
    ]
    heading, _, _, columns, *_ = LOG.splitlines()
    row = f"4194304 1048576 float sum -1 {time} 41.94 41.94 0 {time} 41.94 41.94 0"
    return "\n".join(["# Collective test starting: all_reduce_perf", heading, *lines, columns, row])


def scan_of(sim, scenario, log, *flags, status=0):
    arguments = [sim.write(scenario, "scan.cfg"), "--log", sim.write(log, "a.log"), *flags]
    process = sim.call("scan", *arguments, "--json", "--jobs", 1, status=status)
    return process.stderr if status else json.loads(process.stdout)["scans"][0]


def test_groups_on_rails_of_their_own_are_as_fast_as_one_alone(sim):
    scenario = (SPLIT / "case.cfg").read_text()
    split, alone = (
        scan_of(sim, scenario, (SPLIT / name).read_text()) for name in ("test.log", "one_group.log")
    )
    assert (split["ranks"], split["groups"], alone["groups"]) == (2, 8, 1)
    rates = [[point["busbw_GBps"] for point in scan["points"]] for scan in (split, alone)]
    assert rates[0] == approx(rates[1], rel=1e-3) and 0.95 * NIC < rates[0][1] < NIC


def test_groups_that_share_a_link_slow_each_other(sim):
    scenario = """topology = { leaves = 2; hosts_per_leaf = 4; spines = 1; uplink_rate = "25G"; };
        server = { gpu = "h100"; }; fidelity = "flow";"""
    across, within = (
        scan_of(sim, scenario, log_of([(colour(host), host) for host in range(8)]))["points"][0]
        for colour in (lambda host: host % 4, lambda host: host // 2)
    )
    assert across["time_s"] > 4 * 4 * MIB / 25e9 * 8 > 10 * within["time_s"]


def test_hosts_with_unequal_ranks_get_them(sim):
    scenario = servers(4) + 'fidelity = "flow"; workload = { first_host = 1; };'
    scan = scan_of(sim, scenario, log_of([(0, 0), (0, 1), (0, 1), (0, 1)]))
    alone = sim.run(scenario, "workload.gpus=[8,16,17,18]", "workload.size=4MiB").time
    assert scan["points"][0]["time_s"] == approx(alone)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (log_of([(None, host) for host in range(4)]), "if they were split into groups"),
        (LOG.replace("Rank  1", "Rank  2"), "a.log:3: expected the line of rank 1"),
        (LOG.replace("(factor)", "(factor) agg iters: 8"), "a.log:1: its collectives were"),
        (LOG.replace("root  time", "root  cputime"), "a.log:4: its times are the host's"),
    ],
    ids=["split", "gap", "aggregated", "cputime"],
)
def test_a_log_that_would_be_misread_is_refused(sim, log, message):
    assert message in scan_of(sim, servers(4), log, status=2)


@pytest.mark.parametrize(
    "gpu",
    ["H100 PCIe", "H100 NVL", "H20", "H800", "H200", "GH200 480GB", "A100-SXM4-80GB", "MI300X"],
)
def test_a_log_of_another_gpu_is_refused(sim, gpu):
    message = scan_of(sim, servers(2), log_of([(0, 0), (0, 1)], gpu), status=2)
    assert f"server.gpu is h100, and the log's GPU is the {gpu.upper()}" in message


def test_another_gpu_is_compared_only_if_that_is_asked_for(sim):
    pair = [(0, 0), (0, 1)]
    asked = scan_of(sim, servers(2), log_of(pair, "NVIDIA H20"), "--any-gpu")
    assert asked == scan_of(sim, servers(2), log_of(pair))


def test_a_scenario_that_names_no_gpu_takes_the_logs(sim):
    log, fabric = log_of([(0, 0), (0, 1)], "Tesla V100-SXM2-32GB"), "topology = { leaves = 2; };"
    assert scan_of(sim, fabric, log) == scan_of(sim, fabric + 'server = { gpu = "v100"; };', log)


@pytest.mark.parametrize("fidelity", ["packet", "flow"])
@pytest.mark.parametrize(("op", "factor"), [("all_reduce", 1.5), ("all_to_all", 0.75)])
@pytest.mark.parametrize("size", [64 * KIB, MIB, 16 * MIB])
def test_hosts_of_different_rates_agree_on_a_plan(sim, size, op, factor, fidelity):
    result = sim.run(
        f"""fidelity = "{fidelity}"; topology = {{ kind = "star"; hosts = 4; }};
        overrides = ({{ link = "host1"; rate = "25G"; }});
        workload = {{ library = "nccl"; op = "{op}"; size = {size}; }};"""
    )
    at_the_slow_rate = factor * size * 8 / 25e9
    assert at_the_slow_rate < result.time < 1.5 * at_the_slow_rate + 200e-6


LONE = 'workload = { op = "all_gather"; gpus_per_host = 1; size = "16MiB"; };'


@pytest.mark.parametrize("fidelity", ["packet", "hybrid", "flow"])
def test_pat_gathers_in_the_time_that_nccl_estimates(sim, fidelity):
    """By graph/tuning.cc: 8 + 7 x 14 / 3.5 + 128 x 2.8 us, and the bytes at 3/4 of the NIC."""
    estimate = 394.4e-6 + 127 / 128 * 16 * MIB / (0.75 * NIC * 1e9)
    scenario = servers(128, more='delay = "10m";') + LONE
    assert sim.run(scenario, f"fidelity={fidelity}").time == approx(estimate, rel=0.08)
    assert sim.run(scenario, "fidelity=flow", "workload.algorithm=ring").time > 2 * estimate


@pytest.mark.parametrize(("op", "way"), [("all_gather", -1), ("reduce_scatter", 1)])
def test_pat_sends_each_part_once_along_binomial_trees(sim, op, way):
    settings = [f"workload.op={op}", "workload.algorithm=pat", "workload.size=11MiB"]
    flows = sim.run(servers(11) + LONE, *settings).table("flows")
    by_distance = flows.groupby(way * (flows.dst.astype(int) - flows.src) % 11).size_bytes.sum()
    assert (by_distance / 11 / MIB).to_dict() == {1: 5, 2: 3, 4: 1, 8: 1}
    first = flows.groupby(way * (flows.dst.astype(int) - flows.src) % 11).start_ps.min()
    assert list(first.sort_values().index) == [1, 2, 4, 8][::way]


def test_a_large_gather_and_one_of_whole_hosts_stay_rings(sim):
    for setting in ["workload.size=1GiB", "workload.gpus_per_host=8"]:
        flows = sim.run(servers(8) + LONE, setting, "fidelity=flow").table("flows")
        assert (flows.dst == (flows.src + 1) % 8).all()


@pytest.mark.parametrize(
    ("ranks", "mib", "measured"), [(8, 32, 79.5), (8, 128, 163), (8, 1024, 361), (4, 32, 149)]
)
def test_a_peer_in_a_host_gets_more_channels_as_its_message_grows(sim, ranks, mib, measured):
    """The GB/s are of nccl-tests on H100, from xxrjun/nccl-tests-cluster."""
    job = f'workload = {{ op = "sendrecv"; ranks = {ranks}; size = "{mib}MiB"; }};'
    assert sim.run(servers(1) + job).job["busbw_GBps"] == approx(measured, rel=0.06)


@pytest.mark.parametrize(("ranks", "measured"), [(2, 1039), (4, 1268), (8, 1400)])
def test_a_gather_in_a_host_also_copies_its_own_part(sim, ranks, measured):
    """The microseconds are of nccl-tests on H100, from ai-dynamo/aiconfigurator."""
    job = f'workload = {{ op = "all_gather"; ranks = {ranks}; size = "512MiB"; }};'
    assert sim.run(servers(1) + job).time * 1e6 == approx(measured, rel=0.04)


def test_without_ll128_a_middling_ring_of_80_gpus_waits_for_its_slots(sim):
    """nccl-tests took 682 us on such a cluster, in xxrjun/nccl-tests-cluster."""
    scenario = servers(10, more='delay = "10m";') + 'workload = { op = "all_gather"; };'
    result = sim.run(scenario, "workload.size=32MiB", "server.ll128=false")
    assert result.time == approx(682e-6, rel=0.05)


@pytest.mark.parametrize("server", ["dgx-a100", "dgx-h100"])
def test_an_all_reduce_is_never_slower_than_a_larger_one(sim, server):
    """In Azure's logs of 2 to 16 hosts, time grows with the size from 256 KiB on."""
    scenario = servers(4, server) + 'workload = { kind = "collective"; op = "all_reduce"; };'
    times = [sim.run(scenario, f"workload.size={KIB << n}").time for n in range(8, 14)]
    assert times == sorted(times)
