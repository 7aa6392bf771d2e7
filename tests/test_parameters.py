"""Every key must change a result, here, or the last test fails."""

import re

import pytest
from harness import MIB, drop, flow_list, flows, incast, star
from traces import ALL_REDUCE, collective, compute, write_trace

CONGESTED = (
    incast(6, "3MiB") + 'switch = { buffer = "4MB"; ecn = { kmin = "50kB"; kmax = "900kB"; }; };'
)
RECOVERING = incast(3, "24MiB") + 'nic = { dcqcn = { byte_counter = "100kB"; }; };'
DROPPING = 'preset = "lossy";' + CONGESTED
CLOS = "topology = { leaves = 2; hosts_per_leaf = 2; };" + flows((0, 3, MIB), (1, 2, MIB))
TREE = 'topology = { kind = "fat_tree"; k = 4; };' + flows((0, 15, MIB))
RING = star(4) + 'workload = { size = "4MiB"; slice = "64KiB"; };'
TRAINING = star(2) + 'workload = { kind = "data_parallel"; gradients = "1MB"; forward = "9us"; };'
LINK = CLOS + 'overrides = ({ name = "o"; link = "host0"; delay = "2us"; });'
NODE = CLOS + 'overrides = ({ node = "leaf0"; switch = { latency = "2us"; }; });'
WATCHED = CONGESTED + 'record = { ports = "leaf0"; flows = "host1"; };'
TWO_CLASSES = (
    star(3)
    + 'switch = { buffer = "2MB"; classes = ({ dscp = [26]; }, { dscp = [1]; }); };'
    + f"workload = ({{ {flow_list((1, 0, MIB))} }}, {{ dscp = 1; {flow_list((2, 0, MIB))} }});"
)
BOTH_WAYS = star(3) + flows((1, 0, "4MiB"), (2, 0, "4MiB"), (0, 1, "4MiB"), (2, 1, "4MiB"))
BLOCKED = CLOS + 'switch = { buffer = "1MB"; }; overrides = ({ link = "host3"; rate = "10G"; });'
TRACE = "trace"

