"""NVLink, PCIe, GPUDirect and the rail-optimised fabric."""

import pytest
from harness import GIB, HEADER, MIB, MTU, flow_list, flows, servers
from pytest import approx

NIC = 50e9 * MTU / (MTU + HEADER)  # bytes of payload a second
FIDELITIES = ["fidelity=packet", "fidelity=flow"]


def between_gpus(*entries):
    return f"workload = {{ gpus_per_host = 8; {flow_list(*entries)} }};"


@pytest.mark.parametrize("pairs", [[(0, 1), (0, 2)], [(1, 0), (2, 0)]])
def test_a_gpus_nvlink_is_shared_each_way(sim, pairs):
    alone = sim.run(servers(1) + between_gpus((0, 1, GIB)))
    apart = sim.run(servers(1) + between_gpus((0, 1, GIB), (1, 0, GIB), (2, 3, GIB)))
    shared = sim.run(servers(1) + between_gpus(*((*pair, GIB) for pair in pairs)))
    assert 0.75 < GIB / alone.time / 450e9 < 0.85 and alone.network["data_packet_hops"] == 0
    assert apart.time == alone.time == approx(shared.time / 2, rel=0.001)


@pytest.mark.parametrize("fidelity", FIDELITIES)
@pytest.mark.parametrize(
    ("setting", "nics"), [("server.nics=8", 8), ("server.nics=4", 4), ("server.nics_used=0,4", 2)]
)
def test_a_host_sends_as_fast_as_the_nics_in_use(sim, fidelity, setting, nics):
    scenario = servers(2) + between_gpus(*((gpu, gpu + 8, 8 * MIB) for gpu in range(8)))
    result = sim.run(scenario, setting, "server.gpudirect=sys", fidelity)
    assert 64 * MIB / result.time == approx(nics * NIC, rel=0.04)
    assert result.table("flows").src_nic.nunique() == nics


@pytest.mark.parametrize("fidelity", FIDELITIES)
def test_pcie_holds_back_a_faster_nic(sim, fidelity):
    scenario = servers(3) + 'server = { pcie_rate = "16GB/s"; };'
    one = sim.run(scenario + flows((0, 1, 16 * MIB)), fidelity)
    two = sim.run(scenario + flows((0, 1, 16 * MIB), (0, 2, 16 * MIB)), fidelity)
    assert 0.75 < 16 * MIB / one.time / 16e9 < 0.9
    assert list(two.table("flows").fct_ps / 1e12) == approx([2 * one.time] * 2, rel=0.01)


@pytest.mark.parametrize("setting", ["server.gpudirect=off", "server.nic_place=cpu"])
def test_without_gpudirect_data_is_staged_at_half_the_pcie_rate(sim, setting):
    job = 'workload = { op = "broadcast"; size = "64MiB"; gpus_per_host = 1; };'
    direct, staged = sim.run(servers(2) + job), sim.run(servers(2) + job, setting)
    assert direct.stderr == "" and "falls back from GPUDirect" in staged.stderr
    assert 64 * MIB / direct.time == approx(NIC, rel=0.08)
    assert 64 * MIB / staged.time == approx(32e9, rel=0.05)


def test_a_rail_needs_no_spine(sim):
    def switches_used(dst):
        ports = sim.run(servers(2) + between_gpus((3, dst, MIB))).ports()
        return {name.split("->")[0] for name in ports.index[ports.tx_data_packets > 0]} - {"host0"}

    assert switches_used(8 + 3) == {"leaf3"}
    assert len(switches_used(8 + 4)) == 3


@pytest.mark.parametrize("ratio", [1, 3, 7])
def test_pods_are_joined_at_their_oversubscription(sim, ratio):
    fabric = servers(12, more=f"pod_size = 6; oversubscription = {ratio};")
    ports = sim.run(fabric + between_gpus((0, 95, 1))).ports()
    up, down = (ports.rate_bps.filter(regex=r).sum() for r in ("^spine.*>core", "^host"))
    assert down == 96 * 400e9 and down / up == approx(ratio)


@pytest.mark.parametrize(
    ("preset", "gpus", "nvlink"),
    [
        ("dgx1-v100", 8, 150),
        ("dgx-a100", 8, 300),
        ("dgx-h100", 8, 450),
        ("dgx-h200", 8, 450),
        ("dgx-b200", 8, 900),
        ("dgx-h800", 8, 200),
        ("dgx-b300", 8, 900),
        ("gb200-nvl72", 72, 900),
        ("gb300-nvl72", 72, 900),
    ],
)
def test_a_preset_has_its_gpus_and_nvlink(sim, preset, gpus, nvlink):
    result = sim.run(servers(1, preset) + 'workload = { op = "all_gather"; size = "16GiB"; };')
    assert result.stderr == "" and result.job["ranks"] == gpus
    assert 0.7 < result.job["busbw_GBps"] / nvlink < 0.9


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("server.nics_used=8", "there is no NIC 8"),
        ("server.pcie_switches=9", "expected no more than server.gpus"),
        ("workload.gpus_per_host=9", "expected no more than server.gpus"),
        ("workload.gpus=0,16", "there is no GPU 16"),
        ("workload.ranks=17", "rank 16 has no GPU"),
    ],
)
def test_what_a_server_lacks_is_refused(sim, setting, message):
    assert message in sim.refuse(servers(2), setting)


def test_a_job_leaves_its_host_by_a_middle_rank(sim):
    scenario = servers(2) + 'workload = { size = "1MiB"; gpus = [0, 8, 1]; channels = 8; };'
    assert sim.run(scenario).stderr == ""
