"""pipeplan.torch.profile on Transformers' models and layers."""

import json

import pipeplan
import pipeplan.torch
import pytest
import torch
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoModelForSeq2SeqLM

SIZES = {"vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
TOKENS = torch.arange(1, 13)[None]
torch.set_num_threads(1)  # These models are too small for threads to pay.


def built(model_type, loader=AutoModelForCausalLM, **keys):
    torch.manual_seed(0)
    return loader.from_config(AutoConfig.for_model(model_type, **keys), dtype=torch.bfloat16).train()


def profiled(*arguments, **keywords):
    return pipeplan.torch.profile(*arguments, repeats=1, **keywords)


def column(profile, key):
    return [layer.get(key) for layer in profile["layers"]]


def test_a_whole_model_is_cut_into_its_own_modules():
    model = built("llama", **SIZES)
    profile = profiled(model, TOKENS)
    names = ["model.embed_tokens", "model.layers.0", "model.layers.1", "model.norm", "lm_head"]
    assert column(profile, "name") == names
    assert column(profile, "role") == ["embedding", "block", "block", "head", "head"]
    assert sum(column(profile, "static_memory")) == 16 * model.num_parameters()
    assert all(weight.grad is None for weight in model.parameters())
    assert list(json.loads(pipeplan.partition(profile, devices=2, microbatches=4).text("device-map"))) == names


def test_a_whole_model_keeps_what_its_training_step_does():
    model = built("llama", **SIZES)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        model(TOKENS, labels=TOKENS, use_cache=False)
    storages = {tensor.untyped_storage() for tensor in saved} - {w.untyped_storage() for w in model.parameters()}
    profile = profiled(model, {"input_ids": TOKENS, "attention_mask": torch.ones_like(TOKENS)})
    assert sum(column(profile, "memory")) == pytest.approx(sum(storage.nbytes() for storage in storages), rel=0.03)


@pytest.mark.parametrize("split_backward", [False, True])
def test_an_encoder_decoder_partitions(split_backward):
    model = built("t5", AutoModelForSeq2SeqLM, vocab_size=64, d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=2)
    profile = profiled(model, {"input_ids": TOKENS, "decoder_input_ids": TOKENS}, split_backward=split_backward)
    assert column(profile, "name")[-4:] == ["decoder.block.0", "decoder.block.1", "decoder.final_layer_norm", "lm_head"]
    assert pipeplan.partition(profile, devices=2, microbatches=4).makespan > 0


def test_what_the_example_does_not_run_counts_its_weights():
    tower = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 8, "patch_size": 4}
    model = built("llava", AutoModelForImageTextToText, text_config=dict(SIZES), vision_config=tower)
    with pytest.warns(
        UserWarning, match="does not run 'model.vision_tower.embeddings' and 4 more, so only their weights"
    ):
        profile = profiled(model, TOKENS)
    assert sum(column(profile, "static_memory")) == pytest.approx(16 * model.num_parameters(), abs=64)
    assert pipeplan.partition(profile, devices=2, microbatches=4).makespan > 0


def test_layers_take_their_keyword_inputs():
    model = built("llama", **SIZES)
    layers = [model.model.embed_tokens, *model.model.layers, model.model.norm]
    rotations = model.model.rotary_emb(model.model.embed_tokens(TOKENS), TOKENS)
    profile = profiled(layers, TOKENS, layer_kwargs={"position_embeddings": rotations})
    assert column(profile, "memory") == column(profiled(model, TOKENS), "memory")[:-1]
    with pytest.raises(pipeplan.Error, match=r"layer '1' fails: .*; give the whole model in place of its layers, or"):
        profiled(layers, TOKENS)
    with pytest.raises(pipeplan.Error, match="no layer takes 'mask', which layer_kwargs gives"):
        profiled(layers[:1], TOKENS, layer_kwargs={"mask": None})


def test_only_the_hidden_states_of_a_tuple_are_handed_on():
    model = built("mpt", vocab_size=64, d_model=32, n_layers=2, n_heads=2).transformer
    keywords = {"position_bias": model.build_mpt_alibi_tensor(2, 12).bfloat16(), "attention_mask": None}
    profile = profiled([model.wte, *model.blocks, model.norm_f], TOKENS, layer_kwargs=keywords)
    assert all(column(profile, "backward"))


def test_a_model_that_fails_is_named():
    with pytest.raises(pipeplan.Error, match="LlamaForCausalLM fails on the example input: index out of range"):
        profiled(built("llama", **SIZES), TOKENS + 64)


@pytest.mark.parametrize(
    ("dtype", "states", "trained", "size"),
    [
        (torch.bfloat16, 2, True, 16),
        (torch.float32, 2, True, 16),
        (torch.bfloat16, 0, True, 8),
        (torch.half, 2, False, 2),
    ],
)
def test_the_optimiser_works_in_32_bits(dtype, states, trained, size):
    layer = nn.Linear(4, 8, bias=False, dtype=dtype).requires_grad_(trained)
    profile = profiled([layer], torch.ones(1, 4, dtype=dtype), optimizer_states=states)
    assert column(profile, "static_memory") == [32 * size]
