"""From a model and a cluster to a launch."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from pipeplan import _core
from pipeplan._errors import NothingFits
from pipeplan._files import Number, Path, json_source, parse_json, path_bytes
from pipeplan._workload import resolve_alias


@dataclass(frozen=True)
class RunPlan:
    """One way to train a model on a cluster. Its figures are estimates."""

    tp: int
    pp: int
    cp: int
    ep: int
    dp: int
    zero: int
    sequence_parallel: bool
    microbatch_size: int
    microbatches: int
    kind: str
    chunks: int
    layout: str
    recompute: str
    step_seconds: Decimal
    tokens_per_second_per_gpu: Decimal
    mfu: Decimal
    """Of the bf16 peak, from 0 to 1."""
    peak_memory: tuple[int, ...]
    """Allocated bytes on one GPU of each pipeline rank."""
    fits: bool


def _run_plan(fields: dict[str, Any]) -> RunPlan:
    rates = {key: Decimal(fields[key]) for key in ("step_seconds", "tokens_per_second_per_gpu", "mfu")}
    return RunPlan(**{**fields, **rates, "peak_memory": tuple(fields["peak_memory"])})


class RunPlans:
    """What `plan` returns. `print` gives the table of plans, and where the best one's time and memory go."""

    def __init__(self, result: _core.RunPlans) -> None:
        self._result = result
        figures = parse_json(result.json())
        self.parameters: int = figures["parameters"]
        self.plans = tuple(map(_run_plan, figures["plans"]))
        """Fastest first."""
        self.given = _run_plan(figures["given"]) if figures["given"] else None
        """The run of `from_`."""
        self.notes = tuple(result.notes)
        """What the estimate leaves out or only approximates."""
        self.launch_notes: tuple[str, ...] = tuple(figures["launch_notes"])
        """What the files of `save` leave to the user or only approximate."""

    def save(self, directory: Path, *, force: bool = False) -> str:
        """Writes the files that launch the best plan, and returns how to use them.

        An earlier plan's files there are replaced or removed, all or none. One that was edited needs `force`.
        """
        return self._result.save(path_bytes(directory), force)

    def __str__(self) -> str:
        return self._result.terminal_text().rstrip()

    __repr__ = __str__


def plan(
    model: Path | Mapping[str, Any],
    *,
    hardware: Path | Mapping[str, Any],
    gpus: int,
    global_batch: int | None = None,
    seq_len: int,
    for_: Literal["megatron", "torchtitan"] = "megatron",
    tp: int | None = None,
    pp: int | None = None,
    cp: int | None = None,
    ep: int | None = None,
    zero: int | None = None,
    sequence_parallel: bool | None = None,
    microbatch_size: int | None = None,
    kind: str | None = None,
    chunks: int | None = None,
    layout: str | None = None,
    recompute: str | int | None = None,
    attention: Literal["flash", "plain"] = "flash",
    precision: Literal["bf16", "fp8"] = "bf16",
    mtp_layers: int = 0,
    memory_limit: Number | None = None,
    from_: Path | None = None,
    top: int | None = None,
    global_batch_size: int | None = None,
    micro_batch_size: int | None = None,
    vpp: int | None = None,
) -> RunPlans:
    """Chooses how to train a model on a cluster. The settings from `tp` to `recompute` are searched unless given.

    Args:
        model: A Hugging Face config or a model file: its path, or a dictionary with its keys.
        hardware: A built-in name such as "h100-80gb", or a hardware file's path or dictionary.
        gpus: All the GPUs of the job.
        global_batch: Sequences in a step.
        seq_len: Tokens in a sequence.
        for_: The framework.
        layout: The split as Megatron-LM spells it, or "even".
        recompute: "none", "selective", "full", or how many blocks of each stage.
        memory_limit: For each GPU, such as "72GiB". By default nine tenths of its memory.
        from_: A file of Megatron-LM's arguments, to estimate as `given`.
        top: The most plans to return.
        global_batch_size: Another spelling of `global_batch`; one of the two is required.
        micro_batch_size: Another spelling of `microbatch_size`.
        vpp: Another spelling of `chunks`.

    Raises:
        NothingFits: No plan keeps the memory limit. To estimate such a run all the same, raise the limit.
    """
    if not isinstance(sequence_parallel, bool | None):
        raise TypeError(f"sequence_parallel is True, False or None, not {sequence_parallel!r}")
    with json_source(model, "model") as source:
        layers = _core.ModelLayers(source)
    given = None if from_ is None else _core.Source.read(path_bytes(from_), "launch")
    with (
        json_source(hardware, "hardware")
        if isinstance(hardware, Mapping)
        else contextlib.nullcontext(path_bytes(hardware))
    ) as cluster:
        result, raised = _core.plan(
            layers,
            cluster,
            given,
            sequence_parallel,
            gpus=gpus,
            global_batch=resolve_alias(global_batch=global_batch, global_batch_size=global_batch_size),
            seq_len=seq_len,
            framework=for_,
            tp=tp,
            pp=pp,
            cp=cp,
            ep=ep,
            zero=zero,
            microbatch_size=resolve_alias(microbatch_size=microbatch_size, micro_batch_size=micro_batch_size),
            kind=kind,
            chunks=resolve_alias(chunks=chunks, vpp=vpp),
            layout=layout,
            recompute=recompute,
            attention=attention,
            precision=precision,
            mtp_layers=mtp_layers,
            memory_limit=memory_limit,
            top=top,
        )
    if raised is not None:
        raise raised
    if result.status != _core.Status.ok:
        raise NothingFits(result.message)
    return RunPlans(result)
