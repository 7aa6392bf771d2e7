"""Fabrics from cabling lists, ibnetdiscover and Slurm."""

import json

import pytest
from harness import ROOT

DATA = ROOT.parent / "shared" / "data" / "topology"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs the sample files")
CABLES = (ROOT / "examples" / "cabling.csv").read_text()
TREE = """SwitchName=top Switches=mid[1-2] LinkSpeed=900
switchname=mid1 switches=s[1-2]  # a comment
SwitchName=mid2 Switches=s3
SwitchName=s1 Nodes=n[01,03]
SwitchName=s2 Nodes=n[05-06],n08
SwitchName=s3 Nodes=n[02,04,07]
"""


def on(path, workload='size = "64KiB";'):
    return f'topology = {{ kind = "file"; path = "{path}"; }}; workload = {{ {workload} }};'


def dump(*adapters, more=""):
    """One switch, and an adapter for each description."""
    lines = ['Switch\t65 "S-1"\t\t# "MF0;leaf-1:MQM9701/U1" enhanced port 0 lid 1 lmc 0']
    lines += [
        f'[{i}]\t"H-{i}"[1](a{i}) \t# "{name}" lid 9 4xHDR' for i, name in enumerate(adapters, 1)
    ]
    lines.append(more)
    for i, name in enumerate(adapters, 1):
        lines += [
            "",
            f'Ca\t1 "H-{i}"\t# "{name}"',
            f'[1](a{i}) \t"S-1"[{i}]\t# lid 9 "x" lid 1 4xHDR',
        ]
    return "\n".join(lines)


def names(result):
    return list(result.table("nodes").name.str.decode("utf-8"))


def test_names_of_ports_and_cables_reach_every_output(sim):
    scenario = on(sim.write(CABLES, "c.csv"), 'kind = "incast"; size = "8MiB";')
    scenario += 'record = { ports = "tor-a"; }; nic = { cc = "none"; };'
    result, name = sim.run(scenario), "tor-a[swp1]->gpu01[eth0] (R1-01, DAC)"
    assert list(result.table("links").delay_ps) == [10101] * 4 + [151515] * 4
    assert name in sim.call("run", "case.cfg", "-o", "text.h5").stdout
    sim.call("export", result.path, "--format", "csv", "--table", "cables", "-o", "cables.csv")
    assert "eth0,swp1,R1-01,DAC" in (sim.folder / "cables.csv").read_text()
    sim.call("export", result.path, "--format", "perfetto", "-o", "trace.json")
    assert name in (sim.folder / "trace.json").read_text()
    sim.call("report", result.path, "-o", "page.html")
    assert name.replace(">", "&gt;") in (sim.folder / "page.html").read_text()
    stalled = sim.run(
        scenario, "nic.freeze.start=0s", "nic.ack_timeout=0", "stall_time=2ms", status=3
    )
    assert name in stalled.stderr


def test_a_list_may_give_a_cable_from_both_ends_in_any_order(sim):
    header, *rows = CABLES.splitlines()
    turned = [",".join(c[2:4] + c[:2] + c[4:]) for c in (row.split(",") for row in rows)]
    text = "\r\n".join([header.upper(), *reversed(turned), *rows]).replace(",", ";")
    plain, other = sim.run(on(sim.write(CABLES, "a.csv"))), sim.run(on(sim.write(text, "b.csv")))
    assert other.digest == plain.digest and other.stderr == ""


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("tor-a,swp9,,", "dangle, and are left out: tor-a swp9 (line 10)"),
        ("tor-a,swp9,agg-1,swp9,,,,T-01", "on more than one cable: T-01"),
        ("tor-a,swp9,Agg-1,swp9", "only in letter case, and count as devices of their own: Agg-1"),
        ("tor-a,swp9,storage1,eth0", "have one cable or none: storage1"),
        (
            "gpu05,eth0,tor-c,swp1\ngpu06,eth0,tor-c,swp2",
            "cannot reach each other: gpu01 and gpu05",
        ),
        (
            "gpu01,eth1,tor-b,swp9",
            "counts as a host, until server.gpus or server.nics says that a host has 2: gpu01",
        ),
    ],
)
def test_a_doubtful_row_is_warned_of_by_name(sim, row, words):
    assert words in sim.run(on(sim.write(CABLES + row, "c.csv"), "size = 9; ranks = 4;")).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            CABLES + "gpu09,eth0,tor-a,swp1",
            "c.csv:10: port swp1 of tor-a already has a cable to gpu01, on line 2",
        ),
        (CABLES + "gpu01,eth1,gpu02,eth1", "c.csv:10: gpu01 and gpu02 are both hosts"),
        (CABLES + "tor-a,p8,tor-a,p9", "tor-a is cabled to itself"),
        (CABLES + "tor-a,p8,agg-1,p9,fast", "c.csv:10: rate: expected a rate"),
        (CABLES + "gpu05,eth0,tor-c,swp1", "gpu01 cannot reach gpu05"),
        ("from,to\na,b\n", "no device is known for a host"),
        ("from,to,from_role\na,b,host\na,c,switch\n", "c.csv:3: a is a switch here, and not above"),
        ("form,to\na,b\n", 'Did you mean "from"?'),
    ],
)
def test_a_wrong_list_is_refused_by_name(sim, text, words):
    assert words in sim.refuse(on(sim.write(text, "c.csv")))


