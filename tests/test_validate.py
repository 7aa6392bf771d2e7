"""The validate command, and the quick cases."""

import re
import shutil
import xml.etree.ElementTree
from xml.etree import ElementTree

import pytest
from harness import ROOT, flows, star

CASES = sorted((ROOT / "validation" / "cases").glob("*.cfg"))
QUICK = [path.stem for path in CASES if "quick = true;" in path.read_text()]
needs_gnuplot = pytest.mark.skipif(not shutil.which("gnuplot"), reason="gnuplot is not installed")
OWN = """title = "Mine"; source = "Arithmetic";
runs = ({ name = "a"; scenario = "two.cfg"; seeds = 2; },
        { name = "b"; scenario = "two.cfg"; set = ["topology.rate=200G"]; });
measure = { run = "a"; quantity = "fct"; };
checks = (
  { name = "Longer"; of = "max"; expect = 209.3; tolerance = "1%";
    panel = "`touch hit` 100%"; },
  { name = "Halved"; run = "b"; senders = 2; over = { run = "a"; }; least = 1.9; most = 2;
    cause = "Why."; },
  { name = "Rate"; quantity = "rate"; to = "50us"; of = "sum"; expect = 800; tolerance = "1%"; }
);
panels = ({ title = "`touch hit` 100%"; label = "us"; },
          { title = "Rates"; kind = "rates"; label = "Gb/s"; });
"""


def own_case(sim, old="", new=""):
    (sim.folder / "two.cfg").write_text(
        star(4) + flows((0, 1, "5MB"), (2, 3, "10MB")) + 'record = { flows = "*"; };'
    )
    (sim.folder / "mine.cfg").write_text(OWN.replace(old, new, 1))
    return "mine.cfg"


@pytest.mark.long
@pytest.mark.parametrize("name", QUICK)
def test_a_quick_case_holds_and_the_manual_shows_it(sim, name):
    """To renew the manual's tables, see the end of docs/validation.md."""
    process = sim.call("validate", name, "--markdown")
    table = process.stdout[: process.stdout.rindex("|") + 1]
    assert process.stderr == "" and table in (ROOT / "docs" / "validation.md").read_text()


def test_every_case_is_built_in_and_in_the_manual(sim):
    listed = [line.split()[0] for line in sim.call("validate", "--list").stdout.splitlines()]
    shown = re.findall(r"^### (\S+): ", (ROOT / "docs" / "validation.md").read_text(), re.M)
    assert listed == [path.stem for path in CASES] == shown
    assert sim.call("validate", "--list", "swift").stdout.count("\n") == 3


def test_a_case_of_ones_own(sim):
    out = sim.call("validate", own_case(sim)).stdout
    assert re.search(r"Longer +209.3 us \+-1% +2(09|10).\d us +ok", out) and out.endswith(
        "3 of 3 checks hold.\n"
    )


def test_a_miss_is_shown_with_its_cause_and_exits_4(sim):
    process = sim.call("validate", own_case(sim, "least = 1.9; most = 2;", "least = 3;"), status=4)
    assert (
        re.search(r"at least 3 +1.97\d +MISS", process.stdout)
        and "Miss: Halved. Why." in process.stdout
    )


def test_a_check_of_ports_keeps_to_its_link_and_counts_slowed_time(sim):
    """A sender at 400G fills the queue of a link that is slowed to 25G, which is never idle."""
    sim.write(
        star(3)
        + flows((1, 0, "1MB"))
        + """record = { ports = "*"; };
        faults = ({ kind = "slow_link"; link = "leaf0->host0"; rate = "25G"; });"""
    )
    (sim.folder / "mine.cfg").write_text("""title = "Mine"; source = "Arithmetic";
        runs = ({ name = "a"; scenario = "case.cfg"; set = ["nic.cc=none"]; });
        measure = { run = "a"; of = "max"; link = "leaf0->host0"; quantity = "queue"; };
        checks = ({ name = "Full"; least = 100; },
                  { name = "Empty"; link = "host1->leaf0"; most = 10; },
                  { name = "Busy"; quantity = "busy"; least = 95; most = 100; });""")
    assert sim.call("validate", "mine.cfg").stdout.endswith("3 of 3 checks hold.\n")


