"""From a plan to a schedule that PyTorch runs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import torch

from pipeplan import Error, Plan, load
from pipeplan._files import Path
from pipeplan.torch import _internals

if TYPE_CHECKING:
    from torch.distributed.pipelining import PipelineStage
    from torch.distributed.pipelining.schedules import PipelineScheduleMulti


def _require_match(plan: Plan, stages: Sequence[PipelineStage]) -> None:
    if not stages:
        raise Error("give the stages of this rank; there are none")
    for stage in stages:
        if stage.num_stages != len(plan.stages):
            raise Error(
                f"the plan has {len(plan.stages)} stages, but stage {stage.stage_index} was made with "
                f"num_stages={stage.num_stages}"
            )
        if stage.group_size != plan.figures.devices:
            raise Error(
                f"the plan is for {plan.figures.devices} ranks, but the process group of stage {stage.stage_index} "
                f"has {stage.group_size}"
            )
    rank = stages[0].group_rank
    planned = [index for index, stage in enumerate(plan.stages) if rank in stage.devices]
    given = [stage.stage_index for stage in stages]
    if given != planned:
        raise Error(f"the plan puts stages {planned} on rank {rank}, but it was given stages {given}")


def _trains(stage: PipelineStage) -> bool:
    return any(weight.requires_grad for weight in stage.submod.parameters())


def _first_trained(stages: Sequence[PipelineStage]) -> int:
    """The first stage on any rank with a weight to train. Every rank takes part."""
    first = torch.tensor(
        min((stage.stage_index for stage in stages if _trains(stage)), default=stages[0].num_stages),
        device=stages[0].device,
    )
    torch.distributed.all_reduce(first, torch.distributed.ReduceOp.MIN, group=stages[0].group)
    return int(first)


def _split_hazard(stage: PipelineStage) -> str | None:
    """What a split backward would do to this stage, as far as its modules show."""
    for module in stage.submod.modules():
        if isinstance(module, torch.nn.parallel.DistributedDataParallel):
            return "gives wrong gradients under DistributedDataParallel"
        if _internals.is_compiled(module):
            return "crashes in mid-step under torch.compile"
        if _internals.is_recomputed(module):
            return "under activation checkpointing runs the forward again for each weight"
    return None


def _refuse_unsafe_splits(split: Collection[int], stages: Sequence[PipelineStage]) -> None:
    def refuse(index: int, hazard: str) -> NoReturn:
        raise Error(f"the plan splits the backward of stage {index}, which {hazard}; plan with full backwards")

    if any(index > 0 for index in split) and (first := _first_trained(stages)) > 0 and first in split:
        refuse(first, "leaves its weights without gradients, as all stages before it are frozen")
    for stage in stages:
        if stage.stage_index in split and (hazard := _split_hazard(stage)):
            refuse(stage.stage_index, hazard)


def schedule(
    plan: Plan | Path,
    stages: PipelineStage | Iterable[PipelineStage],
    loss_fn: Callable[..., torch.Tensor],
    **options: Any,
) -> PipelineScheduleMulti:
    """A `torch.distributed.pipelining` schedule that runs the plan: call its `step` or `eval` as usual.

    Args:
        plan: A Plan, or a schedule file of any format. Every rank must make this call, with the same plan.
        stages: This rank's stages, in any order. `plan.stages` says which they are.
        loss_fn: Takes the last stage's output and the target.
        options: Passed to PyTorch's schedule: `scale_grads`, `args_chunk_spec` and so on. Memory estimates assume
            the `max_outstanding_sends` that is set here by default, and `return_outputs=False` in `step`.

    Raises:
        Error: The plan does not match the stages, PyTorch cannot run it, or this PyTorch is not supported. Or the
            plan splits the backward of a stage that follows frozen ones, is compiled, recomputes or is under DDP.
    """
    plan = plan if isinstance(plan, Plan) else load(plan)
    # The feed order is for `feed`, which permutes the batch before the schedule sees it.
    csv = (plan if plan.figures.microbatch_order is None else load(plan, drop_feed_order=True)).text("torch-csv")
    mine = sorted(stages if isinstance(stages, Iterable) else [stages], key=lambda stage: stage.stage_index)
    _require_match(plan, mine)
    split = plan._result.split_stages()
    _refuse_unsafe_splits({index for index, stage in enumerate(plan.stages) if stage.index in split}, mine)
    if not callable(loss_fn):
        raise TypeError(f"loss_fn must be callable, as the plan has backwards; got {loss_fn!r}")
    if not options.get("defer_pp_recv"):  # With deferred receives, PyTorch may be unable to satisfy a limit.
        options.setdefault("max_outstanding_sends", plan._result.get_max_outstanding_sends())
    return _internals.load_schedule(csv, mine, plan.figures.microbatches, loss_fn=loss_fn, **options)
