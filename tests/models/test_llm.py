"""Training steps, against the closed forms of the Megatron, ZeRO and GShard papers."""

import pytest
from harness import GIB, servers
from pytest import approx

L, H, HEADS, S, V = 8, 1024, 16, 512, 4096
A = 2 * S * H  # a micro-batch's activations, in bytes
LAYER, TABLE = 12 * H * H, V * H  # parameters
ALL = L * LAYER + TABLE
MODEL = f"""workload = {{ kind = "llm"; layers = {L}; hidden = {H}; heads = {HEADS};
    sequence = {S}; vocab = {V}; software = "megatron"; }};"""
FAST_HOST = "server.layer_floor=0s"


def run(sim, *settings, hosts=1, **keys):
    keys.setdefault("dp", 1)
    own = (f"workload.{key}={value}" for key, value in keys.items())
    return sim.run(servers(hosts, "dgx-a100") + MODEL, *own, *settings)


def traffic(result, name, rank=0):
    """The sizes of a rank's communications, by their kind."""
    rows = result.table("operations")
    rows = rows[(rows["rank"] == rank) & (rows.name == name.encode()) & (rows.bytes > 0)]
    return {kind.decode(): sorted(group.bytes) for kind, group in rows.groupby("kind")}


def totals(result, name, rank=0):
    return {kind: sum(sizes) for kind, sizes in traffic(result, name, rank).items()}


@pytest.mark.parametrize(("recompute", "each"), [("none", 4), ("full", 6)])
def test_tensor_parallelism_reduces_each_block(sim, recompute, each):
    result = run(sim, tp=4, global_batch=1, sequence_parallel="false", recompute=recompute)
    assert traffic(result, "tensor") == {"all_reduce": [4 * S] * 3 + [A] * (each * L + 2)}


def test_sequence_parallelism_gathers_and_scatters_instead(sim):
    sizes = traffic(run(sim, tp=4, global_batch=1), "tensor")
    assert sizes["all_gather"] == [A] * (6 * L + 3) and sizes["reduce_scatter"] == [A] * (4 * L + 2)


@pytest.mark.parametrize(
    ("stages", "chunks", "batch"), [(4, 1, 4), (4, 1, 12), (4, 2, 8), (2, 4, 4)]
)
def test_the_bubble_comes_out_as_megatrons(sim, stages, chunks, batch):
    settings = [FAST_HOST, "workload.vocab=1", "server.flops=3TFLOP/s"]
    result = run(sim, *settings, pp=stages, interleave=chunks, global_batch=batch)
    path = result.job["critical_path"]
    assert path["bubble_s"] / path["compute_s"] == approx((stages - 1) / chunks / batch, rel=0.03)
    assert traffic(result, "activations", 1)["recv"] == [A] * batch * chunks


def test_the_fullest_stage_sets_the_pace(sim):
    settings = [FAST_HOST, "workload.vocab=1", "server.flops=3TFLOP/s"]
    even = run(sim, *settings, pp=2, global_batch=32)
    uneven = run(sim, *settings, pp=2, global_batch=32, stage_layers="2,6")
    assert uneven.time / even.time == approx((32 * 6 + 2) / (33 * 4), rel=0.02)


@pytest.mark.parametrize(
    ("keys", "gradients", "weights"),
    [
        ({"zero": 0}, {"all_reduce": 2 * ALL}, 0),
        ({"zero": 0, "gradient_bits": 32, "dp_overlap": "true"}, {"all_reduce": 4 * ALL}, 0),
        ({"zero": 1}, {"reduce_scatter": 2 * ALL}, 1),
        ({"zero": 2}, {"reduce_scatter": 3 * 2 * ALL}, 1),
        ({"zero": 3}, {"reduce_scatter": 3 * 2 * ALL}, 2 * 3),
        ({"zero": 3, "reshard": "false"}, {"reduce_scatter": 2 * ALL}, 1),
        ({"zero": 1, "shard": 2}, {"reduce_scatter": 2 * ALL, "all_reduce": ALL}, 1),
    ],
)
def test_data_parallel_bytes(sim, keys, gradients, weights):
    result = run(sim, dp=4, global_batch=12, **keys)
    assert totals(result, "gradients") == gradients
    assert totals(result, "weights").get("all_gather", 0) == weights * 2 * ALL


