import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas
import pytest
from harness import LOOMSIM, drop, flows, incast, star, wait_until
from traces import compute, kineto_step, write_kineto, write_trace

SMALL = incast(3, "300kB")
ENDLESS = "workload.size=1TiB"
FIXED_TIMEOUTS = "nic = { adaptive_retransmission = false; };"
TWO_HUNDRED = ("--vary", "switch.ecn.kmin=0..380kB:20", "--vary", "workload.size=100kB..1MB:10")


def sweep(sim, *flags, scenario=SMALL, folder="out", status=0):
    process = sim.call("sweep", sim.write(scenario), "-o", folder, *flags, status=status)
    table = pandas.read_csv(sim.folder / folder / "results.csv", dtype={"digest": str})
    table.attrs["stderr"] = process.stderr
    return table


def results_by_age(sim, folder="out"):
    return {p.name: p.stat().st_mtime_ns for p in (sim.folder / folder).glob("runs/*.h5")}


def count_done(sim, folder="out"):
    return len(list((sim.folder / folder).glob("runs/*.json")))


def children_of(process):
    path = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return [int(word) for word in path.read_text().split()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.long
def test_each_row_is_the_run_that_it_names(sim):
    table = sweep(sim, "--vary", "nic.cc=none,swift", "--vary", "nic.mtu=1KiB,4096", "--seeds", 2)
    assert len(table) == 8 and set(table.status) == {"completed"} and table.attrs["stderr"] == ""
    for _, row in table.iterrows():
        alone = sim.run(SMALL, *(f"{key}={row[key]}" for key in ("nic.cc", "nic.mtu", "seed")))
        assert row.digest == alone.digest and (sim.folder / "out" / row.file).exists()
        assert row.step_time_s == pytest.approx(alone.time, rel=1e-12)
        assert row.fct_p99_s == pytest.approx(alone.flows["fct_s"]["p99"], rel=1e-12)
    assert list(table["nic.mtu_bytes"][:4]) == [1024, 1024, 4096, 4096]


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("switch.ecn.kmin=100kB..400kB:4", "100kB 200kB 300kB 400kB"),
        ("workload.size=1KiB..1MiB:3:log", "1KiB 32KiB 1MiB"),
        ("topology.rate=25G..400G:log", "25G 50Gbps 100Gbps 200Gbps 400G"),
        ("topology.delay=2us..500ns:4", "2us 1.5us 1us 500ns"),
        ("switch.ecn.pmax=0.001..10%:3:log", "0.001 0.01 10%"),
        ("workload.senders=1..3", "1 2 3"),
        ("workload.senders=1..2:5", "1 2"),
        ("workload.hosts=[0,1,2],[2,1,0]", "[0,1,2] [2,1,0]"),
        ('nic={mtu=512;cc="none";},{mtu=999;}', '{mtu=512;cc="none";} {mtu=999;}'),
    ],
)
def test_an_axis_gives_its_values(sim, axis, values):
    table = sweep(sim, "--vary", axis)
    assert list(table[axis.split("=")[0]].astype(str)) == values.split()
    assert set(table.status) == {"completed"}


def test_keys_move_together(sim):
    table = sweep(sim, "--vary", "switch.ecn.kmin=1kB,2kB,3kB with switch.ecn.kmax=4kB..8kB")
    assert list(table["switch.ecn.kmax_bytes"]) == [4000, 6000, 8000]
    assert list(table["switch.ecn.kmin_bytes"]) == [1000, 2000, 3000]


@pytest.mark.long
def test_sobol_samples_fill_each_part_of_the_space(sim):
    axes = ("--vary", "switch.ecn.pmax=0..1", "--vary", "workload.size=1kB..10MB:log")
    table = sweep(sim, *axes, "--samples", 15, scenario=incast(1, 1))
    assert sorted(table["switch.ecn.pmax"]) == [i / 16 for i in range(1, 16)]
    assert (
        (table["workload.size_bytes"] < 1e4).sum()
        == 3
        == (table["workload.size_bytes"] > 1e6).sum()
    )


