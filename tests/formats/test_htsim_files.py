"""htsim's topologies and connection matrices."""

import pytest
from harness import ROOT, US, star

SAMPLES = ROOT.parent / "shared" / "data" / "topology" / "htsim"
needs_samples = pytest.mark.skipif(not SAMPLES.exists(), reason="the sample files are not here")
NOTICE = 2 * US
TOPO = """Nodes 8
Tiers 3
Podsize 4
Tier 0
Downlink_speed_Gbps 100
Radix_Down 2
Radix_Up 2
Downlink_Latency_ns 500
Switch_Latency_ns 0
tier 1
downlink_speed_gbps 100
radix_down 2
radix_up 2
downlink_latency_ns 700
switch_latency_ns 50
Tier 2
Downlink_speed_Gbps 100
Radix_Down 4
Bundle 2
Downlink_Latency_ns 900
Switch_Latency_ns 300"""
MATRIX = """Nodes 4
Connections 2
Triggers 1
0->1 id 1 start 0 size 99000 send_done_trigger 7
0->2 size 5 trigger 7
trigger id 7 oneshot
"""
ON_TOPO = """topology = { kind = "file"; path = "t.topo"; };
    workload = { kind = "flows"; flows = ({ src = 0; dst = 7; size = 168; }); };"""
OF_MATRIX = star(4) + 'workload = { kind = "flows"; path = "m.cm"; };'


def play(sim, rows, triggers, *settings):
    """Returns each flow's start and end, by its size."""
    lines = ["Nodes 4", f"Connections {len(rows)}", f"Triggers {len(triggers)}", *rows, *triggers]
    (sim.folder / "m.cm").write_text("\n".join(lines))
    result = sim.run(OF_MATRIX, *settings)
    assert sim.run(OF_MATRIX, *settings, flags=["--verify"]).digest == result.digest
    flows = result.table("flows").set_index("size_bytes")
    return flows.start_ps, flows.start_ps + flows.fct_ps


def test_a_topology_has_its_links_and_latencies(sim):
    (sim.folder / "t.topo").write_text(TOPO)
    result = sim.run(ON_TOPO, "nic.latency=0s")
    assert result.stderr == "" and len(result.table("links")) == 8 + 8 + 8
    assert result.time == pytest.approx((4 * 2100 + 2 * 400 + 6 * (250 + 86) * 0.08) * 1e-9)
    assert sim.run(result.path).digest == result.digest
    assert sim.run(ON_TOPO, "nic.latency=0s", "switch.latency=0s").time == pytest.approx(
        result.time - 800e-9
    )


def test_a_trigger_on_one_host_takes_no_time_and_between_hosts_a_notice(sim):
    rows = [
        "0->1 start 0 size 99000 send_done_trigger 1",
        "0->2 trigger 1 size 5",
        "3->2 trigger 1 size 6",
    ]
    start, end = play(sim, rows, ["trigger id 1 oneshot"])
    assert (start[5], start[6]) == (end[99000], end[99000] + NOTICE)


def test_a_receiver_triggers_before_the_sender_knows(sim):
    start, end = play(
        sim,
        ["0->1 start 0 size 99000 recv_done_trigger 1", "1->2 trigger 1 size 5"],
        ["trigger id 1 oneshot"],
    )
    assert end[99000] - start[5] == 2 * 1720 + 3_100_000  # the ACK's way back


def test_a_barrier_waits_for_all(sim):
    rows = [f"{src}->0 start 0 size {src}00000 send_done_trigger 1" for src in (1, 2)] + [
        "3->0 trigger 1 size 5"
    ]
    start, end = play(sim, rows, ["trigger id 1 barrier count 2"])
    assert start[5] == end[200000] + NOTICE > end[100000] + NOTICE


def test_a_multishot_releases_one_flow_a_time_in_each_step(sim):
    rows = ["0->1 start 0 size 9 send_done_trigger 1"] + [
        f"0->2 trigger 1 size {size} send_done_trigger 1" for size in (3, 2, 1)
    ]
    start, end = play(sim, rows, ["trigger id 1 multishot"])
    assert [start[3], start[2], start[1]] == [end[9], end[3], end[2]]
    assert len(play(sim, rows, ["trigger id 1 multishot"], "workload.steps=3")[0]) == 12


def test_the_user_chooses_the_unit_of_start(sim):
    assert play(sim, ["0->1 start 2.5 size 1"], [], "workload.start_unit=us")[0][1] == 2.5 * US
    assert "if they are microseconds" in sim.run(OF_MATRIX).stderr


def test_a_flow_without_end_needs_a_stop_time(sim):
    (sim.folder / "m.cm").write_text("Nodes 4\nConnections 1\n0->1 start 0.000000 size 0\n")
    assert "m.cm:3: size 0 means a flow without end" in sim.refuse(OF_MATRIX)
    assert sim.run(OF_MATRIX, "stop_time=100us").flows["bytes"] > 4e6


def test_messages_of_one_id_share_a_connection(sim):
    sim.write(
        "Nodes 2\nConnections 3\nTriggers 0\n" + "0->1 id 7 msg start 0 size 5000\n" * 3, "m.cm"
    )
    result = sim.run(
        'preset = "ultra-ethernet";' + OF_MATRIX, "topology.hosts=2", "topology.rate=100G"
    )
    flows = result.table("flows")
    assert list(flows.size_bytes) == [5000] * 3 and flows.qp.nunique() == 1
    assert result.flows["completed"] == 3 and result.stderr == ""


