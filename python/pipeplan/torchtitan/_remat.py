"""Activation checkpointing policies. This module imports torchtitan, so import it only once a Job exists."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from torch import nn
from torchtitan.distributed.activation_remat import FullActivationRematConfig  # type: ignore[import-untyped]


@dataclass(kw_only=True, slots=True)
class BlockRematConfig(FullActivationRematConfig):  # type: ignore[misc]
    """torchtitan's full recomputation, restricted to some blocks. Its own policies apply to every block."""

    blocks: list[str]
    """Named as `layers.N`."""

    def apply(self, model: nn.Module, **options: Any) -> None:
        children = model.get_submodule("layers").named_children()
        selected = nn.ModuleDict({key: block for key, block in children if f"layers.{key}" in self.blocks})
        super().apply(nn.ModuleDict({"layers": selected}), **options)


def make_remat_config(recomputed: Collection[str], blocks: Collection[str]) -> object:
    """Returns the value of `activation_remat` that recomputes those of a model's `blocks` that are in `recomputed`."""
    selected = [block for block in blocks if block in recomputed]
    if not selected:
        return None
    return FullActivationRematConfig() if len(selected) == len(blocks) else BlockRematConfig(blocks=selected)