def test_a_hosts_cables_are_its_nics_in_the_order_of_their_names(sim):
    rows = [f"n{h},eth{p},rail{p},{h}" for h in (10, 9) for p in (10, 2)] + ["n3,eth2,rail2,3"]
    text = "\n".join(["from,from_port,to,to_port", *rows, "rail2,u,top,1", "rail10,u,top,2"])
    result = sim.run(on(sim.write(text, "c.csv")), "server.gpus=2", "topology.host_names=N*")
    assert names(result) == ["n9", "n10", "rail2", "rail10", "top"]
    assert list(result.table("cables").a_port_name[:2]) == [b"eth2", b"eth10"]
    assert "fewer cables than `server` needs, and are left out: n3" in result.stderr


def test_a_dump_gives_names_and_rates(sim):
    text = dump(
        "b mlx5_1", "a mlx5_0", "b mlx5_0", "a mlx5_1", "Mellanox Technologies Aggregation Node"
    )
    result = sim.run(on(sim.write(text, "ib.txt")), "server.gpus=2")
    assert names(result) == ["a", "b", "leaf-1"] and result.stderr == ""
    assert list(result.table("links").rate_bps) == [200e9] * 4
    assert names(sim.run(on("ib.txt"), "server.nics=1"))[:2] == ["a/mlx5_0", "a/mlx5_1"]


def test_faults_in_a_dump_are_named(sim):
    text = dump("a HCA-1", "a HCA-1", "b HCA-1", more='[9]\t"H-77"[1](77)\t# "c HCA-1" lid 3 4xNDR')
    warnings = sim.run(on(sim.write(text, "ib.txt"))).stderr
    assert "go by their ids: a HCA-1 (H-1), a HCA-1 (H-2)" in warnings
    assert "and are left out: leaf-1[9] to H-77" in warnings
    twice = sim.write(text + '\nSwitch 3 "S-1"', "ib.txt")
    assert "ib.txt:15: S-1 has a record on line 1" in sim.refuse(on(twice))


PORTS = """\
CA     2  1 0x000000000000b000 4x NDR - SW     1  1 0x000000000000aa00 ( 'a mlx5_0' - 'sw1' )
CA     3  1 0x000000000000b001 4x NDR - SW     1  2 0x000000000000aa00 ( 'b mlx5_0' - 'sw1' )
SW     1  1 0x000000000000aa00 4x NDR - CA     2  1 0x000000000000b000 ( 'sw1' - 'a mlx5_0' )
SW     1  2 0x000000000000aa00 4x NDR - CA     3  1 0x000000000000b001 ( 'sw1' - 'b mlx5_0' )
"""


def test_a_report_of_ports_gives_names_and_rates(sim):
    result = sim.run(on(sim.write(PORTS, "ib.txt")))
    assert names(result) == ["a", "b", "sw1"] and result.stderr == ""
    assert list(result.table("links").rate_bps) == [400e9] * 2
    assert json.loads(sim.call("topology", "ib.txt", "--json").stdout)["links"] == 2
    assert "ib.txt:4: expected a port" in sim.refuse(on(sim.write(PORTS[:-30], "ib.txt")))


