"""Telling norms and activation functions apart by what they keep for the backward, whatever they are called."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

NORM_KINDS = {(2,): "layer", (2, 4): "rms", (2, 2, 4): "t5"}

Kept = tuple[tuple[int, ...], bool]
_known: dict[type, Kept | None] = {}


def _kept_by(owner: nn.Module, function: Callable[[Tensor], Tensor], width: int) -> Kept | None:
    """The bytes of each kept tensor for one output, and whether the output is one. None if it does not run alone."""
    if type(owner) not in _known:
        given = torch.empty(1, 3, width, dtype=torch.bfloat16, device="meta", requires_grad=True)
        saved: list[Tensor] = []
        try:
            with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: given):
                output = function(given.clone())
        except TypeError, RuntimeError, ValueError, AttributeError, IndexError:
            _known[type(owner)] = None
        else:
            storages = {tensor.untyped_storage() for tensor in saved if tensor.numel() == output.numel()}
            sizes = sorted(storage.nbytes() // output.numel() for storage in storages)
            _known[type(owner)] = tuple(sizes), output.untyped_storage() in storages
    return _known[type(owner)]


def norm_kind(norm: nn.Module, width: int) -> str | None:
    if isinstance(norm, nn.LayerNorm):
        return "layer"
    kept = _kept_by(norm, norm, width)
    return None if kept is None else NORM_KINDS.get(kept[0], "rms_fp32" if sum(kept[0]) > 6 else "rms")


def function_of(activation: nn.Module) -> tuple[str, int]:
    """The nearest that a model file has, and how many more values it keeps for each input."""
    sizes, keeps_output = _kept_by(activation, activation, 8) or ((2,), False)
    if sum(sizes) >= 8:
        return "gelu_formula", 0
    if keeps_output and len(sizes) == 1:
        return "relu", 0
    return "gelu" if "gelu" in type(activation).__name__.lower() else "silu", max(sum(sizes) // 2 - 1, 0)


def has_long_gate(experts: nn.Module) -> bool:
    """Whether their gate is spelt out in several operations. A plain one keeps 6 bytes for each output."""
    gate = getattr(experts, "_apply_gate", None)
    kept = _kept_by(experts, gate, 16) if gate else None
    return kept is not None and sum(kept[0]) >= 10