@pytest.mark.parametrize(
    ("method", "expected"),
    [  # a rank's keys and values are A / 2, and its queries A / 4
        ("ring", {"sendrecv": 3 * (1 + 2) * A // 2}),
        ("all_gather", {"all_gather": 4 * A // 2, "reduce_scatter": 4 * A // 2}),
        ("ulysses", {"all_to_all": 2 * 4 * A // 4}),
    ],
)
def test_context_parallel_bytes(sim, method, expected):
    result = run(sim, cp=4, global_batch=1, cp_method=method)
    assert totals(result, "context") == {kind: L * size for kind, size in expected.items()}
    assert totals(result, "gradients") == {"all_reduce": 2 * ALL}


def test_experts_get_their_tokens_and_the_busiest_sets_the_time(sim):
    keys = {"experts": 8, "ep": 4, "dp": 4, "global_batch": 4, "sequence": 8 * S}
    even, skewed = run(sim, FAST_HOST, **keys), run(sim, FAST_HOST, expert_skew=2, **keys)
    for name in ("dispatch", "combine"):
        assert traffic(even, name) == {"all_to_all": [2 * 8 * A] * 2 * L}
    received = skewed.table("flows").groupby("dst_gpu").size_bytes.sum()
    assert received[0] > 1.5 * received[1] and skewed.time > 1.1 * even.time
    assert skewed.table("flows").size_bytes.sum() == approx(even.flows["bytes"], rel=1e-6)


@pytest.mark.parametrize(
    ("keys", "key", "part"),
    [
        ({"dp": 16, "global_batch": 16}, {"dp_overlap": "true"}, "data"),
        ({"tp": 8, "micro_batch": 16, "tp_overlap": "none"}, {"tp_overlap": "full"}, "tensor"),
    ],
)
def test_overlap_hides_communication(sim, keys, key, part):
    before, after = (
        run(sim, FAST_HOST, "fidelity=flow", hosts=2, overlap_slowdown=0, **keys | more)
        for more in ({}, key)
    )
    exposed = [result.job["critical_path"][part]["total_s"] for result in (before, after)]
    assert exposed[1] < 0.8 * exposed[0]
    assert before.time - after.time == approx(exposed[0] - exposed[1], rel=0.1)


def test_the_rank_order_decides_what_crosses_the_network(sim):
    def crossing(order):
        keys = {"pp": 2, "dp": 8, "global_batch": 8, "order": order, "algorithm": "ring"}
        result = run(sim, "fidelity=flow", "workload.protocol=simple", hosts=2, **keys)
        flows = result.table("flows")
        return flows[flows.src != flows.dst].size_bytes.sum()

    assert crossing("dp-pp") == approx(8 * (2 * A + 2 * 2 * TABLE), rel=0.001)
    assert crossing("pp-dp") == approx(2 * 2 * 2 * 7 / 8 * 2 * (L / 2 * LAYER + TABLE), rel=0.001)


def test_mfu_and_tokens(sim):
    job = run(sim, tp=2, dp="auto", global_batch=8, flash_attention="false").job
    flops = 72 * 8 * S * L * H * H * (1 + S / 6 / H + V / 12 / L / H)
    assert job["ranks"] == 8 and job["tokens_per_s"] == approx(8 * S / job["step_time_s"])
    assert job["mfu"] == approx(flops / job["step_time_s"] / 8 / 312e12)


@pytest.mark.parametrize(("precision", "peak"), [("bf16", 989e12), ("fp8", 1979e12)])
def test_mfu_is_against_the_peak_of_the_precision_in_use(sim, precision, peak):
    """The peaks are those of NVIDIA's data sheet for the H100 SXM, without sparsity."""
    result = run(sim, "server.gpu=h100", precision=precision, flash_attention="false")
    flops = 72 * 4 * S * L * H * H * (1 + S / 6 / H + V / 12 / L / H)
    assert result.job["mfu"] == approx(flops / result.time / peak)
    assert result.job["mfu_precision"] == precision
    own = "--set", "server.gpu=h100", "--set", f"workload.precision={precision}"
    assert f"% of the {precision} peak" in sim.call("run", "case.cfg", *own).stdout


@pytest.mark.parametrize(
    ("keys", "units"),
    [  # arXiv:2205.05198, Table 2
        ({"sequence_parallel": "false"}, 10 + 24 / 4 + 5 * HEADS * S / H / 4),
        ({}, 34 / 4 + 5 * HEADS * S / H / 4),
        ({"recompute": "selective"}, 34 / 4),
        ({"recompute": "full"}, 2),
    ],
)
def test_a_layers_activations(sim, keys, units):
    keys = keys | {"tp": 4, "global_batch": 1, "flash_attention": "false"}
    few, many = (run(sim, layers=n, **keys).job["memory"] for n in (2, 3))
    assert many["activation_bytes"] - few["activation_bytes"] == approx(units * S * H)


def test_adam_takes_sixteen_bytes_and_zero_shards_them(sim):
    def state(zero):
        memory = run(sim, dp=8, global_batch=8, zero=zero).job["memory"]
        return (memory["total_bytes"] - memory["activation_bytes"]) / ALL

    passing = 2 * LAYER / ALL  # the layers at work are whole
    assert [state(zero) for zero in range(4)] == approx(
        [16, 4 + 12 / 8, 2 + 14 / 8 + 2 * passing, 16 / 8 + 4 * passing]
    )


def test_a_plan_that_does_not_fit_says_so(sim):
    scenario = servers(1) + 'workload = { kind = "llm"; model = "llama3-70b"; tp = 8; };'
    result = sim.run(scenario, "fidelity=flow")
    assert "does not fit" in result.stderr and not result.job["memory"]["fits"]
    assert result.table("places").memory_bytes.min() > 80 * GIB
    assert "does not fit" in sim.refuse(scenario, "workload.must_fit=true")


@pytest.mark.parametrize(
    ("model", "billions"),
    [("gpt3-175b", 175), ("llama3-8b", 8), ("llama3-70b", 70.6), ("llama3-405b", 405.9)]
    + [("mixtral-8x7b", 46.7)],
)
def test_a_model_has_its_published_size(sim, model, billions):
    job = sim.run(f'workload = {{ kind = "llm"; model = "{model}"; dp = 1; }};').job
    assert job["memory"]["weight_bytes"] / 2e9 == approx(billions, rel=0.005)


@pytest.mark.parametrize("preset", ["gpt3-175b", "llama3-405b", "mixtral-8x7b"])
def test_a_presets_plan_runs(sim, preset):
    scenario = f'preset = ["dgx-h200", "{preset}"]; fidelity = "flow";'
    result = sim.run(scenario, "workload.global_batch=16", "workload.dp=" + "18"["8x" in preset])
    assert result.stderr == "" and 0.1 < result.job["mfu"] < 0.6


def test_fp8_gains_what_torchtitan_measured(sim):
    """Its Llama 3 8B on 8 H100 made 6,667 tokens a second on each, and with float8 8,532."""
    scenario = servers(1) + 'workload = { kind = "llm"; model = "llama3-8b"; zero = 3; };'
    gain = sim.run(scenario).time / sim.run(scenario, "workload.precision=fp8").time
    assert gain == approx(8532 / 6667, rel=0.08)


def test_small_layers_wait_for_the_host(sim):
    result = run(sim, recompute="full", global_batch=4)
    assert result.time == approx(4 * L * 3.4e-3, rel=0.1)
    assert result.job["critical_path"]["host_s"] > 0.9 * result.time


def test_the_critical_path_adds_up_to_the_step(sim):
    keys = {"tp": 2, "cp": 2, "pp": 2, "dp": 2, "ep": 2, "experts": 4, "zero": 3, "steps": 2}
    result = run(sim, FAST_HOST, hosts=2, global_batch=4, compute_jitter=0.1, **keys)
    path = result.job["critical_path"]
    parts = [path[use] for use in ("tensor", "context", "expert", "pipeline", "data", "other")]
    assert all(part["total_s"] > 0 for part in parts) and path["bubble_s"] > 0
    waits = sum(part[wait] for part in parts for wait in ("wire_s", "queueing_s", "paused_s"))
    step = path["compute_s"] + path["host_s"] + path["bubble_s"] + waits
    assert step == approx(result.job["step_time_s"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("tp=3", "workload.tp: expected a divisor of the 16 heads"),
        ("tp=8 pp=2", "is 16 GPUs, and it has 8"),
        ("global_batch=7", "expected a multiple of dp × micro_batch"),
        ("pp=2 interleave=2 global_batch=4", "for interleaving a multiple"),
        ("pp=2 stage_layers=3,4", "add up to the 8 layers"),
        ("pp=2 tp=2 order=tp-dp", "workload.order"),
        ("ep=2", "the model has no experts"),
        ("precision=fp8", "has no fp8"),
        ("dp=1 global_batch=16000000", "too many tasks"),
    ],
)
def test_an_impossible_plan_is_refused(sim, settings, message):
    own = (f"workload.{setting}" for setting in settings.split())
    assert message in sim.refuse(servers(1, "dgx-a100") + MODEL, *own)


def test_hybrid_sharding_holds_for_experts_too(sim):
    result = run(sim, dp=8, global_batch=8, experts=4, ep=2, zero=1, shard=4)
    dense, experts = L * (4 * H * H + 4 * H) + TABLE, L * 4 * 8 * H * H
    assert result.job["memory"]["optimizer_bytes"] == 12 * (dense + experts) / 4
    assert totals(result, "gradients")["all_reduce"] == 2 * (dense + experts) / 4


def test_a_faster_gpu_has_a_higher_peak(sim):
    assert run(sim, FAST_HOST, compute_speed=4).job["mfu"] == approx(run(sim, FAST_HOST).job["mfu"])


def test_plans_with_other_batches_are_ranked_by_their_tokens(sim):
    sweep = ["sweep", sim.write(servers(1) + MODEL), "--vary", "workload.tp=1,8", "-o"]
    assert "Best tokens_per_s" in sim.call(*sweep, "a").stdout
    assert "Best step_time_s" in sim.call(*sweep, "b", "--set", "workload.global_batch=8").stdout


@pytest.mark.parametrize(("gpu", "rate"), [("h100", 36.7), ("b200", 40)])
def test_a_channel_has_the_rate_of_nccls_tuning_table(sim, gpu, rate):
    """perChMaxRingLL128Bws, in NCCL's src/graph/tuning.cc. Nothing else is slow enough to count."""
    fabric = servers(4, more='rate = "1600G"; delay = "10ns";') + 'fidelity = "flow";'
    job = """workload = { size = "1GiB"; algorithm = "ring"; protocol = "ll128"; channels = 1;
        gpus_per_host = 1; }; server = { pcie_rate = "2000G"; proxy_delay = "0s"; };"""
    assert sim.run(fabric + job, f"server.gpu={gpu}").job["busbw_GBps"] == approx(rate, rel=0.01)