@pytest.mark.long
def test_the_interval_is_students(sim):
    table = sweep(sim, "--seeds", 5, "--set", "workload.jitter=50us", "--set", "seed=7")
    summary = pandas.read_csv(sim.folder / "out" / "summary.csv").iloc[0]
    assert list(table.seed) == [7, 8, 9, 10, 11] and table.step_time_s.std() > 0
    assert summary.step_time_s == pytest.approx(table.step_time_s.mean())
    assert summary.step_time_s_ci95 == pytest.approx(2.776445 * table.step_time_s.sem())
    listed = sweep(sim, "--vary", "seed=9,7", "--set", "workload.jitter=50us", folder="b")
    assert list(listed.digest) == [table.digest[2], table.digest[0]]


def test_a_seed_that_comes_twice_counts_once(sim):
    assert list(sweep(sim, "--vary", "seed=1..2:8").seed) == [1, 2]


@pytest.mark.long
def test_a_scenario_holds_its_sweep_and_flags_go_over_it(sim):
    (sim.folder / "sub").mkdir()
    for name in "ab":
        sim.write(f"src,dst,size\n0,1,{ord(name)}\n", f"sub/{name}.csv")
    group = """sweep = { vary = ["workload.path=a.csv,b.csv", "nic.mtu=64..90"];
        seeds = 2; samples = 3; };"""
    sim.write(star(2) + 'workload = { kind = "flows"; path = "a.csv"; };' + group, "sub/s.cfg")
    sim.call("sweep", "sub/s.cfg", "-o", "out")
    table = pandas.read_csv(sim.folder / "out" / "results.csv")
    assert len(table) == 6 and set(table.delivered_bytes) == {97, 98}
    assert sim.call("run", "sub/s.cfg").stderr.count("\n") == 1

    scenario = SMALL + 'sweep = { vary = "nic.mtu=512,1024"; seeds = 2; };'
    assert list(sweep(sim, scenario=scenario, folder="b")["nic.mtu"]) == [512, 512, 1024, 1024]
    flags = ("--vary", "nic.mtu=999", "--seeds", 1)
    assert list(sweep(sim, *flags, scenario=scenario, folder="b")["nic.mtu"]) == [999]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--vary nic.mut=1,2", '--vary: nic.mut: unknown key; did you mean "mtu"'),
        ("--vary nic.cc=none,swfit", 'did you mean "swift"'),
        ("--vary nic.mtu=1..4096", "out of range"),
        ("--vary topology.delay=1..2", "a time or a cable length"),
        ("--vary switch.ecn.kmin=0..1MB:log", "above 0"),
        ("--vary nic.mtu=64..99:many", ":COUNT"),
        ("--vary nic.mtu=64,,99", "every comma"),
        ("--vary nic.mtu", "expected KEY=A,B,C"),
        ("--vary nic.mtu=64 --vary nic.mtu=99", "only once"),
        ("--vary nic.mtu=64..9000:999 --vary nic.ack_every=1..999", "--samples"),
        ("--vary seed=1,2 --seeds 2", "seeds"),
        ("--seeds 2 --shard 3/2", "expected I/N"),
        ("--seeds 2 --sbatch=--time=1", "--slurm"),
        ("--seeds 2 --time-limit 60", "with its unit"),
        ("", "nothing varies"),
    ],
)
def test_bad_input_refuses_the_sweep_before_anything_is_made(sim, flags, said):
    process = sim.call("sweep", sim.write(SMALL), "-o", "out", *flags.split(), status=2)
    assert said in process.stderr and not (sim.folder / "out").exists()


def test_a_bad_axis_in_a_file_is_given_its_line(sim):
    text = SMALL + 'sweep = { vary = ["nic.mtu=64",\n"nic.mut=1"]; };'
    assert "case.cfg:4: nic.mut" in sim.call("sweep", sim.write(text), "-o", "o", status=2).stderr


@pytest.mark.long
def test_a_key_that_is_idle_everywhere_draws_one_warning(sim):
    said = sweep(sim, "--vary", "nic.swift.ai=1,2,3").attrs["stderr"]
    assert said.count("--vary: nic.swift.ai: has no effect") == 1
    both = ("--vary", "nic.cc=none,swift", "--vary", "nic.swift.ai=1,2")
    assert sweep(sim, *both).attrs["stderr"] == ""


def test_an_impossible_combination_is_a_row(sim):
    table = sweep(sim, "--vary", "switch.ecn.kmin=1kB,9kB", "--vary", "switch.ecn.kmax=5kB,10kB")
    assert list(table.status) == ["completed", "completed", "invalid", "completed"]
    assert table.message[2].startswith("switch.ecn.kmin: kmin (9,000 B) is above kmax")
    assert table.step_time_s.isna()[2]
    said = sweep(sim, "--vary", "workload.senders=8,9", status=2).attrs["stderr"]
    assert "every point is invalid" in said and "has no host" in said


