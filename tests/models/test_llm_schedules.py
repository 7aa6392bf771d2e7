"""Schedules and dispatchers, against the closed forms of their papers."""

import random
from math import comb

import pytest
from harness import SEEDS, servers
from pytest import approx
from test_llm import FAST_HOST, A, H, L, run, totals

# Matrix products are then nearly all of a pass, and transfers take no time.
SLOW_GPU = FAST_HOST, "workload.vocab=1", "server.flops=1TFLOP/s", "workload.hidden=4096"
SLOW_GPU += ("workload.sequence=2048",)
FLOW = "fidelity=flow"


def bubble(result):
    """What the busiest stage idles, in picoseconds."""
    return result.time * 1e12 - result.table("steps").device_ps.max()


def passes(result):
    """The times of a forward pass, and of a split backward one's two parts."""
    rows = result.table("operations").query("rank == 1 and kind == b'compute'")
    times = (rows.end_ps - rows.start_ps).groupby(rows.name).min()
    return times[b"forward"], times[b"backward"], times[b"weight gradients"]


@pytest.mark.parametrize(("stages", "batch"), [(4, 8), (8, 16), (2, 2)])
def test_zero_bubble_leaves_a_third_of_the_bubble(sim, stages, batch):
    """ZB-H1 idles for (p - 1)(F + B - W), where 1F1B does for (p - 1)(F + B + W)."""
    usual, split = (
        run(sim, *SLOW_GPU, pp=stages, global_batch=batch, schedule=schedule)
        for schedule in ("1f1b", "zero_bubble")
    )
    forward, inputs, weights = passes(split)
    assert bubble(split) == approx((stages - 1) * (forward + inputs - weights), rel=0.03)
    work = [result.table("steps").device_ps.sum() for result in (usual, split)]
    assert work[1] == approx(work[0], rel=1e-6)
    fullest = usual.table("places").memory_bytes.max()
    assert list(split.table("places").memory_bytes) == approx([fullest] * stages, rel=1e-4)


@pytest.mark.parametrize(("stages", "batch"), [(4, 8), (8, 20)])
def test_dualpipe_has_the_bubble_and_the_weights_of_its_paper(sim, stages, batch):
    """It idles for (p / 2 - 1)(F&B + B - 3W), where B includes W, and holds two chunks."""
    usual, dual = (
        run(sim, *SLOW_GPU, pp=stages, global_batch=batch, schedule=schedule)
        for schedule in ("1f1b", "dualpipe")
    )
    forward, inputs, deferred = passes(dual)
    assert bubble(dual) == approx((stages / 2 - 1) * (forward + 2 * inputs - deferred), rel=0.1)
    weights = dual.job["memory"]["weight_bytes"]
    assert weights == approx(2 * usual.job["memory"]["weight_bytes"], rel=1e-3)
    assert totals(dual, "gradients", 1) == {"all_reduce": approx(weights, rel=1e-3)}
    assert totals(dual, "activations", 1)["recv"] == batch * 2 * 2048 * 4096


@pytest.mark.parametrize(
    "overlap",
    [{"ep_overlap": "true"}, {"ep_overlap": "true", "pp": 2}, {"schedule": "dualpipe", "pp": 2}],
)
def test_paired_passes_hide_the_dispatch(sim, overlap):
    stages = overlap.get("pp", 1)
    settings = (
        FAST_HOST,
        FLOW,
        "workload.gpus_per_host=1",
        "server.flops=100TFLOP/s",
        "workload.vocab=1",
    )
    keys = {"experts": 8, "ep": 2, "dp": 2, "global_batch": 128, "hosts": 2 * stages}
    exposed, hidden = run(sim, *settings, **keys, pp=stages), run(sim, *settings, **keys, **overlap)
    waits = [result.table("steps").exposed_comm_ps.min() for result in (exposed, hidden)]
    assert waits[0] > 0.1e12 * exposed.time and waits[1] < 0.5 * waits[0]
    assert totals(hidden, "dispatch") == totals(exposed, "dispatch")


