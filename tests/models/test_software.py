"""What a framework does, how fast kernels run, and how sure a step time is."""

import re
import subprocess
import sys

import pytest
from harness import ROOT, servers
from pytest import approx
from test_llm import ALL, FAST_HOST, run, totals

FLOW = "fidelity=flow"
KERNELS = ROOT.parent / "shared" / "data"
LLAMA = 'fidelity = "flow"; workload = { kind = "llm"; model = "llama3-8b"; sequence = 8192; };'


def llama(sim, *settings, hosts=1, preset="dgx-h100", **keys):
    own = (f"workload.{key}={value}" for key, value in keys.items())
    return sim.run(servers(hosts, preset) + LLAMA, *own, *settings)


@pytest.mark.parametrize(
    ("software", "preset", "hosts", "keys", "measured"),
    [  # from NVIDIA/dgxc-benchmarking and pytorch/torchtitan
        ("nemo", "dgx-h100", 1, {"cp": 2, "global_batch": 128}, 12.27),
        ("nemo", "dgx-h100", 4, {"cp": 2, "global_batch": 512, "precision": "fp8"}, 9.43),
        ("nemo", "dgx-b200", 1, {"micro_batch": 2, "global_batch": 128, "precision": "fp8"}, 4.28),
        (
            "torchtitan",
            "dgx-h200",
            4,
            {"micro_batch": 2, "global_batch": 64, "precision": "fp8"},
            1.5,
        ),
    ],
)
def test_a_published_step_is_within_the_range(sim, software, preset, hosts, keys, measured):
    job = llama(sim, hosts=hosts, preset=preset, software=software, **keys).job
    assert job["step_time_low_s"] < measured < job["step_time_high_s"]
    assert job["step_time_high_s"] < 1.25 * job["step_time_s"] and job["unmeasured"] is None


@pytest.mark.parametrize(
    ("keys", "gradients", "weights"),
    [
        ({"software": "typical"}, {"all_reduce": 2}, {}),
        ({"software": "nemo"}, {"reduce_scatter": 2}, {"all_gather": 2}),
        ({"software": "fsdp"}, {"reduce_scatter": 2}, {"all_gather": 4}),
        ({"software": "torchtitan"}, {"reduce_scatter": 4}, {"all_gather": 4}),
        ({"software": "nanotron", "zero": 1}, {"all_reduce": 4}, {"all_gather": 2}),
        ({"software": "torchtitan", "zero": 0, "gradient_bits": 16}, {"all_reduce": 2}, {}),
    ],
)
def test_software_moves_its_usual_bytes_unless_a_key_says_otherwise(sim, keys, gradients, weights):
    result = run(sim, FLOW, dp=8, global_batch=8, **keys)
    assert totals(result, "gradients") == {op: each * ALL for op, each in gradients.items()}
    assert totals(result, "weights") == {op: each * ALL for op, each in weights.items()}


def test_weights_can_be_gathered_during_the_first_forward_pass(sim):
    def last_gather(overlap):
        result = run(sim, FLOW, dp=8, global_batch=16, zero=1, gather_overlap=overlap)
        rows = result.table("operations").query("rank == 0")
        return rows.query("name == b'weights'").end_ps.max(), rows

    end, rows = last_gather("true")
    assert end < rows.query("name == b'backward'").start_ps.min()
    end, rows = last_gather("false")
    assert end > rows.query("name == b'optimizer'").end_ps.max()


def test_nanotron_counts_the_head_as_layers(sim):
    """Its rule gives these stages, with a head that has as many weights as 4 layers."""
    keys = {"pp": 4, "layers": 16, "vocab": 4 * 12 * 1024, "software": "nanotron"}
    usual = run(sim, FLOW, **keys)
    assert usual.time == run(sim, FLOW, **keys, stage_layers="6,5,5,0").time
    assert usual.time != run(sim, FLOW, **keys, stage_layers="4,4,4,4").time


def test_torchtitan_recomputes_half_of_the_products_selectively(sim):
    none, some, every = (
        llama(sim, software="torchtitan", sequence=1024, micro_batch=8, recompute=how)
        for how in ("none", "selective", "full")
    )
    assert (some.time - none.time) / (every.time - none.time) == approx(0.45, abs=0.05)
    assert "selective adds nothing" not in some.stderr


