import json
import signal

import pandas
import pytest
from harness import ROOT, flows, incast, star, wait_until
from test_audit import BRIEF

PAUSING = incast(4, "2MiB") + 'switch = { buffer = "6MB"; ecn = { kmin = "1MB"; kmax = "4MB"; }; };'
ONE_FLOW = star(2) + flows((0, 1, "1MB"))
FEW = ("--seeds", 1, "--confirm", 2)


def tune(sim, *flags, scenario=ONE_FLOW, folder="out", status=0):
    process = sim.call("tune", sim.write(scenario), "-o", folder, "--json", *flags, status=status)
    outcome = json.loads(process.stdout)
    outcome["found"] = {key["name"]: key["after"] for key in outcome["keys"]}
    return outcome


def runs_in(sim, folder="out"):
    return {p.name: p.stat().st_mtime_ns for p in (sim.folder / folder).glob("runs/*.json")}


@pytest.mark.long
def test_it_finds_an_optimum_that_a_constraint_sets(sim):
    """One packet of n bytes takes 2 x (n + 82 + 86) x 20 ps + 6.2 us, so 6.3 us allows 2,332."""
    flags = ("--search", "workload.flows.0.size=100..4000", "--maximize", "delivered_bytes")
    flags += ("--require", "fct_max_s<=6.3us", "--trials", 56, *FEW)
    outcome = tune(sim, *flags, scenario=star(2) + flows((0, 1, 100)))
    best = outcome["confirmation"]["comparison"][0]["after"]["mean"]
    assert outcome["status"] == "confirmed" and 2270 <= best <= 2332
    assert sim.run(sim.folder / "out" / "tuned.cfg").flows["bytes"] == best
    assert len(pandas.read_csv(sim.folder / "out" / "trials.csv")) == 57


@pytest.mark.long
def test_the_winner_meets_its_requirements_in_every_workload_on_fresh_seeds(sim):
    sim.write(PAUSING.replace("hosts = 5", "hosts = 4"), "other.cfg")
    assert sim.run(PAUSING).network["pfc_pauses"] > 0
    flags = (
        "--search",
        "switch.pfc.alpha=0.125..8:log",
        "--search",
        "switch.ecn.kmin=10kB..1MB:log",
    )
    flags += ("--search", "switch.ecn.kmax=100kB..4MB:log", "--minimize", "fct_p99_s")
    outcome = tune(
        sim,
        "other.cfg",
        *flags,
        "--require",
        "pfc_pauses=0",
        "--trials",
        12,
        *FEW,
        scenario=PAUSING,
    )
    confirmation = outcome["confirmation"]
    assert outcome["status"] == "confirmed" and confirmation["first_seed"] > 1000
    assert float(outcome["found"]["switch.leaf.pfc.alpha"]) in (0.25, 0.5, 1, 2, 4, 8)
    for name, row in (("tuned.cfg", 0), ("tuned-2.cfg", 2)):
        seeds = [f"seed={confirmation['first_seed'] + i}" for i in range(2)]
        runs = [sim.run(sim.folder / "out" / name, seed) for seed in seeds]
        assert [run.network["pfc_pauses"] for run in runs] == [0, 0] and runs[0].stderr == ""
        mean = sum(run.flows["fct_s"]["p99"] for run in runs) / 2
        assert confirmation["comparison"][row]["after"]["mean"] == pytest.approx(mean)


def test_a_bound_may_be_written_as_it_is_shown(sim):
    flags = ("--search", "topology.rate=100G,400G", "--require", "slowdown_p99<=2x", *FEW)
    assert tune(sim, *flags)["status"] in ("confirmed", "unimproved")


@pytest.mark.long
def test_each_tier_gets_its_own_value(sim):
    scenario = "topology = { leaves = 2; hosts_per_leaf = 1; };" + flows((0, 1, 1))
    # A leaf's latency counts four times and a spine's twice: only 0 and 1 us add 2 us.
    flags = ("--search", "switch.latency=0s,1us", "--require", "fct_max_s>10us", *FEW)
    found = tune(sim, *flags, scenario=scenario)["found"]
    assert found == {"switch.leaf.latency": "0s", "switch.spine.latency": "1us"}


