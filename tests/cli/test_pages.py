"""What a reader sees of a report: its verdict, bars, maps and broken axes. gnuplot is kept away
where no chart is looked at, as it takes most of a report's time."""

import html
import json
import os
import re
import shutil

import pandas
import pytest
from fleets import Fleet
from harness import drop, flows, star

HOSTILE = '<img src=//a>&"é'
RAILS = 'preset = "dgx-h100"; topology = { servers = 4; servers_per_leaf = 2; };'
BRIEF = 'workload = { kind = "permutation"; size = "64KiB"; };'


def page_of(sim, subject):
    sim.call("report", subject, "-o", "page.html", env={**os.environ, "PATH": str(sim.folder)})
    return (sim.folder / "page.html").read_text()


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<.*?>", " ", markup, flags=re.S)).split())


def maps_of(page):
    return re.findall(r'<figure id="map-.*?</figure>', page, re.S)


def cells_of(drawing):
    """What each cell's tooltip says of its node."""
    cells = re.findall(r"<rect [^>]*[^/]><title>(.*?)(?:, the worst of \d+)?: (.*?)<", drawing)
    return {html.unescape(name): told for name, told in cells}


def worst_links(result, values):
    """By node, the greatest of the values of the ports at either end of its links."""
    ends = [name.split("->") for name in values.index]
    pairs = [(node, value) for both, value in zip(ends, values, strict=True) for node in both]
    return pandas.DataFrame(pairs).groupby(0)[1].max() / result.json["sim_time_s"]


def percent(told):
    return float(told[:-1]) if told.endswith("%") else 0


def test_a_runs_maps_colour_each_node_by_its_worst_link(sim):
    result = sim.run(
        'topology = { leaves = 3; hosts_per_leaf = 3; spines = 2; }; nic = { cc = "none"; };'
        'switch = { buffer = "2MB"; }; workload = { kind = "incast"; senders = 5; size = "1MiB"; };'
    )
    ports = result.ports()
    busy, paused = ports.tx_bytes * 8 / ports.rate_bps, ports.paused_ps / 1e12
    for drawing, values in zip(maps_of(page_of(sim, result.path)), (busy, paused), strict=True):
        shown = {name: percent(told) for name, told in cells_of(drawing).items()}
        assert shown == pytest.approx(dict(100 * worst_links(result, values)), rel=0.01)
        assert max(shown.values()) > 25 and min(shown.values()) == 0


def test_a_map_has_rails_and_marks_a_switch_that_is_down(sim):
    fault = 'faults = ({ kind = "switch_down"; node = "spine1"; start = "0s"; });'
    (drawing,) = maps_of(page_of(sim, sim.run(RAILS + BRIEF + fault).path))
    assert re.findall(r"rail (\d) leaf(\d+)", text_of(drawing)) == [
        (str(leaf % 8), str(leaf)) for leaf in range(16)
    ]
    assert [name for name, told in cells_of(drawing).items() if told == "down"] == ["spine1"]


@pytest.mark.parametrize(
    ("topology", "said"),
    [
        ('kind = "fat_tree"; k = 12;', "Cores 36"),
        ('kind = "torus"; dimensions = [4, 5, 4];', "20–39"),
        ('kind = "topoopt"; hosts = 40; ports = 4;', "Routers 40"),
        ('kind = "sites"; sites = 3; site = { leaves = 2; hosts_per_leaf = 2; };', "borders 3"),
    ],
)
def test_every_shape_has_a_small_map_with_all_its_switches(sim, topology, said):
    result = sim.run(f"topology = {{ {topology} }};" + flows((0, 5, 1), (1, 4, 1)))
    (drawing,) = maps_of(page_of(sim, result.path))
    nodes = result.table("nodes")
    names = nodes.name[nodes.gpus == 0].map(
        lambda name: name if type(name) is str else name.decode()
    )
    assert set(names) <= set(cells_of(drawing)) and len(drawing) < 80_000
    assert said in text_of(drawing)


def audited(sim, scenario, change=None):
    """The page of a static audit, whose JSON may be changed first."""
    sim.call("audit", sim.write(scenario), "--static", "-o", "out", status=(0, 4))
    path = sim.folder / "out" / "audit.json"
    audit = json.loads(path.read_text())
    if change:
        change(audit, {check["name"]: check for check in audit["checks"]})
    path.write_text(json.dumps(audit))
    return audit, page_of(sim, "out")


