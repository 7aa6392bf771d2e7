"""`loomsim calibrate`, on measurements that a cluster with known constants would give."""

import json

import pytest
from harness import ROOT, servers
from pytest import approx
from traces import kineto_event

JOB = 'fidelity = "flow"; workload = { kind = "llm"; model = "llama3-8b"; layers = 4; %s };'
SHORT, LONG = JOB % "sequence = 2048; micro_batch = 4;", JOB % "sequence = 65536;"
TRACE = ROOT.parent / "shared" / "data" / "kineto" / "megatron_tp8_8xa100"


def calibrate(sim, *arguments):
    return json.loads(sim.call("calibrate", *arguments, "--json").stdout)


def fitted(part):
    return {own["key"]: own["after"] for own in part["constants"] if not own["left_because"]}


def measure(sim, jobs, *truth):
    """Writes the scenarios, and returns the arguments that give their true steps."""
    arguments = []
    for i, job in enumerate(jobs):
        time = sim.run(servers(1) + job, *truth).time
        sim.write(servers(1) + job, f"run{i}.cfg")
        arguments += [f"run{i}.cfg", "--step-time", f"{time}s"]
    return arguments


def test_one_step_gives_a_preset_that_predicts_another(sim):
    truth = "server.kernel_speed=0.8"
    text = sim.call("calibrate", *measure(sim, [SHORT], truth), "-o", "ours.cfg").stdout
    assert "server.kernel_speed" in text and "cannot tell it from the others" in text
    other = JOB % 'sequence = 8192; tp = 2; recompute = "full";'
    scenario = 'preset = ["dgx-h100", "ours.cfg"]; topology = { servers = 2; };' + other
    before, after = sim.run(servers(2) + other), sim.run(scenario)
    assert after.time == approx(sim.run(servers(2) + other, truth).time, rel=0.005)
    assert before.time < 0.85 * after.time and after.stderr == ""
    widths = [own.job["step_time_high_s"] / own.time for own in (before, after)]
    assert 1 < widths[1] < widths[0]


def test_runs_that_differ_tell_two_constants_apart(sim):
    jobs = [SHORT, LONG, JOB % "sequence = 4096; micro_batch = 2;", JOB % "sequence = 32768;"]
    steps = calibrate(
        sim, *measure(sim, jobs, "server.kernel_speed=0.9", "server.attention_speed=1")
    )["steps"]
    assert fitted(steps) == approx(
        {"server.kernel_speed": 0.9, "server.attention_speed": 1}, rel=0.02
    )
    assert steps["error_before"] > 0.1 and steps["error_after"] < 0.005


def test_runs_that_are_alike_determine_one_constant(sim):
    jobs = [SHORT.replace("layers = 4", f"layers = {layers}") for layers in (8, 9, 10, 11)]
    steps = calibrate(sim, *measure(sim, jobs, "server.kernel_speed=0.7"))["steps"]
    assert fitted(steps) == approx({"server.kernel_speed": 0.7}, rel=0.01)


def test_a_step_that_waits_for_its_host_determines_the_floor(sim):
    job = JOB % "hidden = 512; ffn = 512; vocab = 512; sequence = 512;"
    steps = calibrate(sim, *measure(sim, [job], "server.layer_floor=6ms"))["steps"]
    assert fitted(steps) == approx({"server.layer_floor": 6}, rel=0.01)


def log_of(sim, hosts, op, *truth):
    sim.write(servers(hosts) + f'workload = {{ op = "{op}"; }};', "cluster.cfg")
    settings = [word for own in truth for word in ("--set", own)]
    table = sim.call("scan", "cluster.cfg", "-b", "4K", "-e", "256M", "-f", "4", *settings).stdout
    ranks = "".join(
        f"#  Rank {i} Group 0 Pid {i} on node{i // 8} device {i % 8} [0x18] NVIDIA H100 80GB HBM3\n"
        for i in range(8 * hosts)
    )
    rows = "".join(line for line in table.splitlines(True) if not line.startswith("# loomsim"))
    sim.write("# nThread 1 nGpus 1\n" + ranks + rows, "nccl.log")
    return "cluster.cfg", "--log", "nccl.log", "--op", op


@pytest.mark.long
def test_a_log_determines_the_network_and_leaves_the_rest(sim):
    truth = "server.pcie_rate=20GB/s", "server.proxy_delay=12us"
    result = calibrate(sim, *log_of(sim, 2, "all_gather", *truth))
    own = result["collectives"]
    assert fitted(own) == approx({"server.pcie_rate": 20, "server.proxy_delay": 12}, rel=0.1)
    assert own["error_before"] > 0.25 and own["error_after"] < 0.03 and result["steps"] is None
    assert "ll128" not in result["preset"] and "step_uncertainty" not in result["preset"]


@pytest.mark.long
def test_an_all_reduce_on_two_hosts_determines_no_rate(sim):
    truth = "server.pcie_rate=20GB/s", "server.proxy_delay=12us"
    done = sim.call("calibrate", *log_of(sim, 2, "all_reduce", *truth), "--json")
    assert "does not determine the NICs' rate" in done.stderr
    own = fitted(json.loads(done.stdout)["collectives"])
    assert own == approx({"server.proxy_delay": 12}, rel=0.1)


