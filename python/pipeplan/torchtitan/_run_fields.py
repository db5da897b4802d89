"""From a plan's degrees and batch to a config's fields."""

import copy
import math

from pipeplan._errors import Error
from pipeplan.torchtitan._job import (
    CONTEXT,
    CONTEXT_BALANCER,
    CONTEXT_LENGTH,
    COUNT,
    CSV,
    DEFER_REDUCTION,
    DEGREE,
    DOCUMENTS,
    EXPERT,
    MICROBATCH_TOKENS,
    NO_CUDA_GRAPHS,
    PARTS,
    REPLICAS,
    RESHARD,
    SEQUENCE_PARALLEL,
    SHARDS,
    STEP_TOKENS,
    TENSOR,
    UNSHARDED_STAGES,
    Job,
    Settings,
    import_titan,
)
from pipeplan.torchtitan._run import Run


def _require_model_built_for(run: Run, job: Job) -> None:
    """build_model_config fixes these in the model, and torchtitan would not notice if the first two then changed."""
    needs = []
    if (run.ep > 1) != (job[EXPERT] > 1):
        needs.append(f"expert_parallel_degree={run.ep}")
    if run.tp > 1 and run.sequence_parallel != job[SEQUENCE_PARALLEL]:
        needs.append(f"enable_sequence_parallel={run.sequence_parallel}")
    if needs:
        raise Error(
            f"the config's model was built for another parallelism than the plan's; set config.parallelism to "
            f"ParallelismConfig({', '.join(needs)}), and pass that to build_model_config for config.model"
        )
    if job[CONTEXT_LENGTH] != run.seq_len:
        raise Error(
            f"the config's model was built for sequences of {job[CONTEXT_LENGTH]} tokens, and the plan is for "
            f"{run.seq_len}; give the recipe or build_model_config seq_len={run.seq_len}"
        )


def _context_attention(run: Run, job: Job) -> Settings:
    """Swaps in the context-parallel kernels. Only FlexAttention can gather the keys; the rest use Ulysses."""
    plain, shared, latent = (
        import_titan(f"models.common.attention{name}") for name in ("", ".cp_attention", ".cp_mla")
    )
    gathers = job.model.has_flex_attention
    attention = job["model.first_full_attention"]
    heads = getattr(attention, "n_kv_heads", None) or attention.n_heads  # MLA has no n_kv_heads.
    if not gathers and (heads % (run.tp * run.cp) or run.model_type == "gpt_oss"):
        raise Error(
            f"with tp {run.tp}, torchtitan runs this model at cp {run.cp} only in FlexAttention; give "
            'build_model_config attn_backend="flex"'
        )
    kernels = {
        plain.FlexInnerAttention: shared.AllGatherKVFlexInnerAttention,
        plain.SlidingWindowFlexInnerAttention: shared.AllGatherKVSlidingWindowFlexInnerAttention,
        plain.VarlenInnerAttention: shared.UlyssesVarlenInnerAttention,
        latent.MLAAttention: latent.AllGatherKVMLAFlexAttention if gathers else latent.UlyssesMLAAttention,
    }
    try:
        transform = import_titan("config.transform").ContextParallelTransform(inner_attention_map=kernels)
        model = transform.transform(copy.deepcopy(job["model"]))
    except ValueError as error:
        raise Error(f"the plan has context parallelism, and torchtitan says: {error}") from None
    balancer = import_titan("distributed.context_parallel").HeadTailCPLoadBalancer.Config() if gathers else None
    return {"model": model, CONTEXT_BALANCER: balancer}


def _degrees(run: Run, job: Job) -> Settings:
    settings: Settings = {TENSOR: run.tp, CONTEXT: run.cp, EXPERT: run.ep, SHARDS: run.dp, REPLICAS: 1, DEGREE: run.pp}
    # By default it reshards only without a pipeline.
    settings[RESHARD] = "default" if run.zero == 3 else "never"
    # The estimate reduces the gradients after each pass, and keeps all of a pipeline rank's stages gathered.
    settings |= {DEFER_REDUCTION: False, UNSHARDED_STAGES: None}
    if run.pp == 1:
        settings |= {CSV: "", PARTS: None}
    # Its usual dispatch of tokens waits for the CPU.
    if run.ep > 1:
        settings[NO_CUDA_GRAPHS] = True
    if run.cp > 1 and job[CONTEXT] == 1:
        settings |= _context_attention(run, job)
    return settings


def _batch(run: Run, job: Job) -> Settings:
    """Without a pipeline, the micro-batches are steps of gradient accumulation."""
    tokens = run.microbatch_size * run.seq_len
    settings: Settings = {
        MICROBATCH_TOKENS: tokens,
        COUNT: run.microbatches if run.pp > 1 else 1,
        STEP_TOKENS: tokens * run.microbatches * run.dp,
    }
    if job[DOCUMENTS] and tokens > job[MICROBATCH_TOKENS]:
        settings[DOCUMENTS] = math.ceil(job[DOCUMENTS] * tokens / job[MICROBATCH_TOKENS])
    return settings


def run_settings(run: Run, job: Job) -> Settings:
    """All but the recomputation, and the pipeline's split and schedule."""
    _require_model_built_for(run, job)
    return _degrees(run, job) | _batch(run, job)
