"""A small transformer whose head, as in any model with a large vocabulary, costs as much as several blocks."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Sizes:
    vocabulary: int = 12288
    width: int = 128
    blocks: int = 8
    tokens: int = 256  # In a sequence, which is also a micro-batch.
    microbatches: int = 8


class Embedding(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.words = nn.Embedding(sizes.vocabulary, sizes.width)
        self.positions = nn.Parameter(torch.zeros(sizes.tokens, sizes.width))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.words(tokens) + self.positions


class Block(nn.TransformerEncoderLayer):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes.width, 4, 4 * sizes.width, dropout=0, batch_first=True, norm_first=True)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(sizes.tokens), persistent=False)

    def forward(self, hidden: Tensor) -> Tensor:
        return super().forward(hidden, self.mask, is_causal=True)


def make_layers(sizes: Sizes) -> dict[str, nn.Module]:
    """The model in the order it runs, with the same weights on every call and in every process."""
    torch.manual_seed(0)
    return {
        "embedding": Embedding(sizes),
        **{f"block{index}": Block(sizes) for index in range(sizes.blocks)},
        "head": nn.Sequential(nn.LayerNorm(sizes.width), nn.Linear(sizes.width, sizes.vocabulary)),
    }


def make_batch(sizes: Sizes, step: int) -> tuple[Tensor, Tensor]:
    """Tokens and their targets. The language is a simple one: each sequence counts upwards from somewhere."""
    starts = torch.randint(64, (sizes.microbatches, 1), generator=torch.Generator().manual_seed(step))
    tokens = (starts + torch.arange(sizes.tokens + 1)) % sizes.vocabulary
    return tokens[:, :-1], tokens[:, 1:]


def loss_fn(logits: Tensor, targets: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