def test_a_report_may_have_second_ports_idle_ports_and_loops(sim):
    more = """\
CA 4 2 0xb010 2x HDR - SW 1 3 0x000000000000aa00 ( 'a mlx5_0' - 'sw1' )
CA 5 2 0xb011 2x HDR - SW 1 4 0x000000000000aa00 ( 'b mlx5_0' - 'sw1' )
CA 6 1 0xb012 4x NDR - SW 1 65 0x000000000000aa00 ( 'Aggregation Node' - 'sw1' )
SW 1 5 0x000000000000aa00 4x ???                                    'sw1'
"""
    result = sim.run(on(sim.write(PORTS + more, "ib.txt")), "server.nics=2")
    assert names(result) == ["a", "b", "sw1"] and result.stderr == ""
    assert list(result.table("links").rate_bps) == [400e9, 100e9] * 2
    loop = "SW 1 6 0x000000000000aa00 4x NDR - SW 1 7 0x000000000000aa00 ( 'sw1' - 'sw1' )"
    assert (
        "own device, and are left out: sw1[6]" in sim.run(on(sim.write(PORTS + loop, "i"))).stderr
    )


def test_a_dump_may_be_grouped_full_and_mapped_to_names(sim):
    text = """DR path slid 0; dlid 0; 0,1 -> new Switch {0000000000000001} portnum 0 lid 1-1"x"
        Chassis 1 (guid 0x1)
        # Line Nodes
        switchguid=0x1(1)\t# Line 1 Chip 1
        Switch\t36 "S-1"\t\t# "MF0;core:CS7500/L01/U1" enhanced port 0 lid 1 lmc 0
        [1][ext 6]\t"H-1"[1](a1) \t\t# "a HCA-1" lid 4 4xEDR s=1 w=2 v=4
        [2]\t"S-2"[2][ext 7]\t\t# "MF0;core:CS7500/L02/U1" lid 2 12xFDR10 s=4 w=8 v=4
        Switch\t36 "S-2"\t\t# "MF0;core:CS7500/L02/U1" enhanced port 0 lid 2 lmc 0
        [1]\t"H-2"[1](a2) \t\t# "b 1xSDR" lid 5 4xXDR s=1 w=2 v=4
        Non-Chassis Nodes
        Ca\t1 "H-1"\t\t# "MT4123 ConnectX6 Mellanox Technologies"
        Ca\t1 "H-2"\t\t# "localhost HCA-1"
    """
    result = sim.run(on(sim.write(text, "ib.txt")))
    assert names(result) == ["a", "b", "core/L01/U1", "core/L02/U1"] and result.stderr == ""
    assert list(result.table("links").rate_bps) == [100e9, 800e9, 120e9]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('Ca\t : 0x000000000000b000 ports 1 devid 0x1021 vendid 0x2c9 "a"', "ibnetdiscover -l"),
        ('Switch\t8 "S-1"\t\t# "s"\n< [1]\t"H-1"[1](a1) \t\t# "a" lid 4 4xEDR', "--diff"),
        ('  1  2[  ] ==( 4X  106.25 Gbps Active/  LinkUp)==>  3  1[  ] "a" ( )', "iblinkinfo"),
        ("{ SW Ports:24 SystemGUID:0000000000000001 } { CA Ports:01 }", "OpenSM or ibdiagnet"),
        ("topology: [ Ring ]\nnpus_count: [ 8 ]", "ASTRA-sim"),
    ],
)
def test_a_format_that_is_not_read_is_named(sim, text, name):
    message = sim.call("topology", sim.write(text, "t.txt"), status=2).stderr
    assert name in message and "which is not read" in message


def test_placement_goes_by_slurms_tree(sim):
    scenario = f'topology = {{ kind = "star"; slurm = "{sim.write(TREE, "t.conf")}"; }};'

    def hosts(workload):
        result = sim.run(scenario + f"workload = {{ size = 9; {workload} }};")
        return [names(result)[node] for node in result.table("places").node]

    assert hosts('placement = "topology_aware"; ranks = 3;') == ["n05", "n06", "n08"]
    assert set(hosts('placement = "topology_aware"; ranks = 5;')) == {
        "n01",
        "n03",
        "n05",
        "n06",
        "n08",
    }
    assert hosts('placement = "spread"; ranks = 3;') == ["n01", "n02", "n05"]
    assert hosts('nodes = "n[07-08],n01";') == ["n07", "n08", "n01"]
    assert "there is no host n09" in sim.refuse(scenario + 'workload = { nodes = "n[08-09]"; };')
    assert "as many nodes as the 9 hosts" in sim.refuse(
        scenario + "workload = { size = 9; };", "topology.hosts=9"
    )


