"""The faults in a config's pipeline."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import pipeplan
from pipeplan import Finding, InvalidSchedule, Plan
from pipeplan.torchtitan._assumptions import Mismatch
from pipeplan.torchtitan._job import (
    CONTEXT,
    COUNT,
    CSV,
    DEGREE,
    FIRST_LESS,
    LAST_LESS,
    LAYERS_PER_STAGE,
    MICROBATCH_TOKENS,
    PARTS,
    REPLICAS,
    SCHEDULE,
    SHARDS,
    STEP_TOKENS,
    Job,
)
from pipeplan.torchtitan._parts import is_list_of_parts, part_faults
from pipeplan.torchtitan._splits import split_hazards


class _Named(NamedTuple):
    """What follows from the name of one of PyTorch's schedules."""

    name: str
    chunked: bool = True
    in_a_v: bool = False
    splits: bool = False


_SCHEDULES = {
    named.name.lower(): named
    for named in (
        _Named("1F1B", chunked=False),
        _Named("GPipe", chunked=False),
        _Named("Interleaved1F1B"),
        _Named("LoopedBFS"),
        _Named("InterleavedZeroBubble", splits=True),
        _Named("ZBVZeroBubble", in_a_v=True, splits=True),
        _Named("DualPipeV", in_a_v=True, splits=True),
        # These have no order of their own.
        _Named("PipelineScheduleSingle", chunked=False),
        _Named("PipelineScheduleMulti"),
    )
}


def _fault(field: str, message: str, rule: str = "launch", severity: Literal["error", "warning"] = "error") -> Finding:
    return Finding(rule, severity, message, text=f"{field}: {severity}: {message} [{rule}]")


def _is_in_a_v(plan: Plan) -> bool:
    ranks = [(rank,) for rank in range(plan.figures.devices)]
    return [stage.devices for stage in plan.stages] == ranks + ranks[::-1]


def placing_name(plan: Plan) -> str:
    """The schedule's name under which torchtitan places the stages as the plan does, if there is one."""
    if _is_in_a_v(plan):
        return "ZBVZeroBubble"
    return "1F1B" if len(plan.stages) == plan.figures.devices else "Interleaved1F1B"


def _value_faults(job: Job) -> Iterator[Finding]:
    """Values from which nothing else can be worked out."""
    counts = [COUNT, DEGREE, CONTEXT, MICROBATCH_TOKENS]
    for field in counts if job[LAYERS_PER_STAGE] is None else [*counts, LAYERS_PER_STAGE]:
        if not isinstance(job[field], int) or job[field] < 1:
            yield _fault(field, f"{job[field]!r} is not a positive whole number")
    if str(job[SCHEDULE]).lower() not in _SCHEDULES:
        names = ", ".join(named.name for named in _SCHEDULES.values())
        yield _fault(SCHEDULE, f"{job[SCHEDULE]!r} is none of {names}")
    if job[PARTS] is not None and not is_list_of_parts(job[PARTS]):
        yield _fault(PARTS, "this must be a list that has a list of module names for each stage")


def _run_faults(job: Job) -> Iterator[Finding]:
    if job.model.tied:
        yield _fault(DEGREE, "the model ties its head to its embedding, which torchtitan cannot keep in a pipeline")
    # A degree of -1 is whatever the launch leaves, and so unknown here.
    replicas = max(job[REPLICAS], 1) * max(job[SHARDS], 1)
    step_tokens, pass_tokens = job[STEP_TOKENS], job[COUNT] * job[MICROBATCH_TOKENS] * replicas
    if step_tokens > 0 and step_tokens % pass_tokens:
        yield _fault(
            STEP_TOKENS,
            f"{step_tokens} is no multiple of the {pass_tokens} tokens in one pass of the schedule; "
            f"set it to {math.ceil(step_tokens / pass_tokens) * pass_tokens}, or change the micro-batch count",
        )


def _find_loss_faults(job: Job) -> Iterator[Finding]:
    chunk_count, tokens = job.get_loss_chunk_count(), job[MICROBATCH_TOKENS] // job[CONTEXT]
    if chunk_count is not None and (chunk_count < 1 or tokens % chunk_count):
        yield _fault("loss.num_chunks", f"{chunk_count} does not divide a rank's {tokens} tokens in a micro-batch")


def _stage_count(job: Job, named: _Named) -> tuple[int, str]:
    """How many stages torchtitan makes, and the field that decides it."""
    if job[PARTS] is not None:
        return len(job[PARTS]), PARTS
    if job[LAYERS_PER_STAGE] is not None:
        layers = len(job.model.blocks) + job[FIRST_LESS] + job[LAST_LESS]
        return math.ceil(layers / job[LAYERS_PER_STAGE]), LAYERS_PER_STAGE
    return job[DEGREE] * (2 if named.chunked else 1), SCHEDULE


def _stage_faults(job: Job, named: _Named) -> Iterator[Finding]:
    ranks, (stages, field) = job[DEGREE], _stage_count(job, named)
    made = f"this makes {stages} stages for {ranks} ranks"
    # With both a list of parts and a file, the name only places the stages.
    name_counts = not job[CSV] or field == LAYERS_PER_STAGE
    if stages % ranks or not stages:
        yield _fault(field, f"{made}, but every rank needs equally many", "placement")
    elif named.in_a_v and stages != 2 * ranks:
        yield _fault(field, f"{made}, but {named.name} places two on each rank", "placement")
    elif name_counts and not named.chunked and stages > ranks:
        yield _fault(field, f'{made}, but {named.name} runs one on each rank; name "Interleaved1F1B"', "placement")
    elif field == LAYERS_PER_STAGE and named.chunked and stages == ranks:
        yield _fault(field, f'{made}, but {named.name} needs two or more on each rank; name "1F1B"', "placement")

    if field == PARTS:
        yield from (_fault(field, message) for message in part_faults(job[field], job.model))
    else:
        blocks, ends = len(job.model.blocks), (job[FIRST_LESS], job[LAST_LESS])
        if (blocks + sum(ends)) // stages < max(1, *ends):
            yield _fault(field, f"{made}, too many for torchtitan to fill with the model's {blocks} blocks")


