"""Experiments of the ns-3 HPCC simulator run as they are."""

import shutil

import h5py
import pytest
from harness import ROOT, flows, star

SAMPLES = ROOT.parent / "shared" / "data" / "topology" / "ns3"
LINKS = "".join(f"0 {host} 100Gbps 0.001ms 0\n" for host in (1, 2, 3))
FILES = {
    "topology.txt": "4 1 3\n0\n" + LINKS,
    "flow.txt": "1\n2 1 3 100 10000000 2\n",
    "config.txt": """ENABLE_QCN 1
TOPOLOGY_FILE mix/topology.txt
FLOW_FILE mix/flow.txt
FCT_OUTPUT_FILE mix/fct.txt
CC_MODE 1
HAS_WIN 0
RP_TIMER 900
RATE_AI 50Mb/s
KMAX_MAP 2 25000000000 400 100000000000 1500
KMIN_MAP 2 25000000000 100 100000000000 300
BUFFER_SIZE 32
""",
}


def experiment(sim, name="", old="", new=""):
    (sim.folder / "mix").mkdir(exist_ok=True)
    for own, text in FILES.items():
        assert own != name or old in text
        (sim.folder / "mix" / own).write_text(text.replace(old, new, 1) if own == name else text)
    return sim.folder / "mix" / "config.txt"


def test_it_writes_what_ns3_writes(sim):
    """834,091 ns is that simulator's own time for this flow."""
    result = sim.run(experiment(sim))
    line = "0b000201 0b000101 10000 100 10000000 2000000000 834091 834091\n"
    assert (sim.folder / "mix" / "fct.txt").read_text() == line and "warning" not in result.stderr
    assert sim.call("export", result.path, "--format", "ns3-fct").stdout == line
    assert sim.run(result.path).digest == result.digest


def test_each_output_that_it_replaces_is_kept(sim):
    config = experiment(sim)
    (sim.folder / "mix" / "fct.txt").write_text("from ns-3")
    sim.run(config)
    sim.run(config)
    assert (sim.folder / "mix" / "fct.txt.orig").read_text() == "from ns-3"
    (sim.folder / "mix" / "fct.txt").write_text("again")
    sim.run(config)
    kept = sorted((sim.folder / "mix").glob("*.orig*"))
    assert [path.read_text() for path in kept] == ["from ns-3", "again"]


def test_the_time_alone_leaves_out_the_algorithms_header(sim):
    sim.run(experiment(sim), "nic.cc=hpcc")
    assert (sim.folder / "mix" / "fct.txt").read_text().split()[7] == "834091"


def test_set_adds_to_the_preset_and_the_maps(sim):
    config = experiment(sim, "flow.txt", "1\n", "2\n3 1 3 100 10000000 2\n")
    plain = sim.run(config)
    assert sim.run(config, "preset=sonic-ecn", "switch.ecn.pmax=0.2").digest == plain.digest
    assert sim.run(config, 'overrides={link="host0";loss=0;}').digest == plain.digest
    assert sim.run(config, "switch.ecn.kmin=300kB").digest == plain.digest
    lowered = sim.run(config, "switch.ecn.kmin=5kB")
    assert lowered.digest != plain.digest and "warning" not in lowered.stderr


def test_priorities_that_share_a_class_are_warned_of(sim):
    experiment(sim, "flow.txt", "1\n", "2\n3 1 4 100 1 2\n")
    scenario = """topology = { kind = "file"; path = "mix/topology.txt"; };
        workload = { kind = "flows"; path = "mix/flow.txt"; };"""
    assert "different priorities share a class" in sim.run(scenario).stderr


def test_its_values_get_their_units(sim):
    result = sim.run(experiment(sim))
    with h5py.File(result.path) as file:
        saved = file["scenario"][()].decode()
    for setting in (
        'rp_timer = "900us"',
        'kmin = "300kB"',
        'kmax = "1500kB"',
        'buffer = "32MiB"',
        'rate_ai = "50Mb/s"',
        'bdp_window = "none"',
    ):
        assert setting in saved


@pytest.mark.parametrize(("mode", "name"), [(3, "hpcc"), (7, "timely"), (8, "dctcp")])
def test_cc_mode_chooses_the_algorithm(sim, mode, name):
    expected = sim.run(experiment(sim), f"nic.cc={name}").digest
    assert sim.run(experiment(sim, "config.txt", "CC_MODE 1", f"CC_MODE {mode}")).digest == expected


