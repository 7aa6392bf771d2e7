"""Exchanges that recur are reused. Each case is held against the same run with none reused."""

import pytest
from harness import star
from pytest import approx
from test_faults import fault
from test_hybrid import CLOS, CROSSING, HYBRID, collective


@pytest.mark.parametrize("fidelity", ["hybrid", "flow"])
def test_like_groups_need_fewer_simulated_rounds_than_one_alone(sim, fidelity):
    def run(groups, most):
        job = f"""workload = {{ kind = "llm"; layers = 16; hidden = 512; heads = 8; vocab = 1024;
            sequence = 512; experts = 4; top_k = 1; ep = 4; global_batch = {16 * groups};
            dp_overlap = false; }};"""
        settings = f"fidelity={fidelity}", f"workload.reuse_above={most}", "nic.cc=none"
        result = sim.run(star(4 * groups) + job, *settings)
        return result.time, result.table("flows").size_bytes.value_counts().max() / groups

    (_, one), (time, three), (exact_time, each) = run(1, 0), run(3, 0), run(3, "never")
    assert three < one < each / 4 and time == approx(exact_time, rel=0.02)


@pytest.mark.parametrize("fidelity", ["hybrid", "flow"])
def test_an_all_to_all_that_recurs_is_reused_with_its_counters(sim, fidelity):
    tasks = 'workload = { op = "all_to_all"; size = "8MiB"; library = "nccl"; steps = 40; };'
    each, reused = (
        sim.run(CLOS + tasks, f"fidelity={fidelity}", "nic.cc=none", f"workload.reuse_above={most}")
        for most in ("never", 0)
    )
    assert reused.flows["count"] < each.flows["count"] / 2
    assert reused.time == approx(each.time, rel=0.02)
    assert reused.flows["bytes"] == each.flows["bytes"]
    assert reused.job["goodput_GBps"] == approx(each.job["goodput_GBps"], rel=0.02)
    assert list(reused.ports().tx_bytes) == approx(list(each.ports().tx_bytes), rel=0.001)


@pytest.mark.parametrize("fidelity", ["hybrid", "flow"])
def test_nothing_is_reused_across_a_fault(sim, fidelity):
    scenario = CLOS + collective("all_to_all", "8MiB", "steps = 60;")
    scenario += fault("slow_link", link="host0", rate="40G", start="10ms")
    each, reused = (
        sim.run(scenario, f"fidelity={fidelity}", "nic.cc=none", f"workload.reuse_above={most}")
        for most in ("never", 0)
    )
    assert reused.flows["count"] < each.flows["count"]
    assert reused.time == approx(each.time, rel=0.02)


def with_and_without(sim, scenario, *settings):
    return (
        sim.run(scenario, HYBRID, *settings, f"workload.reuse_above={most}")
        for most in (0, "never")
    )


RINGS = CROSSING.replace("steps = 4", "steps = 60").replace("64MiB", "32MiB")
# Each rank's gathers and reductions overlap each other, and those of the other groups.
SHARDED = (
    CLOS
    + """workload = { kind = "llm"; layers = 48; hidden = 1024; heads = 8; vocab = 1024;
    sequence = 512; zero = 3; shard = 4; global_batch = 32; placement = "random"; steps = 2; };"""
)


@pytest.mark.parametrize("scenario", [RINGS, SHARDED], ids=["ring", "sharded"])
def test_contending_rings_that_recur_are_reused_with_their_counters(sim, scenario):
    reused, each = with_and_without(sim, scenario, "nic.cc=none")
    assert reused.json["hybrid"]["reused"] > 0.3 and each.json["hybrid"]["reused"] == 0
    assert reused.time == approx(each.time, rel=0.02)
    assert reused.flows["bytes"] == each.flows["bytes"]
    assert list(reused.ports().tx_bytes) == approx(list(each.ports().tx_bytes), rel=0.001)
    for count in ("ecn_marks", "pfc_pauses"):
        assert reused.network[count] == approx(each.network[count], rel=0.15, abs=10)


@pytest.mark.parametrize("duration", ["20ms", "1s"])
def test_a_fault_slows_rings_that_were_being_reused(sim, duration):
    slow = fault("slow_link", link="leaf0->spine0", rate="100G", start="70ms", duration=duration)
    reused, each = with_and_without(sim, RINGS + slow, "nic.cc=none")
    assert each.time > sim.run(RINGS, HYBRID, "nic.cc=none").time + 0.012
    assert reused.json["hybrid"]["reused"] > 0.1 and reused.time == approx(each.time, rel=0.01)


def test_no_ring_is_reused_while_dcqcn_has_cut_its_rates(sim):
    reused, each = with_and_without(sim, RINGS)
    assert each.network["cnps"] > 0
    assert reused.json["hybrid"]["reused"] == 0 and reused.time == each.time


SCATTERED = """topology = { leaves = 4; hosts_per_leaf = 4; spines = 2; };
    server = { gpu = "h100"; };
    workload = { op = "all_reduce"; size = "8MiB"; steps = 100; placement = "random"; };"""


@pytest.mark.long
@pytest.mark.parametrize(
    "settings",
    [
        ["workload.op=all_to_all", "workload.steps=400", "seed=2"],
        ["nic.cc=swift", "topology.delay=20us", "topology.spines=1", "seed=2"],
    ],
    ids=["rates", "windows"],
)
def test_rounds_that_agree_are_not_reused_while_limits_sink(sim, settings):
    reused, each = with_and_without(sim, SCATTERED, *settings)
    steps = each.table("steps").query("rank == 0").eval("end_ps - start_ps")
    early = steps.iloc[2:20]
    assert early.pct_change().abs().median() < 0.02
    assert steps.iloc[-20:].mean() > 1.15 * early.min()
    assert reused.time == approx(each.time, rel=0.02)


def test_no_ring_is_reused_where_another_job_could_come(sim):
    ring = 'op = "all_gather"; size = "32MiB"; library = "nccl"; reuse_above = 0; steps = 60;'
    jobs = f'{{ {ring} hosts = [0, 4, 1, 5]; }}, {{ {ring} hosts = [2, 6]; start = "30ms"; }}'
    result = sim.run(CLOS + f"workload = ({jobs});", HYBRID, "nic.cc=none")
    assert result.json["hybrid"]["reused"] == 0