@needs_gnuplot
def test_figures(sim):
    sim.call("validate", own_case(sim), "-o", "figures")
    texts = "".join(
        xml.etree.ElementTree.parse(sim.folder / "figures" / "mine.svg").getroot().itertext()
    )
    assert (
        "`touch hit` 100%" in texts and "Time (ms)" in texts and not (sim.folder / "hit").exists()
    )
    sim.call("validate", "mine.cfg", "-o", "figures", "--format", "pdf")
    assert (sim.folder / "figures" / "mine.pdf").read_bytes().startswith(b"%PDF")


def test_without_gnuplot_it_says_so_before_it_runs(sim):
    process = sim.call("validate", "-o", "figures", status=1, env={"PATH": "/nowhere"})
    assert "figures need gnuplot" in process.stderr and process.stdout == ""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('run = "b"', 'run = "c"', "mine.cfg:8: checks.Halved: there is no run named c"),
        ("least", "leest", 'did you mean "least"'),
        (' tolerance = "1%";\n', "\n", "expected either expect and tolerance"),
        ("topology.rate=200G", "topology.rate=200", "topology.rate: expected a rate"),
        ("topology.rate=200G", "stop_time=1us", "run b has flows that did not finish"),
        ('"rate"; to', '"queue"; to', "nothing to measure there"),
    ],
)
def test_a_bad_case_is_refused(sim, old, new, message):
    assert message in sim.call("validate", own_case(sim, old, new), status=2).stderr


def test_an_unknown_case_is_refused(sim):
    assert "did you mean swift-incast" in sim.call("validate", "swift-incst", status=2).stderr


def test_seeds_count_up_from_the_scenarios_and_paths_start_at_the_case(sim):
    folder = sim.folder / "cases"
    folder.mkdir()
    (folder / "slow.cfg").write_text('topology = { rate = "100G"; loss = 0.01; };')
    (folder / "a.cfg").write_text("seed = 7;" + star(2) + flows((0, 1, "2MB"), (1, 0, 1, "1s")))
    (folder / "c.cfg").write_text("""title = "t"; source = "s";
        runs = ({ name = "a"; scenario = "a.cfg"; set = ["preset=slow.cfg"]; seeds = 2; });
        checks = ({ name = "n"; run = "a"; quantity = "fct"; to = "1ms"; least = 0; });""")
    shown = re.search(r"at least 0 us +(\S+) us", sim.call("validate", "cases/c.cfg").stdout)[1]
    runs = [sim.run(folder / "a.cfg", "preset=cases/slow.cfg", f"seed={s}") for s in (7, 8)]
    times = [run.table("flows").query("src == 0").fct_ps.item() / 1e6 for run in runs]
    assert times[0] != times[1] and float(shown) == pytest.approx(sum(times) / 2, rel=1e-3)


def test_measurements_are_scored_row_by_row(sim):
    job = """preset = "dgx-a100"; topology = { servers = 1; }; workload = { kind = "llm";
        layers = 2; hidden = 1024; heads = 16; sequence = 1024; vocab = 50257; global_batch = 4;
        tp = 2; dp = 2; recompute = "full"; };"""
    ms = 1000 * sim.run(job).time
    (sim.folder / "data" / "measured" / "vtrain").mkdir(parents=True)
    header = (
        "# GPUs,global batch,micro batch,hidden size,attention heads,layers,sequence length,"
        "tensor parallelism,data parallelism,pipeline parallelism,iteration time (ms)\n"
    )

    def score(*measured, status):
        rows = "".join(f"4,4,1,1024,16,2,1024,2,2,1,{value}\n" for value in measured)
        sim.write(header + rows, "data/measured/vtrain/single_odd.csv")
        return sim.call("validate", "--data", "data", "vtrain", status=status)

    assert re.search(
        r"single-node +2 +0 +mean +4\.0% +4\.0% +6\.0%",
        score(ms / 1.02, ms / 0.94, status=0).stdout,
    )
    if shutil.which("gnuplot"):
        sim.call("validate", "--data", "data", "vtrain", "-o", "out")
        assert ElementTree.parse(sim.folder / "out" / "vtrain.svg").getroot().tag.endswith("}svg")
    assert "MISS" in score(ms / 1.09, status=4).stdout
    assert "single_odd.csv:2" in score("slow", status=2).stderr
    assert (
        "there is no data/kineto"
        in sim.call("validate", "--data", "data", "kineto", status=2).stderr
    )
