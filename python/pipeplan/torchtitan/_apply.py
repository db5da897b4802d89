"""From a plan to a config's fields."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any

import pipeplan
from pipeplan import Error, Partition, Plan
from pipeplan._files import Path
from pipeplan.torchtitan._assumptions import (
    Mismatch,
    find_partition_mismatches,
    find_run_mismatches,
    find_training_mismatches,
)
from pipeplan.torchtitan._check import placing_name, require_estimated_run, require_sound
from pipeplan.torchtitan._job import (
    COUNT,
    CSV,
    DEFER_REDUCTION,
    DEGREE,
    DUMP_DIRECTORY,
    EMBEDDING,
    HEAD,
    LAYERS_PER_STAGE,
    PARTS,
    RECOMPUTATION,
    SCHEDULE,
    SEND_LIMIT,
    Job,
    Model,
    Settings,
)
from pipeplan.torchtitan._run import read_json, read_run
from pipeplan.torchtitan._run_fields import run_settings

# A workload has no memory unit. As in the command's output, an amount of at least this is in bytes.
_MIN_BYTE_COUNT = 10**6


def _module_name(layer: str, model: Model) -> str:
    """A layer is named as in torchtitan or as in Transformers."""
    if layer in model.modules:
        return layer
    name = layer.removeprefix("model.").removeprefix("language_model.")
    return EMBEDDING if name == "embed_tokens" else name


def _parts(plan: Plan, model: Model) -> list[list[str]]:
    parts = [[_module_name(layer, model) for layer in stage.layers] for stage in plan.stages]
    if "vision_encoder" in model.modules and EMBEDDING in parts[0]:
        # Transformers' modules of a tower come before the embedding, under names that torchtitan does not have.
        tower = parts[0][: parts[0].index(EMBEDDING)]
        parts[0] = [name for name in parts[0] if name in model.modules or name not in tower]
    # What a model keeps beside its embedding or its head, such as a vision encoder, has only one possible place.
    placed = {EMBEDDING, HEAD}.union(*parts)
    parts[0][:0] = [name for name in model.first if name not in placed]
    parts[-1] += [name for name in model.last if name not in placed]
    return parts


def _pipeline_settings(plan: Plan, parts: object, job: Job) -> Settings:
    """Without parts, the config keeps its own split."""
    digest = hashlib.sha256(plan.text("torch-csv").encode()).hexdigest()[:16]
    file = os.path.abspath(os.path.join(job[DUMP_DIRECTORY], f"pipeplan-{digest}.csv"))
    settings: Settings = {
        DEGREE: plan.figures.devices,
        SCHEDULE: placing_name(plan),
        CSV: file,
        COUNT: plan.figures.microbatches,
        SEND_LIMIT: plan._result.get_max_outstanding_sends(),
    }
    if parts is not None:
        settings |= {PARTS: parts, LAYERS_PER_STAGE: None}
    return settings


def _get_recomputation_settings(layers: Iterable[str], model: Model) -> Settings:
    """Returns the policy that recomputes exactly `layers`."""
    from pipeplan.torchtitan._remat import make_remat_config

    names = {_module_name(layer, model) for layer in layers}
    if unknown := names.difference(model.blocks):
        raise Error(f"the plan recomputes {min(unknown)!r}, which is none of the model's {len(model.blocks)} blocks")
    return {RECOMPUTATION: make_remat_config(names, model.blocks)}


def _prepare_directory(directory: str, job: Job) -> tuple[Plan | None, Settings, Iterable[Mismatch]]:
    """Returns the schedule, the fields to set and the mismatches for the output directory of `pipeplan plan`."""
    run = read_run(directory)
    recomputed = job.model.blocks if run.recompute == "full" else ()
    settings = run_settings(run, job) | _get_recomputation_settings(recomputed, job.model)
    if run.pp == 1:
        return None, settings, find_run_mismatches(job, run, splits_backwards=False)
    plan = pipeplan.load(os.path.join(directory, "schedule.csv"))
    # The run's counts win, so that the check finds a schedule that belongs to another run.
    settings = _pipeline_settings(plan, read_json(os.path.join(directory, "parts.json")), job) | settings
    return plan, settings, find_run_mismatches(job, run, splits_backwards=bool(plan._result.split_stages()))


def _export_schedule(split: Partition) -> Plan:
    """Returns the schedule to run. Raises Error where `split.text("torchtitan")` does, as over a memory limit."""
    split._result.text("torchtitan")
    # That check times the kind's order, and Megatron-LM's order for the same kind can hold more activations.
    return pipeplan.generate(split.kind, workload=split.workload) if split._to == "megatron" else split.plan


def _prepare_plan(given: Partition | Plan | Path, job: Job) -> tuple[Plan, Settings, Iterable[Mismatch]]:
    """Returns the same for a pipeline alone."""
    if isinstance(given, Partition):
        plan = _export_schedule(given)
    else:
        plan = given if isinstance(given, Plan) else pipeplan.load(given)
    if plan.figures.devices == 1:
        raise Error("the plan is for one device, and torchtitan runs a pipeline only on two or more")
    parts = _parts(plan, job.model) if any(stage.layers for stage in plan.stages) else None
    settings = _pipeline_settings(plan, parts, job)
    recomputed = [name for op in plan.workload.to_dict()["ops"] for name in op.get("recomputed", ())]
    if isinstance(given, Partition) and given.parameters is not None:
        settings |= _get_recomputation_settings(recomputed, job.model) | {DEFER_REDUCTION: False}
        return plan, settings, find_partition_mismatches(job, given)
    # Other costs may have been measured under the config's own policy, so it stays unless the plan names layers.
    if recomputed:
        settings |= _get_recomputation_settings(recomputed, job.model)
    if isinstance(given, Partition) or parts is None or max(plan.figures.peak_memory) < _MIN_BYTE_COUNT:
        return plan, settings, ()
    mismatches = find_training_mismatches(job, splits_backwards=bool(plan._result.split_stages()))
    return plan, settings | {DEFER_REDUCTION: False}, mismatches


def _save_schedule(plan: Plan, file: str) -> None:
    try:
        os.makedirs(os.path.dirname(file), exist_ok=True)
    except OSError as error:
        raise Error(f"{DUMP_DIRECTORY}: cannot make {os.path.dirname(file)}: {error.strerror}") from None
    plan.save(file, "torch-csv")


def apply(config: Any, plan: Partition | Plan | Path) -> None:
    """Sets the pipeline's degree, split, schedule, micro-batch count and recomputation on a config.

    The directory of `pipeplan plan -o` also sets the other degrees and the batch. Otherwise a micro-batch keeps its
    size, so the batch follows the count unless the config fixes the batch. The schedule is written into the config's
    `dump_folder`, under a name that depends only on its content; every rank may do so.

    Args:
        config: A `Trainer.Config` of torchtitan 0.4, with its model, loss and optimizer already chosen.
        plan: That directory, a Partition, a Plan, or a schedule file of any format. Its layers are named as torchtitan
            or Transformers names the modules. If it names none, the config keeps its own split. A Plan or a file
            does not record its model, sequence length or micro-batch size, so these are not compared with the config.

    Raises:
        InvalidSchedule: The result would not pass `check`, or would not be the run that was estimated. Its `findings`
            name the fields. The config is then left as it was.
        Error: A Partition cannot be exported to torchtitan, or another release of torchtitan is installed.
    """
    job = Job(config)
    if isinstance(plan, str | os.PathLike) and os.path.isdir(plan):
        schedule, settings, mismatches = _prepare_directory(os.fspath(plan), job)
    else:
        schedule, settings, mismatches = _prepare_plan(plan, job)
    require_sound(job.trial(settings), "torchtitan cannot train this plan with this config", schedule)
    require_estimated_run(mismatches)

    if schedule is not None:
        from pipeplan.torch._internals import patch_send_limit

        _save_schedule(schedule, str(settings[CSV]))
        patch_send_limit().__enter__()  # The trainer loads the schedule later, so the patch stays in place.
    for field, value in settings.items():
        job[field] = value