@pytest.mark.long
def test_what_cannot_be_met_or_bettered_is_said(sim):
    flags = ("--search", "nic.mtu=256..1024", "--trials", 4, *FEW)
    outcome = tune(sim, *flags, "--require", "step_time_s<1us", status=4)
    assert (
        outcome["status"] == "infeasible"
        and "against step_time_s<1us" in outcome["trials"][1]["complaint"]
    )
    outcome = tune(sim, *flags)
    assert outcome["status"] == "unimproved" and not (sim.folder / "out" / "best.cfg").exists()


@pytest.mark.long
def test_a_winner_that_was_only_lucky_is_not_confirmed(sim):
    scenario = ONE_FLOW.replace('kind = "flows";', 'kind = "flows"; jitter = "1ms";')
    lucky = min(range(1, 9), key=lambda seed: sim.run(scenario, f"seed={seed}").time)
    bound = sim.run(scenario, f"seed={lucky}").time
    flags = (
        "--search",
        "nic.mtu=5000,9000",
        "--set",
        f"seed={lucky}",
        "--require",
        f"time_s<={bound}",
    )
    outcome = tune(sim, *flags, "--seeds", 1, "--confirm", 6, scenario=scenario, status=4)
    assert outcome["status"] == "unconfirmed"


@pytest.mark.long
def test_it_keeps_its_best_when_stopped_and_resumes_to_the_same_end(sim):
    flags = ("--search", "nic.mtu=256..9000", "--search", "nic.ack_every=1..99", *FEW)
    process = sim.start("tune", sim.write(ONE_FLOW), "-o", "out", *flags)
    wait_until((sim.folder / "out" / "best.cfg").exists)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    kept = runs_in(sim)
    assert json.loads((sim.folder / "out" / "tune.json").read_text())["status"] == "searching"
    trials = len(kept) + 12
    resumed = tune(sim, *flags, "--trials", trials)
    assert kept.items() <= runs_in(sim).items()
    assert resumed == tune(sim, *flags, "--trials", trials, "--jobs", 1, folder="whole")


def test_the_budget_ends_the_search(sim):
    flags = ("--search", "workload.flows.0.size=1TB..9TB", "--budget", "1s", *FEW)
    assert len(tune(sim, *flags)["trials"]) >= 1 and not list(sim.folder.glob("out/runs/*part*"))


@pytest.mark.parametrize("control", ["dcqcn", "swift", "hpcc", "timely", "dctcp"])
def test_an_algorithms_usual_keys_all_apply(sim, control):
    flags = ("--set", f"nic.cc={control}", "--trials", 2, *FEW)
    process = sim.call("tune", sim.write(incast(2, "200kB")), "-o", "out", *flags)
    assert (
        process.stderr == ""
        and f"nic.{control}." in (sim.folder / "out" / "trials.csv").read_text()
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--minimize p99", "unknown metric"),
        ("--minimize busbw_GBps", "does not measure"),
        ("--require drops", "expected METRIC<=VALUE"),
        ("--require fct_p99_s<2kB", "expected a value"),
        ("--search nic.mut=1..2", "unknown key"),
        ("--search seed=1..9", "--seeds"),
        ("--search switch.ecn.kmin=9MB,10MB", "above kmax"),
        ("--set nic.cc=none", "expected --search"),
    ],
)
def test_bad_input_is_refused(sim, flags, said):
    assert said in sim.call("tune", sim.write(ONE_FLOW), "-o", "o", *flags.split(), status=2).stderr


@pytest.mark.long
def test_it_mends_the_rollout(sim):
    plan = f'preset = "{ROOT / "examples" / "rollout" / "400g.cfg"}";'
    plan = sim.write(plan + 'workload = { size = "4MiB"; };' + BRIEF)
    sim.call("tune", plan, "--audit", "--trials", 4, *FEW, "-o", "out")
    assert "0 fail" in sim.call("audit", "out/tuned.cfg").stdout
    assert "where the old settings fail" in sim.call("report", "out").stdout
    assert all(
        word in (sim.folder / "out" / "report.html").read_text()
        for word in ("Before", "After", "152kB")
    )


@pytest.mark.long
def test_a_short_credit_buffer_is_raised_in_place_of_headroom(sim):
    short = (
        incast(4, "64kB") + BRIEF + 'switch = { credits = { enabled = true; buffer = "64kB"; }; };'
    )
    found = tune(sim, "--audit", "--trials", 1, *FEW, scenario=short, status=4)["found"]
    assert "switch.leaf.credits.buffer" in found and "switch.leaf.pfc.headroom" not in found