def test_priorities_get_queues_of_their_own(sim):
    """A short flow then need not wait behind the backlog of two long ones."""

    def short_flow_time(priority):
        rows = f"3\n2 1 3 100 5000000 2\n3 1 3 100 5000000 2\n3 1 {priority} 200 1000 2.0002\n"
        config = experiment(sim, "flow.txt", FILES["flow.txt"], rows)
        return sim.run(config, "nic.cc=none").table("flows").query("dst_port == 200").fct_ps.item()

    assert short_flow_time(4) < 6e6 and short_flow_time(3) > 100e6


def test_the_files_serve_a_scenario_too(sim):
    experiment(sim)
    result = sim.run(
        'topology = { kind = "file"; path = "mix/topology.txt"; };'
        'workload = { kind = "flows"; path = "mix/flow.txt"; };'
    )
    assert result.stderr == "" and result.ports().tx_data_packets["host1->switch0"] == 2442
    assert list(result.table("nodes").file_id) == [1, 2, 3, 0]


def test_any_result_exports_in_its_columns(sim):
    result = sim.run(star(300) + flows((299, 0, 5000, "3us")))
    columns = sim.call("export", result.path, "--format", "ns3-fct").stdout.split()
    assert columns[:6] == ["0b012b01", "0b000001", "10000", "100", "5000", "3000"]
    assert int(columns[6]) == int(columns[7]) == round((result.time - 3e-6) * 1e9)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "flow.txt",
            " 2\n",
            " 2\n3 1 3 100 5 2\n3 1 3 100 5 2\n\nFirst line: # of flows\n",
            "flow.txt:3: line 1 counts 1 rows, so the 2 from here on are left out",
        ),
        (
            "topology.txt",
            LINKS,
            LINKS + "0 4 100Gbps 1us 0\n...\n",
            "topology.txt:6: line 1 counts 3 rows",
        ),
        (
            "config.txt",
            "HAS_WIN",
            "BUFFER_SIZ 4\nHAS_WIN",
            ':6: BUFFER_SIZ is unknown, so the run is as without it; did you mean "BUFFER_SIZE"?',
        ),
        (
            "config.txt",
            "HAS_WIN",
            "MULTI_RATE 1\nHAS_WIN",
            "config.txt:6: MULTI_RATE 1 is not modelled",
        ),
        (
            "config.txt",
            "HAS_WIN",
            "PFC_OUTPUT_FILE p.txt\nHAS_WIN",
            "these have no effect: PFC_OUTPUT_FILE",
        ),
        ("config.txt", "100000000000 300", "50000000000 300", "KMIN_MAP lacks the rate"),
        ("config.txt", "CC_MODE 1", "CC_MODE 12", ":5: CC_MODE 12 names no algorithm"),
        ("config.txt", " 1500", " 1500 400000000000 9", ":9: KMAX_MAP counts 2 pairs, so the rest"),
        ("flow.txt", "1\n", "14 \n", "flow.txt:1: there are 1 rows, so the count's last digit"),
        ("config.txt", "mix/flow", "/elsewhere/flow", "there is no /elsewhere/flow.txt, so"),
    ],
)
def test_what_is_left_out_draws_a_warning(sim, name, old, new, message):
    result = sim.run(experiment(sim, name, old, new))
    assert message in result.stderr and result.flows["count"] == 1


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "flow.txt",
            "1\n",
            "2\n",
            "flow.txt:2: expected row 2 of the 2 that line 1 counts; the file ends",
        ),
        ("flow.txt", "10000000", "lots", "flow.txt:2: size: expected a size"),
        ("flow.txt", " 3 100 ", " ", "flow.txt:2: expected 6 values"),
        ("config.txt", "HAS_WIN 0", "LB_MODE 9", "config.txt:6: routing.kind: 9: this LB_MODE is"),
        ("config.txt", "HAS_WIN 0", "NIC_TOTAL_PAUSE_TIME 3", "config.txt:6: NIC_TOTAL_PAUSE_T"),
        ("flow.txt", "2 1 3", "0 1 3", "flow.txt:2: node 0 is no host"),
        ("flow.txt", "2 1 3", "1 1 3", "flow.txt:2: src and dst are both"),
        ("flow.txt", "2 1 3", "2 1 9", "flow.txt:2: priority: 9 is out of range"),
        ("topology.txt", "4 1 3", "4 1 4", "topology.txt:5: expected row 4 of the 4"),
        ("topology.txt", "4 1 3", "4 2 3", "topology.txt:2: expected the ids of 2 switches; got 1"),
        ("topology.txt", "4 1 3", "5 1 3", "topology.txt:1: node 4 is a host, and none"),
        ("topology.txt", "4 1 3", "4 1", "topology.txt:1: expected 3 values"),
        ("topology.txt", "0 2 100Gbps", "0 2 100", "topology.txt:4: rate: 100bps is out of range"),
        ("topology.txt", "0 2 100Gbps", "0 2 fast", "topology.txt:4: rate: expected a rate"),
        ("flow.txt", "100 10000000 2", "100 2.0 9.5", "flow.txt:2: flows with a count of packets"),
        ("config.txt", "TOPOLOGY_FILE", "TRACE_FILE", "SimAI.conf, which names no topology"),
        ("topology.txt", "0 2 ", "0 7 ", "topology.txt:4: there is no node 7"),
        ("topology.txt", "0 2 ", "1 2 ", "topology.txt:4: node 1 is a host, and this links it to"),
        (
            "topology.txt",
            "4 1 3\n0\n",
            "4 1 4\n0\n0 2 100Gbps 1us 0\n",
            "topology.txt:1: nodes 1 and 2 are hosts, with 1 and 2 links",
        ),
        (
            "config.txt",
            "CC_MODE 1",
            "CC_MODE 10",
            "config.txt:5: nic.cc: 10: this CC_MODE is not built in",
        ),
        ("config.txt", "900", "soon", "config.txt:7: RP_TIMER: expected a number"),
        ("config.txt", " 900", "", "config.txt:7: RP_TIMER: expected 1 value; got 0"),
        ("config.txt", "50Mb/s", "50", "config.txt:8: nic.dcqcn.rate_ai: expected a rate"),
        (
            "config.txt",
            "KMAX_MAP 2",
            "KMAX_MAP 3",
            "config.txt:9: KMAX_MAP: expected 7 values; got 5",
        ),
        ("config.txt", "HAS_WIN 0", "HAS_WIN yes", "config.txt:6: HAS_WIN: expected 0 or 1"),
        (
            "config.txt",
            "HAS_WIN 0",
            "LINK_DOWN 5 0 1",
            "config.txt:6: LINK_DOWN: failures are not imported",
        ),
        ("config.txt", "HAS_WIN 0", "what is this", "config.txt:6: expected a KEY and its value"),
        (
            "config.txt",
            "mix/flow",
            "mix/none",
            "config.txt:3: workload.path: mix/none.txt: there is no such file",
        ),
    ],
)
def test_a_malformed_line_is_refused_by_its_number(sim, name, old, new, message):
    assert message in sim.refuse(experiment(sim, name, old, new))
    assert not list((sim.folder / "mix").glob("fct*"))