def test_placement_keeps_to_slurms_larger_blocks(sim):
    blocks = (
        "".join(f"BlockName=b{i} Nodes=host[{i},{i + 4}]\n" for i in range(4)) + "BlockSizes=2,4"
    )
    scenario = f'topology = {{ kind = "star"; slurm = "{sim.write(blocks, "t.conf")}"; }};'
    result = sim.run(
        scenario + 'workload = { size = 9; placement = "topology_aware"; ranks = 4; };'
    )
    assert list(result.table("places").node) == [0, 4, 1, 5]


YAML = """---
- topology: main
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: l[0-1]
      - switch: l0
        nodes: a[1-2]
      - switch: l1
        nodes: a[3-4]
"""
YAML_BLOCKS = """- topology: none
  cluster_default: true
  flat: true
- topology: racks
  tree: {switches: []}
  block:
    block_sizes: [2, 4]
    blocks: [{block: l0, nodes: "a[1-2]"}, {block: l1, nodes: [a3, a4]}]
"""
TWO_LEAVES = {
    "yaml": YAML,
    "yaml's default": "- topology: x\n  tree: {switches: [{switch: s, nodes: b}]}\n" + YAML[4:],
    "yaml's blocks": YAML_BLOCKS,
    "scontrol's yaml": """%YAML 1.1\n%TAG ! tag:yaml.org,2002:\n--- !!seq\n- !!map
  !!str "topology": !!str "main"
  block: {}
  flat: {}
"""
    + YAML[YAML.index("  tree") :]
    + "        children: !!null null\n...\n",
    "includes": "# top\ninclude sub/first.conf\nSwitchName=top Switches=l[0-1]\n",
    "continued": """SwitchName = l0 \\ # the first rack
        Nodes=a1,\\ \n  a2,
        SwitchName=l1 Nodes="a3 a4"#the second
        SwitchName=top Switches=l[0-\\\n1]""",
    "scontrol's tree": """root@head:~# scontrol show topology
        SwitchName=top Level=1 LinkSpeed=1 Nodes=a[1-4] Switches=l[0-1]
        SwitchName=l0 Level=0 LinkSpeed=1 Nodes=a[1-2]
        SwitchName=l1 Level=0 LinkSpeed=1 Nodes=a[3-4]""",
    "scontrol's blocks": """BlockName=l0 BlockIndex=0 Nodes=a[1-2] BlockSize=2
        BlockName=l1 BlockIndex=1 Nodes=a[3-4] BlockSize=2""",
}


@pytest.mark.parametrize("form", TWO_LEAVES)
def test_each_of_slurms_forms_gives_two_leaves_of_two_nodes(sim, form):
    (sim.folder / "sub").mkdir()
    sim.write("SwitchName=l0 Nodes=a[1-2]\nInclude sub/second.conf", "sub/first.conf")
    sim.write("SwitchName=l1 Nodes=a[3-4]", "sub/second.conf")
    path = sim.write(TWO_LEAVES[form], "topology")
    found = json.loads(sim.call("topology", path, "--json").stdout)
    assert found["hosts"] == 4 and [tier["switches"] for tier in found["tiers"]] == [2, 1]
    result = sim.run(f"""topology = {{ kind = "star"; hosts = 4; slurm = "{path}"; }};
        workload = {{ size = "1MiB"; ranks = 2; placement = "spread"; }};""")
    assert [names(result)[node] for node in result.table("places").node] == ["a1", "a3"]
    assert ("of the 2 topologies only" in result.stderr) == form.startswith("yaml's")