def test_an_audit_leads_with_its_verdict_why_and_what_to_change(sim):
    short = 'switch = { pfc = { headroom = "20kB"; }; };'
    audit, page = audited(sim, star(4) + short + BRIEF)
    (check,) = (check for check in audit["checks"] if check["name"] == "headroom")
    lead = text_of(re.search("<header.*</header>", page, re.S)[0])
    assert re.search("<h1>NO-GO: ports can lose packets[a-z ]*</h1>", page)
    assert check["advice"][1:] in lead and "no switch was tested" in lead

    row = next(row for row in page.split('class="check"') if "<code>headroom<" in row)
    bar = int(re.search(r'"bar fail" style="width:(\d+)%', row)[1])
    limit = int(re.search(r'"limit fail" style="left:(\d+)%">fail &lt; 1x', row)[1])
    assert bar / limit == pytest.approx(check["value"], abs=0.02) and "× FAIL" in row


def test_every_check_has_a_meaning_in_plain_words(sim):
    def fail_all(_, checks):
        for check in checks.values():
            check["verdict"] = "fail"

    audit, page = audited(sim, star(4) + BRIEF, fail_all)
    lead = page.split("</header>")[0]
    assert lead.count("× FAIL") == len(audit["checks"]) and "is past its limit" not in lead


def test_a_fleets_faulty_ports_are_named_and_their_switch_is_marked(sim):
    fleet = Fleet(leaves=3)
    for port in ("Ethernet0", "Ethernet16"):
        fleet.switches["leaf1"]["PORT"][port]["mtu"] = "1500"
    _, page = audited(sim, fleet.write(sim.folder) + BRIEF)
    assert "At leaf1, ports Ethernet0, Ethernet16." in page.split("</header>")[0]
    (drawing,) = maps_of(page)
    assert [name for name, told in cells_of(drawing).items() if "fails" in told] == ["leaf1"]


def test_thousands_of_places_come_to_a_few_rows_and_marks(sim):
    def spoil(audit, checks):
        places = [
            {"device": f"leaf{leaf}", "port": f"Ethernet{8 * port}", "why": "it has no PFC"}
            for leaf in reversed(range(40))
            for port in range(64)
        ]
        checks["mtu"].update(verdict="fail", value=len(places), places=places)
        odd = {"device": "spine7", "port": HOSTILE, "why": HOSTILE}
        audit["checks"].insert(0, {"name": "new", "title": HOSTILE, "verdict": "warn"})
        audit["checks"][0]["places"] = [odd]
        audit["caveats"] = [
            f"leaf{leaf}.cfg:{leaf + 9}: {HOSTILE} is not read" for leaf in range(40)
        ]
        checks["kmax"]["seeds"] = {"count": 3, "least": 1, "most": 2, "undecided": True}
        audit["assumptions"] = [f"guess {number}" for number in range(20)]

    _, page = audited(sim, 'preset = "dgx-h100"; topology = { servers = 256; };' + BRIEF, spoil)
    lead = text_of(re.search("<header.*</header>", page, re.S)[0])
    assert "2,560 ports of leaf0 to leaf39" in lead and f"spine7, port {HOSTILE}" in lead
    assert lead.count("is not read") == 1 and "leaf0.cfg:9 and 39 more" in lead
    assert "Undecided: kmax over BDP" in lead and "1x to 2x over 3 seeds" in page
    assert all(f"guess {number}." in lead for number in range(20))
    assert "leaf0 to leaf39 Ethernet0 to Ethernet504 in steps of 8 it has no PFC" in text_of(page)
    (drawing,) = maps_of(page)
    marks = {name: told for name, told in cells_of(drawing).items() if "no port" not in told}
    assert marks.pop("spine7") == "a port draws a warning"
    assert marks == {f"leaf{leaf}": "a port fails a check" for leaf in range(40)}
    assert "rail 7" in drawing and len(page) < 100_000 and "<img" not in page


