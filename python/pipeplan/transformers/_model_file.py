"""From a model on the meta device to its model file."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipeplan._errors import Error
from pipeplan.torch._units import Unit, units_of
from pipeplan.transformers._build import INSTEAD
from pipeplan.transformers._chain import Stack, chain_of, config_at
from pipeplan.transformers._reader import PartReader
from pipeplan.transformers._steps import Run, Trace, matrix_shape, whole_attribute
from pipeplan.transformers._towers import TowerReader
from pipeplan.transformers._trace import trace
from pipeplan.transformers._windows import text_reach

Layer = dict[str, Any]
# What a key means when it is left out.
USUAL = {"shard": "none", "causal": True, "multiplies": 0, "kept_values": 0}


class _TextReader:
    def __init__(self, model: Any, traced: Trace, reader: PartReader) -> None:
        self.model = model
        self.runs = traced.runs
        self.bf16_loss = traced.bf16_loss
        self.reader = reader

    def _layer(self, units: Sequence[Unit], role: str) -> Layer:
        parts = []
        for unit in units:
            parts += self.reader.parts(unit, self.runs.get(unit.name), config_at(self.model, unit.name))
        # An encoder's embedding and the table that the model shares with it are one lookup.
        parts = [part for index, part in enumerate(parts) if not (part.get("tied") and part in parts[:index])]
        return {"names": [unit.name for unit in units], "role": role, "parts": parts}

    def _block(self, block: Unit, index: int, decodes: bool) -> Layer:
        layer = self._layer([block], "block")
        cores = [part for part in layer["parts"] if part["part"] == "attention"]
        for position, core in enumerate(cores):
            if core["causal"] is None:  # In a decoder, attention to the encoder comes second.
                core["causal"] = decodes and position == 0
            if position == 0 or core["causal"]:
                core.update(text_reach(block.module, index, config_at(self.model, block.name)))
        width = self.runs.get(block.name, Run()).output_width
        return layer | ({"width": width} if width != self.reader.hidden_size else {})

    def _head(self, units: Sequence[Unit]) -> Layer:
        layer = self._layer(units, "head")
        output = self.model.get_output_embeddings()
        if output is not None and (shape := matrix_shape(output)):
            for part in layer["parts"]:
                if part["part"] == "matrix" and (part["inputs"], part["outputs"]) == shape:
                    part["shard"] = "columns"
            capped = bool(getattr(self.model.config.get_text_config(decoder=True), "final_logit_softcapping", None))
            layer["parts"].append({"part": "loss", "vocabulary": shape[1], "capped": capped, "bf16": self.bf16_loss})
        return layer

    def layers(self, stacks: Sequence[Stack]) -> list[Layer]:
        layers = []
        for stack in stacks:
            last = stack is stacks[-1]
            if stack.before:
                layers.append(self._layer(stack.before, "embedding"))
            decodes = last or not self.model.config.is_encoder_decoder
            layers += [self._block(block, index, decodes) for index, block in enumerate(stack.blocks)]
            if stack.after and last:
                layers.append(self._head(stack.after))
            elif stack.after:
                closing = self._layer(stack.after, "block")
                layers[-1]["names"] += closing["names"]
                layers[-1]["parts"] += closing["parts"]
        for layer in layers:
            for part in layer["parts"]:
                if part["part"] == "attention":
                    part["causal"] = bool(part["causal"])
        return layers


def _shortened(entry: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that say the usual, and with the parts last."""
    short = {
        key: value
        for key, value in entry.items()
        if key != "parts" and value is not None and (value != USUAL[key] if key in USUAL else value is not False)
    }
    return short | ({"parts": [_shortened(part) for part in entry["parts"]]} if "parts" in entry else {})


def _notes(reader: PartReader, ran: bool) -> list[str]:
    notes = []
    if not ran:
        notes.append(
            "the model does not run on the meta device, so its costs come from its modules' shapes alone, and leave "
            f"out any scan; for exact costs, {INSTEAD}"
        )
    if reader.inexact:
        notes.append(
            f"not costed exactly: {', '.join(reader.inexact)}. Only matrix products count as time, and memory is "
            "what Transformers' plain PyTorch code keeps, in proportion to the tokens; a fused kernel keeps far less"
        )
    if reader.runs_all_experts:
        notes.append("a token is costed for its own experts, though Transformers' code for this model runs them all")
    if reader.ledger.has_repeats:
        notes.append("weights that run more than once count in the first layer that has them")
    return notes


def model_file(model: Any, tower_tokens: int | Mapping[str, int] | None, freeze_towers: bool) -> dict[str, Any]:
    units = list(units_of(model))
    if not any(unit.stack for unit in units):
        raise Error(f"{type(model).__name__} has no list of blocks to split; {INSTEAD}")
    traced = trace(model, units)
    chain = chain_of(model, units, traced.runs)
    config = config_at(model, chain.stacks[-1].name)
    hidden_size = whole_attribute((config, model.config.get_text_config(decoder=True)), "hidden_size", "d_model")
    if hidden_size is None:
        raise Error(f"the config of {type(model).__name__} has no 'hidden_size'; {INSTEAD}")

    reader = PartReader(model, hidden_size)
    towers = TowerReader(model, reader)
    towers.read(chain, tower_tokens, freeze_towers)
    layers = towers.layers + _TextReader(model, traced, reader).layers(chain.stacks)
    placed = {name for layer in layers for name in layer["names"]}
    tied = [unit.name for unit in units if any(weight is reader.ledger.tied for weight in unit.module.parameters())]
    attentions = [part for layer in layers for part in layer["parts"] if part["part"] == "attention"]
    return {
        "format": "pipeplan-model",
        "version": 2 if any(part.get("capped") for part in attentions) else 1,
        "model_type": model.config.model_type,
        "hidden_size": hidden_size,
        "has_encoder": bool(model.config.is_encoder_decoder),
        "pinned_modules": [unit.name for unit in units if unit.name not in placed] + tied,
        "notes": towers.notes + _notes(reader, bool(traced.runs)),
        "layers": [_shortened(layer) for layer in layers],
    }