def test_a_step_with_experts_leaves_dense_models_as_they_were(sim):
    job = SHORT.replace("layers = 4;", "layers = 4; experts = 8; ep = 8;")
    result = calibrate(sim, *measure(sim, [job], "server.expert_speed=0.5"))
    assert fitted(result["steps"]) == approx({"server.expert_speed": 0.5}, rel=0.01)
    assert "uncertainty" not in result["preset"]


@pytest.mark.parametrize(
    ("setting", "factor", "warns"),
    [
        ("workload.layers=2", 1.4, False),
        ("workload.experts=16", 1.8, True),
        ("workload.software=nemo", 1.8, True),
        ("server.gpu=b200", 1.8, True),
    ],
)
def test_a_preset_holds_only_for_what_it_was_fitted_to(sim, setting, factor, warns):
    job = SHORT.replace("layers = 4;", "layers = 4; experts = 8; ep = 8;")
    sim.call("calibrate", *measure(sim, [job], "server.expert_speed=0.5"), "-o", "ours.cfg")
    own = sim.run('preset = ["dgx-h100", "ours.cfg"]; topology = { servers = 1; };' + job, setting)
    assert own.job["step_time_high_s"] == approx(factor * own.time)
    assert ("the calibration may be worse than none" in own.stderr) == warns


def test_no_fit_takes_a_gpu_beyond_its_peak(sim):
    job = JOB % 'software = "nemo"; sequence = 8192; micro_batch = 2;'
    arguments = measure(sim, [job], "server.kernel_speed=1.8")
    assert "no plausible constants" in sim.call("calibrate", *arguments, status=2).stderr
    fast = sim.run(servers(1) + job, "server.kernel_speed=1.8").job
    assert fast["unmeasured"] == "kernels beyond the GPU's peak"


def test_a_step_that_is_far_off_draws_a_warning(sim):
    done = sim.call("calibrate", *measure(sim, [SHORT], "server.kernel_speed=0.5"))
    assert "which is unusual: check its batch" in done.stderr


@pytest.mark.parametrize(
    ("gpu", "ranks", "message"),
    [("NVIDIA A100-SXM4-80GB", 8, "the trace's GPU is the NVIDIA A100"), ("H100", 2, "is of 2")],
)
def test_a_trace_of_another_run_is_refused(sim, gpu, ranks, message):
    events = [
        kineto_event("user_annotation", "ProfilerStep#1", 0, 300000),
        kineto_event("cuda_runtime", "cudaLaunchKernel", 1, 1, correlation=1),
        kineto_event("kernel", "gemm", 2, 50, correlation=1, stream=7),
    ]
    trace = {"deviceProperties": [{"name": gpu}], "traceEvents": events}
    sim.write(json.dumps(trace | {"distributedInfo": {"rank": 0, "world_size": ranks}}), "t.json")
    sim.write(servers(1) + SHORT, "job.cfg")
    assert message in sim.call("calibrate", "job.cfg", "--trace", "t.json", status=2).stderr


@pytest.mark.long
@pytest.mark.skipif(not TRACE.is_dir(), reason="no recorded trace")
def test_a_trace_gives_the_time_of_its_collectives(sim):
    sim.write(servers(1, "dgx-a100") + "workload = {};", "cluster.cfg")
    own = calibrate(sim, "cluster.cfg", "--trace", TRACE)["collectives"]
    assert own["observations"][0]["measured_s"] == approx(0.050099, rel=0.001)
    assert list(fitted(own)) == ["server.nvlink_rate"] and own["error_after"] < 0.005


@pytest.mark.parametrize(
    ("scenario", "flags", "message"),
    [
        (servers(1) + SHORT, [], "nothing was measured"),
        (servers(1) + SHORT, ["--step-time", "1s", "--step-time", "2s"], "one for each"),
        (servers(1) + SHORT, ["--step-time", "12"], "--step-time"),
        (servers(1) + SHORT, ["--step-time", "100s"], "no plausible constants explain"),
        (servers(1) + SHORT, ["--step-time", "1ms"], "no plausible constants explain"),
        (servers(1) + "workload = {};", ["--step-time", "1s"], "says nothing of this job"),
        (servers(2, more='rate = "1Gbps";') + SHORT, ["--step-time", "9s"], "mostly communication"),
    ],
)
def test_what_the_data_cannot_determine_is_refused(sim, scenario, flags, message):
    sim.write(scenario, "job.cfg")
    assert message in sim.call("calibrate", "job.cfg", *flags, "-o", "ours.cfg", status=2).stderr
    assert not (sim.folder / "ours.cfg").exists()


def test_runs_with_other_software_are_refused(sim):
    arguments = measure(sim, [SHORT, JOB % 'software = "nemo";'])
    assert "the software of the first" in sim.call("calibrate", *arguments, status=2).stderr


def test_the_preset_replaces_only_an_earlier_one(sim):
    arguments = measure(sim, [SHORT], "server.kernel_speed=0.8")
    for _ in range(2):
        sim.call("calibrate", *arguments, "-o", "ours.cfg")
    assert "would replace" in sim.call("calibrate", *arguments, "-o", "run0.cfg", status=2).stderr


def test_a_key_that_would_win_over_the_preset_is_named(sim):
    arguments = measure(
        sim, [SHORT + "server = { kernel_speed = 1.2; };"], "server.kernel_speed=0.8"
    )
    assert "run0.cfg sets server.kernel_speed itself" in sim.call("calibrate", *arguments).stderr
