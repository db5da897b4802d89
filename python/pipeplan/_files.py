"""Paths, and dictionaries that stand for JSON files."""

import contextlib
import json
import numbers
import os
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal

from pipeplan import _core
from pipeplan._errors import Error

type Path = str | os.PathLike[str]
type Number = int | float | Decimal | str


def path_bytes(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(f"{os.fspath(path)!r} is no file name: it has a null character")
    return encoded


def _json_lines(value: object, place: str, lead: str = "") -> Iterator[tuple[str, str]]:
    """JSON with one value a line, each beside the expression that reaches it. Numbers keep the digits they print."""
    if isinstance(value, Mapping):
        yield place, lead + "{"
        for index, (key, item) in enumerate(value.items()):
            yield from _json_lines(item, f"{place}[{key!r}]", f"{',' if index else ''}{json.dumps(str(key))}:")
        yield place, "}"
    elif isinstance(value, list | tuple | range):
        yield place, lead + "["
        for index, item in enumerate(value):
            yield from _json_lines(item, f"{place}[{index}]", "," if index else "")
        yield place, "]"
    elif isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        if not re.fullmatch(r"-?[0-9][-+.0-9eE]*", str(value)):
            raise Error(f"{place}: {value} is not a decimal number")
        yield place, lead + str(value)
    elif value is None or isinstance(value, str | bool):
        yield place, lead + json.dumps(value)
    else:
        raise TypeError(f"{place}: a {type(value).__name__} has no place in a JSON file")


@contextlib.contextmanager
def json_source(
    file: Path | Mapping[str, Any], name: Literal["workload", "model", "hardware"]
) -> Iterator[_core.Source]:
    """An Error about a dictionary names the place as `name['stages'][2]`, since it has no lines and columns."""
    if not isinstance(file, Mapping):
        yield _core.Source.read(path_bytes(file), name)
        return
    places, lines = zip(*_json_lines(file, name), strict=True)
    try:
        yield _core.Source(name, "\n".join(lines))
    except Error as error:
        line, cause = error._located or (0, "")
        if line:
            error.args = (f"{places[line - 1]}: {cause}",)
        raise


def load_json_file(path: Path, kind: Literal["model", "launch"]) -> Any:
    """`json.load` of a file, which is held to the size limit of its `kind`."""
    return json.loads(_core.Source.read(path_bytes(path), kind).utf8())


def parse_json(text: str) -> dict[str, Any]:
    parsed: dict[str, Any] = json.loads(text, parse_float=Decimal)
    return parsed