def test_scontrols_aggregated_blocks_are_levels(sim):
    lines = [f"BlockName=b{i} BlockIndex={i} Nodes=a{i}[0-1] BlockSize=2" for i in range(4)] + [
        "AggregatedBlock=b[0-1] BlockIndex=4 Nodes=a[00-01,10-11] BlockSize=4",
        "AggregatedBlock=b[2-3] BlockIndex=5 Nodes=a[20-21,30-31] BlockSize=4",
        "AggregatedBlock=b[0-3] BlockIndex=6 Nodes=a[0-3][0-1] BlockSize=8",
    ]
    found = json.loads(sim.call("topology", sim.write("\n".join(lines), "t"), "--json").stdout)
    assert found["hosts"] == 8 and [tier["switches"] for tier in found["tiers"]] == [4, 2, 1]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("l[0-1]", "l[0-2]", "t.yaml:6: top lists l2"),
        ("a[3-4]", "a[4-3]", "t.yaml:11: in the list"),
        ("a[3-4]", "{a: 3}", "t.yaml:11: expected a list"),
        ("a[3-4]", "*a", "t.yaml:11: aliases are not read"),
        ("a[3-4]", "[" * 99, "t.yaml:11: expected at most 16 levels"),
        ("children", "kids", 't.yaml:6: unknown key "kids"'),
        ("switch: l1", "switch: l0", "t.yaml:10: l0 is on line 8 already"),
        ("  tree", " tree", "t.yaml:4: not YAML"),
        ("  tree", "  block: {blocks: [b]}\n  tree", "t.yaml:2: expected either a tree"),
        (YAML[YAML.index("        children") :], "", "t.yaml: no switch or block has nodes"),
        ("tree", "ring", "flat, ring and torus3d topologies are not read"),
    ],
)
def test_a_wrong_topology_yaml_is_refused(sim, old, new, words):
    assert words in sim.refuse(on(sim.write(YAML.replace(old, new, 1), "t.yaml")))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("SwitchName=s1 Nodes=x", "t.conf:7: s1 is on line 4 already"),
        ("SwitchName=s4 Switches=s9", "t.conf:7: s4 lists s9, which has no line"),
        ("SwitchName=s4 Switches=s4", "s4 is its own ancestor"),
        ("SwitchName=s4 Nodes=x[3-1]", "expected rising ranges"),
        ("SwitchName=s4 Nodes=x[1-2", "a bracket has no partner"),
        ("SwitchName=s4 Nodes=x[0-9999][0-9999]", "too large"),
        ("SwitchName=s4 Hosts=x", "expected Nodes="),
        ("SwitchName=s4 Nodes=x y", "t.conf:7: expected KEY=VALUE, with no blank"),
        ("SwitchName= Nodes=x", "t.conf:7: expected the name of a switch"),
        ("RingName=r Nodes=x", "t.conf:7: Slurm's rings and toruses are not read"),
        ("Include none.conf", "t.conf:7: Include: there is no file"),
        ("Include ./t.conf", "t.conf has been read already"),
        ("SwitchName=s4 Nodes=top", "top names a node and a switch"),
    ],
)
def test_a_wrong_slurm_file_is_refused(sim, line, words):
    assert words in sim.refuse(on(sim.write(TREE + line, "t.conf")))


@needs_data
@pytest.mark.parametrize(
    ("name", "hosts", "switches", "links"),
    [
        ("ibnetdiscover/example.out", 582 - 40, [31, 9], 1114 - 40),
        ("slurm/tree.conf", 96, [12, 6, 1], 96 + 18),
        ("slurm/block.conf", 96, [12, 6, 3 + 1], 96 + 21),
        ("ns3/physical_network.txt", 16, [], 32),
        ("htsim/fat_tree_1024.topo", 1024, [128, 128, 64], 3072),
        ("htsim/fat_tree_128_4os.topo", 128, [32, 32, 4], 288),
        ("htsim/leaf_spine_tiny.topo", 32, [4, 2], 40),
        ("htsim/test.topo", 8, [4, 4, 4], 32),
        pytest.param(
            "htsim/leaf_spine_8192_800g.topo", 8192, [128, 64], 16384, marks=pytest.mark.long
        ),
    ],
)
def test_a_sample_has_its_counts_and_runs_an_all_reduce(sim, name, hosts, switches, links):
    found = json.loads(sim.call("topology", DATA / name, "--json").stdout)
    assert (found["hosts"], found["links"]) == (hosts, links)
    assert [tier["switches"] for tier in found["tiers"]] == switches
    assert sim.run(on(DATA / name, 'size = "8KiB"; algorithm = "tree";')).job["ranks"] == hosts


@needs_data
def test_the_sample_dump_has_its_parallel_links_and_the_other_none(sim):
    links = sim.run(on(DATA / "ibnetdiscover/example.out", "size = 9; ranks = 2;")).table("links")
    trunks = links[links.a_node >= 542].groupby(["a_node", "b_node"]).size()
    assert dict(trunks.value_counts()) == {2: 263, 1: 6} and set(links.rate_bps) == {400e9}
    assert "dgx-gb200-n01-c1, and no links" in sim.refuse(
        on(DATA / "ibnetdiscover/example-bad.out")
    )
