"""Serving Llama 3 70B, against what its arithmetic and memory traffic must take."""

import pytest
from harness import ROOT, servers
from pytest import approx

WEIGHTS, LAYERS, HIDDEN, CACHE = 69.5e9, 80, 8192, 327_680  # less the embedding; bytes a token
SERVICE = (
    servers(2)
    + """workload = { kind = "llm"; mode = "inference"; model = "llama3-70b"; tp = 4;
        requests = 8; request_rate = 0.01; length_spread = 0; output_tokens = 9; };"""
)


def times(result, which):
    return result.job["requests"][which]


def test_prefill_is_bound_by_arithmetic_and_decode_by_memory(sim):
    result = sim.run(SERVICE, "workload.prompt_tokens=8192")
    flops = 2 * WEIGHTS * 8192 + 2 * LAYERS * 8192**2 * HIDDEN
    assert 0.45 < flops / 4 / 989e12 / times(result, "ttft_s")["p50"] < 0.68
    assert 0.5 < (2 * WEIGHTS + 8192 * CACHE) / 4 / 3350e9 / times(result, "tpot_s")["p50"] < 0.75


def test_requests_arrive_at_their_rate_and_all_are_served(sim):
    result = sim.run(SERVICE, "workload.requests=1000", "workload.request_rate=20")
    rows = result.table("requests")
    assert sorted(rows.request) == list(range(1000))
    assert rows.arrival_ps.max() / 1e12 == approx(1000 / 20, rel=0.1)
    waits = (rows.first_token_ps - rows.arrival_ps) / 1e12
    assert times(result, "ttft_s")["mean"] == approx(waits.mean())
    assert result.job["tokens_per_s"] == approx(9000 / result.time)


def test_past_its_capacity_requests_queue(sim):
    lone = times(sim.run(SERVICE), "ttft_s")["p50"]
    flood = sim.run(SERVICE, "workload.requests=400", "workload.request_rate=100000")
    assert 0.7 < times(flood, "ttft_s")["max"] / (100 * lone) < 1


def test_caches_cross_the_network_and_delay_the_first_token(sim):
    apart = ["workload.prefill_replicas=2", "workload.requests=2", "topology.rate=25G"]
    hidden = sim.run(SERVICE, *apart, "fidelity=flow")
    exposed = sim.run(SERVICE, *apart, "workload.kv_overlap=false")
    lone, transfer = times(sim.run(SERVICE), "ttft_s")["p50"], 1024 * CACHE / 4 / (25e9 / 8)
    assert hidden.flows["bytes"] == exposed.flows["bytes"] == 2 * 1024 * CACHE
    assert times(exposed, "ttft_s")["p50"] - lone == approx(transfer, rel=0.03)
    assert times(hidden, "ttft_s")["p50"] - lone == approx(transfer / 16, rel=0.05)


def test_prefills_hold_up_decoding_unless_they_are_apart(sim):
    busy = ["fidelity=flow", "workload.requests=200", "workload.request_rate=20"]
    mixed, apart = sim.run(SERVICE, *busy), sim.run(SERVICE, *busy, "workload.prefill_replicas=2")
    assert times(mixed, "tpot_s")["mean"] > 1.2 * times(apart, "tpot_s")["mean"]


def test_a_benchmark_keeps_each_replica_at_its_concurrency(sim):
    rows = sim.run(SERVICE, "workload.concurrency=3", "workload.requests=40").table("requests")
    own = rows[rows.request % 4 == 1]
    held = [((own.arrival_ps <= time) & (own.end_ps > time)).sum() for time in own.arrival_ps]
    assert held[:9] == [3] * 9


def test_a_cache_in_fp8_is_half_as_large_to_read_and_to_send(sim):
    long = "workload.prompt_tokens=100000", "workload.prefill_replicas=1", "fidelity=flow"
    wide, narrow = (
        sim.run(SERVICE, *long, f"workload.kv_precision={to}") for to in ("bf16", "fp8")
    )
    assert wide.flows["bytes"] == 2 * narrow.flows["bytes"] == 8 * 100000 * CACHE
    saved = times(wide, "tpot_s")["p50"] - times(narrow, "tpot_s")["p50"]
    assert 0.7 < 100000 * CACHE / 2 / 4 / 3350e9 / saved < 1


def test_chunked_prefill_bounds_the_wait_for_a_token(sim):
    def run(chunked):
        keys = "replicas=1 concurrency=2 prompt_tokens=16384 output_tokens=60 max_batch_tokens=1024"
        keys += f" chunked_prefill={chunked} length_spread=0.3"
        result = sim.run(SERVICE, *(f"workload.{key}" for key in keys.split()))
        rows = result.table("operations")
        return result, (rows.end_ps - rows.start_ps).max(), (rows.name == b"prefill").sum()

    (whole, longest, prefills), (cut, longest_chunk, chunks) = run("false"), run("true")
    prompts = cut.table("requests").prompt_tokens.sum()
    assert prefills == 8 and prompts / 1024 <= chunks < prompts / 1023 + 8
    assert longest_chunk < longest / 8 and cut.time == approx(whole.time, rel=0.25)