def test_nemo_takes_deepep_for_many_experts_across_hosts(sim):
    def copies(**keys):
        result = run(
            sim, FLOW, hosts=2, dp=16, global_batch=16, experts=32, software="nemo", **keys
        )
        return b"copy tokens" in set(result.table("operations").name)

    assert copies(ep=16, top_k=8)
    assert not copies(ep=8, top_k=8) and not copies(ep=16, top_k=2)
    assert not copies(ep=16, top_k=8, dispatcher="nccl")


@pytest.mark.parametrize(("gpus", "largest"), [(2, 0.564), (8, 1.424), (64, 2.344)])
def test_a_job_waits_for_its_slowest_gpu(sim, gpus, largest):
    """The expected largest of so many normal draws is from Harter's tables."""
    even, spread = (
        run(sim, FLOW, FAST_HOST, f"server.speed_spread={s}", hosts=8, dp=gpus).job["compute_s"]
        for s in (0, 0.1)
    )
    assert spread / even == approx(1 + 0.1 * largest, rel=0.005)


def test_a_collective_beside_compute_slows_it(sim):
    free, slowed = (
        run(sim, FLOW, FAST_HOST, dp=8, zero=3, global_batch=8, overlap_slowdown=share).job
        for share in (0, 0.5)
    )
    on_nvlink = 3 * 2 * ALL * 7 / 8 / (300e9 * 0.775)  # two gathers and a reduction
    assert slowed["compute_s"] - free["compute_s"] == approx(0.5 * on_nvlink, rel=0.01)


def test_kernel_speed_scales_all_compute(sim):
    usual, fast = (llama(sim, FAST_HOST, f"server.kernel_speed={s}", dp=1) for s in (1, 2))
    assert usual.time / fast.time == approx(2, rel=1e-4)


def test_the_range_is_in_the_summary_and_says_what_was_never_measured(sim):
    sim.write(servers(1) + LLAMA, "job.cfg")
    text = sim.call("run", "job.cfg", "--set", "workload.zero=1").stdout
    assert re.search(r"80% range +[0-9.]+ s to [0-9.]+ s", text) and "outside" not in text
    text = sim.call("run", "job.cfg", "--set", "server.gpu=v100").stdout
    assert "outside what was measured: the V100" in text
    slow = llama(sim, "topology.rate=1Gbps", hosts=2)
    assert slow.job["unmeasured"] == "a step that is mostly communication"
    given = llama(sim, "server.step_uncertainty=1").job
    assert given["step_time_high_s"] == approx(4 * given["step_time_low_s"])
    assert sim.run(servers(1) + "workload = {};").job["step_time_low_s"] is None


@pytest.mark.skipif(not (KERNELS / "measured/clusters/kernels").is_dir(), reason="no kernel tables")
def test_the_kernels_constants_are_those_that_their_script_fits():
    pytest.importorskip("scipy")
    script = [sys.executable, ROOT / "validation/fit/kernels.py", KERNELS]
    printed = subprocess.run(script, capture_output=True, text=True, check=True).stdout

    def constants(text):
        rows = re.findall(r"loom_kernel_fit \w+ = \{(.*?)\}", text, re.S)
        return [float(number) for row in rows for number in row.split(",")]

    own = constants((ROOT / "topologies/gpus.c").read_text())
    assert len(own) == 33 and own == approx(constants(printed), rel=0.02, abs=0.011)


def test_what_torchtitan_computes_again_it_does_not_keep(sim):
    kept = [
        llama(
            sim, "workload.software=torchtitan", "workload.layers=32", f"workload.recompute={how}"
        ).job["memory"]["activation_bytes"]
        for how in ("none", "selective")
    ]
    assert 0.5 < kept[1] / kept[0] < 0.6


def test_an_h200_is_no_slower_than_an_h100(sim):
    """They are one chip, with other memory."""
    assert llama(sim, "server.gpu=h200").time < llama(sim, "server.gpu=h100").time


def test_sweeps_and_reports_say_what_is_outside_the_measured(sim):
    result = llama(sim, "workload.hidden=512")
    sim.call("report", result.path, "-o", "page.html")
    assert "outside what was measured: a hidden size" in (sim.folder / "page.html").read_text()
    out = sim.call("sweep", result.path, "--vary", "workload.hidden=512,4096", "-o", "sw").stdout
    assert "at workload.hidden=512; but it is outside what was measured" in out
    assert out.count("outside what was measured") == 2
