"""Runs a small model through torch.distributed.pipelining from schedule files. RankPool calls this on each rank."""

import json
import logging
import os
import re
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, schedules
from torch.distributed.pipelining.schedules import _PipelineScheduleRuntime
from torch.distributed.tensor import DTensor

WIDTH = 4
SAMPLES_PER_MICROBATCH = 2


def join_process_group(store_path, rank, rank_count):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if os.uname().sysname == "Darwin" else "lo")
    logging.disable(logging.ERROR)  # PyTorch logs the whole schedule on each exception.
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group("gloo", store=dist.FileStore(str(store_path), rank_count), rank=rank, world_size=rank_count)


def read_layout(path):
    """Each rank's stages in ascending order, and the micro-batch count."""
    rows = [re.findall(r"(\d+)F(\d+)", row) for row in path.read_text().splitlines()]
    stages = [sorted({int(stage) for stage, _ in row}) for row in rows]
    return stages, 1 + max(int(microbatch) for _, microbatch in rows[0])


def get_frozen_stages(path):
    """A file's name lists them, as in frozen-0-2.csv."""
    listed = re.search(r"frozen((?:-\d+)+)", path.name)
    return [int(stage) for stage in listed[1].split("-")[1:]] if listed else []


def apply_feed_order(path, batch):
    """Reorders the batch by the `microbatch_order` of the figures file beside `path`, if there is one."""
    figures = path.with_name(f"{path.name.split('.')[0]}.figures.json")
    if not figures.exists():
        return batch
    order = json.loads(figures.read_text())["microbatch_order"]
    return batch.unflatten(0, (len(order), -1))[order].flatten(0, 1)


def build_problem(stage_count, microbatches, frozen):
    """The same model, inputs and targets on every call."""
    torch.manual_seed(0)
    stages = [torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.Tanh()) for _ in range(stage_count)]
    for linear, _ in stages:
        torch.nn.init.orthogonal_(linear.weight)  # Keeps the first stage's gradients from vanishing.
    for stage in frozen:
        stages[stage].requires_grad_(False)
    inputs, targets = torch.randn(2, SAMPLES_PER_MICROBATCH * microbatches, WIDTH)
    return torch.nn.Sequential(*stages), inputs, targets


def compute_error(actual, expected):
    if actual is None or expected is None:
        return 0 if actual is expected else 1
    actual = actual.to_local() if isinstance(actual, DTensor) else actual
    return (actual - expected).abs().nan_to_num(1).max().item()


def shard_modules(modules):
    """Applies FSDP over a group of this rank alone, which makes PyTorch run the sharding cells."""
    group, _ = dist.new_subgroups(1)
    for module in modules:
        fully_shard(module, mesh=DeviceMesh.from_group(group, "cpu"))


def limit_p2p_waits(timeout_seconds):
    """Makes the schedule's waits for messages raise after the timeout. Its setup keeps the group's own timeout."""

    def wait_with_timeout(works):
        for work in works:
            work.wait(timedelta(seconds=timeout_seconds))

    return mock.patch.object(schedules, "_wait_batch_p2p", wait_with_timeout)


def run_schedule(path, calls=("step",), fsdp=False, timeout_seconds=120):
    """Makes the `calls`, each "step" or "eval", and returns the largest difference from an unpipelined run: in the
    gradients after a step, and in the output after eval."""
    placement, microbatches = read_layout(path)
    stage_count = sum(map(len, placement))
    local_stages = placement[dist.get_rank()]
    loss_fn = torch.nn.functional.mse_loss

    reference, inputs, targets = build_problem(stage_count, microbatches, get_frozen_stages(path))
    expected_output = reference(inputs)
    loss_fn(expected_output, targets).backward()

    model, _, _ = build_problem(stage_count, microbatches, get_frozen_stages(path))
    if fsdp:
        shard_modules(model[index] for index in local_stages)
    stages = [PipelineStage(model[index], index, stage_count, torch.device("cpu")) for index in local_stages]
    schedule = _PipelineScheduleRuntime(stages, microbatches, loss_fn=loss_fn)
    schedule._load_csv(str(path), format="compute_comms" if path.name.endswith(".comms.csv") else "compute_only")

    args = [apply_feed_order(path, inputs)] if 0 in local_stages else []
    target = apply_feed_order(path, targets) if stage_count - 1 in local_stages else None
    errors = [0]
    for call in calls:
        model.zero_grad()
        with limit_p2p_waits(timeout_seconds), torch.set_grad_enabled(call == "step"):
            output = getattr(schedule, call)(*args, target=target)
        if call == "step":
            for index in local_stages:
                pairs = zip(model[index].parameters(), reference[index].parameters(), strict=True)
                errors += [compute_error(actual.grad, expected.grad) for actual, expected in pairs]
        elif target is not None:
            errors.append(compute_error(output, expected_output))
    return max(errors)


def dump_comms_form(compute_path, output_path, **options):
    """Writes PyTorch's own lowering of a compute-only file, with the schedule's `options`."""
    placement, microbatches = read_layout(compute_path)
    shape = {"num_stages": sum(map(len, placement)), "group_size": len(placement), "group_rank": 0}
    stages = [SimpleNamespace(stage_index=index, submod=None, **shape) for index in placement[0]]
    schedule = _PipelineScheduleRuntime(stages, microbatches, **options)
    schedule._load_csv(str(compute_path))
    schedule._dump_csv(str(output_path))
