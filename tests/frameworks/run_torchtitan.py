"""One step of torchtitan's own trainer on its small Llama."""

import collections
import dataclasses
import zlib
from collections.abc import Iterator
from typing import Any

import gpu_stubs
import pipeplan
import pipeplan.torchtitan
import torch
import torch.distributed as dist
from harness import gradient_error
from torch.distributed.tensor import DTensor, distribute_tensor

gpu_stubs.torchtitan()

from torchtitan.components.data.types import TokenizedTrainingMicrobatch  # noqa: E402
from torchtitan.config import Configurable  # noqa: E402
from torchtitan.models.base.module import Module  # noqa: E402
from torchtitan.trainer import Trainer  # noqa: E402
from torchtitan_recipes.tests.models.llama3 import llama3_debugmodel  # noqa: E402

# set_weights replaces the initial values, and drawing them would take a fifth of each test.
Module._init_param = lambda *_: None

TOKENS = 16
VOCABULARY = 2048
# The same model as Transformers describes it.
LLAMA = {
    "model_type": "llama",
    "hidden_size": 256,
    "intermediate_size": 768,
    "num_hidden_layers": 6,
    "num_attention_heads": 16,
    "vocab_size": VOCABULARY,
}


class Absent(Configurable):
    """In place of the tokenizer and the data loader, as the test brings its own tokens."""

    @dataclasses.dataclass(kw_only=True, slots=True)
    class Config(Configurable.Config):
        max_num_documents: int | None = 1

    def __init__(self, config: Config, **_: Any) -> None:
        pass


ATTENTION = gpu_stubs.torchtitan_attention()


def small_config() -> Any:
    """torchtitan's own recipe, with one short sequence in a micro-batch and no clipping."""
    config = llama3_debugmodel(TOKENS)
    config.tokenizer = config.dataloader = Absent.Config()
    for layer in config.model.layers:
        layer.attention.inner_attention = ATTENTION
    config.training.num_tokens_per_microbatch_per_dp_rank, config.optim.max_norm = TOKENS, 1e9
    config.model.local_compile_regions = []  # Compiling would take longer than all the tests.
    return config


def split(kind: str = "1f1b", devices: int = 2, microbatches: int = 4, **options: Any) -> pipeplan.Partition:
    shape = {"devices": devices, "microbatches": microbatches, "seq_len": TOKENS}
    return pipeplan.partition(LLAMA, kind=kind, to="torchtitan", **shape, **options)


def weights(*parts: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return dict(pair for part in parts for pair in part.named_parameters())


def set_weights(*parts: torch.nn.Module) -> None:
    """To values that depend only on their names."""
    for name, weight in weights(*parts).items():
        values = torch.randn(weight.shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))
        values = 1 + values / 10 if weight.dim() == 1 else values / 16
        if isinstance(weight, DTensor):
            values = distribute_tensor(values, weight.device_mesh, weight.placements, src_data_rank=None)
        with torch.no_grad():
            weight.copy_(values)


def sequences(count: int) -> torch.Tensor:
    return torch.randint(VOCABULARY, (count, TOKENS + 1), generator=torch.Generator().manual_seed(0))


def whole_model() -> torch.nn.Module:
    return small_config().model.build()


def unpipelined_gradients(count: int) -> dict[str, torch.Tensor]:
    """Of the whole model, with no trainer."""
    model = whole_model()
    model.init_states()
    set_weights(model)
    for tokens in sequences(count):
        (torch.nn.functional.cross_entropy(model(tokens[:-1]), tokens[1:]) / count).backward()
    return {name: weight.grad for name, weight in weights(model).items()}


def feed(batch: torch.Tensor) -> Iterator[Any]:
    """As the data loader would."""
    for tokens in batch:
        yield TokenizedTrainingMicrobatch(
            input=tokens[:-1],
            labels=tokens[1:],
            positions=torch.arange(TOKENS),
            padding_mask=torch.zeros(TOKENS, dtype=torch.bool),
            loss_token_counts=torch.tensor(TOKENS),
            routing_token_counts=torch.tensor([TOKENS]),
        )


def allow_split_backwards(config: Any) -> None:
    """Follows the remedies that `check` gives."""
    config.loss = config.loss.loss_fn
    config.activation_remat = None


@dataclasses.dataclass(frozen=True)
class Launch:
    plan: pipeplan.Plan | pipeplan.Partition
    splits: bool = False
    restored: str | None = None
    """A field that gets the recipe's value back after `apply`, to see what `apply` would have prevented."""

    def get_schedule(self) -> pipeplan.Plan:
        return self.plan.plan if isinstance(self.plan, pipeplan.Partition) else self.plan


@dataclasses.dataclass(frozen=True)
class Outcome:
    errors: dict[str, float]
    """Of the gradient of each of the rank's weights."""
    recomputed: set[str]
    """The rank's blocks whose forward ran again in a backward."""
    cells: list[str]
    """The computes that the rank's schedule holds, in their order."""


def step(config: Any, replicas: int, count: int, stride: int = 1) -> Outcome:
    """Trains on `count` sequences a replica, each of `stride` ranks."""
    config.training.mixed_precision_param = "float32"  # Rounding in bf16 would hide a small error in the gradients.
    trainer = Trainer(config)
    parts = trainer.engine.model_parts
    set_weights(*parts)
    calls: collections.Counter[torch.nn.Module] = collections.Counter()
    blocks = {f"layers.{key}": block for part in parts for key, block in part.layers.items()}
    for block in blocks.values():
        # A checkpoint replays what is inside `forward`, so the block's own hooks run only once.
        for module in (block, block.attention):
            module.register_forward_pre_hook(lambda called, _: calls.update([called]))
    batch = sequences(replicas * count).chunk(replicas)[dist.get_rank() // stride % replicas]
    trainer.train_step(trainer.microbatch_generator(feed(batch)))

    reference = unpipelined_gradients(replicas * count)
    errors = {}
    for name, weight in weights(*parts).items():
        gradient = weight.grad.full_tensor() if isinstance(weight.grad, DTensor) else weight.grad
        errors[name] = gradient_error(gradient, reference[name])
    cells = []
    if config.parallelism.pipeline_parallel_degree > 1:
        cells = [*map(str, trainer.engine.pp_schedule.pipeline_order[dist.get_rank() // (stride * replicas)])]
    return Outcome(errors, {name for name, block in blocks.items() if calls[block.attention] > calls[block]}, cells)


def train(launch: Launch) -> Outcome:
    """The ranks that the plan leaves over shard the weights."""
    config = small_config()
    if launch.splits:
        allow_split_backwards(config)
    pipeplan.torchtitan.apply(config, launch.plan)
    if launch.restored:
        setattr(config, launch.restored, getattr(small_config(), launch.restored))
    figures = launch.get_schedule().figures
    return step(config, dist.get_world_size() // figures.devices, figures.microbatches)