def forked(sim, keys):
    """Eight senders on two leaves, joined by two spines, with little buffer."""
    links = [(host, 9 + (host > 0)) for host in range(9)] + [(9, 11), (9, 12), (10, 11), (10, 12)]
    rows = "".join(f"{a} {b} 100Gbps 1000ns 0\n" for a, b in links)
    sim.write("13 4 13\n9 10 11 12\n" + rows, "topo.txt")
    sim.write("8\n" + "".join(f"{host} 0 3 1000000 0\n" for host in range(1, 9)), "flows.txt")
    start = "TOPOLOGY_FILE topo.txt\nFLOW_FILE flows.txt\nCC_MODE 1\nBUFFER_SIZE 1\nHAS_WIN 0\n"
    return sim.folder / sim.write(start + keys.replace(", ", "\n"), "config.txt")


def test_a_fork_may_switch_pfc_off_and_its_timer_then_recovers_the_tails(sim):
    lossless, lossy = (sim.run(forked(sim, f"ENABLE_PFC {flag}")) for flag in (1, 0))
    assert lossless.network["pfc_pauses"] > 0 == lossless.network["drops"]
    assert lossy.network["drops"] > 0 == lossy.network["pfc_pauses"]
    assert lossy.flows["bytes"] == 8_000_000 and lossy.stderr == ""
    assert lossy.network["timeouts"] > 0 and lossy.time > 0.004


def test_the_forks_case_has_no_pause_and_no_hint(sim):
    result = sim.run(ROOT / "tests" / "answers" / "ns3-fork-keys" / "config.txt")
    assert result.network["pfc_pauses"] == 0 and result.flows["completed"] == 8
    assert "did you mean" not in result.stderr and "routing.kind = adaptive" in result.stderr


@pytest.mark.parametrize(
    ("keys", "settings"),
    [
        ("RANDOM_SEED 7", ["seed=7"]),
        ("ENABLE_IRN 1, L2_BACK_TO_ZERO 0", ["nic.reliability=selective"]),
        ("LB_MODE 2", ["routing.kind=adaptive", "nic.reliability=go_back_n"]),
    ],
)
def test_a_forks_key_is_followed(sim, keys, settings):
    usual = "ENABLE_PFC 0, ENABLE_IRN 0, LB_MODE 0, "
    followed = sim.run(forked(sim, usual + keys)).digest
    assert followed == sim.run(forked(sim, usual), *settings).digest
    assert followed != sim.run(forked(sim, usual)).digest


