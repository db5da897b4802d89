"""Running one layer, and measuring it."""

import contextlib
import functools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pipeplan._errors import Error
from pipeplan.torch import _internals
from pipeplan.torch._calls import Call, arguments, tensors_in
from pipeplan.torch._live_memory import LiveMemory, get_storages

# Measuring memory costs time, so it is done in the rounds whose times are dropped. The first allocates the gradients.
PEAK_MEMORY_ROUND = 1
SAVED_MEMORY_ROUND = 2
WARM_UP_ROUNDS = 3
FINEST_MS = 0.001


def state_of(layer: nn.Module) -> list[Tensor]:
    return [*layer.parameters(), *layer.buffers()]


def static_memory(tensor: Tensor, optimizer_states: int) -> int:
    """For a trained weight of under 32 bits, the optimiser has a 32-bit copy, and states of that size."""
    if not (isinstance(tensor, nn.Parameter) and tensor.requires_grad):
        return tensor.nbytes
    wide = tensor.numel() * max(tensor.itemsize, 4)
    return 2 * tensor.nbytes + (optimizer_states + (wide > tensor.nbytes)) * wide


class Probe:
    """Runs one layer, and keeps what it has measured."""

    def __init__(self, name: str, layer: nn.Module, split_backward: bool) -> None:
        if not isinstance(layer, nn.Module):
            raise TypeError(f"layer {name!r} is no torch.nn.Module, but a {type(layer).__name__}")
        self.name = name
        self.layer = layer
        self.split_backward = split_backward
        self.loss: Callable[[Any, torch.device], Tensor] | None = None
        self.may_return_anything = False  # When no layer is to take it.
        self.advice = ""  # Ends the message if the layer fails.
        self.device = torch.device("cpu")
        self.inputs: list[Tensor] = []  # From a forward until its backward, like `roots`.
        self.roots: list[Tensor] = []
        self.times: dict[str, list[float]] = defaultdict(list)
        self.model_output: Any = None  # PyTorch's runtime holds the input of the loss for as long.
        self.saved: dict[int, int] = {}
        self.live_memory = LiveMemory()
        self.output_bytes = 0
        self.gradient_bytes = 0  # Held between I and W.

    def _leaf(self, tensor: Tensor) -> Tensor:
        """Cut from the graph, as what a stage receives is."""
        return tensor.detach().to(self.device).requires_grad_(tensor.requires_grad)

    def _track_peak(self, round_index: int) -> contextlib.AbstractContextManager[object]:
        return self.live_memory if round_index == PEAK_MEMORY_ROUND else contextlib.nullcontext()

    def forward(self, calls: Sequence[Call], round_index: int) -> Any:
        """Returns the last call's output."""
        if placed := state_of(self.layer) or calls[0].tensors():
            self.device = placed[0].device
        calls = [call.with_tensors(self._leaf) for call in calls]
        self.inputs = [tensor for call in calls for tensor in call.tensors()]
        watch_saved = self._watching_memory() if round_index == SAVED_MEMORY_ROUND else contextlib.nullcontext()
        with self._track_peak(round_index):
            # A layer may change its input in place, which a leaf does not allow.
            calls = [call.with_tensors(Tensor.clone) for call in calls]
            with self._timed("forward"), watch_saved:
                outputs = [call.module(*call.args, **call.kwargs) for call in calls]
                output = outputs[-1]
                if self.loss is not None:
                    self.model_output, outputs[-1] = output, self.loss(output, self.device)
                values = arguments(outputs[-1])
                if not self.may_return_anything and not any(isinstance(value, Tensor) for value in values):
                    raise TypeError(f"it returns a {type(outputs[-1]).__name__}, not a tensor or a tuple of them")
        self.output_bytes = sum(tensor.numel() * tensor.itemsize for tensor in tensors_in(output))
        self.roots = [tensor for tensor in tensors_in(outputs) if tensor.requires_grad]
        return outputs[-1]

    def backward(self, round_index: int) -> None:
        if self.roots:
            with self._track_peak(round_index):
                self._run_backward()
        self.inputs, self.roots, self.model_output = [], [], None

    def _run_backward(self) -> None:
        gradients = [torch.randn_like(root) for root in self.roots]
        backward: Callable[[], object] = functools.partial(torch.autograd.backward, self.roots, gradients)
        if self.split_backward:
            held: list[Any] = []
            with self._timed("backward_input"):
                # With no input to differentiate, PyTorch leaves the whole backward to the weight gradient.
                if any(tensor.requires_grad for tensor in self.inputs):
                    backward, held = _internals.backward_input(self.layer, self.inputs, self.roots, gradients)
            self.gradient_bytes = sum(storage.nbytes() for storage in get_storages(tensors_in(held)))
            del held
        with self._timed("backward_weight" if self.split_backward else "backward"):
            backward()

    @contextlib.contextmanager
    def _timed(self, key: str) -> Iterator[None]:
        def now() -> float:
            if self.device.type != "cpu":
                torch.accelerator.synchronize(self.device)
            return time.perf_counter()

        began = now()
        try:
            yield
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise Error(f"layer {self.name!r} fails: {error}{self.advice}") from error
        self.times[key].append((now() - began) * 1000)

    def _watching_memory(self) -> contextlib.AbstractContextManager[None]:
        """Counts each storage that autograd saves once, however many views of it there are."""
        own = {tensor.untyped_storage().data_ptr() for tensor in state_of(self.layer)}
        self.saved = {}

        def pack(tensor: Tensor) -> Tensor:
            storage = tensor.untyped_storage()
            if storage.data_ptr() not in own:
                self.saved[storage.data_ptr()] = storage.nbytes()
            return tensor.detach()

        return torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor)

    def entry(self, optimizer_states: int) -> dict[str, Any]:
        # A step's time is a sum, in which the slow runs count too.
        means = {key: statistics.mean(times[WARM_UP_ROUNDS:]) for key, times in self.times.items()}
        state = state_of(self.layer)
        saved_bytes = sum(self.saved.values())
        entry = {
            "name": self.name,
            **{key: max(round(mean, 3), FINEST_MS) for key, mean in ({"forward": 0} | means).items()},
            "memory": saved_bytes,
            "static_memory": sum(static_memory(tensor, optimizer_states) for tensor in state),
            "working_memory": max(self.live_memory.peak_bytes - saved_bytes, 0),
            "output_memory": self.output_bytes,
        }
        if self.gradient_bytes:
            entry["weight_memory"] = saved_bytes + self.gradient_bytes
        if state and not any(tensor.requires_grad for tensor in state):
            entry["trainable"] = False
        return entry
