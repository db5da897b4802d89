"""From a model's layers to stages."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pipeplan import _core
from pipeplan._errors import Error, NothingFits
from pipeplan._files import Number, Path, json_source, path_bytes
from pipeplan._plan import Plan
from pipeplan._records import stages_from
from pipeplan._workload import Workload, resolve_alias


class Partition:
    """A model's layers split into stages, as `partition` returns it. `print` gives the table of stages."""

    def __init__(
        self, result: _core.Partition, to: str, seq_len: int | None, bytes_per_parameter: Number | None
    ) -> None:
        if result.status != _core.Status.ok:
            raise NothingFits(result.message)
        self._result = result
        self._to = to
        self.kind = result.kind
        self.chunks = result.chunks
        self.stages = stages_from(result.stages())
        self.workload = Workload._of(result.workload)
        """What `generate` and `optimize` take."""
        self.plan = Plan(result.plan)
        """The schedule that the figures are of."""
        self.makespan = result.makespan
        self.even_split_makespan = result.even_split_makespan
        """With equal layer counts, whether or not they fit."""
        self.peak_memory = tuple(result.peak_memory)
        self.optimal = result.optimal
        """Whether the search proved that no other split is shorter."""
        self.parameters = result.parameters
        """Set for a config, like `microbatch_size`."""
        self.microbatch_size = result.microbatch_size
        self.seq_len = seq_len
        """As given to `partition`, like `bytes_per_parameter`."""
        self.bytes_per_parameter = bytes_per_parameter
        self.recomputed = tuple(result.recomputed)
        """The layers that the figures take to be recomputed, for `pipeplan.torch.recompute`."""
        self.notes = tuple(result.notes)
        """What the command would note, such as a flag that Megatron-LM needs."""

    def text(self, to: str | None = None) -> str:
        """The split as "workload", "megatron", "torchtitan", "device-map" or "deepspeed".

        Without `to`, in the format that it was made for. For another, it warns of what the command would note.
        Raises Error when the format cannot express it, or its consumer would exceed a memory limit.
        """
        return self._export(to)

    def save(self, path: Path, to: str | None = None) -> None:
        """Writes `text(to)` to a file, whole or not at all."""
        _core.write_file(path_bytes(path), self._export(to))

    def _export(self, to: str | None) -> str:
        to = self._to if to is None else to
        for note in self._result.export_notes(to):
            if note not in self.notes:
                warnings.warn(note, stacklevel=3)
        return self._result.text(to)

    def __str__(self) -> str:
        return self._result.terminal_text().rstrip()

    __repr__ = __str__


def partition(
    model: Path | Mapping[str, Any],
    *,
    kind: str = "1f1b",
    chunks: int | None = None,
    devices: int | Sequence[str] | None = None,
    microbatches: int | None = None,
    memory_limit: Number | None = None,
    comm_delay: Number | None = None,
    to: str = "workload",
    seq_len: int | None = None,
    microbatch_size: int | Literal["max"] | None = None,
    tflops: Number | None = None,
    bytes_per_parameter: Number | None = None,
    recompute: bool | Literal["auto"] = False,
    mtp_layers: int | None = None,
    vpp: int | None = None,
    micro_batch_size: int | Literal["max"] | None = None,
) -> Partition:
    """Splits a model into the contiguous stages whose timed schedule is shortest within each device's memory.

    Args:
        model: A layers file or a Hugging Face config: its path, or a dictionary with its keys.
        kind: The schedule to split for, or "best" to try every kind and chunk count that is safe for `to`.
        chunks: Stages on each device.
        devices: How many, or their names. This and the next three beat what a layers file says.
        microbatches: Micro-batches in a step.
        memory_limit: Per device: a number, or a size such as "80GiB".
        comm_delay: The delay between devices; for a config, in milliseconds.
        to: The format that the split is meant for; see `Partition.text`. The split is timed and fitted as that
            program will run it.
        seq_len: Tokens in a sequence. This and the rest are for a config, whose costs are estimated.
        microbatch_size: Sequences in a micro-batch, or "max" for the most that fit.
        tflops: What one device sustains.
        bytes_per_parameter: Weights, gradients and optimiser state together. By default 16; with `to`, 18 for
            "megatron" and 22 for "torchtitan".
        recompute: Each block keeps only its input, and runs its forward again. With "auto", only the blocks that
            the memory limits demand; `Partition.recomputed` names them.
        mtp_layers: Multi-token prediction layers to add, as Megatron-LM builds them.
        vpp: Another spelling of `chunks`.
        micro_batch_size: Another spelling of `microbatch_size`.

    Raises:
        NothingFits: No split keeps the memory limits.
    """
    if isinstance(devices, str):
        raise TypeError(f"devices is a count or a list of names, not the string {devices!r}")
    if isinstance(recompute, str) and recompute != "auto":
        raise Error(f"recompute is True, False or 'auto', not {recompute!r}")
    names = [str(name) for name in devices] if isinstance(devices, Sequence) else []
    with json_source(model, "model") as source:
        result, raised = _core.partition(
            source,
            kind,
            to,
            names,
            chunks=resolve_alias(chunks=chunks, vpp=vpp),
            devices=None if names else devices,
            microbatches=microbatches,
            memory_limit=memory_limit,
            comm_delay=comm_delay,
            seq_len=seq_len,
            microbatch_size=resolve_alias(microbatch_size=microbatch_size, micro_batch_size=micro_batch_size),
            tflops=tflops,
            bytes_per_parameter=bytes_per_parameter,
            recompute=recompute,
            mtp_layers=mtp_layers,
        )
    if raised is not None:
        raise raised
    return Partition(result, to, seq_len, bytes_per_parameter)