@pytest.mark.long
def test_losing_messages_is_no_way_to_a_low_p99(sim):
    scenario = (
        star(4)
        + """stop_time = "400us";
        workload = { kind = "poisson"; cdf = "hadoop"; duration = "900us"; };"""
    )
    axis = "topology.loss=0,0.1,0.3"
    outcome = tune(sim, "--search", axis, "--minimize", "fct_p99_s", *FEW, scenario=scenario)
    assert outcome["status"] == "unimproved" and min(t["score"] or 1 for t in outcome["trials"]) < 1
    sim.call("sweep", "case.cfg", "--vary", axis, "-o", "s")
    assert "topology.loss=0:" in sim.call("report", "s", "--metric", "fct_p99_s").stdout


@pytest.mark.long
def test_fewer_trials_keep_the_best_and_another_problem_does_not(sim):
    flags = ("--search", "nic.mtu=256..9000", *FEW)
    first = tune(sim, *flags, "--trials", 10)
    assert first["status"] == "confirmed" and tune(sim, *flags, "--trials", 1) == first
    sim.call("tune", "case.cfg", "-o", "out", "--minimize", "busbw_GBps", status=2)
    assert not (sim.folder / "out" / "best.cfg").exists()


@pytest.mark.long
def test_it_searches_the_keys_of_the_nic_that_runs_and_names_it(sim):
    for preset, key, model in (
        ("roce", "rpg_ai_rate", "ConnectX DCQCN as shipped"),
        ("dcqcn-tuned", "additive_step", "the paper's DCQCN with loomsim's tuned values"),
    ):
        flags = ("--set", f"preset={preset}", "--trials", 1, *FEW)
        outcome = tune(sim, *flags)
        assert f"nic.dcqcn.{key}" in outcome["found"] and model in outcome["nic"]["model"]
        assert model in sim.call("tune", "case.cfg", "-o", "out", *flags).stdout
    sim.call("report", "out")
    assert "NIC before: the paper" in (sim.folder / "out" / "report.html").read_text()


@pytest.mark.long
def test_a_gain_within_chance_is_no_gain(sim):
    """Seeds move the marks, and so the time, by far more than these delays do."""
    scenario = incast(4, "2MiB")
    flags = ("--search", "topology.delay=990ns..999ns", "--trials", 8, "--confirm", 3)
    outcome = tune(sim, *flags, scenario=scenario)
    change = outcome["confirmation"]["comparison"][0]["change"]
    assert min(trial["score"] for trial in outcome["trials"]) < 1
    assert abs(change["mean"]) < change["ci95"] and outcome["status"] == "unimproved"
    assert not list(sim.folder.glob("out/best.cfg"))


@pytest.mark.long
def test_a_trial_is_the_best_only_if_the_seeds_say_so(sim):
    flags = (sim.write(ONE_FLOW), "--search", "topology.delay=1ns,10ns,100ns", "--confirm", 2)
    assert "The best of 3 trials holds" in sim.call("tune", *flags, "-o", "two").stdout
    said = sim.call("tune", *flags, "--seeds", 1, "-o", "one").stdout
    assert "of 3 trials, in a tie with 2 more" in said


def test_a_hybrid_search_is_confirmed_and_handed_over_by_packets(sim):
    job = sim.write(star(3) + 'workload = { op = "gather"; size = "6MiB"; library = "nccl"; };')
    command = "tune", job, "--hybrid", "--trials", 2, "--seeds", 1, "--confirm", 2, "-o", "t"
    tune = json.loads(sim.call(*command, "--json").stdout)
    notes = {path.stem: json.loads(path.read_text()) for path in sim.folder.glob("t/runs/*.json")}
    (runs,) = tune["confirmation"]["runs"]
    exact = {name for name, note in notes.items() if note["fidelity"] == "packet"}
    assert exact == {*runs["before_seeds"], *runs["after_seeds"]} and len(notes) > len(exact)
    assert "hybrid" not in (sim.folder / "t" / "tuned.cfg").read_text()
    refusal = sim.call(*command, "--minimize", "fct_p99_s", status=2).stderr
    assert "expected another metric" in refusal
