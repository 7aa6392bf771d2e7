"""Small files as other tools write them, one folder of cases/ for each kind."""

import json
import shutil
from collections import Counter

import pytest
from harness import KIB, MIB, ROOT


@pytest.fixture
def case(sim):
    def enter(name):
        shutil.copytree(ROOT / "tests" / "formats" / "cases" / name, sim.folder, dirs_exist_ok=True)
        return sim.folder / "case.cfg"

    return enter


def shape_of(sim, path):
    """Hosts, switches, links, and the rate of all hosts' links."""
    found = json.loads(sim.call("topology", path, "--json").stdout)
    return found["hosts"], found["switches"], found["links"], found["injection_bps"]


def collectives_of(result):
    """The kind and bytes of each, and how many ranks took part."""
    rows = result.table("operations").sort_values("start_ps", kind="stable")
    rows = rows[~rows.kind.isin([b"compute", b"host"])]
    return list(Counter(zip(rows.kind.str.decode("utf-8"), rows.bytes, strict=True)).items())


def test_a_barrier_follows_an_all_reduce_in_aicb(sim, case):
    first, ((_, size), waiting) = collectives_of(sim.run(case("aicb-barrier")))
    assert first == (("all_reduce", KIB), 8) and waiting == 8 and size <= 4


@pytest.mark.parametrize(("name", "value"), [("cx_byte0.txt", 0), ("cx_bytebig.txt", 100000)])
def test_a_connectx_takes_any_byte_counter(sim, case, name, value):
    case("connectx-ranges")
    assert f"rpg_byte_reset = {value};" in sim.call("import", name).stdout


def test_messages_of_htsim_share_a_connection(sim, case):
    flows = sim.run(case("htsim-msg")).table("flows")
    assert list(flows.size_bytes) == [5000] * 3 and flows.qp.nunique() == 1


def test_ibnetdiscovers_list_of_ports(sim, case):
    case("ibnetdiscover-ports")
    assert shape_of(sim, "ports.txt") == (2, 1, 2, 800e9)


def scan_of(sim, log):
    return json.loads(sim.call("scan", "case.cfg", "--log", log, "--json").stdout)["scans"][0]


def test_a_debug_line_inside_a_row_of_nccl_tests(sim, case):
    case("nccl-debug-in-row")
    times = [point["measured_time_s"] for point in scan_of(sim, "test.log")["points"]]
    assert pytest.approx(23890.9e-6) in times


def test_the_json_of_nccl_tests(sim, case):
    case("nccl-json")
    scan = scan_of(sim, "test.json")
    (point,) = scan["points"]
    assert (scan["ranks"], point["size_bytes"]) == (2, 16 * MIB)
    assert point["measured_time_s"] == pytest.approx(402.8e-6)


@pytest.mark.parametrize("name", ["topo.txt", "three_counts.txt", "six_counts.txt"])
def test_the_counts_of_ns3_datacenter(sim, case, name):
    case("ns3-datacenter-topology")
    assert shape_of(sim, name) == (2, 1, 2, 50e9)
    assert sim.run(sim.folder / "config.txt").flows["bytes"] == 100000


@pytest.mark.parametrize(("op", "time"), [("all_reduce", 220.6e-6), ("all_to_all", 212.5e-6)])
def test_rails_need_no_spine(sim, case, op, time):
    scenario = case("rail-only")
    with_spine = sim.run(scenario, f"workload.op={op}", "topology.path=with_spine.txt")
    assert sim.run(scenario, f"workload.op={op}").time == with_spine.time
    assert with_spine.time == pytest.approx(time, rel=0.01)


def test_simais_experts_span_tensor_ranks(sim, case):
    result = sim.run(case("simai-ep-spans-tp"))
    assert collectives_of(result) == [(("all_reduce", 64 * KIB), 8), (("all_to_all", MIB), 8)]
    # The all-reduces stay in their hosts. In the all-to-all, half of each GPU's data leaves.
    flows = result.table("flows")
    assert flows[flows.src != flows.dst].size_bytes.sum() == 8 * MIB // 2


@pytest.mark.parametrize("name", ["topology.yaml", "blocks.txt"])
def test_slurms_other_files_give_two_leaves(sim, case, name):
    result = sim.run(case("slurm-yaml"), f"topology.slurm={name}")
    assert {b"a1", b"a2", b"a3", b"a4"} <= set(result.table("nodes").name)
    ports = result.ports()
    assert ports[ports.index.str.startswith("spine")].tx_packets.sum() == 0
    assert shape_of(sim, "topology.yaml")[:2] == (4, 3)


def test_a_number_of_sonic_may_start_with_a_space(sim, case):
    case("sonic-space")
    assert "kmin = 166912;" in sim.call("import", "space.json").stdout


def test_a_connectx_port_that_runs_infiniband_does_not_count(sim):
    def device(mode, rate):
        return f"LINK_TYPE_P1 {mode}\nRPG_AI_RATE_P1 {rate}\n"

    sim.write(device("IB(1)", 7) + device("ETH(2)", 9), "both.txt")
    assert "rpg_ai_rate = 9;" in sim.call("import", "both.txt").stdout
    sim.write(device("IB(1)", 7), "one.txt")
    assert "rpg_ai_rate = 7;" in sim.call("import", "one.txt").stdout
