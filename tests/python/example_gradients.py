"""For each of two ranks: trains the example's model with plans, and compares gradients with an unpipelined run's."""

import pipeplan
import pipeplan.torch
import torch
import torch.distributed as dist
from train import from_rank_0, make_plan, measure, my_stages, run_step

from model import Sizes, loss_fn, make_batch, make_layers

SIZES = Sizes(vocabulary=256, width=16, blocks=4, tokens=8, microbatches=5)


def plans():
    """The example's own, and one that is sure to have a V and split backwards whatever the timings are."""
    layers = make_layers(SIZES)
    profile = measure(layers, SIZES)
    if dist.get_rank() != 0:
        return None
    tokens, targets = make_batch(SIZES, step=0)
    split_costs = pipeplan.torch.profile(layers, tokens[:1], loss_fn=loss_fn, target=targets[:1], split_backward=True)
    v = pipeplan.partition(split_costs, kind="zb-v", devices=2, microbatches=SIZES.microbatches)
    return {"example": make_plan(profile), "v": pipeplan.optimize(workload=v.workload, effort=1)}


def largest_error(plan):
    tokens, targets = make_batch(SIZES, step=1)
    reference = make_layers(SIZES)
    loss_fn(torch.nn.Sequential(*reference.values())(tokens), targets).backward()

    layers = make_layers(SIZES)
    stages = my_stages(layers, plan.stages)
    run_step(pipeplan.torch.schedule(plan, reversed(stages), loss_fn), stages, tokens, targets)
    names = [name for stage in stages for name in plan.stages[stage.stage_index].layers]
    pairs = [
        pair for name in names for pair in zip(layers[name].parameters(), reference[name].parameters(), strict=True)
    ]
    return torch.cat([(ours.grad - theirs.grad).flatten() for ours, theirs in pairs]).abs().max().item()


def measure_errors(_):
    torch.set_default_dtype(torch.float64)
    return {name: largest_error(plan) for name, plan in from_rank_0(plans()).items()}
