"""For each of two ranks: records and profiles PyTorch's own schedules, on stages that sleep for known times."""

import time

import pipeplan.torch
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import pipelining
from torch.profiler import ProfilerActivity, profile

MICROBATCHES = 4
STEPS = 3
# Per schedule, the stages of each rank.
PLACEMENTS = {
    "Schedule1F1B": [[0], [1]],
    "ScheduleGPipe": [[0], [1]],
    "ScheduleInterleaved1F1B": [[0, 2], [1, 3]],
    "ScheduleInterleavedZeroBubble": [[0, 2], [1, 3]],
    "ScheduleZBVZeroBubble": [[0, 3], [1, 2]],
    "ScheduleDualPipeV": [[0, 3], [1, 2]],
}
LOSS = 10


def milliseconds(stage):
    """Of the forward, the input's gradient and the weight's. Stage 1 is heavy, so the others wait long."""
    return (30, 36, 12) if stage == 1 else (6, 8, 4)


class Slow(torch.autograd.Function):
    @staticmethod
    def forward(context, value, forward, backward):
        time.sleep(forward / 1000)
        context.backward_time = backward
        return value.clone()

    @staticmethod
    def backward(context, gradient):
        time.sleep(context.backward_time / 1000)
        return gradient, None, None


class Sleeper(nn.Module):
    def __init__(self, stage):
        super().__init__()
        self.costs = milliseconds(stage)
        self.weight = nn.Parameter(torch.full((4,), 1 + stage / 7))

    def forward(self, value):
        forward, input_gradient, weight_gradient = self.costs
        return Slow.apply(value, forward, input_gradient) * Slow.apply(self.weight, 0, weight_gradient)


def loss_fn(output, target):
    return Slow.apply((output - target).square().sum(), LOSS, 0)


def record_run(case):
    """Returns whether recording left the results and the schedule as they were."""
    name, directory = case
    placement = PLACEMENTS[name]
    count = sum(map(len, placement))
    stages = [pipelining.PipelineStage(Sleeper(s), s, count, torch.device("cpu")) for s in placement[dist.get_rank()]]
    schedule = getattr(pipelining, name)(stages if len(stages) > 1 else stages[0], MICROBATCHES, loss_fn=loss_fn)
    batch = torch.rand(MICROBATCHES, 4, generator=torch.Generator().manual_seed(0))

    def step(method="step"):
        losses = []
        for stage in stages:
            stage.submod.zero_grad()
        inputs = [batch] if stages[0].is_first else []
        getattr(schedule, method)(*inputs, target=batch if stages[-1].is_last else None, losses=losses)
        return [loss.item() for loss in losses], [stage.submod.weight.grad for stage in stages]

    losses, gradients = step()
    with (
        profile(activities=[ProfilerActivity.CPU]) as profiler,
        pipeplan.torch.record(schedule, directory / f"{name}.csv"),
    ):
        for _ in range(STEPS):
            recorded_losses, recorded_gradients = step()
        if name == "Schedule1F1B":
            step("eval")
    profiler.export_chrome_trace(str(directory / f"{name}.{dist.get_rank()}.json"))
    is_restored = "_step_microbatches" not in vars(schedule) and "forward_one_chunk" not in vars(stages[0])
    return (
        is_restored and losses == recorded_losses and all(map(torch.equal, gradients, recorded_gradients, strict=True))
    )
