"""Each family as Transformers builds it: the parameter counts must agree, and Accelerate must take our device map."""

import json
import os
import random
import subprocess
import warnings
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"

import pytest
import torch
from accelerate import dispatch_model
from accelerate.utils import check_device_map, find_tied_parameters
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/models"
MISSING = object()
torch.set_num_threads(1)  # These models are too small for threads to pay.

# For each key, the values to draw from. A missing key takes the family's default, which null need not.
DECODER = {
    "vocab_size": [MISSING, 101],
    "hidden_size": [64, 128],
    "intermediate_size": [MISSING, 80],
    "num_hidden_layers": [2, 3],
    "num_attention_heads": [MISSING, 32],
    "num_key_value_heads": [MISSING, 2],
    "head_dim": [MISSING, 24],
    "attention_bias": [MISSING, True],
    "mlp_bias": [MISSING, True],
    "tie_word_embeddings": [MISSING, True, False],
}
NULL_HEADS = {"num_key_value_heads": [MISSING, None, 2]}
EXPERTS = {"num_experts_per_tok": [MISSING, 2], "moe_intermediate_size": [MISSING, 24]}
SHARED_EXPERTS = EXPERTS | {
    "n_routed_experts": [MISSING, 16],
    "n_shared_experts": [MISSING, 3],
    "first_k_dense_replace": [MISSING, 0, 1, 9],
}
# Each family's second name for `n_routed_experts`.
V2_EXPERTS = SHARED_EXPERTS | {"num_experts": [MISSING, MISSING, 24]}
V3_EXPERTS = SHARED_EXPERTS | {"num_local_experts": [MISSING, MISSING, 32]}
LATENT = {
    "q_lora_rank": [MISSING, None, 20],
    "kv_lora_rank": [MISSING, 12],
    "qk_nope_head_dim": [MISSING, 6],
    "qk_rope_head_dim": [MISSING, 4],
    "v_head_dim": [MISSING, 14],
}
MIXTRAL = DECODER | {"num_local_experts": [MISSING, 3], "num_experts": [MISSING, MISSING, 5]}
T5 = {
    "vocab_size": [MISSING, 101],
    "d_model": [MISSING, 48],
    "d_kv": [MISSING, 10],
    "d_ff": [MISSING, 70],
    "num_heads": [MISSING, 3],
    "num_layers": [1, 3],
    "num_hidden_layers": [MISSING, MISSING, 2],
    "num_decoder_layers": [MISSING, None, 2],
    "relative_attention_num_buckets": [MISSING, 12],
    "feed_forward_proj": [MISSING, "gelu", "gated-gelu", "gated-silu"],
    "tie_word_embeddings": [MISSING, True, False],
}
SPARSE_STEPS = {"decoder_sparse_step": [MISSING, 2], "mlp_only_layers": [MISSING, None, [1]]}
FAMILIES = {
    "llama": DECODER | NULL_HEADS | {"head_dim": [MISSING, None, 24]},
    "mistral": DECODER | {"sliding_window": [MISSING, None, 16]},
    "mixtral": MIXTRAL,
    "qwen2": DECODER | NULL_HEADS,
    "qwen3": DECODER | NULL_HEADS,
    "qwen3_moe": MIXTRAL | EXPERTS | SPARSE_STEPS | {"num_experts": [MISSING, 0, 5]},
    "deepseek_v2": DECODER | V2_EXPERTS | LATENT,
    "deepseek_v3": DECODER | V3_EXPERTS | LATENT,
    "kimi_k2": DECODER | V3_EXPERTS | LATENT,
    "glm4_moe": DECODER | V3_EXPERTS | {"hidden_size": [192], "use_qk_norm": [MISSING, True]},
    "gpt_oss": MIXTRAL | {"attention_bias": [MISSING, False]},
    "gemma2": DECODER,
    "gemma3_text": DECODER,
    "phi3": DECODER | NULL_HEADS | {"pad_token_id": [0]},
    "olmo2": DECODER | NULL_HEADS,
    "gpt_neox": DECODER | {"attention_bias": [MISSING, False]},
    "gpt2": {
        "vocab_size": [MISSING, 101],
        "n_embd": [MISSING, 48],
        "hidden_size": [MISSING, MISSING, 72],
        "n_layer": [2, 3],
        "n_inner": [MISSING, None, 50],
        "n_positions": [MISSING, 77],
        "add_cross_attention": [MISSING, True],
        "tie_word_embeddings": [MISSING, True, False],
    },
    "t5": T5,
    "mt5": T5,
}


