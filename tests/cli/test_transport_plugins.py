"""Plug-ins that are transports, sprayers, or load balancers with a header or detours."""

import shutil
import subprocess

import pytest
from harness import HEADER, MTU, ROOT, build_plugin, flows

EXAMPLES = ROOT / "examples" / "plugin"
PLANES = """server = { nic_ports = 2; };
    topology = { kind = "clos"; planes = 2; leaves = 4; hosts_per_leaf = 1; spines = 1; };"""
LEAVES = "topology = { leaves = 3; hosts_per_leaf = 1; spines = 1; };"
OTHER_KERNELS = (["--verify"], ["--threads", 3, "--force-threads"])


@pytest.fixture(scope="module")
def rogue(tmp_path_factory):
    library = build_plugin(ROOT / "tests" / "cli" / "rogue.c", tmp_path_factory.mktemp("rogue"))
    return f'plugins = ["{library}"];' + flows((0, 1, 100 * MTU))


def example(sim, name):
    build_plugin(EXAMPLES / f"{name}.c", sim.folder)
    shutil.copy(EXAMPLES / f"{name}.cfg", sim.folder)
    return sim.folder / f"{name}.cfg"


def test_a_transport_times_its_receiver_and_chooses_its_port(sim, rogue):
    result = sim.run(rogue + PLANES, "nic.cc=ticker", "record.flows=*")
    assert result.time == pytest.approx(99 * 10e-6, abs=30e-6)
    ports = result.table("ports")
    assert list(ports[ports.node == 0].tx_data_packets) == [0, 100]
    assert result.series("message_bytes").value.max() == 100 * MTU
    assert result.series("message_left").value.is_monotonic_decreasing
    for flags in OTHER_KERNELS:
        assert sim.run(rogue + PLANES, "nic.cc=ticker", flags=flags).digest == result.digest


def test_timers_stop_after_the_last_job(sim, rogue):
    """The receiver of a connection is never released, and this one would tick for ever."""
    scenario = rogue.split(";")[0] + '; workload = { op = "all_reduce"; size = 12000; };' + LEAVES
    result = sim.run(scenario, "nic.cc=ticker")
    assert result.ports().tx_packets["host0->leaf0"] < 3 * result.time / 10e-6 + 20


def test_a_sprayer_serves_any_congestion_control(sim, rogue):
    ports = sim.run(rogue + PLANES, "nic.sprayer=pinner", "nic.cc=swift").table("ports")
    assert list(ports[ports.node == 0].tx_data_packets) == [0, 100]


def test_a_balancer_takes_a_detour_and_its_header_takes_bytes(sim, rogue):
    ports = sim.run(rogue + LEAVES, "routing.kind=wanderer").ports()
    assert ports.tx_data_packets["spine0->leaf2"] == ports.tx_data_packets["leaf2->spine0"] == 100
    assert ports.tx_bytes["leaf2->spine0"] == 100 * (MTU + HEADER + 8)


@pytest.mark.parametrize(
    ("key", "name", "fault", "rule"),
    [
        ("nic.cc", "ticker", 1, "chose DSCP 27: expected one that its prepare has put in"),
        ("nic.cc", "ticker", 2, "called loom_cc_wake for a sender"),
        ("nic.cc", "ticker", 3, "has 16 MiB of control packets waiting"),
        ("nic.cc", "ticker", 4, "chose no port"),
        ("nic.sprayer", "pinner", 5, "chose port 1, which its NIC does not have: expected 0 to 0"),
        ("nic.sprayer", "pinner", 6, "chose path 16384: expected 0 to 16383"),
        ("nic.sprayer", "pinner", 7, "probed port 1, which its NIC does not have"),
        ("routing.kind", "wanderer", 1, "chose port 2, which is unknown: expected 0 to 1"),
        ("routing.kind", "wanderer", 2, "chose port 0, which leads to a host"),
        ("routing.kind", "wanderer", 3, "has sent a packet over 4 links between switches, as in a"),
        ("routing.kind", "wanderer", 4, "asked about leaf 3, which is unknown: expected 0 to 2"),
    ],
)
def test_a_breach_stops_the_run_with_the_name_and_the_rule(sim, rogue, key, name, fault, rule):
    settings = f"{key}={name}", f"{key.split('.')[0]}.{name}.fault={fault}"
    assert f"the algorithm {name} {rule}" in sim.refuse(rogue + LEAVES, *settings)


