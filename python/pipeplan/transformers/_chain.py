"""Putting a model's units in the order of a pipeline: towers, what joins them to the text, and the text's stacks."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from pipeplan.torch._units import Unit, has_weights, within
from pipeplan.transformers._steps import Run, parent_of


@dataclass
class Stack:
    """A list of blocks, with the units that run before and after it."""

    name: str
    blocks: list[Unit] = field(default_factory=list)
    before: list[Unit] = field(default_factory=list)
    after: list[Unit] = field(default_factory=list)


@dataclass
class Chain:
    towers: dict[str, list[Unit]]
    connectors: list[Unit]
    stacks: list[Stack]


def _ancestors(name: str) -> list[str]:
    """From the name itself up to the model's, which is empty."""
    return [name, *_ancestors(parent_of(name))] if name else [""]


def config_at(model: Any, name: str) -> Any:
    """That of the nearest module that has one."""
    for ancestor in _ancestors(name):
        with contextlib.suppress(AttributeError):
            config = model.get_submodule(ancestor).config
            if hasattr(config, "model_type"):
                return config
    return model.config


def _text_scope(model: Any, stacks: Sequence[str]) -> str:
    """The smallest module with both the tokens' embedding and blocks."""
    with contextlib.suppress(NotImplementedError, AttributeError):
        table = model.get_input_embeddings()
        for name, module in model.named_modules():
            if module is table and isinstance(table, nn.Embedding):
                return next(scope for scope in _ancestors(name) if any(within(stack, scope) for stack in stacks))
    return ""


def _text_stacks(model: Any, stacks: Mapping[str, Stack], runs: Mapping[str, Run], scope: str) -> list[Stack]:
    starts = {
        name: runs[block.name].start for name in stacks for block in stacks[name].blocks[::-1] if block.name in runs
    }
    if starts:
        return [stacks[name] for name in sorted(starts, key=lambda name: starts[name])]
    scoped = [stack for name, stack in stacks.items() if within(name, scope)]
    return [stack for stack in scoped if hasattr(config_at(model, stack.name), "vocab_size")] or scoped


def _attach(unit: Unit, stacks: Sequence[Stack], runs: Mapping[str, Run], order: Mapping[str, int], head: bool) -> None:
    """To the stack nearest by name, on the side where it ran, or else where it is defined."""

    def nearness(stack: Stack) -> int:
        return len(os.path.commonprefix([unit.name.split("."), stack.name.split(".")]))  # noqa: RUF071 (of lists)

    def precedes(stack: Stack) -> bool:
        starts = [runs[block.name].start for block in stack.blocks if block.name in runs]
        if unit.name in runs and starts:
            return runs[unit.name].start < min(starts)
        has_table = any(isinstance(module, nn.Embedding) for module in unit.module.modules())
        return not head and (has_table or order[unit.name] < order[stack.blocks[0].name])

    nearest = [stack for stack in stacks if nearness(stack) == max(map(nearness, stacks))]
    following = next(filter(precedes, nearest), None)
    (following.before if following else nearest[-1].after).append(unit)


def chain_of(model: Any, units: Sequence[Unit], runs: Mapping[str, Run]) -> Chain:
    """Leaves out the units without weights, unless they are blocks. The model must have blocks."""
    stacks: dict[str, Stack] = {}
    for unit in units:
        if unit.stack:
            stacks.setdefault(unit.stack, Stack(unit.stack)).blocks.append(unit)
    scope = _text_scope(model, list(stacks))
    chain = Chain({}, [], _text_stacks(model, stacks, runs, scope))
    text = [stack.name for stack in chain.stacks]
    for name in stacks:
        if name not in text:
            apart = [root for root in _ancestors(name) if not any(within(stack, root) for stack in text)]
            chain.towers[apart[-1]] = []

    order = {unit.name: index for index, unit in enumerate(units)}
    output = model.get_output_embeddings()
    has_senses = bool(chain.towers or model.config.sub_configs)
    for unit in units:
        if unit.stack in text or not (unit.stack or has_weights(unit.module)):
            continue
        head = any(module is output for module in unit.module.modules())
        tower = next((root for root in chain.towers if within(unit.name, root)), None)
        if tower and not head and unit.name not in runs:
            chain.towers[tower].append(unit)
        elif has_senses and not (head or unit.name in runs or within(unit.name, scope)):
            chain.connectors.append(unit)
        else:
            _attach(unit, chain.stacks, runs, order, head)
    for stack in chain.stacks:
        stack.after.sort(key=lambda unit: any(module is output for module in unit.module.modules()))
    return chain
