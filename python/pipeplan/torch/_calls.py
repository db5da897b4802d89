"""A layer's inputs: handed on from the layer before, or recorded in a run of the whole model."""

import functools
import inspect
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from pipeplan._errors import Error
from pipeplan.torch._units import Unit


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)


def _mapped(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_mapped(item, change) for item in value)
    if type(value) in (dict, UserDict):
        return type(value)({key: _mapped(item, change) for key, item in value.items()})
    return change(value) if isinstance(value, Tensor) else value


@dataclass(frozen=True)
class Call:
    module: nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def with_tensors(self, change: Callable[[Tensor], Tensor]) -> Call:
        return Call(self.module, _mapped(self.args, change), _mapped(self.kwargs, change))

    def tensors(self) -> list[Tensor]:
        return list(tensors_in((self.args, self.kwargs)))


def is_from_transformers(module: nn.Module) -> bool:
    return any(base.__module__.startswith("transformers.") for base in type(module).__mro__)


def arguments(value: Any) -> tuple[Any, ...]:
    """As between PyTorch's stages, a tuple or a list is several arguments."""
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def handed_on(output: Any, giver: nn.Module, taker: nn.Module) -> tuple[Any, ...]:
    """Transformers' layers return their hidden states first. Only a module written to take the rest gets it."""
    values = arguments(output)
    if len(values) < 2 or not is_from_transformers(giver):
        return values
    try:
        inspect.signature(taker.forward).bind_partial(*values)
    except TypeError:
        return values[:1]
    return values[:1] if is_from_transformers(taker) else values


def keywords_for(layer: nn.Module, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that its forward takes."""
    parameters = inspect.signature(layer.forward).parameters if keywords else {}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {key: value for key, value in keywords.items() if takes_any or key in parameters}


def recorded(
    model: nn.Module, units: Sequence[Unit], example: Any, keywords: Mapping[str, Any]
) -> dict[str, list[Call]]:
    """Runs the model once. Returns the calls of the units that ran, in the order in which they first did."""
    calls: dict[str, list[Call]] = {}
    depth = 0

    def enter(name: str, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        nonlocal depth
        depth += 1
        if depth == 1:
            call = Call(module, args, kwargs)
            calls.setdefault(name, []).append(call.with_tensors(_kept))

    def leave(*_: object) -> None:
        nonlocal depth
        depth -= 1

    # A unit that is only a container is called through its members.
    owners = {module: unit.name for unit in reversed(units) for module in unit.module.modules()}
    hooks = [
        hook
        for module, name in owners.items()
        for hook in (
            module.register_forward_pre_hook(functools.partial(enter, name), with_kwargs=True),
            module.register_forward_hook(leave),
        )
    ]
    args, kwargs = ((), dict(example)) if isinstance(example, Mapping) else (arguments(example), {})
    # A cache would grow with each run of a layer.
    uncached = keywords_for(model, {"use_cache": False}) if is_from_transformers(model) else {}
    try:
        model(*args, **{**kwargs, **keywords, **uncached})
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        raise Error(f"{type(model).__name__} fails on the example input: {error}") from error
    finally:
        for hook in hooks:
            hook.remove()
    return calls


def _kept(tensor: Tensor) -> Tensor:
    """The model may go on to change an activation in place."""
    return tensor.detach().clone().requires_grad_() if tensor.requires_grad else tensor
