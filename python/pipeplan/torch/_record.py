"""Times the ops of a running schedule, for `pipeplan.calibrate`."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist

from pipeplan import Error, _core
from pipeplan._files import Path, path_bytes
from pipeplan.torch import _internals

HEADER = "step,rank,stage,op,microbatch,start_ms,duration_ms\n"


class _Clock:
    """Marks moments without making the host wait: on an accelerator, as events in its stream."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._origin = self.mark()
        self.settle(self._origin)
        self.origin_ns = time.time_ns()
        """On the clock that machines share."""

    def mark(self) -> Any:
        if self._device.type == "cpu":
            return time.perf_counter()
        event = torch.Event(self._device, enable_timing=True)
        event.record(torch.accelerator.current_stream(self._device))
        return event

    def settle(self, mark: Any) -> None:
        if self._device.type != "cpu":
            mark.synchronize()

    def milliseconds(self, end: Any, start: Any = None) -> float:
        start = self._origin if start is None else start
        self.settle(end)
        return float((end - start) * 1000 if self._device.type == "cpu" else start.elapsed_time(end))


@dataclass
class _Op:
    step: int
    stage: int
    kind: str
    microbatch: int
    start: Any
    end: Any


class _Recorder:
    def __init__(self, device: torch.device) -> None:
        self.clock = _Clock(device)
        self._steps = 0
        self._ops: list[_Op] = []

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        yield
        self._steps += 1

    @contextlib.contextmanager
    def op(self, stage: int, kind: str, microbatch: int) -> Iterator[None]:
        start = self.clock.mark()
        yield
        self._ops.append(_Op(self._steps, stage, kind, microbatch, start, self.clock.mark()))

    @contextlib.contextmanager
    def loss(self) -> Iterator[None]:
        """It is part of the forward that has just ended."""
        yield
        self._ops[-1].end = self.clock.mark()

    def rows(self) -> list[tuple[int, int, str, int, float, float]]:
        elapsed = self.clock.milliseconds
        return [
            (op.step, op.stage, op.kind, op.microbatch, elapsed(op.start), elapsed(op.end, op.start))
            for op in self._ops
        ]


def _timeline(ranks: list[Any]) -> str:
    """From each rank's origin and rows."""
    earliest = min(origin for origin, _ in ranks)
    return HEADER + "".join(
        f"{step},{rank},{stage},{kind},{microbatch},{start + (origin - earliest) / 1e6:.3f},{duration:.3f}\n"
        for rank, (origin, rows) in enumerate(ranks)
        for step, stage, kind, microbatch, start, duration in rows
    )


@contextlib.contextmanager
def record(schedule: Any, path: Path = "timeline.csv") -> Iterator[None]:
    """Writes a timeline of the training steps that the schedule takes meanwhile, for `pipeplan.calibrate`.

    Every rank of the pipeline must enter and leave the block. The results of the steps do not change.

    Args:
        schedule: Any schedule of `torch.distributed.pipelining`, or one from `pipeplan.torch.schedule`.
        path: Written by the pipeline's first rank, once the block ends without an exception.

    Raises:
        Error: The file cannot be written, no training step was taken, or this PyTorch is not supported.
    """
    stages = _internals.stages_of(schedule)
    group, is_writer = stages[0].group, stages[0].group_rank == 0
    if is_writer and not os.path.isdir(folder := os.path.dirname(os.fspath(path)) or "."):
        raise Error(f"cannot write {os.fspath(path)!r}: there is no folder {folder!r}")
    recorder = _Recorder(torch.device(stages[0].device))
    with _internals.watch(schedule, recorder.step, recorder.op, recorder.loss):
        yield

    ranks: list[Any] = [None] * stages[0].group_size
    dist.all_gather_object(ranks, (recorder.clock.origin_ns, recorder.rows()), group=group)
    if not any(rows for _, rows in ranks):
        raise Error("no training step was recorded; call the schedule's step inside the block")
    try:
        if is_writer:
            _core.write_file(path_bytes(path), _timeline(ranks))
    finally:
        dist.barrier(group)
