"""What release 0.1.0 stored opens whole. tests/stored/README.md says how it was made."""

import io
import json
import shutil
import subprocess

import h5py
import pandas
import pytest
from harness import LOOMSIM, ROOT, read_table
from numpy.lib.recfunctions import drop_fields

SWEEP = "sweep study.cfg --vary topology.rate=100Gbps,400Gbps --seeds 2 -o sweep"
AUDIT = "audit study.cfg -o audit"
TUNE = """tune study.cfg --search switch.ecn.kmin=5kB,20kB --search switch.latency=100ns,300ns
    --trials 2 --seeds 1 --confirm 2 -o tune"""


@pytest.fixture(autouse=True)
def unpack(sim):
    shutil.unpack_archive(ROOT / "tests" / "stored" / "0.1.0.tar.xz", sim.folder)


def printed(sim, name):
    return (sim.folder / "printed" / name).read_text()


def files_in(folder):
    """Each file's bytes and age, so that writing it again shows."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def cells_of(text):
    return pandas.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.long
def test_every_table_has_its_rows_and_later_columns_are_zero(sim):
    exports = sorted((sim.folder / "printed").glob("*.csv"))
    assert len(exports) == 23
    for path in exports:
        table, then = path.stem.replace("-", "/"), cells_of(path.read_text())
        sim.call("export", "result.h5", "--table", table, "-o", path)  # it replaces its own kind
        now = cells_of(path.read_text())
        assert now[then.columns].equals(then) and (len(then) > 0 or table == "cables")
        assert set(now.drop(columns=then.columns).to_numpy().flat) <= {"0", ""}
    assert sim.call("export", "result.h5", "--table", "models").stdout == "kind,text\n"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("diagnose --json", "diagnose.json"),
        ("counters", "counters.txt"),
        ("delays --json", "delays.json"),
        ("forecast --json", "forecast.json"),
        ("export --format ns3-fct", "export.fct"),
    ],
)
def test_a_command_reads_in_the_result_what_the_release_did(sim, command, name):
    assert sim.call(*command.split(), "result.h5").stdout == printed(sim, name)


def test_the_capture_has_the_same_frames(sim):
    command = [LOOMSIM, "export", "result.h5", "--format", "pcap"]
    frames = subprocess.check_output(command, cwd=sim.folder)
    assert frames == (sim.folder / "printed" / "export.pcap").read_bytes()


def test_the_trace_has_the_same_events_on_whatever_lanes(sim):
    def events(text):
        return [{**own, "tid": 0} for own in json.loads(text)["traceEvents"] if own["ph"] != "M"]

    now = sim.call("export", "result.h5", "--format", "perfetto").stdout
    assert events(now) == events(printed(sim, "export.json")) != []


def test_the_result_runs_again_with_the_nic_that_it_had(sim):
    then, now = json.loads(printed(sim, "run.json")), sim.run(sim.folder / "result.h5")
    assert now.flows["bytes"] == then["flows"]["bytes"]
    for job, before in zip(now.json["jobs"], then["jobs"], strict=True):
        if job["kind"] not in ("llm", "dlrm"):  # whose compute is now fitted to measured kernels
            assert job["time_s"] == pytest.approx(before["time_s"], rel=0.01)
    assert now.json["nic"]["model"].endswith("tuned values, go-back-N")
    assert "8 hosts" in sim.call("topology", "result.h5").stdout


def test_a_text_that_was_edited_as_the_manual_says_opens(sim):
    with h5py.File(sim.folder / "result.h5", "r+") as file:
        file["scenario"][()] = file["scenario"][()].replace(b"mtu = 4096", b"mtu = 2048")
        del file["scenario"].attrs["crc32"]
    packets = sim.run(sim.folder / "result.h5").table("packets")
    assert packets.payload_bytes.max() == 2048


def test_a_result_that_lacks_what_the_release_wrote_is_damaged(sim):
    with h5py.File(sim.folder / "result.h5", "r+") as file:
        ports = drop_fields(file["ports"][:], "link_downs", usemask=False)
        del file["ports"], file["pauses"]
        file["ports"] = ports
    for table in ("ports", "pauses"):
        said = sim.call("export", "result.h5", "--table", table, status=2).stderr
        assert f"cannot read {table}: the file is damaged" in said


@pytest.mark.parametrize(
    ("subject", "name", "shown"),
    [
        ("result.h5", "report.txt", ["slow_link", "np_cnp_sent", "Fullest GPU"]),
        ("sweep", "sweep-report.txt", ["70.72 us", "22.33 us"]),
        ("audit", "audit-report.txt", ["88.3%", "137, 131, 122 Gb/s"]),
        ("tune", "tune-report.txt", ["21.33 us", "-4.48%", "on the first fresh seed"]),
    ],
)
def test_a_report_gives_the_same_answer_and_changes_nothing(sim, subject, name, shown):
    before = files_in(sim.folder)
    said = sim.call("report", subject, "-o", "page.html").stdout
    assert said.splitlines()[0] == printed(sim, name).splitlines()[0]
    page = (sim.folder / "page.html").read_text()
    assert [part for part in shown if part not in page] == []
    assert before.items() <= files_in(sim.folder).items()


def test_a_finished_sweep_shows_its_table_and_runs_nothing(sim):
    folder = sim.folder / "sweep"
    tables = {path: cells_of(path.read_text()) for path in folder.glob("*.csv")}
    runs = files_in(folder / "runs")
    process = sim.call("sweep", "sweep")
    assert process.stdout == printed(sim, "sweep.txt") and "another build" in process.stderr
    assert files_in(folder / "runs") == runs and len(tables) == 2
    for path, then in tables.items():
        assert cells_of(path.read_text())[then.columns].equals(then)
    for name in tables[folder / "results.csv"].file:
        assert read_table(folder / name, "flows").completed.all()


def test_an_unfinished_sweep_is_not_mixed_with_runs_of_this_build(sim):
    min((sim.folder / "sweep" / "runs").glob("*.json")).unlink()
    runs = files_in(sim.folder / "sweep" / "runs")
    assert "from its scenario" in sim.call("sweep", "sweep", status=2).stderr
    assert files_in(sim.folder / "sweep" / "runs") == runs
    assert "3 completed, 1 pending" in sim.call("report", "sweep").stdout + (
        (sim.folder / "sweep" / "report.html").read_text()
    )


@pytest.mark.parametrize(
    ("command", "answer"),
    [(SWEEP, "Best"), (AUDIT, "GO"), (TUNE, "holds on 2 fresh seeds")],
    ids=["sweep", "audit", "tune"],
)
def test_a_study_goes_on_from_its_scenario_and_keeps_the_stored_runs(sim, command, answer):
    kind = command.split()[0]
    runs = files_in(sim.folder / kind / "runs")
    said = sim.call(*command.split(), status=(0, 4)).stdout
    assert answer in said and runs.items() < files_in(sim.folder / kind / "runs").items()
    assert "another build" not in sim.call("report", kind).stderr


def test_the_scenario_that_the_search_handed_over_gives_its_time(sim):
    found = json.loads((sim.folder / "tune" / "tune.json").read_text())["confirmation"]
    now = sim.run(sim.folder / "tune" / "tuned.cfg", f"seed={found['first_seed']}")
    assert now.time == pytest.approx(found["comparison"][0]["after"]["mean"], rel=0.01)


@pytest.mark.parametrize("kind", ["sweep", "audit", "tune"])
def test_a_folder_of_a_later_release_is_refused(sim, kind):
    path = sim.folder / kind / f"{kind}.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    assert "later release" in sim.call("report", kind, status=2).stderr