def configs():
    rng = random.Random(1)
    for family, choices in FAMILIES.items():
        yield pytest.param({"model_type": family}, id=f"{family}-defaults")
        for index in range(8):
            drawn = {key: rng.choice(values) for key, values in choices.items()}
            given = {key: value for key, value in drawn.items() if value is not MISSING}
            yield pytest.param({"model_type": family} | given, id=f"{family}-{index}")
    for name in ("llama3-8b", "t5-base"):
        yield pytest.param(json.loads((EXAMPLES / f"{name}.json").read_text()), id=name)


def partition(config, *flags):
    command = [os.environ["PIPEPLAN_COMMAND"], "partition", "-", "--seq-len", "64", "--microbatches", "8", *flags]
    return json.loads(
        subprocess.run(command, input=json.dumps(config), text=True, capture_output=True, check=True).stdout
    )


def build(config, device="meta"):
    family = config["model_type"].replace("kimi_k2", "deepseek_v3")  # Its own code is a copy of DeepSeek's.
    loader = AutoModelForSeq2SeqLM if family.endswith("t5") else AutoModelForCausalLM
    with torch.device(device):
        model = loader.from_config(AutoConfig.for_model(**config | {"model_type": family}))
    if family == "t5" and config.get("tie_word_embeddings") is False:
        # Such checkpoints have their own head, which Transformers 5 unties only when it loads one.
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.lm_head.weight))
    return model


def device_of(device_map, name):
    (device,) = [device for key, device in device_map.items() if name == key or name.startswith(key + ".")]
    return device


@pytest.mark.parametrize("config", list(configs()))
def test_counts_and_device_map_match_the_model(config):
    model = build(config)
    assert partition(config, "--devices", "3", "--json")["parameters"] == sum(p.numel() for p in model.parameters())

    # Each device holds the parameters of its stage's modules, tied ones once, beside its working memory.
    workload, doubled = (partition(config, "--devices", "3", "--bytes-per-parameter", size) for size in "12")
    for device, twice, stage in zip(workload["devices"], doubled["devices"], workload["stages"], strict=True):
        held = {parameter for name in stage["layers"] for parameter in model.get_submodule(name).parameters()}
        assert twice["static_memory"] - device["static_memory"] == sum(parameter.numel() for parameter in held)

    device_map = partition(config, "--devices", "3", "--to", "device-map")
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Accelerate only warns of a name that is no module.
        check_device_map(model, device_map)
    for name, module in model.named_modules():
        assert list(module.children()) or device_of(device_map, name) in range(3)
    for tied in find_tied_parameters(model):
        assert len({device_of(device_map, name) for name in tied}) == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_a_dispatched_model_gives_the_same_logits(family, tmp_path):
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "intermediate_size": 40, "n_inner": 40, "d_ff": 40}
    sizes |= {"pad_token_id": 0, "moe_intermediate_size": 8, "num_experts_per_tok": 2, "num_key_value_heads": 4}
    config = {"model_type": family, "vocab_size": 50, "num_hidden_layers": 3, "tie_word_embeddings": True} | sizes
    model = build(config, "cpu").eval()
    tokens = torch.arange(6).unsqueeze(0)
    inputs = {"input_ids": tokens} | ({"decoder_input_ids": tokens} if family.endswith("t5") else {})
    with torch.no_grad():
        expected = model(**inputs).logits
        # Without an accelerator, the disk is the only second device that Accelerate knows.
        device_map = partition(config, "--devices", "cpu,disk", "--to", "device-map")
        assert set(device_map.values()) == {"cpu", "disk"}
        dispatched = dispatch_model(model, device_map, main_device="cpu", offload_dir=tmp_path)
        torch.testing.assert_close(dispatched(**inputs).logits, expected)