def test_conweave_runs_on_after_its_last_arrival(sim):
    config = experiment(sim, "flow.txt", " 2\n", " 5\n")
    assert sim.run(config).flows["completed"] == 0
    config.write_text(config.read_text() + "FLOWGEN_STOP_TIME 5.01\n")
    assert sim.run(config).flows["completed"] == 1


def test_other_keys_of_forks_are_named_and_get_no_hint(sim):
    keys = "ENABLE_INT 1, XY_MODE 1, VOQ_MON_FILE v.txt, LOAD 50, NIC_TOTAL_PAUSE_TIME 0"
    result = sim.run(forked(sim, keys))
    assert "ENABLE_INT is unknown" in result.stderr and "did you mean" not in result.stderr
    assert "these have no effect: VOQ_MON_FILE, LOAD\n" in result.stderr


@pytest.mark.parametrize(
    ("counts", "cable"),
    [
        ("3 1 1 2", "25000000000.0 1us"),
        ("3 1 2", "25000000000.0 1us"),
        ("3 1 1 2 25000000000 25000000000", "25000000000 1us"),
        ("3 1 2", "2.5e10 0.000001"),
        ("3 1 2", "25Gb/s 1000ns"),
    ],
)
def test_the_counts_and_bare_numbers_of_ns3_datacenter(sim, counts, cable):
    sim.write(f"{counts}\n2\n0 2 {cable} 0\n1 2 {cable} 0\n", "topo.txt")
    sim.write("1\n0 1 3 100 100000 0.001\n", "flows.txt")
    keys = "TOPOLOGY_FILE topo.txt\nFLOW_FILE flows.txt\nCC_MODE 1\nPACKET_PAYLOAD_SIZE 1000\n"
    result = sim.run(sim.folder / sim.write(keys, "config.txt"))
    links = result.table("links")
    assert list(result.table("nodes").name) == [b"host0", b"host1", b"switch2"]
    assert list(links.rate_bps) == [25e9] * 2 and list(links.delay_ps) == [10**6] * 2
    assert result.flows["bytes"] == 100000


@pytest.mark.parametrize("folder", ["examples/PowerTCP", "mix/output/7"])
def test_paths_start_from_the_top_of_a_forks_tree(sim, folder):
    top = sim.folder / "fork"
    (top / folder).mkdir(parents=True)
    config = experiment(sim).rename(top / folder / "config.txt")
    shutil.copytree(sim.folder / "mix", top / "mix", dirs_exist_ok=True)
    shutil.rmtree(sim.folder / "mix")
    assert "warning" not in sim.run(config).stderr and (top / "mix" / "fct.txt").exists()


def test_a_host_with_two_links_uses_both(sim):
    links = "".join(f"{host} {tor} 25Gbps 1us 0\n" for host in (0, 1) for tor in (2, 3))
    sim.write("4 2 4\n2 3\n" + links, "topo.txt")
    sim.write("2\n" + "0 1 3 100 10000000 0\n" * 2, "flows.txt")
    config = sim.write("TOPOLOGY_FILE topo.txt\nFLOW_FILE flows.txt\nCC_MODE 1\n", "config.txt")
    result = sim.run(sim.folder / config)
    assert result.time == pytest.approx(1e7 * 8 / 25e9, rel=0.1)
    assert sim.run(result.path).digest == result.digest
    assert "gives each host 2 links" in sim.refuse(sim.folder / config, "server.nics=3")
    sim.write("5 3 4\n2 3 4\n" + links.replace("1 3 ", "1 4 "), "topo.txt")
    assert "host0 cannot reach host1" in sim.refuse(sim.folder / config)


def test_the_example(sim):
    shutil.copytree(ROOT / "examples" / "ns3", sim.folder / "ns3")
    assert "warning" not in sim.run(sim.folder / "ns3" / "config.txt").stderr
    assert len((sim.folder / "ns3" / "fct.txt").read_text().splitlines()) == 3


@pytest.mark.skipif(not SAMPLES.exists(), reason="the sample files are not here")
def test_a_forks_config_runs_with_what_it_lacks_given(sim):
    experiment(sim)
    shutil.copy(SAMPLES / "ns3_config.txt", sim.folder)
    settings = ["nic.cc=hpcc", "topology.path=mix/topology.txt", "workload.path=mix/flow.txt"]
    assert sim.run(sim.folder / "ns3_config.txt", *settings).flows["completed"] == 1
    torus = f"topology.path={SAMPLES}/physical_network.txt"
    assert sim.run(sim.folder / "ns3_config.txt", *settings, torus).flows["completed"] == 1