def test_runs_that_stall_or_fail_are_rows(sim):
    scenario = star(2) + flows((0, 1, 1)) + drop("host0", 1) + FIXED_TIMEOUTS
    axis = "nic.ack_timeout=0,5,5 with nic.retry_count=7,0,7"
    table = sweep(sim, "--vary", axis, scenario=scenario, status=3)
    assert list(table.status) == ["stalled", "failed", "completed"] and "host0" in table.message[0]
    summary = pandas.read_csv(sim.folder / "out" / "summary.csv")
    assert list(summary.sound_runs) == [0, 0, 1] and summary.drops.isna()[0]


@pytest.mark.long
def test_a_run_past_its_time_limit_is_tried_again_only_with_more(sim):
    scenario = SMALL + 'sweep = { time_limit = "300ms"; };'
    flags = ("--vary", ENDLESS)
    assert list(sweep(sim, *flags, scenario=scenario, status=3).status) == ["timed_out"]
    assert "0 of 1 runs to do" in sweep(sim, *flags, scenario=scenario, status=3).attrs["stderr"]
    longer = sweep(sim, *flags, "--time-limit", "400ms", scenario=scenario, status=3)
    assert "400 ms" in longer.message[0] and not list(sim.folder.glob("out/runs/*.h5*"))


def test_a_run_that_crashes_is_a_row_and_is_tried_again(sim):
    flags = ("-o", "out", "--vary", f"{ENDLESS},1kB", "--jobs", 1)
    for _ in range(2):
        process = sim.start("sweep", sim.write(SMALL), *flags)
        wait_until(lambda: list(sim.folder.glob("out/runs/*.h5.part-*")))
        os.kill(children_of(process)[0], signal.SIGKILL)
        process.communicate()
        table = pandas.read_csv(sim.folder / "out" / "results.csv")
        assert process.returncode == 3 and list(table.status) == ["crashed", "completed"]
        assert "signal 9" in table.message[0]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_run_outlives_the_sweep_and_no_other_sweep_joins_it(sim, number):
    command = ("sweep", sim.write(SMALL), "-o", "out", "--set", ENDLESS, "--seeds", 3, "--jobs", 2)
    process = sim.start(*command)
    wait_until(lambda: len(list(sim.folder.glob("out/runs/*.h5.part-*"))) == 2)
    children = children_of(process)
    assert len(children) == 2 and "another loomsim" in sim.call(*command, status=1).stderr
    process.send_signal(number)
    process.communicate()
    wait_until(lambda: not any(map(is_alive, children)))
    assert set(pandas.read_csv(sim.folder / "out" / "results.csv").status) == {"pending"}
    assert process.returncode == (130 if number == signal.SIGINT else -9)


@pytest.mark.long
def test_runs_that_outgrow_the_memory_take_turns(sim):
    flags = ("--set", ENDLESS, "--seeds", 2, "--jobs", 2, "--memory", "2MB")
    process = sim.start("sweep", sim.write(SMALL), "-o", "out", *flags)
    wait_until(lambda: children_of(process))
    time.sleep(0.05)
    wait_until(lambda: len(children_of(process)) == 1)
    counts = {time.sleep(0.02) or len(children_of(process)) for _ in range(20)}
    process.terminate()
    process.communicate()
    assert counts == {1}
    assert set(sweep(sim, "--seeds", 4, "--memory", "2MB", folder="b").status) == {"completed"}


@pytest.mark.long
def test_a_sweep_killed_midway_ends_as_an_unbroken_one(sim):
    assert len(sweep(sim, *TWO_HUNDRED, folder="whole")) == 200
    process = sim.start("sweep", "case.cfg", "-o", "out", *TWO_HUNDRED)
    wait_until(lambda: count_done(sim) >= 60)
    process.kill()
    process.communicate()
    done = {path.stem + ".h5" for path in sim.folder.glob("out/runs/*.json")}
    kept = {name: age for name, age in results_by_age(sim).items() if name in done}
    assert 60 <= len(kept) < 200
    sweep(sim, *TWO_HUNDRED)
    assert kept.items() <= results_by_age(sim).items() and not list(
        sim.folder.glob("out/runs/*part*")
    )
    for name in ("results.csv", "summary.csv"):
        assert (sim.folder / "out" / name).read_text() == (sim.folder / "whole" / name).read_text()


