"""One training step of a small GPT in Megatron, from a layout."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gpu_stubs
import megatron.core.models.gpt.experimental_attention_variant_module_specs  # noqa: F401  Or else each rank imports it.
import torch
import torch.distributed as dist
from harness import gradient_error
from megatron.core import parallel_state
from megatron.core.models.gpt import GPTModel
from megatron.core.models.gpt.gpt_layer_specs import get_gpt_decoder_block_spec
from megatron.core.pipeline_parallel import get_forward_backward_func
from megatron.core.transformer import TransformerConfig

gpu_stubs.megatron()

VOCABULARY = 32
TOKENS = 8
MAX_MICROBATCHES = 10


@dataclass(frozen=True)
class Launch:
    layout: str
    blocks: int
    microbatches: int
    group_size: int | None


@dataclass(frozen=True)
class Outcome:
    layers: dict[int, list[str]]
    """What Megatron built for each of the rank's stages."""
    cells: list[str]
    """The computes in the order that they ran, as in PyTorch's CSV."""
    error: float
    """Of the worst gradient, against an unpipelined run."""


def build(launch: Launch, ranks: int) -> list[GPTModel]:
    """This rank's chunks. One rank means no pipeline, with the whole model on every process."""
    pipeline = {"pipeline_model_parallel_size": ranks, "pipeline_model_parallel_layout": launch.layout}
    config = TransformerConfig(
        num_layers=launch.blocks,
        hidden_size=16,
        num_attention_heads=2,
        hidden_dropout=0.0,
        attention_dropout=0.0,
        use_cpu_initialization=True,
        transformer_impl="local",
        pipeline_dtype=torch.float32,
        microbatch_group_size_per_vp_stage=launch.group_size,
        **(pipeline if ranks > 1 else {}),
    )
    chunks = config.virtual_pipeline_model_parallel_size
    if chunks:
        # As Megatron's own launcher sets them.
        config.overlap_p2p_comm, config.batch_p2p_comm = True, False
    parallel_state.destroy_model_parallel()
    parallel_state.initialize_model_parallel(
        pipeline_model_parallel_size=ranks,
        virtual_pipeline_model_parallel_size=chunks,
        create_gloo_process_groups=False,
    )
    return [
        GPTModel(
            config,
            get_gpt_decoder_block_spec(config, use_transformer_engine=False, vp_stage=chunk),
            VOCABULARY,
            TOKENS,
            pre_process=parallel_state.is_pipeline_first_stage(ignore_virtual=False, vp_stage=chunk),
            post_process=parallel_state.is_pipeline_last_stage(ignore_virtual=False, vp_stage=chunk),
            vp_stage=chunk,
        )
        for chunk in (range(chunks) if chunks else [None])
    ]


def weights(model: GPTModel) -> dict[str, torch.nn.Parameter]:
    """By names that do not depend on the stage."""
    named = {name: weight for name, weight in model.named_parameters() if not name.startswith("decoder.layers.")}
    for layer in model.decoder.layers:
        named |= dict(layer.named_parameters(prefix=f"block.{layer.layer_number - 1}"))
    return named


def layers(model: GPTModel) -> list[str]:
    blocks = [f"block.{layer.layer_number - 1}" for layer in model.decoder.layers]
    return ["embed"] * model.pre_process + blocks + ["head"] * model.post_process


def token_losses(model: GPTModel, tokens: torch.Tensor) -> torch.Tensor:
    """Or the hidden state, from a stage that is not the last."""
    future = torch.ones(1, 1, TOKENS, TOKENS).triu(1).bool()
    return model(tokens[:, :-1], torch.arange(TOKENS)[None], future, labels=tokens[:, 1:])


@functools.cache
def run_unpipelined(blocks: int) -> tuple[torch.Tensor, dict[str, torch.nn.Parameter], dict[str, torch.Tensor]]:
    """Returns the micro-batches, the weights, and each weight's gradients stacked by micro-batch."""
    torch.manual_seed(0)
    batch = torch.randint(VOCABULARY, (MAX_MICROBATCHES, 1, TOKENS + 1))
    (whole,) = build(Launch("", blocks, 1, None), ranks=1)
    named = weights(whole)
    gradients = [torch.autograd.grad(token_losses(whole, tokens).mean(), [*named.values()]) for tokens in batch]
    return batch, named, dict(zip(named, map(torch.stack, zip(*gradients, strict=True)), strict=True))


def train(launch: Launch) -> Outcome:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    batch, reference, gradients = run_unpipelined(launch.blocks)

    stages = {rank + ranks * chunk: model for chunk, model in enumerate(build(launch, ranks))}
    mine = {name: weight for model in stages.values() for name, weight in weights(model).items()}
    for name, weight in mine.items():
        weight.data.copy_(reference[name])

    cells = []

    def forward(data: Iterator[tuple[int, int]], model: GPTModel) -> tuple[torch.Tensor, Any]:
        stage, microbatch = next(data)
        cells.append(f"{stage}F{microbatch}")
        output = token_losses(model, batch[microbatch])
        output.register_hook(lambda _: cells.append(f"{stage}B{microbatch}"))
        return output, lambda losses: (losses.mean(), {})

    step = functools.partial(get_forward_backward_func(), seq_length=TOKENS, micro_batch_size=1)
    step(
        forward_step_func=forward,
        data_iterator=[iter([(stage, index) for index in range(launch.microbatches)]) for stage in stages],
        model=list(stages.values()),
        num_microbatches=launch.microbatches,
    )
    error = max(
        gradient_error(weight.grad, gradients[name][: launch.microbatches].mean(0)) for name, weight in mine.items()
    )
    return Outcome({stage: layers(model) for stage, model in stages.items()}, cells, error)
