"""A config's keys, read and checked before Transformers sees them."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from pipeplan._errors import Error, MissingFile
from pipeplan._files import Path, load_json_file, path_bytes

MAX_WIDTH = 1 << 20

# Transformers loops over the counts even on the meta device. The sizes are a model file's limits.
LIMITS = {
    r"(\w+_)?(layers?|blocks)|depths?": 4096,
    r"\w+_(experts|heads?)": 1 << 16,
    r"(\w+_)?(hidden|intermediate)_size|d_model|n_embd": MAX_WIDTH,
    r"vocab_size": 1 << 30,
}
# These choose how weights are stored, or code from elsewhere, and leave the model's shape alone.
IGNORED = re.compile(r"quantization_config|_?(attn|experts)_implementation\w*")


def read_keys(path: Path) -> tuple[str, dict[str, Any]]:
    """Returns the file's name too, as `path` may be its folder."""
    name = os.fsdecode(path_bytes(path))
    if os.path.isdir(name):
        name = os.path.join(name, "config.json")
    try:
        keys = load_json_file(name, "model")
    except FileNotFoundError:
        raise MissingFile(
            f"{name}: no such file; give a config.json on this machine or its folder, as nothing is downloaded"
        ) from None
    except json.JSONDecodeError as error:
        raise Error(f"{name}:{error.lineno}:{error.colno}: not JSON: {error.msg}; mend it or fetch it again") from None
    except (ValueError, RecursionError) as error:
        raise Error(f"{name}: not JSON: {error}; give the model's config.json") from None
    if not isinstance(keys, dict):
        raise Error(f"{name}: not a JSON object; give the model's config.json")
    return name, keys


def checked(keys: Mapping[str, Any], name: str, within: str = "") -> dict[str, Any]:
    """A copy without the ignored keys. Raises Error for a size past its limit."""
    kept = {}
    for key, value in keys.items():
        if IGNORED.fullmatch(str(key)):
            continue
        kept[key] = checked(value, name, f"{within}{key}.") if isinstance(value, Mapping) else value
        limit = next((most for pattern, most in LIMITS.items() if re.fullmatch(pattern, str(key))), None)
        for size in value if isinstance(value, list) else [value]:
            if limit and isinstance(size, int | float) and size > limit:
                raise Error(f"{name}: '{within}{key}' is {size}, which exceeds the limit of {limit}")
    return kept
