"""All that pipeplan uses of PyTorch's private interface."""

import contextlib
import importlib
import inspect
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any
from unittest import mock

import torch

from pipeplan._errors import Error

if TYPE_CHECKING:
    from torch.distributed.pipelining.schedules import PipelineScheduleMulti

# The release on which gradients and memory have been compared with an unpipelined run's.
TESTED_RELEASE = (2, 16)

type Scope = contextlib.AbstractContextManager[None]


def _private(module: str, name: str) -> Any:
    """`name` is a dotted path within `torch.distributed.pipelining.<module>`."""
    release = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
    tested = "{}.{}".format(*TESTED_RELEASE)
    if release < TESTED_RELEASE:
        raise Error(f"pipeplan.torch needs PyTorch {tested} or later for this, not {torch.__version__}")
    try:
        found = importlib.import_module(f"torch.distributed.pipelining.{module}")
        for part in name.split("."):
            found = getattr(found, part)
    except (ImportError, AttributeError) as error:
        raise Error(
            f"PyTorch {torch.__version__} has no torch.distributed.pipelining.{module}.{name}, which pipeplan.torch "
            f"rests on; use PyTorch {tested} with torch.distributed, or a later pipeplan"
        ) from error
    if release > TESTED_RELEASE:
        warnings.warn(
            f"pipeplan.torch is tested up to PyTorch {tested}, not on {torch.__version__}; "
            "compare one step's gradients with an unpipelined run's",
            stacklevel=1,
        )
    return found


def _move_send_waits(actions: Sequence[Any], limit: int) -> Iterator[Any]:
    """Yields a rank's actions, with the oldest pending wait moved before each send that would exceed `limit`."""
    action_type = _private("schedules", "_ComputationType")
    wait_types = {action_type.SEND_F: action_type.WAIT_SEND_F, action_type.SEND_B: action_type.WAIT_SEND_B}
    pending_waits: dict[Any, None] = {}
    for action in actions:
        if action.computation_type in wait_types:
            if pending_waits and len(pending_waits) == limit:
                oldest = next(iter(pending_waits))
                del pending_waits[oldest]
                yield oldest
            pending_waits[action._replace(computation_type=wait_types[action.computation_type])] = None
        elif action.computation_type in wait_types.values():
            if action not in pending_waits:
                continue
            del pending_waits[action]
        yield action


def patch_send_limit() -> contextlib.AbstractContextManager[object]:
    """Within this context PyTorch applies `max_outstanding_sends` in linear time. It is not for `defer_pp_recv`.

    PyTorch searches the whole schedule for each wait that it moves, which takes minutes for 256 micro-batches. Here the
    waits are moved beforehand, so that it only verifies the limit and the absence of deadlock.
    """
    apply_limit = _private("schedules", "_add_wait_send_budget")

    def move_and_verify(rows: dict[int, list[Any]], stage_to_rank: object, max_outstanding_sends: int) -> Any:
        moved = {rank: list(_move_send_waits(row, max_outstanding_sends)) for rank, row in rows.items()}
        return apply_limit(moved, stage_to_rank, max_outstanding_sends)

    return mock.patch("torch.distributed.pipelining.schedules._add_wait_send_budget", move_and_verify)


def _make_runtime_class() -> Any:
    """PyTorch's runtime, with an `eval` that works when adjacent stages share a rank."""

    class EvalSafeRuntime(_private("schedules", "_PipelineScheduleRuntime")):  # type: ignore[misc]
        def eval(self, *args: Any, **keywords: Any) -> Any:
            # PyTorch passes gradients between such stages even in eval, where there are none and both methods raise.
            with contextlib.ExitStack() as stack:
                for stage in self._stages:
                    for name in ("get_local_bwd_output", "set_local_bwd_input"):
                        stack.enter_context(mock.patch.object(stage, name, lambda *_: None))
                return super().eval(*args, **keywords)

    return EvalSafeRuntime


def load_schedule(csv: str, stages: Sequence[Any], microbatches: int, **options: Any) -> PipelineScheduleMulti:
    """Takes the compute-only form, to which PyTorch applies all of `options` as it adds messages and reductions."""
    load_csv = _private("schedules", "_PipelineScheduleRuntime._load_csv")
    runtime: PipelineScheduleMulti = _make_runtime_class()(stages, microbatches, **options)
    with (
        tempfile.NamedTemporaryFile("w", suffix=".csv") as file,
        contextlib.nullcontext() if options.get("defer_pp_recv") else patch_send_limit(),
    ):
        file.write(csv)
        file.flush()
        load_csv(runtime, file.name, format="compute_only")
    return runtime


