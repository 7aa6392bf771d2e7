"""Today's models, by name and from a config.json, against the sizes that their makers publish."""

import json

import pytest
from harness import servers
from pytest import approx
from test_llm import FAST_HOST, HEADS, H, L, S, V, run, totals

ONE_GPU = 'workload = { kind = "llm"; dp = 1; global_batch = 1; };'
SMALL = {"num_hidden_layers": 4, "hidden_size": 512, "num_attention_heads": 8, "vocab_size": 1000}
LLAMA = SMALL | {"model_type": "llama", "intermediate_size": 1024}
KIMI_K2 = {
    "model_type": "kimi_k2",
    "num_hidden_layers": 61,
    "hidden_size": 7168,
    "num_attention_heads": 64,
    "vocab_size": 163840,
    "intermediate_size": 18432,
    "first_k_dense_replace": 1,
    "moe_intermediate_size": 2048,
    "n_routed_experts": 384,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "kv_lora_rank": 512,
    "q_lora_rank": 1536,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
}
GPT_OSS_20B = {
    "model_type": "gpt_oss",
    "num_hidden_layers": 24,
    "hidden_size": 2880,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": 201088,
    "intermediate_size": 2880,
    "num_local_experts": 32,
    "experts_per_token": 4,
    "sliding_window": 128,
    "layer_types": ["sliding_attention", "full_attention"] * 12,
}
QWEN3_SMALLEST = {
    "model_type": "qwen3",
    "num_hidden_layers": 28,
    "hidden_size": 1024,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "vocab_size": 151936,
    "intermediate_size": 3072,
    "tie_word_embeddings": True,
    "sliding_window": 4096,
    "use_sliding_window": False,
}


def configured(sim, config):
    (sim.folder / "config.json").write_text(json.dumps(config, indent=1))
    return ONE_GPU, "workload.model=config.json"


def billions(result):
    return result.job["memory"]["weight_bytes"] / 2e9


def flops(result):
    """Of one H100."""
    return result.job["mfu"] * result.time * 989e12


@pytest.mark.parametrize(
    ("model", "size", "active"),
    [
        ("deepseek-v2", 236, 21),
        ("deepseek-v3", 671, 37),
        ("qwen3-30b-a3b", 30.5, 3.3),
        ("qwen3-235b-a22b", 235, 22),
    ],
)
def test_a_model_has_its_published_total_and_active_parameters(sim, model, size, active):
    settings = f"workload.model={model}", "workload.mtp_layers=0", "workload.sequence=1"
    result = sim.run(ONE_GPU, *settings)
    assert billions(result) == approx(size, rel=0.003)
    # Makers differ on whether the embedding is active. It takes no arithmetic.
    assert 0.9 * active < flops(result) / 6e9 < 1.01 * active


@pytest.mark.parametrize(
    ("config", "size"), [(KIMI_K2, 1026), (GPT_OSS_20B, 20.9), (QWEN3_SMALLEST, 0.596)]
)
def test_a_config_gives_the_published_size(sim, config, size):
    assert billions(sim.run(*configured(sim, config))) == approx(size, rel=0.003)


def test_a_config_is_the_same_as_its_keys(sim):
    keys = "layers=24 hidden=2880 heads=64 kv_heads=8 head_size=64 vocab=201088 ffn=2880 experts=32"
    keys += " top_k=4 window=128 windowed_layers=12 gated=true tied_embeddings=false sequence=4096"
    by_keys = sim.run(ONE_GPU, *(f"workload.{key}" for key in keys.split()))
    assert sim.run(*configured(sim, GPT_OSS_20B)).time == by_keys.time
    assert sim.run(ONE_GPU, "workload.model=.").time == by_keys.time


def test_fewer_layers_keep_the_dense_first_ones(sim):
    sizes = [
        billions(sim.run(ONE_GPU, "workload.model=deepseek-v3", f"workload.layers={layers}"))
        for layers in (2, 3, 4)
    ]
    attention = 0.1871
    assert sizes[1] - sizes[0] == approx(attention + 3 * 7168 * 18432 / 1e9, rel=0.001)
    assert sizes[2] - sizes[1] == approx(attention + 257 * 3 * 7168 * 2048 / 1e9, rel=0.001)


def test_dense_first_layers_exchange_no_tokens(sim):
    moe = {"experts": 4, "ep": 2, "dp": 2, "global_batch": 2}
    all_sparse, some = (run(sim, **moe, dense_layers=count) for count in (0, 6))
    assert (
        totals(some, "dispatch")["all_to_all"] * 4 == totals(all_sparse, "dispatch")["all_to_all"]
    )
    wider = run(sim, **moe, dense_layers=6, dense_ffn=9 * H)
    assert billions(wider) - billions(some) == approx(6 * 2 * H * H / 1e9)