def test_only_what_is_missing_or_changed_runs_again(sim):
    scenario = star(2) + 'workload = { kind = "flows"; path = "f.csv"; };'
    sim.write("src,dst,size\n0,1,5\n", "f.csv")

    def new_runs(*flags, text=scenario):
        before = results_by_age(sim)
        sweep(sim, "--vary", "nic.mtu=512,1024,2048", *flags, scenario=text)
        return len(results_by_age(sim).items() - before.items())

    assert new_runs() == 3
    assert new_runs(text="# The same.\n" + "".join(reversed(scenario.splitlines(True)))) == 0
    assert new_runs("--seeds", 2) == 3
    assert new_runs("--set", "nic.cc=none") == 3 and new_runs() == 0
    files = [
        sim.folder / "out" / name for name in pandas.read_csv(sim.folder / "out/results.csv").file
    ]
    files[0].unlink()
    files[1].write_bytes(b"cut short")
    assert new_runs() == 2
    files[0].unlink()
    sim.write("src,dst,size\n0,1,6\n", "f.csv")
    assert "f.csv has changed" in sim.call("sweep", "out", status=2).stderr
    assert new_runs() == 3


def test_a_changed_recording_runs_again(sim):
    scenario = write_kineto(sim, [kineto_step(0)] * 2)
    first = sweep(sim, "--seeds", 2, scenario=scenario)
    for path in (sim.folder / "kineto").iterdir():
        path.write_text(path.read_text().replace("1000000", "2000000"))
    assert sweep(sim, "--seeds", 2, scenario=scenario).step_time_s[0] > first.step_time_s[0]


def test_a_changed_trace_runs_again(sim):
    for micros in (5, 7):
        scenario = write_trace(sim, [[compute(1, 1)], [compute(1, micros)]])
        table = sweep(sim, "--seeds", 2, scenario=scenario)
        assert list(table.step_time_s) == pytest.approx([micros * 1e-6] * 2)


@pytest.mark.long
def test_a_changed_file_that_no_setting_names_runs_again(sim):
    """The groups beside a trace show how many ranks it must have."""
    scenario = write_trace(sim, [[compute(1, 1)]] * 2).replace('"trace"', '"trace/job"')
    for ranks, status in [([0, 1], 0), ([0, 1, 2], 2), ([0, 1], 0)]:
        sim.write(json.dumps({"all": ranks}), "trace/job.json")
        table = sweep(sim, "--seeds", 2, scenario=scenario, status=status)
        assert set(table.status) == {"invalid" if status else "completed"}


@pytest.mark.long
@pytest.mark.parametrize("first", [0, 1])
def test_shards_share_the_work_and_the_last_collects(sim, first):
    flags = ("--vary", "nic.mtu=1000..1006:7")
    whole = sweep(sim, *flags, folder="whole")
    assert set(sweep(sim, *flags, "--shard", f"{first}/3").status) == {"pending"}
    assert count_done(sim) == 3 - first
    others = [
        sim.start("sweep", "case.cfg", "-o", "out", *flags, f"--shard={first + i}/3")
        for i in (1, 2)
    ]
    assert [(process.communicate(), process.returncode)[1] for process in others] == [0, 0]
    assert pandas.read_csv(sim.folder / "out" / "results.csv", dtype={"digest": str}).equals(whole)


def test_a_folder_with_the_users_own_table_is_refused(sim):
    sim.write("mine", "results.csv")
    assert (
        "did not write"
        in sim.call("sweep", sim.write(SMALL), "--seeds", 2, "-o", ".", status=2).stderr
    )
    assert (sim.folder / "results.csv").read_text() == "mine"


def test_names_stay_text_in_cells(sim):
    scenario = star(2) + 'workload = ({ name = "a"; size = 8; }, { name = "@b"; size = 8; });'
    table = sweep(sim, "--vary", 'workload.0.name==1+1,"x,y"', scenario=scenario)
    assert list(table["workload.0.name"]) == ["'=1+1", '"x,y"']
    assert {"'@b.step_time_s", "'=1+1.time_s", "x,y.time_s"} <= set(table.columns)


