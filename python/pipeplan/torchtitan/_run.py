"""The directory that `pipeplan plan --for torchtitan -o` writes."""

import os
import typing
from dataclasses import dataclass
from typing import Any

from pipeplan._errors import Error
from pipeplan._files import load_json_file

SETTINGS_FILE = "torchtitan.json"
_FORMAT, _VERSION = "pipeplan-torchtitan", 1
_CHOICES = {"zero": (2, 3), "recompute": ("none", "full"), "precision": ("bf16", "fp8")}


@dataclass(frozen=True)
class Run:
    """A plan's settings, named as the flags of `pipeplan plan` are."""

    model_type: str
    parameters: int
    blocks: int
    mtp_layers: int
    tp: int
    pp: int
    cp: int
    ep: int
    dp: int
    zero: int
    sequence_parallel: bool
    seq_len: int
    microbatch_size: int
    microbatches: int
    recompute: str
    precision: str


def read_json(path: str) -> Any:
    try:
        return load_json_file(path, "launch")
    except FileNotFoundError as error:
        raise Error(f"{error}; `pipeplan plan --for torchtitan -o` writes it") from None
    except ValueError as error:
        raise Error(f"{path}: {error}") from None


def read_run(directory: str) -> Run:
    path = os.path.join(directory, SETTINGS_FILE)
    given = read_json(path)
    if not isinstance(given, dict) or given.get("format") != _FORMAT:
        raise Error(f"{path}: 'format' is not {_FORMAT!r}; `pipeplan plan --for torchtitan -o` writes this file")
    if given.get("version") != _VERSION:
        raise Error(f"{path}: this pipeplan reads version {_VERSION}, not {given.get('version')!r}")
    kinds = typing.get_type_hints(Run)
    for key, kind in kinds.items():
        value, least = given.get(key), 0 if key == "mtp_layers" else 1
        if key in _CHOICES and value not in _CHOICES[key]:
            raise Error(f"{path}: {key!r} must be {' or '.join(map(repr, _CHOICES[key]))}, not {value!r}")
        if type(value) is not kind or (kind is int and given[key] < least):
            wanted = {int: f"a whole number from {least}", bool: "true or false", str: "a string"}[kind]
            raise Error(f"{path}: {key!r} must be {wanted}, not {value!r}")
    return Run(**{key: given[key] for key in kinds})
