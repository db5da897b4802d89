"""Described models' costs, against the built-in families and real runs. `python FILE` prints the errors as a table."""

import copy
import itertools
import math
import random

import eager
import pipeplan
import pytest
import torch
from pipeplan.transformers import describe
from small_models import IMAGE_TOKEN, OTHERS, loader_for
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig

TOKENS = 256
PATCHES = 64


def estimate(model):
    """With a million operations to the millisecond. DeepSpeed's figures for one stage have no message buffers."""
    result = pipeplan.partition(model, devices=1, microbatches=1, seq_len=TOKENS, tflops="0.001", to="deepspeed")
    forward = result.workload.to_dict()["ops"][0]
    operations = {"forward": float(forward["duration"]) * 1e6, "step": float(result.makespan) * 1e6}
    return operations | {"kept": float(forward["memory"]), "parameters": result.parameters}


def random_config(family, seed):
    rng = random.Random(f"{family} {seed}")
    config = {"model_type": family, "tie_word_embeddings": family == "t5" or rng.random() < 0.5} | eager.CONFIGS[family]
    for key in config:
        if key in ("vocab_size", "hidden_size", "d_model", "d_ff", "sliding_window") or key.endswith(
            ("_size", "_rank")
        ):
            config[key] = config[key] * rng.randint(2, 6) // 2
        elif key in ("num_hidden_layers", "num_layers", "num_experts_per_tok"):
            config[key] = rng.randint(2, 4)
    return config


def route_ratios(family, seed):
    config = random_config(family, seed)
    described, built_in = estimate(describe(config)), estimate(config)
    return {key: described[key] / built_in[key] for key in described}


@pytest.mark.parametrize("family", eager.CONFIGS)
def test_both_routes_agree(family):
    for seed in range(2):
        close = {"forward": pytest.approx(1, abs=0.005), "step": pytest.approx(1, abs=0.005)}
        assert route_ratios(family, seed) == close | {"kept": pytest.approx(1, abs=0.03), "parameters": 1}


class CountedAttention(TorchFunctionMode):
    """FlopCounterMode does not know the CPU's fused attention. This counts the pairs of tokens that its mask leaves."""

    operations = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is not torch.nn.functional.scaled_dot_product_attention:
            return func(*args, **kwargs or {})
        query, key, value = args
        mask = kwargs.get("attn_mask")
        if mask is None:
            mask = torch.ones(query.shape[-2], key.shape[-2])
            mask = mask.tril() if kwargs.get("is_causal") else mask
        self.operations += 2 * mask.sum().item() * query.shape[1] * (query.shape[-1] + value.shape[-1])
        return (query.mean() + key.mean() + value.mean()).expand(*query.shape[:-1], value.shape[-1])


def grouped_backward(output, _inputs, weight, *settings, **_):
    """FlopCounterMode counts a depthwise convolution's weight gradient as if every channel met every other."""
    return 2 * math.prod(output) * math.prod(weight[1:]) * sum(settings[-1][:2])


def inputs_for(model):
    """Text, with one image if the model has a tower."""
    tokens = torch.randint(3, 1000, (1, TOKENS))
    inputs = {"input_ids": tokens, "labels": tokens, "use_cache": False}
    tower = getattr(model.config, "vision_config", None)
    if tower is None:
        return inputs
    tokens[0, 1 : 1 + (PATCHES if model.config.model_type == "llava" else PATCHES // 4)] = IMAGE_TOKEN
    if hasattr(tower, "image_size"):
        return inputs | {"pixel_values": torch.randn(1, 3, tower.image_size, tower.image_size, dtype=model.dtype)}
    pixels = torch.randn(PATCHES, 3 * tower.temporal_patch_size * tower.patch_size**2, dtype=model.dtype)
    kinds = (tokens == IMAGE_TOKEN).long()
    return inputs | {"pixel_values": pixels, "image_grid_thw": torch.tensor([[1, 8, 8]]), "mm_token_type_ids": kinds}


def measure(config):
    torch.manual_seed(0)
    model = loader_for(config).from_config(copy.deepcopy(config), dtype=torch.bfloat16).train()
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        model(**inputs_for(model))
    kept = eager.bytes_of(saved, without=model.parameters())

    model.float().set_experts_implementation("eager")  # Nor does it know grouped products.
    with FlopCounterMode(
        display=False, custom_mapping={torch.ops.aten.convolution_backward: grouped_backward}
    ) as counter:
        with CountedAttention() as attention:
            loss = model(**inputs_for(model)).loss
        forward = counter.get_total_flops() + attention.operations
        loss.backward()
    return {"forward": forward, "step": counter.get_total_flops() + 3 * attention.operations, "kept": kept}


def real_ratios(model_type):
    config = AutoConfig.for_model(model_type, **copy.deepcopy(OTHERS[model_type]))
    estimated = estimate(describe(config, tower_tokens=PATCHES if model_type.endswith("_vl") else None))
    return {key: estimated[key] / measured for key, measured in measure(config).items()}


@pytest.mark.parametrize("model_type", OTHERS)
def test_estimates_are_near_a_real_run(model_type):
    # An indexer's work grows with the square of the length, and has no backward. A note says that it is not exact.
    error = 0.15 if model_type == "deepseek_v32" else 0.02
    close = {"forward": pytest.approx(1, abs=error), "step": pytest.approx(1, abs=error)}
    assert real_ratios(model_type) == close | {"kept": pytest.approx(1, abs=0.1)}


if __name__ == "__main__":
    routes = ((f"{family} {seed}", route_ratios(family, seed)) for family in eager.CONFIGS for seed in range(2))
    for name, ratios in itertools.chain(routes, ((model_type, real_ratios(model_type)) for model_type in OTHERS)):
        print(f"{name:14}", *(f"{key} {ratio - 1:+6.1%}" for key, ratio in ratios.items()), sep="  ")