def reached(places, experts, top_k):
    """The mean of the places that a token's experts are in, by counting the choices."""
    return places * (1 - comb(experts - experts // places, top_k) / comb(experts, top_k))


@pytest.mark.parametrize(("limit", "hosts"), [(0, 4), (2, 2)])
def test_deepep_sends_a_token_once_to_each_host(sim, limit, hosts):
    keys = {"experts": 64, "top_k": 8, "ep": 32, "dp": 32, "global_batch": 32, "hosts": 4}
    nccl = run(sim, FLOW, FAST_HOST, **keys)
    deepep = run(sim, FLOW, FAST_HOST, **keys, dispatcher="deepep", token_hosts=limit)
    on_hosts, on_gpus = (reached(places, 16 * hosts, 8) for places in (hosts, 8 * hosts))
    assert totals(deepep, "dispatch")["all_to_all"] == approx(
        2 * L * A * (on_hosts + on_gpus), 1e-4
    )
    saved = 32 * 4 * L * A * (8 - on_hosts) * 3 / 4
    sent = [result.ports().tx_bytes.filter(regex="^host").sum() for result in (nccl, deepep)]
    assert sent[0] - sent[1] == approx(saved, rel=0.03) and deepep.time < nccl.time


def test_deepep_is_no_faster_than_its_kernels_copy(sim):
    """On eight B200, it combines 4,096 of DeepSeek-V3's tokens in 882 us."""
    job = """workload = { kind = "llm"; model = "deepseek-v3"; layers = 4; mtp_layers = 0; ep = 8;
        global_batch = 8; dispatcher = "deepep"; };"""
    result = sim.run(servers(1, "dgx-b200") + job, FLOW, FAST_HOST)
    assert result.job["critical_path"]["expert"]["total_s"] == approx(4 * 882e-6, rel=0.15)


def test_selective_recomputation_drops_what_latent_attention_expands(sim):
    scenario = 'preset = ["dgx-h800", "deepseek-v3"]; topology = { servers = 2; };'
    keys = "pp=2", "layers=7", "experts=32", "ep=8", "global_batch=32", "dense_layers=0"
    settings = FLOW, *(f"workload.{key}" for key in keys)
    lean, kept = (
        sim.run(scenario, *settings),
        sim.run(scenario, *settings, "workload.recompute=none"),
    )
    held = [result.job["memory"]["activation_bytes"] for result in (lean, kept)]
    expanded = 2 * 128 * (192 + 192 + 128) + 4 * 7168  # bytes for a token: Q, K, V and two norms
    assert held[1] - held[0] == approx(3 * 4 * 4096 * expanded, rel=0.01)
    assert kept.time < lean.time < 1.1 * kept.time


def test_deepep_takes_any_skew(sim):
    keys = {"experts": 16, "ep": 16, "dp": 16, "hosts": 2, "dispatcher": "deepep"}
    times = [run(sim, FLOW, FAST_HOST, **keys, expert_skew=skew).time for skew in (1, 12, 16)]
    assert times[0] < times[1] < times[2] < 16 * times[0]


def test_a_skew_within_a_tensor_parallel_group_costs_what_it_does_by_packets(sim):
    keys = {"experts": 8, "ep": 8, "tp": 4, "dp": 2, "global_batch": 2, "expert_skew": 3}
    assert run(sim, FLOW, **keys).time == approx(run(sim, **keys).time, rel=0.02)


def test_experts_may_span_tensor_parallel_ranks(sim):
    keys = {"experts": 8, "tp": 4, "dp": 2, "global_batch": 2, "zero": 1}
    split, whole = run(sim, **keys, ep=2), run(sim, **keys, ep=8)
    assert whole.job["memory"] | {"activation_bytes": 0} == approx(
        split.job["memory"] | {"activation_bytes": 0}
    )
    assert totals(whole, "dispatch") == totals(split, "dispatch") == {"all_to_all": L * A}
    assert totals(whole, "tensor")["all_gather"] == (3 * L + 3) * A
    shared = run(sim, **keys, ep=4, expert_tp=1)
    experts = L * 2 * 8 * H * H * 2
    assert (
        totals(shared, "weights")["all_gather"] - totals(whole, "weights")["all_gather"] == experts
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("schedule=dualpipe pp=3 dp=1", "pp: expected an even number"),
        ("schedule=dualpipe pp=4 dp=1 global_batch=6", "at least 2 × pp × dp × micro_batch"),
        ("schedule=dualpipe pp=2 dp=1 global_batch=5", "a multiple of 2 × dp × micro_batch"),
        ("schedule=zero_bubble pp=2 interleave=2", "interleave: expected 1"),
        ("schedule=zero_bubble pp=2 zero=3", "zero: expected 0 or 1"),
        ("schedule=zero_bubble pp=2 ep=2 ep_overlap=true", "ep_overlap: expected false"),
        ("tp=4 expert_tp=2", "expert_tp: expected 1, or the same as tp"),
        ("tp=4 ep=8 sequence_parallel=false", "sequence_parallel: expected true"),
        ("dp=12 ep=12 experts=12 dispatcher=deepep", "DeepEP needs as many"),
        ("ep=16 experts=16 top_k=9 dispatcher=deepep token_hosts=1", "fewer than top_k experts"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(sim, keys, message):
    scenario = servers(2) + 'workload = { kind = "llm"; model = "mixtral-8x7b"; };'
    assert message in sim.refuse(scenario, *(f"workload.{key}" for key in keys.split()))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_schedule_ends_and_does_the_same_arithmetic(sim, seed):
    pick = random.Random(seed).choice
    stages, tp = pick([2, 4]), pick([1, 2])
    keys = {"pp": stages, "tp": tp, "dp": 4, "hosts": stages * tp // 2, "experts": 8, "layers": 5}
    keys |= {"global_batch": 4 * stages * pick([2, 4]), "ep": pick([1, 2, 4, 4 * tp])}
    keys |= {"dense_layers": pick([0, 1, 3]), "mtp_layers": pick([0, 1, 2]), "zero": pick([0, 1])}
    keys |= {"pp_overlap": pick(["true", "false"]), "dp_overlap": pick(["true", "false"])}
    keys |= {"recompute": pick(["none", "full"]), "sequence_parallel": "true"}
    keys |= {"dispatcher": pick(["nccl", "deepep"]), "expert_skew": min(keys["ep"], pick([1, 2]))}
    other = pick(
        [
            {"schedule": "zero_bubble"},
            {"schedule": "dualpipe"},
            {"ep_overlap": "true"},
            {"ep_overlap": "true", "interleave": 2, "layers": 8},
        ]
    )
    keys["layers"] = other.pop("layers", 5)
    fidelity = "fidelity=" + pick(["flow", "hybrid"])
    results = run(sim, fidelity, **keys), run(sim, fidelity, **keys, **other)
    work = []
    for result in results:
        rows = result.table("operations")
        rows = rows[(rows.name == b"dispatch") | (rows.name == b"combine")]
        work.append((rows.bytes.sum(), result.job["mfu"] * result.time))
    assert results[1].status == "completed" and work[1] == approx(work[0])
