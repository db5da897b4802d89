"""Access to the fields and the model of a torchtitan config."""

import copy
import functools
import importlib
from dataclasses import dataclass
from typing import Any

from pipeplan._errors import Error

SUPPORTED_RELEASE = "0.4"

DEGREE = "parallelism.pipeline_parallel_degree"
PARTS = "parallelism.pipeline_parallel_module_fqns_per_model_part"
SCHEDULE = "parallelism.pipeline_parallel_schedule"
CSV = "parallelism.pipeline_parallel_schedule_csv"
LAYERS_PER_STAGE = "parallelism.pipeline_parallel_layers_per_stage"
FIRST_LESS = "parallelism.pipeline_parallel_first_stage_less_layers"
LAST_LESS = "parallelism.pipeline_parallel_last_stage_less_layers"
COUNT = "parallelism.num_pp_microbatches"
SEND_LIMIT = "parallelism.pipeline_parallel_max_outstanding_sends"

MICROBATCH_TOKENS = "training.num_tokens_per_microbatch_per_dp_rank"
STEP_TOKENS = "training.num_tokens_per_train_step"
CONTEXT_LENGTH = "training.max_context_length"
NO_CUDA_GRAPHS = "training.disable_cuda_graphs"
DOCUMENTS = "dataloader.max_num_documents"
RECOMPUTATION = "activation_remat"
DUMP_DIRECTORY = "dump_folder"

REPLICAS = "parallelism.data_parallel_replicate_degree"
SHARDS = "parallelism.data_parallel_shard_degree"
RESHARD = "parallelism.fsdp_reshard_after_forward"
DEFER_REDUCTION = "parallelism.fsdp_defer_gradient_reduction"
UNSHARDED_STAGES = "parallelism.pp_max_unsharded_active_stages"
TENSOR = "parallelism.tensor_parallel_degree"
CONTEXT = "parallelism.context_parallel_degree"
CONTEXT_BALANCER = "parallelism.context_parallel_load_balancer"
EXPERT = "parallelism.expert_parallel_degree"
SEQUENCE_PARALLEL = "parallelism.enable_sequence_parallel"

EMBEDDING = "tok_embeddings"
HEAD = "lm_head"

type Settings = dict[str, object]


def import_titan(module: str) -> Any:
    """Imports a submodule of torchtitan, which is an optional dependency."""
    return importlib.import_module(f"torchtitan.{module}")


def _require_supported_release() -> None:
    """Releases rename fields and change defaults, so the checks hold only for the release that they were made for."""
    version = importlib.import_module("torchtitan").__version__
    if not version.startswith(f"{SUPPORTED_RELEASE}."):
        raise Error(
            f"pipeplan.torchtitan supports torchtitan {SUPPORTED_RELEASE}, but {version} is installed; "
            f"install torchtitan=={SUPPORTED_RELEASE}.*"
        )


@dataclass(frozen=True)
class Model:
    """What a split must suit."""

    modules: tuple[str, ...]
    """Every name that a part may list."""
    weighted: tuple[str, ...]
    """Those of them that have weights."""
    first: tuple[str, ...]
    """Those that only the first stage can run."""
    last: tuple[str, ...]
    blocks: tuple[str, ...]
    tied: bool
    has_flex_attention: bool
    precision: str
    """Of the blocks' GEMMs: "bf16", "fp8" or "nvfp4"."""
    mtp_layers: int
    parameters: int
    """Tied weights once, and without multi-token layers."""


class Job:
    """A config, whose fields are read and set by their dotted names. An unknown name raises AttributeError."""

    def __init__(self, config: Any) -> None:
        _require_supported_release()
        if not isinstance(config, import_titan("trainer").Trainer.Config):
            raise TypeError(f"config must be torchtitan's Trainer.Config, not {config!r:.80}")
        self.config = config

    def __getitem__(self, field: str) -> Any:
        return functools.reduce(getattr, field.split("."), self.config)

    def __setitem__(self, field: str, value: object) -> None:
        section, _, name = field.rpartition(".")
        setattr(self[section] if section else self.config, name, value)

    def trial(self, settings: Settings) -> Job:
        """A copy with these settings."""
        job = copy.copy(self)
        job.config = copy.copy(self.config)
        for section in {field.split(".")[0] for field in settings if "." in field}:
            setattr(job.config, section, copy.copy(self[section]))
        for field, value in settings.items():
            job[field] = value
        return job

    def get_loss_chunk_count(self) -> int | None:
        """Returns `loss.num_chunks`, or None if the loss is not chunked."""
        loss = self["loss"]
        return loss.num_chunks if isinstance(loss, import_titan("components.loss").ChunkedLossWrapper.Config) else None

    def own_refusal(self) -> str | None:
        """torchtitan validates a config as it is made, so it has not seen the fields that were set afterwards."""
        try:
            for section in (self["parallelism"], self["training"], self.config):
                copy.copy(section).__post_init__()
        except (ValueError, NotImplementedError) as error:
            return str(error)
        return None

    @functools.cached_property
    def model(self) -> Model:
        """Built without memory, as torchtitan builds it before it splits."""
        import torch

        if self["model"] is None:
            raise Error("the config has no model, so its split cannot be checked; set the model first")
        with torch.device("meta"):
            whole = self["model"].build()
        modules: dict[str, torch.nn.Module] = {}
        for name, child in whole.named_children():
            listed = isinstance(child, torch.nn.ModuleDict | torch.nn.ModuleList)
            modules |= {f"{name}.{key}": item for key, item in child.named_children()} if listed else {name: child}
        blocks = tuple(name for name in modules if name.startswith("layers."))
        kinds = " ".join({type(inner).__name__ for name in blocks for inner in modules[name].modules()})
        return Model(
            modules=tuple(modules),
            weighted=tuple(name for name, module in modules.items() if any(True for _ in module.parameters())),
            first=tuple(name for name in (*whole.pipeline_first_stage_module_fqns, EMBEDDING) if name in modules),
            last=tuple(name for name in (HEAD, *whole.pipeline_last_stage_module_fqns) if name in modules),
            blocks=blocks,
            tied=self["model.enable_weight_tying"],
            has_flex_attention="Flex" in kinds,
            precision="nvfp4" if "NVFP4" in kinds else "fp8" if "FP8" in kinds else "bf16",
            mtp_layers=sum(name.startswith("mtp_layers.") for name in modules),
            parameters=sum(weight.numel() for name, weight in whole.named_parameters() if not name.startswith("mtp_")),
        )
