"""UGAL on a dragonfly of 9 groups of 4 switches, each with 2 hosts and 2 global links."""

import json
from collections import Counter

import pytest
from harness import HEADER, MTU, ROOT, flows

EXAMPLE = ROOT / "examples" / "dragonfly.cfg"
SHAPE = 'topology = { kind = "dragonfly"; };'


def throughput(sim, *settings):
    """Of a host's rate, over the second half of a run whose flows never end."""
    runs = (
        sim.run(EXAMPLE, "workload.size=9GB", f"stop_time={t}us", *settings) for t in (400, 800)
    )
    early, late = (run.table("ports").delivered_bytes.sum() for run in runs)
    return (late - early) * 8 * (MTU + HEADER) / MTU / 400e-6 / (72 * 400e9)


# A group's 8 hosts have 8 global links. Minimal routes use one. A detour takes two, and cannot use
# that one, so 7 links carry 3.5 hosts' worth. UGAL can have both.
@pytest.mark.long
@pytest.mark.parametrize(
    ("setting", "expected"),
    [("routing.kind=ecmp", 1 / 8), ("routing.ugal.valiant=true", 3.5 / 8), ("seed=1", 4.5 / 8)],
)
def test_adversarial_traffic_gets_its_analytic_throughput(sim, setting, expected):
    found = throughput(sim, "switch.credits.enabled=true", setting)
    assert 0.85 * expected < found < 1.02 * expected


@pytest.mark.parametrize(("groups", "each"), [(9, 1), (5, 2), (4, 2), (2, 8)])
def test_every_two_groups_are_joined_alike(sim, groups, each):
    result = sim.run(SHAPE + flows((0, 9, 1)), f"topology.groups={groups}")
    group, links = result.table("nodes").group, result.table("links")
    pairs = Counter(zip(group[links.a_node], group[links.b_node], strict=True))
    assert {pairs[a, b] for a in range(1, groups + 1) for b in range(a + 1, groups + 1)} == {each}
    assert {pairs[a, a] for a in range(1, groups + 1)} == {6}
    assert result.table("nodes").ports.max() <= 2 + 3 + 2


def test_local_and_global_links_are_reported_apart(sim):
    facts = json.loads(
        sim.call("topology", EXAMPLE, "--json", "--set", "topology.global_rate=100G").stdout
    )
    assert facts["longest_path_links"] == 5
    assert facts["dragonfly"] == {
        "groups": 9,
        "local_links": 54,
        "local_bps": 54 * 400e9,
        "global_links": 36,
        "global_bps": 36 * 100e9,
    }
    assert "global links  36, 14.4 Tb/s" in sim.call("topology", EXAMPLE).stdout
    assert "  local links  " in sim.call("run", EXAMPLE, "--set", "workload.size=9").stdout


def test_a_diagnosis_names_the_busy_global_link(sim):
    result = sim.run(SHAPE + flows(*((host, 8 + host, "2MB") for host in range(8))), "nic.cc=none")
    finding = json.loads(sim.call("diagnose", result.path, "--json").stdout)["findings"][0]
    ports = result.ports()
    assert ports.tx_data_packets[finding["place"]] == ports.tx_data_packets.max()
    assert "global link" in finding["evidence"] and "ugal" in finding["advice"]


def test_pictures_show_the_groups(sim):
    result = sim.run(SHAPE + flows((0, 9, 1)))
    sim.call("report", result.path, "-o", "page.html")
    assert "leaf32–leaf35" in (sim.folder / "page.html").read_text()
    sim.call("topology", EXAMPLE, "-o", "fabric.dot")
    assert (sim.folder / "fabric.dot").read_text().count("4 leaf switches") == 9


def test_a_minimal_route_has_one_global_link(sim):
    """Two global links in a row would often be fewer links."""
    everyone = 'workload = { op = "all_to_all"; size = 72; };'
    used = sim.run(SHAPE + everyone).network["dragonfly"]
    assert used["global"]["bytes"] == 72 * 64 * (4 + HEADER + 86)
    assert used["global"]["mean_use"] == pytest.approx(used["global"]["fullest_use"])


def test_ugal_keeps_to_minimal_routes_while_they_are_idle(sim):
    scenario = SHAPE + flows((0, 20, "4MB"))
    minimal, ugal = sim.run(scenario), sim.run(scenario, "routing.kind=ugal")
    assert ugal.network["data_packet_hops"] == minimal.network["data_packet_hops"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_lanes_rule_out_the_deadlock_of_detours(sim, seed):
    scenario = f"""preset = "pfc-only"; seed = {seed}; stall_time = "1ms"; {SHAPE}
        routing = {{ kind = "ugal"; ugal = {{ valiant = true; }}; }};
        switch = {{ pfc = {{ alpha = 0.0005; }}; }};
        workload = {{ kind = "permutation"; size = "2MB"; }};"""
    result = sim.run(scenario)
    assert result.status == "completed" and result.network["drops"] == 0
    assert "deadlock" in sim.run(scenario, "routing.lanes=off", status=3).stderr


def test_what_cannot_be_built_is_refused(sim):
    assert "expected at most 9" in sim.refuse(EXAMPLE, "topology.groups=10")
    assert "less than the 72 ranks" in sim.refuse(EXAMPLE, "workload.shift=72")
    assert "need virtual lanes" in sim.refuse(EXAMPLE, "topology.kind=sites")


def test_detours_keep_within_their_sites(sim):
    scenario = """preset = "ultra-ethernet"; routing = { kind = "ugal"; };
        topology = { kind = "sites"; site = { leaves = 4; hosts_per_leaf = 2; spines = 2; }; };"""
    scenario += flows((0, 2, "4MB"), (8, 10, "4MB"))
    minimal, around = (sim.run(scenario, f"routing.ugal.valiant={on}") for on in ("false", "true"))
    ports = around.ports()
    assert ports.tx_data_packets.sum() > 1.1 * minimal.ports().tx_data_packets.sum()
    assert ports.tx_bytes[ports.index.str.contains("border")].sum() == 0
    assert sim.run(scenario.replace("dst = 2;", "dst = 9;"), "routing.ugal.valiant=true").time > 0