def test_a_detour_to_another_site_is_a_breach(sim, rogue):
    scenario = """preset = "lossy"; routing = { kind = "wanderer"; wanderer = { fault = 5; }; };
        topology = { kind = "sites"; site = { leaves = 2; hosts_per_leaf = 1; spines = 1; }; };
        workload = { kind = "flows"; flows = ({ src = 0; dst = 1; size = 9; }); };"""
    assert "a detour to another site" in sim.refuse(rogue.split(";")[0] + ";" + scenario)


def test_the_example_transport_serves_the_shortest_message_first(sim):
    scenario = example(sim, "shortest_first")
    result = sim.run(scenario, "record.packets=host1")
    ends = result.table("flows").sort_values("size_bytes").fct_ps / 1e12
    seconds_a_byte = 8 / 400e9 * (MTU + HEADER + 16) / MTU
    # Each may be late by its own round trip of 7 us, and by the others' unasked bytes.
    assert list(ends) == pytest.approx([n * 1e6 * seconds_a_byte for n in (10, 30, 60)], abs=21e-6)
    frames = result.table("packets")
    priorities = list(frames[frames.kind == b"data"].dscp)
    assert priorities == sorted(priorities, reverse=True) and set(priorities) == {26, 34}
    assert result.stderr == "" and result.network["retransmits"] == 0


def test_powertcp_fills_the_link_with_next_to_no_queue(sim):
    watched = "record.ports=leaf0->host0", "record.start=500us", "record.stop=2500us"
    result = sim.run(example(sim, "powertcp"), *watched)
    assert result.time < 10 * 4e6 * 8 / 100e9 * (MTU + HEADER + 42) / MTU / 0.92
    assert result.table("series/ports").queue_bytes.median() <= 2 * (MTU + HEADER)


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_conga_beats_ecmp_round_a_failed_link(sim, seed):
    scenario = example(sim, "conga")
    conga, ecmp = (
        sim.run(scenario, f"seed={seed}", f"routing.kind={kind}").flows
        for kind in ("conga", "ecmp")
    )
    assert conga["fct_s"]["mean"] < 0.95 * ecmp["fct_s"]["mean"]
    assert conga["slowdown"]["p99"] < 0.8 * ecmp["slowdown"]["p99"]


def test_congas_header_repeats_on_any_kernel_and_beside_any_other(sim):
    scenario = example(sim, "conga")
    for control in ("dcqcn", "hpcc"):
        settings = "workload.duration=3ms", f"nic.cc={control}"
        digest = sim.run(scenario, *settings).digest
        assert [sim.run(scenario, *settings, flags=f).digest for f in OTHER_KERNELS] == [digest] * 2


@pytest.mark.parametrize(
    ("source", "key", "name"),
    [
        ("cc/rccc", "nic.cc", "rccc"),
        ("routing/mrc", "nic.sprayer", "mrc"),
        ("routing/ugal", "routing.kind", "ugal"),
    ],
)
def test_the_built_in_ones_need_only_the_header(sim, source, key, name):
    text = (ROOT / "models" / f"{source}.c").read_text().replace(f'"{name}"', '"mine"')
    kind = {"rccc": "CONTROLS", "mrc": "SPRAYERS", "ugal": "BALANCERS"}[name]
    sim.write(text + f"LOOM_PLUGIN_OF(LOOM_{kind}(&loom_{name}));", "mine.c")
    build_plugin(sim.folder / "mine.c", sim.folder)
    scenario = """preset = "ultra-ethernet"; plugins = ["mine.so"];
        topology = { kind = "dragonfly"; };
        workload = { kind = "permutation"; shift = 8; size = "300kB"; };"""
    assert sim.run(scenario, f"{key}=mine").digest == sim.run(scenario, f"{key}={name}").digest


@pytest.mark.parametrize("name", ["backlog", "two_choices"])
def test_a_plugin_that_was_built_with_the_header_of_0_1_0_runs_as_before(sim, name):
    scenario = example(sim, name)
    digest = sim.run(scenario).digest
    command = ["cc", "-O2", "-shared", "-fPIC", "-I", ROOT / "tests" / "stored" / "include"]
    subprocess.run([*command, EXAMPLES / f"{name}.c", "-o", sim.folder / f"{name}.so"], check=True)
    assert sim.run(scenario).digest == digest
