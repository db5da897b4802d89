"""What in a config goes wrong when a schedule splits backwards. torchtitan's defaults have most of it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from pipeplan.torchtitan._job import RECOMPUTATION, Job


class Hazard(NamedTuple):
    field: str
    effect: str
    remedy: str
    severity: Literal["error", "warning"] = "error"


def split_hazards(job: Job) -> Iterator[Hazard]:
    if job.get_loss_chunk_count() is not None:
        effect = "silently lose the last norm's gradient under the chunked loss"
        yield Hazard("loss", effect, "set this to config.loss.loss_fn")
    policy = job[RECOMPUTATION]
    if policy is not None and policy.save_regions:
        # A selective policy hands out each saved tensor once, and the second half of the backward asks again.
        yield Hazard(RECOMPUTATION, "crash under selective recomputation", "set this to None")
    elif policy is not None:
        effect = "recompute the forward for each weight, which is slow"
        yield Hazard(RECOMPUTATION, effect, "set this to None", "warning")
    if job["model.local_compile_regions"]:
        yield Hazard("model.local_compile_regions", "crash in compiled code", "set this to []")
    if job.model.has_flex_attention:
        yield Hazard("model", "crash in FlexAttention, which is compiled", "choose another attention backend")
