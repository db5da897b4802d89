"""The config fields that an estimate depends on and that `apply` does not set, because they change what is trained."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pipeplan import Partition
from pipeplan.torchtitan._job import CONTEXT_LENGTH, MICROBATCH_TOKENS, Job, import_titan
from pipeplan.torchtitan._run import Run

# torchtitan pads a vocabulary, or counts a router's bias, differently from Transformers.
_PARAMETER_TOLERANCE = 0.005
# The default of `loss.num_chunks`. With fewer chunks, more logits are alive than the estimate counts.
_MIN_LOSS_CHUNKS = 8

# Each has torchtitan's default value. These decide the activations' size or the step time:
_EXECUTION_FIELDS = {
    "training.mixed_precision_param": "bfloat16",
    "training.enable_cpu_offload": False,
    "parallelism.fsdp_symm_mem_scope": None,
    "dist_moe_runtime": None,
    "sdc_replayer": None,
}
# These decide the bytes per parameter:
_STATE_FIELDS = {"training.dtype": "float32", "training.mixed_precision_reduce": "float32", "optim.ema": None}


class Mismatch(NamedTuple):
    """A field whose value is not the one that was estimated."""

    field: str
    message: str


def _describe_value(value: object) -> str:
    return repr(value) if isinstance(value, str | int | None) else type(value).__qualname__


def _compare_fields(job: Job, expected: Mapping[str, object]) -> Iterator[Mismatch]:
    for field, value in expected.items():
        if job[field] != value:
            yield Mismatch(field, f"the estimate assumes {value!r}, but the config has {_describe_value(job[field])}")


def _compare_optimizer_state(job: Job) -> Iterator[Mismatch]:
    yield from _compare_fields(job, _STATE_FIELDS)
    optim = import_titan("components.optim")
    for index, optimizer in enumerate(job["optim.optimizer.optimizers"]):
        field = f"optim.optimizer.optimizers[{index}]"
        if not isinstance(optimizer, optim.Adam.Config | optim.AdamW.Config):
            yield Mismatch(
                field, f"the estimate assumes Adam or AdamW, but the config has {_describe_value(optimizer)}"
            )
        elif optimizer.moment_dtype != "parameter":
            message = f"the estimate assumes 'parameter', but the config has {optimizer.moment_dtype!r}"
            yield Mismatch(f"{field}.moment_dtype", message)


def _compare_model(job: Job, blocks: int, parameters: int, precision: str) -> Iterator[Mismatch]:
    model = job.model
    if abs(model.parameters / parameters - 1) > _PARAMETER_TOLERANCE or len(model.blocks) != blocks:
        yield Mismatch(
            "model",
            f"the estimate assumes {blocks} blocks and {parameters:,} parameters, but the config has "
            f"{len(model.blocks)} and {model.parameters:,}",
        )
    if model.precision != precision:
        remedy = "MXFP8LinearConverter" if precision == "fp8" else "no quantization converter"
        yield Mismatch(
            "model",
            f"the estimate assumes {precision} GEMMs, but the config has {model.precision}; "
            f"give build_model_config {remedy}",
        )


def find_run_mismatches(job: Job, run: Run, splits_backwards: bool) -> Iterator[Mismatch]:
    """Compares a config with the run that `pipeplan plan` estimated."""
    yield from _compare_model(job, run.blocks, run.parameters, run.precision)
    if job.model.mtp_layers != run.mtp_layers:
        message = f"the estimate assumes {run.mtp_layers} multi-token layers, but the config has {job.model.mtp_layers}"
        yield Mismatch("model.mtp_layers", message)
    yield from find_training_mismatches(job, splits_backwards)


def find_training_mismatches(job: Job, splits_backwards: bool) -> Iterator[Mismatch]:
    """Compares the dtypes, the optimizer and the loss, which need no setting of the estimated run."""
    yield from _compare_fields(job, _EXECUTION_FIELDS)
    yield from _compare_optimizer_state(job)
    if splits_backwards:  # These need the plain loss, so they are estimated with it.
        return
    chunk_count = job.get_loss_chunk_count()
    if chunk_count is None:
        yield Mismatch(
            "loss",
            f"the estimate assumes the chunked loss, but the config has {_describe_value(job['loss'])}; "
            "set this to ChunkedLossWrapper.Config(loss_fn=config.loss)",
        )
    elif chunk_count < _MIN_LOSS_CHUNKS:
        message = f"the estimate assumes at least {_MIN_LOSS_CHUNKS}, but the config has {chunk_count}"
        yield Mismatch("loss.num_chunks", message)


def find_partition_mismatches(job: Job, split: Partition) -> Iterator[Mismatch]:
    """Compares a config with the run that `partition` estimated. A layers file has the user's own costs instead."""
    if split.parameters is None or split.microbatch_size is None or split.seq_len is None:
        return
    # `check` has already matched the blocks with the split's by name.
    yield from _compare_model(job, len(job.model.blocks), split.parameters, "bf16")
    batch = {CONTEXT_LENGTH: split.seq_len, MICROBATCH_TOKENS: split.microbatch_size * split.seq_len}
    yield from _compare_fields(job, batch | _EXECUTION_FIELDS)
    if split.bytes_per_parameter is None:
        for field, message in _compare_optimizer_state(job):
            yield Mismatch(field, f"{message}; to keep it, give partition its bytes_per_parameter")