@pytest.mark.parametrize(
    "wiring", [None, 7, [{"names": ["a", 3], "peers": [[-5, 2**40], 1]}, {"tier": "leaf"}]]
)
def test_a_damaged_wiring_spoils_only_the_map(sim, wiring):
    _, page = audited(sim, star(4) + BRIEF, lambda audit, _: audit.update(wiring=wiring))
    assert "PFC headroom over need" in page


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("nic.cc=dcqcn", "ConnectX's congestion control has not been compared with hardware"),
        ("nic.cc=hpcc", "HPCC has been compared with the ns-3 simulator, and not with hardware"),
        ("nic.cc=swift", "Swift has met hardware only through its paper"),
        ("nic.dcqcn.variant=paper", "DCQCN has met hardware only through its paper"),
        ("fidelity=flow", "Flow fidelity has met hardware only in whole steps and collectives"),
    ],
)
def test_the_lead_says_how_far_its_own_model_has_met_hardware(sim, setting, said):
    lead = text_of(page_of(sim, sim.run(star(2) + BRIEF, setting).path).split("</header>")[0])
    assert said in lead and ("ConnectX" in lead) == ("ConnectX" in said)


@pytest.mark.skipif(not shutil.which("gnuplot"), reason="no gnuplot")
def test_long_names_that_differ_only_in_their_middles_stay_apart_in_a_legend(sim):
    hosts = [f"{'frankfurt-hall3-' * 2}gpu{n}.prod.example.net" for n in range(3)]
    tor = "frankfurt-hall3-top-of-rack.network.infrastructure.example.net"
    sim.write("from,to\n" + "".join(f"{host},{tor}\n" for host in hosts), "cables.csv")
    result = sim.run(
        'topology = { kind = "file"; path = "cables.csv"; host_names = "*gpu*"; };'
        'workload = { kind = "permutation"; size = "1MiB"; }; record = { ports = "*gpu*"; };'
    )
    sim.call("report", result.path)
    page = (sim.folder / "report.html").read_text()
    figure = re.search('<figure id="rates-of-ports".*?</figure>', page, re.S)[0]
    assert re.findall(r"…gpu(\d)\S*->\S*rack", text_of(figure)) == ["0", "1", "2"]


def test_flows_and_ports_between_the_same_ends_have_names_of_their_own(sim):
    result = sim.run(
        "topology = { leaves = 2; hosts_per_leaf = 1; spines = 1; parallel_links = 2; };"
        "server = { gpus = 2; nics = 2; }; nic = { qps = 2; };"
        'workload = { op = "all_to_all"; size = "4MiB"; };'
        'record = { ports = "leaf0"; flows = "host0"; };'
    )
    bare = {**os.environ, "PATH": str(sim.folder)}
    sim.call("report", result.path, "--charts", ".", env=bare, status=1)
    for name, table, key in (("flows", "series/flows", "qp"), ("ports", "series/ports", "port")):
        samples = result.table(table)
        lines = min(samples[samples.tx_rate_bps > 0][key].nunique(), 8)
        assert pandas.read_csv(sim.folder / f"rates-of-{name}.csv").series.nunique() == lines > 2


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("gnuplot"), reason="no gnuplot")
def test_a_long_stall_breaks_the_time_axis_and_not_the_data(sim):
    """The flow's last packet is lost, and its timeout is 4.096 µs × 2^14."""
    nic = 'nic = { cc = "none"; ack_timeout = 14; adaptive_retransmission = false; };'
    result = sim.run(star(2) + flows((0, 1, 1000 * 4096)) + drop("host0", 1000) + nic)
    sim.call("report", result.path, "--charts", "charts")
    page = (sim.folder / "report.html").read_text()
    figure = re.search('<figure id="goodput".*?</figure>', page, re.S)[0]
    assert re.search(r"idle for 67\.\d+ ms", figure) and ">//<" in figure
    line = re.findall(r"<path stroke='rgb\(  0, 114, 178\)' +d='(.*?)'", figure, re.S)
    points = [(float(x), float(y)) for x, y in re.findall(r"([\d.]+),([\d.]+)", " ".join(line))]
    top, floor = min(y for _, y in points), max(y for _, y in points)
    high = [x for x, y in points if y < (top + floor) / 2]
    assert max(high) - min(high) > 250, "of 560 pixels"
    goodput = pandas.read_csv(sim.folder / "charts" / "goodput.csv")
    assert goodput.time_s.max() == pytest.approx(result.json["sim_time_s"], rel=0.01)
    assert percent(cells_of(maps_of(page)[0])["host0"]) > 20, "of the whole run it is 0.1%"
