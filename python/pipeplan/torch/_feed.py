"""Puts a batch into the order in which a plan takes its micro-batches."""

import os
from collections.abc import Sequence

import torch

from pipeplan import Error, Plan, load
from pipeplan._files import Path


def feed(plan: Plan | Path | Sequence[int], batch: torch.Tensor | Sequence[torch.Tensor], dim: int = 0) -> torch.Tensor:
    """The batch for `step`, with its micro-batches in the plan's order. Call it on the targets too.

    Args:
        plan: From `optimize(reorder=True)`: the Plan, its JSON file, or its `figures.microbatch_order`.
        batch: The micro-batches in the workload's order: one tensor that is cut evenly along `dim`, or one each.
        dim: The dimension along which PyTorch cuts the batch.

    Raises:
        Error: The plan has no order, or the batch is not as many micro-batches of one shape as the plan has.
    """
    if isinstance(plan, str | os.PathLike):
        plan = load(plan)
    order = plan.figures.microbatch_order if isinstance(plan, Plan) else plan
    if order is None:
        raise Error(
            "this plan has no feed order, as it was made without reorder=True or saved without the order; "
            "pass the `microbatch_order` that `optimize` gave"
        )
    if not order or sorted(order) != list(range(len(order))):
        raise Error(f"a feed order has each micro-batch once, from 0, but this is {list(order)}")
    parts = batch.tensor_split(len(order), dim) if isinstance(batch, torch.Tensor) else batch
    if len(parts) != len(order):
        raise Error(f"the plan has {len(order)} micro-batches, but the batch has {len(parts)}")
    if other := [part.shape for part in parts if part.shape != parts[0].shape]:
        raise Error(
            f"PyTorch needs micro-batches of one shape, but the batch has {tuple(parts[0].shape)} and "
            f"{tuple(other[0])}; pack or pad them"
        )
    return torch.cat([parts[microbatch] for microbatch in order], dim)