FROM_FILE = star(2) + 'workload = { kind = "flows"; path = "f.csv"; };'


def list_flow(sim, size):
    sim.write(f"src,dst,size\n0,1,{size}\n", "f.csv")


def start_held(sim, *flags, program=LOOMSIM):
    """Returns a sweep of f.csv, stopped while its first run is under way."""
    command = [program, "sweep", sim.write(FROM_FILE), "-o", "out", "--seeds=3", "--jobs=1", *flags]
    process = subprocess.Popen(command, cwd=sim.folder, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: list(sim.folder.glob("out/runs/*.h5.part-*")))
    process.send_signal(signal.SIGSTOP)
    return process


def release(process):
    process.send_signal(signal.SIGCONT)
    return process.communicate()[1]


@pytest.mark.long
def test_a_file_edited_during_a_sweep_gives_no_row(sim):
    list_flow(sim, 10**9)
    process = start_held(sim)
    list_flow(sim, 5)
    assert "f.csv has changed" in release(process) and process.returncode == 2
    list_flow(sim, 10**9)
    assert list(sweep(sim, "--seeds", 3, scenario=FROM_FILE).delivered_bytes) == [10**9] * 3


@pytest.mark.long
def test_a_run_whose_file_was_edited_and_put_back_is_done_again(sim):
    list_flow(sim, 10**9)
    process = start_held(sim)
    wait_until(lambda: results_by_age(sim))
    first = results_by_age(sim)
    list_flow(sim, 5)
    list_flow(sim, 10**9)
    assert release(process) == "" and process.returncode == 0
    assert len(results_by_age(sim)) == 3 and not first.items() & results_by_age(sim).items()


def test_a_file_edited_after_its_own_runs_ends_the_sweep_too(sim):
    list_flow(sim, 5)
    sim.write("src,dst,size\n0,1,1000000000\n", "g.csv")
    flags = ("--vary", "workload.path=f.csv,g.csv", "--seeds", 2, "--jobs", 1)
    process = sim.start("sweep", sim.write(FROM_FILE), "-o", "out", *flags)
    wait_until(lambda: count_done(sim) >= 2)
    list_flow(sim, 6)
    printed, said = process.communicate()
    assert "f.csv has changed" in said and (printed, process.returncode) == ("", 2)


def test_a_finished_sweep_is_not_served_once_its_file_is_edited(sim):
    list_flow(sim, 5)
    sweep(sim, "--seeds", 2, scenario=FROM_FILE)
    list_flow(sim, 6)
    process = sim.call("sweep", "out", status=2)
    assert "f.csv has changed" in process.stderr and process.stdout == ""
    assert "f.csv has changed" in sim.call("report", "out").stderr
    assert "Out of date" in (sim.folder / "out" / "report.html").read_text()
    (sim.folder / "f.csv").unlink()
    assert sim.call("sweep", "out").stderr == "loomsim: 0 of 2 runs to do\n"


@pytest.mark.long
def test_an_edited_preset_runs_again(sim):
    for size in (5, 6):
        sim.write(star(2) + flows((0, 1, size)), "base.cfg")
        assert size == 5 or "base.cfg has changed" in sim.call("sweep", "out").stderr
        table = sweep(sim, "--seeds", 2, scenario='preset = "base.cfg";')
        assert list(table.delivered_bytes) == [size] * 2


@pytest.mark.long
def test_a_preset_edited_during_a_search_ends_it(sim):
    sim.write(incast(2, "9kB"), "base.cfg")
    process = sim.start("tune", sim.write('preset = "base.cfg";'), "-o", "out", "--budget=20s")
    wait_until(lambda: count_done(sim))
    (sim.folder / sim.write(incast(2, "8kB"), "new.cfg")).rename(sim.folder / "base.cfg")
    assert "base.cfg was edited" in process.communicate()[1] and process.returncode == 2


def rebuild(path):
    """To the same version, but other bytes."""
    fresh = Path(shutil.copy(LOOMSIM, path.with_name("fresh")))
    with fresh.open("ab") as file:
        file.write(b"another build")
    fresh.rename(path)