def test_heads_may_be_wider_than_the_hidden_state_gives(sim):
    usual, wide = run(sim), run(sim, head_size=2 * H // HEADS)
    assert billions(wide) - billions(usual) == approx(L * 4 * H * H / 1e9)
    assert wide.job["critical_path"]["compute_s"] > 1.1 * usual.job["critical_path"]["compute_s"]


def test_a_window_leaves_out_the_keys_beyond_it(sim):
    def attention(*keys):
        own = "layers=4", "hidden=512", "heads=8", "sequence=65536", *keys
        return sim.run(ONE_GPU, FAST_HOST, *(f"workload.{key}" for key in own))

    whole, half, all_slide = (attention("window=1024", f"windowed_layers={n}") for n in (0, 2, 4))
    pairs = sum(max(token + 0.5 - 1024, 0) for token in range(65536))
    assert flops(whole) - flops(all_slide) == approx(4 * 3 * 4 * 512 * pairs, rel=1e-4)
    assert all_slide.time < whole.time / 2
    assert half.time == approx((whole.time + all_slide.time) / 2, rel=0.02)


def test_multi_token_prediction_adds_a_layer_and_the_head_to_the_last_stage(sim):
    keys = {"pp": 2, "stage_layers": "4,4", "global_batch": 2, "flash_attention": "true"}
    plain, more = run(sim, **keys), run(sim, **keys, mtp_layers=1)
    before, after = (result.table("places").memory_bytes for result in (plain, more))
    assert after[0] == before[0] and after[1] - before[1] > 16 * 14 * H * H
    added = (more.job["mfu"] * more.time - plain.job["mfu"] * plain.time) * 2 * 312e12
    assert added == approx(6 * (14 * H * H + S * H + V * H) * 2 * S, rel=1e-4)


def test_latent_attention_sends_only_its_compressed_cache(sim):
    job = """workload = { kind = "llm"; mode = "inference"; model = "deepseek-v3"; layers = 3;
        requests = 1; prefill_replicas = 1; replicas = 2; length_spread = 0; };"""
    assert sim.run(job).flows["bytes"] == 1024 * 3 * 576 * 2


def test_fp4_needs_a_gpu_that_has_it(sim):
    job = 'workload = { kind = "llm"; model = "llama3-70b"; layers = 4; tp = 2; dp = 1; };'
    fp8, fp4 = (sim.run(servers(1, "dgx-b200") + job, f"workload.precision=fp{n}") for n in (8, 4))
    assert 1.1 < fp8.time / fp4.time < 2
    assert fp8.job["mfu"] * fp8.time == approx(2 * fp4.job["mfu"] * fp4.time)
    assert "the h100 has no fp4" in sim.refuse(servers(1) + job, "workload.precision=fp4")


def test_fields_that_are_not_followed_are_listed(sim):
    quiet = LLAMA | {"mlp_bias": False, "rope_theta": 1e4, "eos_token_id": 2}
    assert sim.run(*configured(sim, quiet)).stderr == ""
    more = quiet | {"attention_bias": True, "num_experts": 8}
    warning = "not followed: attention_bias, num_experts"
    assert warning in sim.run(*configured(sim, more)).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "nemotron_h"}, "model_type: nemotron_h is not modelled: expected one of"),
        ({"model_type": None}, "model_type: a model without one"),
        ({"layer_types": ["linear_attention"]}, "layer_types: linear_attention is not modelled"),
        ({"hidden_size": None}, "hidden_size: expected a number above 0"),
        ({"hidden_size": "512"}, "hidden_size: expected a whole number"),
        ({"num_hidden_layers": 1e12}, "num_hidden_layers: expected a whole number up to 4096"),
        ({"tie_word_embeddings": "no"}, "tie_word_embeddings: expected true or false"),
        ({"model_type": "mixtral"}, "num_local_experts: expected a number above 0"),
    ],
)
def test_a_config_that_is_not_modelled_is_refused_by_name(sim, change, message):
    assert "config.json: " + message in sim.refuse(*configured(sim, LLAMA | change))


def test_a_name_that_is_no_model_gets_the_list(sim):
    assert "deepseek-v3, qwen3-30b-a3b" in sim.refuse(ONE_GPU, "workload.model=deepseek")
