"""What a unit does, step by step: the form that a trace and an outline both give."""

from dataclasses import dataclass, field
from typing import Any

from torch import nn
from transformers.activations import ACT2CLS
from transformers.pytorch_utils import Conv1D

Part = dict[str, Any]
"""As a model file has it."""

ACTIVATIONS: tuple[Any, ...] = (
    nn.GELU,
    *(entry[0] if isinstance(entry, tuple) else entry for entry in ACT2CLS.values()),
)


@dataclass
class Core:
    """Attention, without its projections."""

    heads: int
    key_heads: int
    key_size: int
    value_size: int
    causal: bool | None
    keeps_scores: bool = False
    biased: bool = False
    sinks: bool = False
    kept_values: int = 0
    capped: bool = False


@dataclass
class Step:
    """One call of a module, or of the attention in it. Amounts are for one token, and leave out the calls within."""

    name: str
    """Within the unit."""
    width: int = 0
    """Of its input, which has `vectors` of that width."""
    vectors: float = 1
    shares_input: bool = False
    multiplies: float = 0
    saved: dict[int, float] = field(default_factory=dict)
    """Bytes, by storage."""
    core: Core | None = None
    choices: int | None = None
    """How many experts a token was sent to."""
    bf16: bool = False
    """Their outputs are weighted in 16 bits."""


@dataclass
class Run:
    steps: list[Step] = field(default_factory=list)
    start: int = 0
    """How many units began before it."""
    output_width: int | None = None


@dataclass
class Trace:
    """What text alone runs. Empty if the forward needs values."""

    runs: dict[str, Run] = field(default_factory=dict)
    bf16_loss: bool = False


def parent_of(name: str) -> str:
    return name.rpartition(".")[0]


def whole_attribute(owners: object | tuple[object, ...], *names: str) -> int | None:
    """The first of these attributes that is a positive whole number."""
    for owner in owners if isinstance(owners, tuple) else (owners,):
        for name in names:
            try:
                value = getattr(owner, name, None)
            except RuntimeError:  # A config refuses to give one value for what differs by layer.
                continue
            if type(value) is int and value > 0:
                return value
    return None


def matrix_shape(module: nn.Module) -> tuple[int, int] | None:
    """Its inputs and outputs, if its own weight is a matrix that is not a table or a norm's."""
    weight = getattr(module, "weight", None)
    if not isinstance(weight, nn.Parameter) or weight.dim() != 2 or isinstance(module, nn.Embedding) or is_norm(module):
        return None
    rows, columns = weight.shape
    return (rows, columns) if isinstance(module, Conv1D) else (columns, rows)


def is_norm(module: nn.Module) -> bool:
    return "Norm" in type(module).__name__ and next(module.children(), None) is None


def is_activation(module: nn.Module) -> bool:
    return isinstance(module, ACTIVATIONS)
