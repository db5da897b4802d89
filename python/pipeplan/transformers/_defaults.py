"""Finds the dimensions for which Transformers took a default, perhaps because the config spells them otherwise."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from typing import Any

import transformers

from pipeplan import _core
from pipeplan._errors import Error

# A note names only these. Many classes have others that a given model does not use, such as a number of experts.
MAIN_DIMENSIONS = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "vocab_size")
INTEGER_TYPE = re.compile(r"\b(int|bool)\b")


def review_defaults(keys: Mapping[str, Any], config: Any, name: str, prefix: str = "") -> Iterator[str]:
    """Yields a note for `config`, and for each config nested in it, whose `keys` omit dimensions.

    Raises:
        Error: A key that the config's class does not have is another spelling of one that took its default.
    """
    location = f"in {prefix.removesuffix('.')!r}, " if prefix else ""
    aliases, values = config.attribute_map, vars(config)
    fields = {aliases.get(field.name, field.name): field for field in dataclasses.fields(config)}
    given = {aliases.get(key, key): value for key, value in keys.items() if value is not None}
    # A real number or a string is no default's value.
    unread = [
        (key, value if isinstance(value, int) and abs(value) < 1 << 63 else -1, False)
        for key, value in given.items()
        if key not in fields and isinstance(value, int | float | str)
    ]
    main_keys = {aliases.get(key, key) for key in MAIN_DIMENSIONS}
    defaulted = [
        (key, values.get(key) or 0, key not in main_keys or values.get(key) != field.default)
        for key, field in fields.items()
        if key not in given and isinstance(values.get(key), int | None) and INTEGER_TYPE.search(str(field.type))
    ]
    # Many models read `head_dim` although their config's class does not have it.
    hidden_size, head_count = values.get("hidden_size"), values.get("num_attention_heads")
    if "head_dim" not in {*fields, *given, *aliases} and isinstance(hidden_size, int) and isinstance(head_count, int):
        defaulted.append(("head_dim", hidden_size // max(head_count, 1), True))
    try:
        if note := _core.review_config_keys(unread, sorted(defaulted)):
            yield location + note
    except Error as error:
        raise Error(f"{name}: {location}{error}") from None
    for key, nested_keys in keys.items():
        nested = getattr(config, key, None) if isinstance(nested_keys, Mapping) else None
        if isinstance(nested, transformers.PreTrainedConfig):
            yield from review_defaults(nested_keys, nested, name, f"{prefix}{key}.")