CHANGES = {
    CONGESTED: """seed=2 stop_time=50us topology.rate=100G topology.delay=2us
        topology.loss=0.001 topology.hosts=8 preset=pfc-only switch.buffer=5MB switch.sharing=static
        switch.latency=1us switch.pfc.enabled=false switch.pfc.alpha=0.25
        switch.pfc.headroom=200kB switch.pfc.xon_offset=200kB switch.pfc.quanta=512
        switch.ecn.enabled=false switch.ecn.kmin=0 switch.ecn.kmax=100kB switch.ecn.pmax=1
        switch.ecn.mark_on=arrival switch.leaf={latency="0s";} switch.classes=({lossless=false;})
        nic.mtu=1024 nic.latency=0s nic.pfc_response=0s nic.ack_every=1 nic.cc=none
        nic.cnp_interval=1us workload.kind=permutation workload.steps=2 workload.start=1us
        workload.senders=2 workload.size=1 workload.name=x workload={size=5;}
        overrides=({link="host0";rate="1T";}) record.flow_table=false""",
    RECOVERING: """nic.dcqcn.g=0.5 nic.dcqcn.initial_alpha=0.5 nic.dcqcn.alpha_period=1us
        nic.dcqcn.increase_period=50us nic.dcqcn.byte_counter=1MB nic.dcqcn.fast_recovery_steps=1
        nic.dcqcn.additive_step=9G nic.dcqcn.hyper_step=9G nic.dcqcn.min_rate=100G""",
    DROPPING: "switch.lossy_alpha=0.1 switch.reserve=100kB",
    star(2) + flows((0, 1, 1)) + drop("host0", 1): "nic.ack_timeout=5 nic.retry_count=0",
    CLOS: """topology.kind=star topology.leaves=3 topology.hosts_per_leaf=3
        topology.spines=1 topology.parallel_links=2
        topology.uplink_rate=100G topology.uplink_delay=0s switch.spine={latency="0s";}
        workload.flows=({src=0;dst=1;size=1;}) workload.flows.0.src=1 workload.flows.0.dst=1
        workload.flows.0.size=1 workload.flows.0.start=1us workload.path=f.csv
        workload.hosts=3,2,1,0""",
    BLOCKED: "switch.pfc.response=0s",
    TREE: 'topology.k=6 topology.core_rate=100G topology.core_delay=0s switch.core={latency="0s";}',
    RING: """workload.op=reduce workload.ranks=3 workload.algorithm=tree workload.channels=2
        workload.slice=1MiB workload.slots=1 workload.first_host=1 nic.qps=2
        record.operation_table=false""",
    TRAINING: """workload.gradients=2MB workload.bucket=100kB workload.forward=1us
        workload.backward=1us workload.optimizer=1us""",
    LINK: """overrides.o.link=host1 overrides.o.rate=1G overrides.o.delay=0s overrides.o.loss=0.01
        overrides.o.drop=3""",
    NODE: """overrides.0.node=spine* overrides.0.switch={latency="0s";}""",
    CLOS
    + 'overrides = ({ port_rate = "1G"; nic = { mtu = 512; }; });': "overrides.0.port_rate=400G",
    CLOS + 'overrides = ({ node = "host0"; });': "overrides.0.nic={mtu=512;}",
    WATCHED: """record.ports=host1 record.flows=host2 record.interval=1us
        record.start=50us record.stop=50us""",
    TWO_CLASSES: """switch.classes.1.dscp=2 switch.classes.1.lossless=false
        switch.classes.1.strict=true
        switch.classes.1.weight=5
        workload.1.dscp=26""",
    BOTH_WAYS: "nic.ack_dscp=data nic.cnp_dscp=26",
    incast(2, 100).replace("size", "steps = 2; size"): "notice_delay=1us",
    'topology = { delay = "1ms"; }; nic = { ack_timeout = 0; };'
    + flows((0, 1, 1)): "stall_time=1us",
    TRACE: "workload.flop_rate=1TFLOP/s workload.groups=g.json",
}
CASES = [(scenario, change) for scenario, changes in CHANGES.items() for change in changes.split()]

# Keys that offer one choice, and labels for --set (see test_scenarios.py).
NOTHING_TO_CHANGE = {
    "fidelity",
    "nic.reliability",
    "routing.kind",
    "overrides.name",
    "switch.classes.name",
}


def observe(sim, scenario, *settings):
    result = sim.run(scenario, *settings, status=(0, 3))
    tables = ("flows", "operations", "series/ports", "series/flows")
    return result.stderr, (
        result.digest,
        result.job["name"],
        *(result.table(t).to_csv() for t in tables),
    )


@pytest.mark.parametrize(("scenario", "change"), CASES, ids=[change for _, change in CASES])
def test_it_has_an_effect(sim, scenario, change):
    (sim.folder / "f.csv").write_text("src,dst,size\n0,1,5\n")
    (sim.folder / "g.json").write_text('{"g": [2, 1, 0]}')
    if scenario == TRACE:
        nodes = [compute(1, 0, num_ops=10**9), collective(2, ALL_REDUCE, MIB, pg_name="g")]
        scenario = write_trace(sim, [nodes] * 3, {"g": [0, 1, 2]})
    warnings, changed = observe(sim, scenario, change)
    assert changed != observe(sim, scenario)[1]
    assert f"{change.split('=')[0]}: has no effect" not in warnings


def test_every_key_is_tried(sim):
    declared = set(re.findall(r"^(\S+) = ", sim.call("params").stdout, re.MULTILINE))
    tried = {re.sub(r"\.(\d|o)\.", ".", change.split("=")[0]) for _, change in CASES}
    assert declared == tried | NOTHING_TO_CHANGE
