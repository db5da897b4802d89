"""All that the tests replace in a framework.

Each stands for something that needs a GPU. None decides a stage's layers, the order of its computes, or its messages.
"""

import contextlib
import dataclasses
import os
import types
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.distributed.fsdp import FSDPModule


def megatron() -> None:
    """Megatron names CUDA's device, stream and random generator outright."""
    from megatron.core.models.common.embeddings import RotaryEmbedding
    from megatron.core.tensor_parallel.random import CudaRNGStatesTracker

    torch.compiler.set_stance("force_eager")  # Compiling its fused functions takes minutes.
    zeros = torch.zeros

    def zeros_on_cpu(*shape: Any, device: Any = None, **options: Any) -> torch.Tensor:
        return zeros(*shape, device="cpu" if device == "cuda" else device, **options)

    torch.zeros = zeros_on_cpu
    torch.cuda.current_device = lambda: "cpu"
    torch.cuda.synchronize = lambda: None
    torch.cuda.is_current_stream_capturing = lambda: False
    torch.cuda.Stream = type("Stream", (), {})
    # Its cache of rotary positions is keyed by CUDA's device.
    RotaryEmbedding._get_cached_emb = lambda rotary, length, offset, *_: rotary._get_emb_and_scale(length, offset)
    # It serves dropout, which the tests turn off.
    CudaRNGStatesTracker.fork = lambda *_: contextlib.nullcontext()


def megatron_arguments() -> None:
    """Its check of the arguments asks for the GPU's generation."""
    from megatron.training import arguments

    arguments.get_device_arch_version = lambda: 10
    arguments._print_args = lambda *_: None  # Sorting them for the log takes longer than checking them.


@contextlib.contextmanager
def pretend_megatron_has_fused_kernels() -> Iterator[None]:
    """Lets Megatron validate a launch with every fusion as the launch has it. The kernels cannot be called."""
    permutations = [
        "permute",
        "permute_with_probs",
        "sort_chunks_by_index",
        "sort_chunks_by_index_with_probs",
        "unpermute",
    ]
    with (
        mock.patch("torch.cuda.get_device_capability", return_value=(9, 0)),
        mock.patch("megatron.core.models.common.embeddings.rope_utils.fused_apply_rotary_pos_emb", object()),
        mock.patch.multiple(
            "megatron.core.transformer.moe.moe_utils", **{f"fused_{name}": object() for name in permutations}
        ),
    ):
        yield


# To build a model, what Megatron's arguments must be without Transformer Engine and Apex. Its own layers have the
# same weights.
MEGATRON_ON_A_CPU = {
    "transformer_impl": "local",
    "use_cpu_initialization": True,
    "apply_rope_fusion": False,
    "gradient_accumulation_fusion": False,
    "no_persist_layer_norm": True,
    "masked_softmax_fusion": False,
    "moe_permute_fusion": False,
}


def megatron_latent_attention() -> None:
    """Only Transformer Engine's core takes keys and values of two sizes. With this, the layer is built but not run."""
    from megatron.core.transformer.dot_product_attention import DotProductAttention

    start = DotProductAttention.__init__
    DotProductAttention.__init__ = lambda *given, k_channels=None, v_channels=None, **rest: start(*given, **rest)


def torchtitan() -> None:
    """torchtitan takes an accelerator for granted. Call this before it is imported."""
    torch._utils._get_available_device_type = lambda: "cpu"
    # It asks for these only to log them.
    torch.cpu.get_device_name = lambda _: "CPU"
    torch.cpu.get_device_properties = lambda _: types.SimpleNamespace(total_memory=1)
    torch.cpu.memory_stats = lambda _: {}
    torch.cpu.reset_peak_memory_stats = torch.cpu.empty_cache = lambda: None

    # FSDP would scale gradients with NCCL's pre-multiplied sum, which gloo lacks.
    set_factor = FSDPModule.set_gradient_divide_factor

    def set_factor_and_sum(module: FSDPModule, factor: float) -> None:
        set_factor(module, factor)
        module.set_force_sum_reduction_for_comms(True)

    FSDPModule.set_gradient_divide_factor = set_factor_and_sum


def torchtitan_attention() -> Any:
    """The config of plain causal attention, in place of the flex and varlen kernels."""
    from torchtitan.models.common import attention

    class CausalAttention(attention.InnerAttention):
        @dataclasses.dataclass(kw_only=True, slots=True)
        class Config(attention.InnerAttention.Config):
            pass

        def __init__(self, config: Config) -> None:
            super().__init__()

        def forward(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, **_: Any) -> torch.Tensor:
            by_head = (tensor.transpose(0, 1) for tensor in (q, k, v))
            return torch.nn.functional.scaled_dot_product_attention(*by_head, is_causal=True).transpose(0, 1)

    return CausalAttention.Config()


def deepspeed() -> None:
    """DeepSpeed supports CPUs, but would compile a shared-memory all-reduce for them. Gloo has its own."""
    os.environ["DS_ACCELERATOR"] = "cpu"
    import deepspeed

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
