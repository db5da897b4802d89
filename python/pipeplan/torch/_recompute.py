"""From the names that a partition recomputes to modules that do."""

from collections.abc import Iterable, Mapping

from torch import nn

from pipeplan import Error
from pipeplan.torch import _internals


def recompute(layers: nn.Module | Mapping[str, nn.Module], names: Iterable[str]) -> None:
    """Has each named module keep only its inputs, and run its forward again in the backward.

    The modules are changed in place, and their weights keep their names. Call it before `schedule`.

    Args:
        layers: A model or a stage's module, whose submodules have the names; or a dict of modules by name.
        names: A Partition's `recomputed`, or those of them that this rank has built.

    Raises:
        Error: A name is not among the layers. Nothing is changed then.
    """
    if isinstance(names, str):
        raise TypeError(f"names is a list of names, not the string {names!r}")
    known = dict(layers.named_modules(remove_duplicate=False)) if isinstance(layers, nn.Module) else layers
    wanted = list(names)
    for name in wanted:
        if name not in known:
            raise Error(f"cannot recompute {name!r}, as no module has that name; give only those that this rank has")
    for name in wanted:
        if not _internals.is_recomputed(known[name]):
            _internals.recompute_in_place(known[name])
