"""`describe`. PyTorch and Transformers take seconds to import, so a config is checked first."""

import importlib.util
import json
import os
from collections.abc import Mapping
from typing import Any

from pipeplan import _core
from pipeplan._errors import Error
from pipeplan._files import Path, path_bytes
from pipeplan._partition import partition
from pipeplan.transformers._config import checked, read_keys

MAX_TOWER_TOKENS = 1 << 30


def _keys_of(config: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(config, str | os.PathLike):
        name, keys = read_keys(config)
    elif isinstance(config, Mapping):
        name, keys = "config", dict(config)
    elif hasattr(config, "to_dict"):
        name, keys = type(config).__name__, config.to_dict()
    else:
        raise TypeError(f"config is a path, a dictionary or a model's `config`, not a {type(config).__name__}")
    return name, checked(keys, name)


def _text(content: dict[str, Any]) -> str:
    """JSON with a layer on each line."""
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in content.items() if key != "layers"]
    layers = ",\n".join(f"    {json.dumps(layer)}" for layer in content["layers"])
    return "\n".join(["{", *lines, '  "layers": [', layers, "  ]", "}", ""])


def describe(
    config: Any,
    output: Path | None = None,
    *,
    tower_tokens: int | Mapping[str, int] | None = None,
    freeze_towers: bool = False,
) -> dict[str, Any]:
    """Builds a model on the meta device, and returns a model file for `partition` with the parts of its modules.

    It needs no weights, GPU or network, and runs no remote code. Quantization is ignored. The file's `notes` name what
    is not costed exactly.

    Args:
        config: A `config.json` or its folder, a dictionary with its keys, or a Transformers config.
        output: Also writes the file here, whole or not at all.
        tower_tokens: The patches or frames that a vision or audio tower takes for each sequence; a dictionary gives
            them by the tower's name. By default, one image or clip.
        freeze_towers: The towers are not trained. A projector outside them still is.
    """
    for count in tower_tokens.values() if isinstance(tower_tokens, Mapping) else [tower_tokens]:
        if count is not None and (type(count) is not int or not 1 <= count <= MAX_TOWER_TOKENS):
            raise Error(f"tower_tokens must be a whole number from 1 to {MAX_TOWER_TOKENS}, not {count!r}")
    name, keys = _keys_of(config)
    is_file = isinstance(config, str | os.PathLike)
    if is_file and output is not None and os.path.exists(output) and os.path.samefile(output, name):
        raise Error(f"{os.fspath(output)!r} would replace the config that was given; choose another name")
    for package in ("torch", "transformers"):
        if importlib.util.find_spec(package) is None:
            raise Error(f"{name}: describe needs the package {package}; pip install 'pipeplan[transformers]' gets it")
    from pipeplan.transformers._build import INSTEAD, build, named_class, offline_and_quiet
    from pipeplan.transformers._model_file import model_file

    with offline_and_quiet():
        model, config_notes = build(keys, name, config)
        try:
            content = model_file(model, tower_tokens, bool(freeze_towers))
            counted = partition(content, devices=1, microbatches=1, seq_len=1).parameters
        except Error as error:
            raise Error(f"{name}: {error}") from None
    parameters = sum(weight.numel() for weight in model.parameters())
    if counted != parameters:
        raise Error(
            f"{name}: the model has {parameters} parameters, but the parts read off it have {counted}; {INSTEAD}"
        )
    content["notes"] += config_notes
    if named_class(keys) not in (None, type(model).__name__):
        content["notes"].append(
            f"the config names {named_class(keys)!r}; the layers are those of {type(model).__name__}"
        )
    if output is not None:
        _core.write_file(path_bytes(output), _text(content))
    return content