EXPERTS = (
    servers(4)
    + """fidelity = "flow"; workload = { kind = "llm"; mode = "inference"; model = "deepseek-v3";
        precision = "fp8"; tp = 16; replicas = 1; requests = 32; concurrency = 32;
        length_spread = 0; prompt_tokens = 128; output_tokens = 3; };"""
)
TOKENS = 32 * (128 + 2)


def test_a_replica_across_hosts_reduces_over_the_network(sim):
    fast, slow = sim.run(EXPERTS), sim.run(EXPERTS, "topology.rate=50G")
    assert fast.flows["bytes"] == approx(2 * 2 * 61 * TOKENS * 7168 * 2, rel=1e-4)
    assert slow.time - fast.time > 0.5 * fast.flows["bytes"] / 16 / (50e9 / 8)
    narrow = sim.run(EXPERTS, "workload.channels=1")
    assert narrow.time > fast.time and narrow.stderr == ""
    assert sorted(fast.table("steps")["rank"]) == list(range(16))


def test_a_slow_gpu_on_another_host_holds_up_its_replica(sim):
    usual = sim.run(EXPERTS)
    slow = sim.run(EXPERTS + 'faults = ({ kind = "slow_gpu"; node = "host1"; slowdown = 2.0; });')
    assert slow.time - usual.time == approx(usual.table("steps").device_ps.max() / 1e12, rel=0.02)


def test_data_parallel_attention_dispatches_tokens_and_spreads_the_cache(sim):
    result = sim.run(EXPERTS, "workload.ep=16", "workload.dp_attention=true")
    assert result.flows["bytes"] == approx(58 * TOKENS * 8 * 7168 * (1 + 2) / 2, rel=1e-4)
    routed = 58 * 256 * 3 * 7168 * 2048
    assert result.job["memory"]["weight_bytes"] == approx(routed / 16 + 671e9 - routed, rel=0.002)
    long = "workload.prompt_tokens=30000", "workload.output_tokens=99"
    shared = sim.run(EXPERTS, *long, "workload.ep=16")
    own = sim.run(EXPERTS, *long, "workload.ep=16", "workload.dp_attention=true")
    most = [
        (run.table("requests").first_token_ps < run.table("requests").end_ps.min()).sum()
        for run in (shared, own)
    ]
    assert most == [(72 * 2**30 - 671e9 / 16) // (30099 * 61 * 576 * 2), 32]


@pytest.mark.parametrize("fidelity", ["packet", "flow"])
def test_replicas_across_hosts_hand_their_caches_over(sim, fidelity):
    keys = (
        "tp=16 layers=4 prefill_replicas=1 prompt_tokens=64 request_rate=900 chunked_prefill=true"
    )
    settings = [f"workload.{key}" for key in keys.split()] + [f"fidelity={fidelity}"]
    scenario = SERVICE.replace("servers = 2", "servers = 4")
    one, two = (
        sim.run(scenario, *settings, "workload.max_batch_tokens=50", flags=flags)
        for flags in (["--threads=1"], ["--threads=2", "--force-threads"])
    )
    assert one.digest == two.digest and len(one.table("requests")) == 8
    rows = one.table("flows")
    assert rows[rows.src // 2 != rows.dst // 2].size_bytes.sum() == 8 * 64 * CACHE / 20 * 2


def test_what_cannot_serve_is_refused(sim):
    assert "does not fit" in sim.refuse(SERVICE, "workload.tp=1")
    assert "a divisor or a multiple of the 6" in sim.refuse(SERVICE, "workload.gpus_per_host=6")
    assert "the model has no experts" in sim.refuse(SERVICE, "workload.ep=2")
    assert "the same as tp" in sim.refuse(EXPERTS, "workload.dp_attention=true", "workload.ep=8")
    assert "prefill apart" in sim.refuse(
        SERVICE, "workload.concurrency=1", "workload.prefill_replicas=1"
    )
    assert "so that some decode" in sim.refuse(SERVICE, "workload.prefill_replicas=4")
    assert "workload.pp: has no effect" in sim.run(SERVICE, "workload.pp=2").stderr


def test_replicas_that_never_talk_need_no_path(sim):
    scenario = """topology = { leaves = 2; hosts_per_leaf = 2; spines = 0; };
        workload = { kind = "llm"; mode = "inference"; library = "nccl"; layers = 2; hidden = 64;
            heads = 4; vocab = 64; replicas = 4; requests = 2; output_tokens = 2; };"""
    assert sim.run(scenario).status == "completed"
    assert "cannot reach" in sim.refuse(scenario, "workload.prefill_replicas=1")


def test_topoopt_cables_the_hosts_for_the_caches(sim):
    result = sim.run(ROOT / "tests" / "answers" / "topoopt_inference.cfg")
    assert len(result.table("requests")) == 6
