"""Measuring a model's layers, for a layers file."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pipeplan import Error, _core
from pipeplan._files import Path, path_bytes
from pipeplan.torch import _whole_model
from pipeplan.torch._calls import Call, arguments, handed_on, is_from_transformers, keywords_for, recorded, tensors_in
from pipeplan.torch._probe import WARM_UP_ROUNDS, Probe, state_of
from pipeplan.torch._units import Unit, has_weights, units_of

type Layers = nn.Sequential | nn.ModuleList | nn.ModuleDict | Mapping[str, nn.Module] | Iterable[nn.Module]


def _named(layers: Layers | nn.Module) -> dict[str, nn.Module]:
    if isinstance(layers, nn.Sequential):
        # Unlike named_children, this lists a module as often as it occurs.
        modules = layers.named_modules(remove_duplicate=False)
        return {name: module for name, module in modules if name and "." not in name}
    if isinstance(layers, Mapping | nn.ModuleDict):
        return dict(layers.items())
    if isinstance(layers, Iterable):
        return {str(index): layer for index, layer in enumerate(layers)}
    raise TypeError(
        f"give the layers in the order they run, as a Sequential, a list or a dict, not a {type(layers).__name__}"
    )


def _units(layers: Layers | nn.Module) -> list[Unit]:
    """Empty unless it is a whole model."""
    units = list(units_of(layers)) if isinstance(layers, nn.Module) and not isinstance(layers, Iterable) else []
    return [unit for unit in units if has_weights(unit.module)] if any(unit.stack for unit in units) else []


@contextlib.contextmanager
def _restored(layers: Iterable[nn.Module], devices: set[torch.device]) -> Iterator[None]:
    """Puts back what running the layers changes: gradients, buffers such as running means, and random state."""
    model = nn.ModuleList(layers)
    gradients = [(weight, weight.grad) for weight in model.parameters()]
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
    accelerators = [device for device in devices if device.type != "cpu"]
    model.zero_grad()
    try:
        with torch.random.fork_rng(accelerators, device_type=accelerators[0].type if accelerators else "cpu"):
            yield
    finally:
        for weight, gradient in gradients:
            weight.grad = gradient
        for buffer, content in buffers:
            buffer.detach().copy_(content)


def _share_out(keywords: Mapping[str, Any], probes: Sequence[Probe]) -> list[dict[str, Any]]:
    shares = [keywords_for(probe.layer, keywords) for probe in probes]
    if unused := [key for key in keywords if not any(key in share for share in shares)]:
        raise Error(f"no layer takes {unused[0]!r}, which layer_kwargs gives")
    for probe in probes:
        if is_from_transformers(probe.layer) and not keywords:
            probe.advice = "; give the whole model in place of its layers, or their keyword inputs in layer_kwargs"
    return shares


def _run_chain(probes: Sequence[Probe], example_input: Any, shares: Sequence[dict[str, Any]], round_index: int) -> None:
    args = arguments(example_input)
    for index, (probe, keywords) in enumerate(zip(probes, shares, strict=True)):
        result = probe.forward([Call(probe.layer, args, keywords)], round_index)
        if index + 1 < len(probes):
            args = handed_on(result, probe.layer, probes[index + 1].layer)


def profile(
    layers: Layers | nn.Module,
    example_input: Any,
    *,
    loss_fn: Callable[..., Tensor] | None = None,
    target: Any = None,
    split_backward: bool = False,
    optimizer_states: int = 2,
    repeats: int = 10,
    output: Path | None = None,
    layer_kwargs: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Measures each layer on the device that its tensors are on, and returns a layers file for `partition`.

    Times are means in milliseconds, and memory is in bytes. Gradients, buffers and random state are left as they
    were. Call it as the training runs: in the same mode, precision and number of threads.

    Args:
        layers: The modules in the order they run, each taking what the one before returns: a Sequential, a list, or
            a dict by name. Or a whole model with a list of blocks, such as one of Transformers: it runs once, and
            each of its layers is then measured on the inputs that it got.
        example_input: One micro-batch for the first layer; a tuple for several arguments. For a whole model it may
            be a dictionary of keywords, such as a tokenizer returns.
        loss_fn: Counts `loss_fn(output, target)` as part of the last layer. With a large vocabulary it matters.
            A whole language model has cross-entropy unless this is given.
        target: One micro-batch's target.
        split_backward: Measures the input and weight gradients apart, as the zero-bubble kinds run them.
        optimizer_states: How many tensors the optimiser keeps per trained weight: 2 for Adam, 0 for plain SGD.
        repeats: How often each layer is timed.
        output: Also writes the file here.
        layer_kwargs: Keyword inputs, such as `position_embeddings`, for each layer whose forward takes them.
    """
    units = _units(layers)
    named = {unit.name: unit.module for unit in units} or _named(layers)
    probes = [Probe(name, layer, split_backward) for name, layer in named.items()]
    if not probes:
        raise Error("there are no layers to profile")
    if repeats < 1 or optimizer_states < 0:
        raise Error(f"repeats must be at least 1 and optimizer_states at least 0, not {repeats} and {optimizer_states}")
    if target is not None and loss_fn is None:
        raise Error("target is for loss_fn; give both or neither")
    tensors = itertools.chain(tensors_in(example_input), *(state_of(probe.layer) for probe in probes))
    devices = {tensor.device for tensor in tensors}
    if torch.device("meta") in devices:
        raise Error("nothing runs on the meta device, so nothing can be timed; move the layers and the input off it")

    with _restored((probe.layer for probe in probes), devices), torch.enable_grad():
        calls: dict[str, list[Call]] = {}
        shares = [] if units else _share_out(layer_kwargs or {}, probes)
        if units and isinstance(layers, nn.Module):
            calls = recorded(layers, units, example_input, layer_kwargs or {})
            probes = _whole_model.in_running_order(layers, probes, calls)
        if loss_fn is not None:
            probes[-1].loss = lambda last, device: loss_fn(
                last, target.to(device) if torch.is_tensor(target) else target
            )

        # A round is one micro-batch's way through the model, so that a backward finds the caches as it does in
        # training, and a slow spell of the machine falls on all layers alike.
        for index in range(WARM_UP_ROUNDS + repeats):
            if not units:
                _run_chain(probes, example_input, shares, index)
            for probe in probes:
                if probe.name in calls:
                    probe.forward(calls[probe.name], index)
            for probe in reversed(probes):
                probe.backward(index)

    entries = [probe.entry(optimizer_states) for probe in probes]
    if units:
        _whole_model.complete(entries, units, calls)
    content = {"format": "pipeplan-layers", "version": 3, "time_unit": "ms", "layers": entries}
    if output is not None:
        _core.write_file(path_bytes(output), json.dumps(content, indent=2) + "\n")
    return content
