"""The operations within a traced module: its products, its attention, and what autograd saves."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

from pipeplan.transformers._steps import Core, Step, whole_attribute

PRODUCTS = {"linear", "matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "einsum", "conv1d", "conv2d", "conv3d"}


@dataclass
class _Scores:
    """A product of all tokens with all."""

    multiplies: int
    keys: int
    key_size: int
    saved_before: int
    capped: bool = False


@dataclass
class _Call:
    module: nn.Module
    step: Step
    steps: list[Step]
    scores: _Scores | None = None
    core: Core | None = None
    """From the softmax of those scores until their product with the values."""


def _selecting_all(index: Any) -> Any:
    """A mask without values gives no shape."""
    is_mask = isinstance(index, Tensor) and index.is_meta and index.dtype == torch.bool
    return torch.ones_like(index, device="cpu") if is_mask else index


class Operations(TorchFunctionMode):
    """Charges each operation to the step of the innermost module."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.calls: list[_Call] = []
        self.bf16_loss = False
        self._ignored: set[int] = set()
        self._storages: list[torch.UntypedStorage] = []  # Held, so that no two have the same id.

    @contextlib.contextmanager
    def watching(self, weights: Iterable[Tensor]) -> Iterator[None]:
        self._ignored.update(map(self.storage, weights))
        with self, torch.autograd.graph.saved_tensors_hooks(self._save, lambda tensor: tensor):
            yield

    @contextlib.contextmanager
    def within(self, module: nn.Module, step: Step, steps: list[Step]) -> Iterator[None]:
        self.calls.append(_Call(module, step, steps))
        try:
            yield
        finally:
            self.calls.pop()

    def ignore_constants(self, inputs: Iterable[Any]) -> None:
        """Masks and rotations are made once for all blocks."""
        for value in inputs:
            if isinstance(value, tuple | list):
                self.ignore_constants(value)
            elif isinstance(value, Tensor) and not value.requires_grad:
                self._ignored.add(self.storage(value))

    def storage(self, tensor: Tensor) -> int:
        self._storages.append(tensor.untyped_storage())
        return id(self._storages[-1])

    def _save(self, tensor: Tensor) -> Tensor:
        storage = self.storage(tensor)
        # What grows with the square of the length has no size for one token.
        if self.calls and storage not in self._ignored and tensor.shape.count(self.length) < 2:
            self.calls[-1].step.saved[storage] = tensor.untyped_storage().nbytes() / self.length
        return tensor

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        # The usual case answers a question about values: all is in order, and nothing special is present.
        asks = name in ("__bool__", "__contains__") or (name == "item" and args[0].dtype == torch.bool)
        if asks and args[0].is_meta:
            return False
        if name in ("all", "_is_all_true") and len(args) == 1 and not kwargs:
            return torch.tensor(True, device="cpu")
        if self.calls and name == "scaled_dot_product_attention":
            return self._fused_attention(*args, **kwargs)
        if self.calls and name in PRODUCTS:
            return self._product(lambda: func(*args, **kwargs))
        if name == "__getitem__":
            args = args[0], tuple(map(_selecting_all, args[1])) if type(args[1]) is tuple else _selecting_all(args[1])
        if name == "cross_entropy":
            self.bf16_loss = args[0].itemsize == 2
        result = func(*args, **kwargs)
        if self.calls and name == "softmax":
            self._softmax(result)
        if self.calls and name == "tanh" and (scores := self.calls[-1].scores) and result.shape[-1] == scores.keys:
            scores.capped = True
        return result

    def _add_core(self, heads: int, key_size: int, value_size: int) -> Core:
        call = self.calls[-1]
        key_heads = max(heads // (whole_attribute(call.module, "num_key_value_groups") or 1), 1)
        core = Core(heads, key_heads, key_size, value_size, getattr(call.module, "is_causal", None))
        call.steps.append(Step(call.step.name, core=core))
        return core

    def _fused_attention(
        self, query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, *_: Any, **more: Any
    ) -> Tensor:
        core = self._add_core(max(query.shape[:-1].numel() // self.length, 1), query.shape[-1], value.shape[-1])
        core.key_heads = min(core.key_heads, key.shape[-3])
        if attn_mask is None:
            core.causal = bool(more.get("is_causal"))
        elif attn_mask.dim() > 2 and attn_mask.shape[-3] > 1:  # A bias for each head's scores.
            core.biased = True
        # An input that is a slice keeps its whole tensor.
        held = sum(storage.nbytes() for storage in {tensor.untyped_storage() for tensor in (query, key, value)})
        core.kept_values = max(held - query.nbytes - key.nbytes - value.nbytes, 0) // (2 * self.length)
        if query.is_contiguous() and core.heads > 1:  # The output is laid out as the query is, and then copied.
            core.kept_values += core.heads * core.value_size
        return query.new_empty(*query.shape[:-1], value.shape[-1]).requires_grad_().clone()

    def _product(self, multiply: Callable[[], Tensor]) -> Tensor:
        call = self.calls[-1]
        saved_before = len(call.step.saved)
        with FlopCounterMode(display=False) as counter:
            result = multiply()
        multiplies = counter.get_total_flops() // 2
        if call.core and call.scores:
            call.core.value_size = max(result.numel() // (call.core.heads * self.length), 1)
            call.step.multiplies -= call.scores.multiplies / self.length
            call.step.saved = dict(list(call.step.saved.items())[: call.scores.saved_before])
            call.core = call.scores = None
            return result
        call.step.multiplies += multiplies / self.length
        if result.dim() > 2 and result.shape[-2] == self.length <= result.shape[-1]:
            call.scores = _Scores(multiplies, result.shape[-1], max(multiplies // result.numel(), 1), saved_before)
        return result

    def _softmax(self, scores: Tensor) -> None:
        """Attention that is spelt out is a product, a softmax and a product."""
        call = self.calls[-1]
        if call.scores and scores.dim() > 2 and scores.shape[-2] == self.length <= scores.shape[-1]:
            key_size = call.scores.key_size
            call.core = self._add_core(scores.shape[:-2].numel(), key_size, key_size)
            call.core.keeps_scores, call.core.sinks = True, scores.shape[-1] > call.scores.keys
            call.core.capped = call.scores.capped