@pytest.mark.long
def test_ids_follow_the_build(sim):
    def call(*arguments):
        return subprocess.run([program, *arguments], cwd=sim.folder, capture_output=True, text=True)

    program = Path(shutil.copy(LOOMSIM, sim.folder / "copy"))
    first = set(sweep(sim, "--seeds", 2).file)
    assert "0 of 2 runs to do" in call("sweep", "case.cfg", "--seeds=2", "-o", "out").stderr
    rebuild(program)
    assert "the build of loomsim has changed" in call("sweep", "out").stderr
    assert "another build" in call("report", "out").stderr
    assert call("sweep", "case.cfg", "--seeds=2", "-o", "out").returncode == 0
    assert not first & set(pandas.read_csv(sim.folder / "out" / "results.csv").file)


def test_a_new_build_during_a_sweep_gives_no_row(sim):
    list_flow(sim, 10**9)
    program = Path(shutil.copy(LOOMSIM, sim.folder / "copy"))
    process = start_held(sim, program=program)
    rebuild(program)
    assert "copy has changed" in release(process) and count_done(sim) == 0


def test_a_table_that_the_user_put_in_a_sweeps_folder_is_kept(sim):
    sweep(sim, "--seeds", 2)
    sim.write("point,verdict\n0,mine\n", "out/summary.csv")
    assert "summary.csv" in sim.call("sweep", "out", status=2).stderr
    assert "mine" in (sim.folder / "out" / "summary.csv").read_text()


def rank(sim, scenario, *flags):
    command = ("sweep", sim.write(scenario), "-o", "out", *flags)
    return json.loads(sim.call(*command, "--json").stdout), sim.call(*command).stdout


@pytest.mark.long
def test_a_point_is_the_best_only_if_the_intervals_say_so(sim):
    flags = ("--set", "workload.jitter=50us", "--seeds", 4)
    found, text = rank(sim, SMALL, "--vary", "topology.rate=10G,390G,400G", *flags)
    assert (found["best"], found["tied"]) == (None, [2, 1]) and "Best" not in text
    assert re.search(r"2 points tie.*\n.* ± .*rate=400G\n.* ± .*rate=390G\n", text)
    assert "rate=400G ties with topology.rate=390G" in sim.call("report", "out").stdout
    found, text = rank(sim, SMALL, "--vary", "topology.rate=10G,400G", *flags)
    assert (found["best"], found["tied"]) == (1, []) and "Best step_time_s" in text


@pytest.mark.parametrize(
    ("scenario", "best"),
    [
        (incast(1, "1MB"), 1),
        (incast(4, "2MB") + 'switch = { ecn = { kmin = "5kB"; kmax = "200kB"; }; };', None),
        (star(2) + 'workload = { kind = "incast"; size = 9; jitter = "1ns"; };', None),
        ("topology = { leaves = 2; hosts_per_leaf = 2; };" + flows((0, 2, 9)), None),
        (incast(1, 9).replace("hosts", "loss = 1e-9; hosts"), None),
    ],
    ids=["alone", "marks", "jitter", "paths", "loss"],
)
def test_one_seed_ranks_only_runs_without_chance(sim, scenario, best):
    found, text = rank(sim, scenario, "--vary", "topology.rate=100G,400G")
    assert found["best"] == best and ("one seed cannot tell" in text) == (best is None)


HYBRID_JOB = """topology = { leaves = 2; hosts_per_leaf = 2; spines = 1; };
workload = { op = "all_to_all"; size = "4MiB"; library = "nccl"; }; nic = { cc = "none"; };"""


def test_a_hybrid_sweep_runs_its_best_points_again_by_packets(sim):
    rates = "topology.rate=25G,50G,100G,200G,400G,800G"
    command = "sweep", sim.write(HYBRID_JOB), "--vary", rates, "-o", "s"
    assert "packet by packet" in sim.call(*command, "--hybrid").stdout
    finalists = pandas.read_csv(sim.folder / "s" / "finalists.csv")
    assert list(finalists.point) == [5, 4, 3, 2, 1]
    exact = sim.run(HYBRID_JOB, "topology.rate=800G")
    assert finalists.digest[0] == exact.digest
    assert exact.digest not in (sim.folder / "s" / "results.csv").read_text()
    answer = json.loads(sim.call("sweep", "s", "--json").stdout)
    assert answer["finalists"]["points"][0]["mean"] == exact.job["step_time_s"]
    sim.call("report", "s")
    assert "then run packet by packet" in (sim.folder / "s" / "report.html").read_text()
    sim.call(*command)
    assert not (sim.folder / "s" / "finalists.csv").exists()