def _built_in_faults(job: Job, named: _Named) -> Iterator[Finding]:
    ranks, (stages, _) = job[DEGREE], _stage_count(job, named)
    microbatches = job[COUNT]
    rounds = max(1, microbatches // ranks)
    remedy = "or set a plan with pipeplan.torchtitan.apply, which takes any count"
    if named.name.startswith("PipelineSchedule"):
        yield _fault(SCHEDULE, f"{named.name} has no order of its own; name another, or set {CSV}")
    elif named.name in ("1F1B", "DualPipeV") and microbatches < stages:
        message = f"{named.name} needs a micro-batch for each of its {stages} stages, and has {microbatches}"
        yield _fault(COUNT, f"{message}; raise the count, {remedy}")
    elif named.name.startswith("Interleaved") and microbatches % rounds:
        message = f"{named.name} cannot divide {microbatches} micro-batches into {rounds} equal rounds"
        yield _fault(COUNT, f"{message}; make the count {rounds * ranks}, {remedy}")
    if named.splits:
        yield from _split_faults(job)


def _split_faults(job: Job) -> Iterator[Finding]:
    for field, effect, remedy, severity in split_hazards(job):
        message = f"the schedule's split backwards {effect}; keep to full backwards, or {remedy}"
        yield _fault(field, message, "split-backward", severity)


def _file_faults(job: Job, named: _Named, schedule: Plan | str) -> Iterator[Finding]:
    if not isinstance(schedule, Plan) and not os.path.isfile(schedule):
        yield _fault(CSV, f"there is no file {os.path.abspath(schedule)}", "missing-file")
        return
    report = pipeplan.check(schedule, target="torchtitan")
    (file,) = report.files
    if not isinstance(schedule, Plan) and file.valid and file.format != "torch-csv":
        remedy = "set it with pipeplan.torchtitan.apply"
        yield _fault(CSV, f"torchtitan loads only the compute-only CSV, and {schedule} is {file.format}; {remedy}")
        return
    # Whether a split backward is safe depends on the config, which the check of a file does not see.
    for found in file.findings:
        if found.severity == "error" or (found.severity == "warning" and found.rule != "split-backward"):
            yield found
    if not file.valid:
        return

    plan = schedule if isinstance(schedule, Plan) else pipeplan.load(schedule)
    stages, stages_field = _stage_count(job, named)
    counts = [
        (DEGREE, "ranks", job[DEGREE], plan.figures.devices),
        (COUNT, "micro-batches", job[COUNT], plan.figures.microbatches),
    ]
    if job[DEGREE] == plan.figures.devices:
        counts.append((stages_field, "stages", stages, len(plan.stages)))
    for field, noun, configured, planned in counts:
        if configured != planned:
            message = f"this gives {configured} {noun}, but the schedule has {planned}"
            hint = f"; list their modules in {PARTS}" if field == SCHEDULE else ""
            yield _fault(field, message + hint, "workload-mismatch")
    if named.in_a_v != _is_in_a_v(plan):
        message = f"{named.name} puts the stages on other ranks than the schedule does"
        yield _fault(SCHEDULE, f'{message}; name "{placing_name(plan)}"', "placement")
    if plan._result.split_stages():
        yield from _split_faults(job)


def _pipeline_faults(job: Job, plan: Plan | None) -> Iterator[Finding]:
    named = _SCHEDULES[job[SCHEDULE].lower()]
    yield from _run_faults(job)
    yield from _stage_faults(job, named)
    if job[CSV]:
        yield from _file_faults(job, named, plan or job[CSV])
    else:
        yield from _built_in_faults(job, named)


def _findings(job: Job, plan: Plan | None) -> list[Finding]:
    if found := [*_value_faults(job)]:
        return found
    if job[DEGREE] == 1:
        if job[CSV] or job[PARTS] is not None:
            found.append(_fault(DEGREE, "with 1 there is no pipeline, and torchtitan ignores the split and schedule"))
    else:
        found += _pipeline_faults(job, plan)
    found += _find_loss_faults(job)
    if not any(fault.severity == "error" for fault in found) and (refusal := job.own_refusal()):
        found.append(_fault("config", f"torchtitan says: {refusal}"))
    return found


def require_sound(job: Job, heading: str, plan: Plan | None = None) -> None:
    """`plan` stands for the config's file, which need not be there yet."""
    found = _findings(job, plan)
    if any(fault.severity == "error" for fault in found):
        raise InvalidSchedule(heading, tuple(found))
    for warning in found:
        warnings.warn(str(warning), stacklevel=3)


def require_estimated_run(mismatches: Iterable[Mismatch]) -> None:
    """Raises InvalidSchedule with a finding for each mismatch, if there is any."""
    if found := tuple(_fault(*mismatch) for mismatch in mismatches):
        raise InvalidSchedule("the plan's memory and time were estimated for another config", found)


def check(config: Any) -> None:
    """Holds a config's pipeline to its model, its schedule's name, its counts and its schedule file.

    Args:
        config: A `Trainer.Config` of torchtitan 0.4. It is left as it is.

    Raises:
        InvalidSchedule: torchtitan would refuse the config, hang on it or train it wrongly. Its `findings` have every
            fault.
        Error: Another release of torchtitan is installed.
    """
    require_sound(Job(config), "torchtitan cannot train this config's pipeline")
