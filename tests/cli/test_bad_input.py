import pytest
from harness import flows, incast, star

GOOD = incast(2, "1MiB")  # two lines


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ('swich = { buffer = "1MB"; };', ["swich: unknown key", '"switch"']),
        ("switch = { ecn = { kmn = 5; }; };", ["switch.ecn.kmn", '"kmin"']),
        ("switch = { spine = { bufer = 5; }; };", ["switch.spine.bufer", '"buffer"']),
        ("switch = { kmin = 5; };", ["switch.ecn.kmin"]),
        ('nic = { cc = "dcqn"; };', ["nic.cc", 'did you mean "dcqcn"']),
        ('preset = "pfc_only";', ['did you mean "pfc-only"']),
        ("switch = { latency = 600; };", ["switch.latency", "with its unit"]),
        ('overrides = ({ link = "host0"; rate = 400; });', ["overrides.0.rate", "with its unit"]),
        ('switch = { buffer = "64Mb"; };', ["size in bytes"]),
        ('switch = { buffer = "1G"; };', ["size in bytes"]),
        ("switch = { buffer = 64MiB; };", ['needs quotes: "64MiB"']),
        ("nic = { cc = none; };", ['needs quotes: "none"']),
        ('nic.cc = "none";', ["nic = { cc = ...; }"]),
        ("switch = { ecn = { pmax = 1.5; }; };", ["out of range", "0 to 1"]),
        ("switch = { ecn = { pmax = 1e999; }; };", ["switch.ecn.pmax"]),
        ("nic = { mtu = 4294971392; };", ["nic.mtu", "out of range"]),
        ("nic = { mtu = 0x100001000; };", ["out of range"]),
        ("nic = { ack_every = 1.5; };", ["whole number"]),
        ("seed = 99999999999999999999;", ["64 bits"]),
        ("seed = -1;", ["out of range"]),
        ('switch = { ecn = { kmin = "2MB"; kmax = "1MB"; }; };', ["ecn.kmin", "above kmax"]),
        (
            'switch = { leaf = { ecn = { kmax = "1kB"; }; }; };',
            ["switch.leaf.ecn.kmax", "above kmax"],
        ),
        ('switch = { pfc = { enabled = "yes"; }; };', ["true or false"]),
        ("switch = 5;", ["expected a group"]),
        ("nic = { mtu = { a = 1; }; };", ["single value"]),
        ("switch = { classes = (); };", ["1 to 8 classes"]),
        ("switch = { classes = ({ dscp = [1]; }, { dscp = [1]; }); };", ["listed twice"]),
        ("/* seed = 2;", ["never closed"]),
        ('" seed = 2;', ["never closed"]),
        ('preset = "C:\\temp";', ["backslash"]),
        ("switch = { buffer = 8 MiB; };", ["needs quotes"]),
        ("nic = { cc = 'none'; };", ["double quotes"]),
        ("overrides = [{}];", ["({ ... }, { ... })"]),
        ('nic = { ack_timeout = "1ms"; };', ["exponent"]),
        ('overrides = ({ node = "host0"; rate = "1G"; });', ["expected link"]),
        ('overrides = ({ link = "host0"; });', ["expected a rate"]),
        (
            'overrides = ({ port_rate = "1G"; switch = { sharing = "static"; }; });',
            ["whole switch"],
        ),
        ('@include "."', ["@include"]),
        ("nic = { mtu = 1024; ", ["bracket"]),
        ("seed = 1; seed = 2;", ["duplicate"]),
        ("nic = { cc = \u201cnone\u201d; };", ["curly quotes"]),
        ("a = " + "(" * 500, ["nested too deeply"]),
        (
            'overrides = ({ node = "leaf7"; });',
            ['no node matches "leaf7"', "host0 to host2, leaf0"],
        ),
        ('overrides = ({ link = "host0->host1"; loss = 1; });', ["no link matches"]),
        ('overrides = ({ rate = "1G"; });', ["expected either link"]),
        ('record = { ports = "leaf0->spine0"; };', ["no port matches"]),
        ('record = { flows = "host1->host9"; };', ["no hosts match"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_file_and_line(sim, line, parts):
    message = sim.refuse(GOOD + line + "\n")
    assert message.startswith("loomsim: case.cfg:3: ")
    assert all(part in message for part in parts), message


@pytest.mark.parametrize(
    ("scenario", "part"),
    [
        ("", "expected the key workload"),
        ("workload = { size = 0; steps = 9999; };", "takes no time"),
        ("workload = ();", "1 to 1024 jobs"),
        (star(4) + "workload = { ranks = 5; };", "2: workload.ranks: rank 4 has no host"),
        (star(4) + 'workload = { kind = "incast"; senders = 4; };', "rank 4 has no host"),
        (star(4) + "workload = { first_host = 2; ranks = 3; };", "rank 2 has no host"),
        (star(4) + flows((0, 4, 1)), "workload.flows.0: rank 4 has no host"),
        (star(4) + flows((2, 2, 1)), "expected two hosts"),
        (star(4) + "workload = { hosts = [1, 1]; };", "comes twice"),
        (star(4) + "workload = { hosts = [4]; };", "no host 4"),
        (star(1) + 'workload = { kind = "permutation"; };', "at least 2"),
        ('workload = { kind = "flows"; };', "at least one flow"),
        ('workload = { kind = "flows"; flows = ({ src = 0; dst = 1; }); };', "the key size"),
        ('workload = { kind = "chakra"; path = "none"; };', "no trace at"),
        ('workload = { op = "broadcast"; algorithm = "pairwise"; };', "one of auto, ring"),
        ('workload = ({ name = "a"; }, { name = "a"; });', "another job"),
        ('topology = { kind = "fat_tree"; k = 5; }; workload = {};', "even"),
        ("topology = { leaves = 4096; parallel_links = 256; }; workload = {};", "too large"),
        ('preset = "case.cfg"; workload = {};', "name itself"),
        ("switch = { spine = { classes = ({}); }; }; workload = {};", "same classes"),
    ],
)
def test_a_scenario_that_cannot_run(sim, scenario, part):
    assert part in sim.refuse(scenario)


@pytest.mark.parametrize(
    ("setting", "part"),
    [
        ("nic.mtuu=1", 'nic.mtuu: unknown key; did you mean "mtu"'),
        ("topology.rate=400", "with its unit"),
        ("nic.cc", "KEY=VALUE"),
        ("nic..cc=none", "KEY=VALUE"),
        ("topology.hosts.x=1", "not a group"),
        ("switch.classes.nope.weight=1", "as in switch.classes.rdma.KEY"),
        ("workload.hosts=[1, ", "bracket"),
    ],
)
def test_a_faulty_setting_on_the_command_line(sim, setting, part):
    message = sim.refuse(GOOD, setting)
    assert message.startswith("loomsim: --set") and part in message


@pytest.mark.parametrize(
    ("rows", "part"),
    [
        (
            "src,dst,sise\n",
            ':1: expected a header of column names; "sise" is none. Did you mean "size"',
        ),
        ("src,dst,size\n0,1,5\n\n0,1\n", ":4: expected the key size"),
        ("src,dst,size,start\n0,1,5,2\n", ":2: start: expected a time"),
        ("src,dst,size\n0,1,5,7\n", ":2: "),
        ("src,dst,size\n# a comment\n#REF!,1,5\n", ":3: src: expected a whole number"),
        ("src;dst;size\n0;1;1.000\n", ":2: size: is the point"),
        ('src,dst,size\n0,1,"5\n', ":2: a quote"),
        ("src,dst,size\n0,900,5\n", ":2: rank 900 has no host"),
    ],
)
def test_a_faulty_file_of_flows(sim, rows, part):
    (sim.folder / "f.csv").write_text(rows)
    assert "f.csv" + part in sim.refuse('workload = { kind = "flows"; path = "f.csv"; };')


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ("", "loomsim run"),
        ("rnu", 'did you mean "run"'),
        ("run", "expected a file"),
        ("run a b", "too many"),
        ("run missing.cfg", "No such file"),
        ("run .", "Is a directory"),
        ("run case.cfg --thread 2", "--thread"),
        ("run case.cfg --threads 0", "1 to 256"),
        ("run case.cfg -o --json", "expected a file name"),
        ("run case.cfg -o case.cfg", "would replace a file that is no result"),
        ("params nicc", "no key starts with"),
        ("export case.cfg", "not a loomsim result"),
        ("export case.cfg --format xls", "expected csv"),
        ("export case.cfg --table flow", "one of nodes"),
    ],
)
def test_a_faulty_command_line(sim, arguments, part):
    sim.arguments(GOOD, [])
    assert part in sim.call(*arguments.split(), status=2).stderr


def test_a_run_that_would_outlast_the_clock_fails(sim):
    scenario = (
        star(2)
        + 'workload = { kind = "data_parallel"; gradients = 8; forward = "1d"; steps = 99; };'
    )
    assert "30 days" in sim.run(scenario, status=3).stderr


@pytest.mark.parametrize(
    ("setting", "hint"),
    [
        ("topology.kind=hypercube", None),
        ("topology.kind=rial", "rail"),
        ("topology.oversub=2", "oversubscription"),
        ("topology.colour=2", None),
        ("nic.cc=bbr", None),
        ("preset=cerebras", None),
    ],
)
def test_only_a_near_miss_gets_a_hint(sim, setting, hint):
    message = sim.refuse("", setting)
    assert f'did you mean "{hint}"' in message if hint else "did you mean" not in message


def test_another_model_number_is_no_slip(sim):
    assert "did you mean" not in sim.refuse('server = { gpu = "h20"; };')
    assert 'did you mean "h200"' in sim.refuse('server = { gpu = "hh200"; };')