def test_messages_may_have_numbers_and_triggers_and_start_in_microseconds(sim):
    rows = [
        "0->1 id 1 start 20 size 1",
        "0->1 id 2 msg 1 start 0 size 2 recv_done_trigger 1",
        "0->1 id 1 trigger 1 size 3 msg",
    ]
    start, end = play(sim, rows, ["trigger id 1 oneshot"])
    assert start[1] == 20 * US and 0 < start[3] < end[3] < start[1]
    result = sim.run(OF_MATRIX)
    qp = result.table("flows").set_index("size_bytes").qp
    assert qp[1] == qp[3] != qp[2] and sim.run(result.path).digest == result.digest
    assert play(sim, rows, ["trigger id 1 oneshot"], "workload.start_unit=ns")[0][1] == 20_000


def test_the_words_of_a_row_come_in_any_order(sim):
    rows = ["0->1 size 9 send_done_trigger 1 start 0", "0->2 start 0 trigger 1 size 5"]
    start, end = play(sim, rows, ["trigger count 1 barrier id 1"])
    assert start[5] == end[9]


def test_surplus_rows_are_left_out(sim):
    (sim.folder / "m.cm").write_text(MATRIX + "1->2 start 0 size 1\n")
    result = sim.run(OF_MATRIX)
    assert "m.cm:7: Connections is 2, so this row" in result.stderr and result.flows["count"] == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Connections 2", "Connections 3", "m.cm:6: Connections is 3, but the file ends after 2"),
        ("Triggers 1", "Triggers 2", "m.cm:6: Triggers is 2"),
        ("0->2", "0->4", "m.cm:5: expected hosts below the count of Nodes"),
        ("0->2", "0->x", "m.cm:5: dst: expected a whole number"),
        ("0->2", "0 2", 'm.cm:5: expected "Nodes N"'),
        ("0->2", "0->2 id 1 msg", "m.cm:5: connection 1 is 0->1: expected the same hosts"),
        ("oneshot", "oneshot multishot", 'm.cm:6: expected "trigger id N"'),
        ("oneshot", "barrier", 'm.cm:6: expected "trigger id N"'),
        ("size 5", "sise 5", 'm.cm:5: unknown key "sise"'),
        ("size 5 trigger 7", "size 5", "m.cm:5: expected a size, and either a start or a trigger"),
        ("5 trigger 7", "5 trigger", "m.cm:5: trigger: expected a whole number"),
        ("5 trigger 7", "5 trigger 8", "m.cm:5: this names a trigger that is never defined"),
        ("oneshot", "barrier count 2", "m.cm:6: flows would wait for ever"),
        ("oneshot", "twoshot", 'm.cm:6: expected "trigger id N"'),
        (
            "oneshot",
            "oneshot\nfailure switch_type TOR switch_id 0 link_id 0",
            "m.cm:7: failures are not imported",
        ),
    ],
)
def test_a_bad_matrix_is_refused(sim, old, new, message):
    (sim.folder / "m.cm").write_text(MATRIX.replace(old, new, 1))
    assert message in sim.refuse(OF_MATRIX)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Podsize 4", "Podsize 3", "t.topo:4: expected Radix_Down to divide Podsize"),
        ("radix_down 2", "radix_down 3", "t.topo:10: expected Bundle to divide"),
        ("Bundle 2", "Bundle 1", "t.topo:16: expected Bundle to divide"),
        ("Radix_Up 2\n", "", "t.topo:4: expected Downlink_speed_Gbps"),
        ("Radix_Up 2", "Radix_Up two", "t.topo:7: Radix_Up: expected a whole number"),
        ("Radix_Up 2", "Radix_Down 2", "t.topo:7: Radix_Down comes twice"),
        ("Radix_Up 2", "Radix 2", 't.topo:7: unknown key "Radix"'),
        ("Tiers 3", "Tiers 2", "t.topo:16: expected each tier once"),
        (TOPO[TOPO.index("Tier 2") :], "", "Tier 2 is missing"),
        ("Nodes 8", "Hello", "t.topo:1: expected the counts of nodes"),
    ],
)
def test_a_bad_topology_is_refused(sim, old, new, message):
    (sim.folder / "t.topo").write_text(TOPO.replace(old, new, 1))
    assert message in sim.refuse(ON_TOPO)


@needs_samples
@pytest.mark.parametrize(
    ("name", "tiers", "links"),
    [
        ("fat_tree_1024", [1024, 128, 128, 64], 3072),
        ("fat_tree_128_4os", [128, 32, 32, 4], 288),
        ("leaf_spine_8192_800g", [8192, 128, 64], 16384),
        ("leaf_spine_tiny", [32, 4, 2], 40),
        ("test", [8, 4, 4, 4], 32),
    ],
)
def test_upstreams_topologies(sim, name, tiers, links):
    result = sim.run(ON_TOPO, f"topology.path={SAMPLES / name}.topo")
    assert list(result.table("nodes").groupby("tier", sort=False).size()) == tiers
    assert len(result.table("links")) == links and result.stderr == ""


@needs_samples
@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "hosts", "count", "size"),
    [
        ("alltoall_serial_16n", 16, 240, 480000000),
        ("gen_random_incast_8192n_8c_16us_16Ms", 8192, 8, 134217728),
        ("incast_128", 128, 127, 254000000),
        ("one", 16, 1, 2000000),
        ("outcast_incast", 128, 21, 42000000),
        ("perm_1024n_1024c_0u_2000000b", 1024, 1024, 2048000000),
        ("perm_32n_32c_2MB", 32, 32, 64000000),
    ],
)
def test_upstreams_matrices(sim, name, hosts, count, size):
    result = sim.run(OF_MATRIX, f"workload.path={SAMPLES / name}.cm", f"topology.hosts={hosts}")
    assert (result.flows["completed"], result.flows["bytes"]) == (count, size)
