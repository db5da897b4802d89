"""Small models of each family, and what their layers really hold and compute in eager PyTorch."""

import os
import weakref

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
from torch.distributed.pipelining._backward import stage_backward_input
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

torch.set_num_threads(1)  # These models are too small for threads to pay.

# Shaped like the released models, at about a thirtieth of their width.
SIZES = {"vocab_size": 1024, "hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "pad_token_id": 0}
DENSE = SIZES | {"intermediate_size": 448, "num_key_value_heads": 2, "head_dim": 32}
SPARSE = DENSE | {"num_experts_per_tok": 4, "moe_intermediate_size": 48}
ROUTED = SPARSE | {"n_routed_experts": 8, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1}
# An accelerator's fused attention takes dropout, a learnt bias, and values narrower than the keys. The CPU's does not,
# and SDPA would fall back on keeping the scores in 32 bits, so these models do without the three.
LATENT = ROUTED | {"q_lora_rank": 32, "kv_lora_rank": 16, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16}
LATENT |= {"v_head_dim": 48, "num_key_value_heads": 4, "head_dim": 16}
T5 = {"vocab_size": 1024, "d_model": 128, "d_kv": 32, "num_heads": 4, "num_layers": 2, "decoder_start_token_id": 0}
CONFIGS = {
    "llama": DENSE,
    "mistral": DENSE | {"sliding_window": 32},
    "mixtral": DENSE | {"num_local_experts": 4},
    "qwen2": DENSE,
    "qwen3": DENSE,
    "qwen3_moe": SPARSE | {"num_experts": 8},
    "deepseek_v2": LATENT,
    "deepseek_v3": LATENT,
    "glm4_moe": ROUTED | {"use_qk_norm": True},
    "gpt_oss": DENSE | {"num_local_experts": 8, "intermediate_size": 128, "sliding_window": 32},
    "gemma2": DENSE | {"sliding_window": 32},
    "gemma3_text": DENSE | {"sliding_window": 32, "sliding_window_pattern": 2},
    "phi3": DENSE,
    "olmo2": DENSE,
    "gpt_neox": SIZES | {"intermediate_size": 512},
    "gpt2": SIZES | {"attn_pdrop": 0},
    "t5": T5 | {"d_ff": 512},
    "mt5": T5 | {"d_ff": 320},
}


def build(config, **kernels):
    torch.manual_seed(0)
    loader = AutoModelForSeq2SeqLM if config["model_type"].endswith("t5") else AutoModelForCausalLM
    model = loader.from_config(AutoConfig.for_model(**config, use_cache=False), dtype=torch.bfloat16, **kernels).train()
    for module in model.modules():
        if hasattr(module, "has_relative_attention_bias"):
            module.dropout = 0.0
        if hasattr(module, "relative_attention_bias"):
            module.relative_attention_bias.requires_grad_(False)
    return model


def forward(model, length, **options):
    tokens = torch.randint(1, model.config.vocab_size, (1, length))
    # T5's inputs are padded. Decoders are trained on packed sequences, which need no mask.
    padding = {"attention_mask": (torch.arange(length) < length - 1)[None]} if model.config.is_encoder_decoder else {}
    return model(input_ids=tokens, labels=tokens, **padding, **options)


def bytes_of(tensors, without=()):
    """Each storage counts once."""
    sizes = {tensor.untyped_storage().data_ptr(): tensor.untyped_storage().nbytes() for tensor in tensors}
    others = {tensor.untyped_storage().data_ptr() for tensor in without}
    return sum(size for address, size in sizes.items() if address not in others)


def saved_bytes(model, length):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        forward(model, length)
    return bytes_of(saved, without=model.parameters())


class LiveBytes(TorchDispatchMode):
    """Follows the storages that operations make, until they are freed. A kernel's own scratch space is not seen."""

    def __init__(self):
        super().__init__()
        self.sizes = {}
        self.now = self.peak = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        given = {id(leaf.untyped_storage()) for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)}
        for storage in (leaf.untyped_storage() for leaf in tree_leaves(result) if torch.is_tensor(leaf)):
            if id(storage) not in given and id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                self.now += storage.nbytes()
                weakref.finalize(storage, self.free, id(storage))
        self.peak = max(self.peak, self.now)
        return result

    def free(self, key):
        self.now -= self.sizes.pop(key)


def peak_bytes(model, length):
    """Of a forward and a backward that adds to earlier gradients, as every micro-batch but the first does."""
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    with LiveBytes() as live:
        outputs = forward(model, length)  # A pipeline holds the logits until their backward.
        outputs.loss.backward()
    return live.peak


def gradient_bytes(model, length):
    """What PyTorch's pipelines keep for the weights' half of a split backward. The stage is all but the embedding."""
    inputs = []

    def cut(_module, _tokens, output):
        inputs.append(output.detach().requires_grad_())
        return inputs[-1]

    tables = [module for module in model.modules() if getattr(module, "num_embeddings", 0) == model.config.vocab_size]
    hooks = [table.register_forward_hook(cut) for table in tables]
    weights = (parameter for parameter in model.parameters() if parameter.requires_grad)
    _, groups = stage_backward_input([forward(model, length).loss], None, inputs, weights)
    for hook in hooks:
        hook.remove()
    return bytes_of(leaf for leaf in tree_leaves([group.get("grads") for group in groups]) if leaf is not None)


def operations(config, length):
    """Of a forward and of its backward.

    FlopCounterMode knows neither the CPU's fused attention nor grouped products, so the model runs without them. Plain
    attention multiplies every pair of tokens, where a fused kernel skips those that the mask hides. So its products,
    which are the only batched ones, count by the share of pairs that got any weight.
    """
    model = build(config, attn_implementation="eager", experts_implementation="eager").float().eval()
    with FlopCounterMode(display=False) as forwards:
        outputs = forward(model, length, output_attentions=True)
    with FlopCounterMode(display=False) as backwards:
        outputs.loss.backward()
    weights = torch.stack([weight for key, value in outputs.items() if key.endswith("attentions") for weight in value])
    hidden = (weights == 0).float().mean().item()
    return [
        counter.get_total_flops() - hidden * counter.get_flop_counts()["Global"][torch.ops.aten.bmm]
        for counter in (forwards, backwards)
    ]