def is_compiled(module: torch.nn.Module) -> bool:
    """By `torch.compile` on the module or on its forward, or by `module.compile()`."""
    return (
        isinstance(module, torch._dynamo.OptimizedModule)
        or module._compiled_call_impl is not None
        or hasattr(module.forward, "_torchdynamo_orig_callable")
    )


def is_recomputed(module: torch.nn.Module) -> bool:
    """By PyTorch's wrapper, its composable `checkpoint` or Transformers' switch. A call in a forward does not show."""
    wrappers = importlib.import_module("torch.distributed.algorithms._checkpoint.checkpoint_wrapper")
    composed = importlib.import_module("torch.distributed._composable.contract")._get_registry(module) or ()
    switched = getattr(module, "gradient_checkpointing", False) is True
    return isinstance(module, wrappers.CheckpointWrapper) or "checkpoint" in composed or switched


def recompute_in_place(module: torch.nn.Module) -> None:
    """With hooks, so that the module stays where it is."""
    importlib.import_module("torch.distributed._composable").checkpoint(module)


def backward_input(
    layer: torch.nn.Module, inputs: Sequence[Any], outputs: list[torch.Tensor], gradients: list[torch.Tensor]
) -> tuple[Callable[[], object], list[Any]]:
    """Runs the input gradient as PyTorch's runtime does.

    Returns the function that runs the weight gradient, and the nested lists of gradients that are held for it.
    """
    weights = [weight for weight in layer.parameters() if weight.requires_grad]
    _, groups = _private("_backward", "stage_backward_input")(outputs, gradients, list(inputs), iter(weights))
    backward_weight = _private("_backward", "stage_backward_weight")
    return lambda: backward_weight(iter(weights), groups), [group.get("grads") for group in groups]


def stages_of(schedule: Any) -> list[Any]:
    """Those of this rank."""
    if not isinstance(schedule, _private("schedules", "_PipelineSchedule")):
        raise TypeError(f"expected a schedule of torch.distributed.pipelining, not a {type(schedule).__name__}")
    return list(schedule._stages) if hasattr(schedule, "_stages") else [schedule._stage]


@contextlib.contextmanager
def _wrapped(owner: object, base: Any, name: str, around: Callable[[dict[str, Any]], Scope | None]) -> Iterator[None]:
    """Runs one object's method in the scope that `around` gives for its arguments."""
    method, own = getattr(owner, name), vars(owner).get(name)
    # By PyTorch's base class, as a subclass or another wrapper may hide the parameters' names.
    names = list(inspect.signature(getattr(base, name)).parameters)[1:]

    def wrapper(*args: Any, **keywords: Any) -> Any:
        with around(dict(zip(names, args, strict=False), **keywords)) or contextlib.nullcontext():
            return method(*args, **keywords)

    setattr(owner, name, wrapper)
    try:
        yield
    finally:
        if own is None:
            delattr(owner, name)
        else:
            setattr(owner, name, own)


@contextlib.contextmanager
def watch(
    schedule: Any, step: Callable[[], Scope], op: Callable[[int, str, int], Scope], loss: Callable[[], Scope]
) -> Iterator[None]:
    """Runs each training step, op (by stage, letter and micro-batch) and loss in its scope.

    Every schedule calls these methods of its stages, and only once their inputs have been waited for.
    """

    def if_training(scope: Callable[[dict[str, Any]], Scope | None]) -> Callable[[dict[str, Any]], Scope | None]:
        return lambda given: scope(given) if schedule._has_backward else None

    def ops_of(index: int) -> dict[str, Callable[[dict[str, Any]], Scope]]:
        return {
            "forward_one_chunk": lambda given: op(index, "F", given["fwd_chunk_id"]),
            "backward_one_chunk": lambda given: op(
                index, "B" if given.get("full_backward", True) else "I", given["bwd_chunk_id"]
            ),
            "backward_weight_one_chunk": lambda given: op(index, "W", given["bwd_chunk_id"]),
        }

    schedule_base, stage_base = _private("schedules", "_PipelineSchedule"), _private("stage", "_PipelineStageBase")
    with contextlib.ExitStack() as stack:
        stack.enter_context(_wrapped(schedule, schedule_base, "_step_microbatches", if_training(lambda _: step())))
        on_loss = if_training(lambda given: loss() if given["stage"].is_last else None)
        stack.enter_context(_wrapped(schedule, schedule_base, "_maybe_compute_loss", on_loss))
        for stage in stages_of(schedule):
            for name, scope in ops_of(stage.stage_index).items():
                stack.enter_context(_wrapped(stage, stage_base, name, if_training(scope)))
        yield
