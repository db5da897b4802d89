#!/usr/bin/env python3
"""run.py LAYER[=OBJECT]...: fails if a layer uses one that comes after it.

Includes show the use of a private header. A public header belongs to no layer, so there the objects' symbols show it.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def wrong_includes(layers: list[str]) -> Iterator[str]:
    folders = [*layers, "cli"]
    for path in sorted([*ROOT.glob("src/**/*.h"), *ROOT.glob("src/**/*.cpp"), *ROOT.glob("include/*/*.h")]):
        top, folder, *_ = path.relative_to(ROOT).parts
        if top == "src" and folder not in folders:
            yield f"{path}: src/{folder} is no layer; add it to pipeplan_layers in cmake/Library.cmake"
            continue
        allowed = ["pipeplan", *(folders[: folders.index(folder) + 1] if top == "src" else [])]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if (included := re.match(r'#include "(\w+)/', line)) and included[1] not in allowed:
                yield f"{path}:{number}: {folder} may not include {included[1]}"


def symbols(object_path: str, kinds: str) -> set[str]:
    listing = subprocess.check_output(["nm", "--demangle", object_path], text=True)
    return set(re.findall(rf"^[0-9a-f ]+ [{kinds}] (.*)", listing, re.MULTILINE))


def wrong_calls(objects: dict[str, str]) -> Iterator[str]:
    needed_by: dict[str, str] = {}
    for layer, path in objects.items():
        if not path:
            continue
        for name in sorted(symbols(path, "TDRB") & needed_by.keys()):
            yield f"{needed_by[name]} may not use {name}, which is in {layer}"
        needed_by |= dict.fromkeys(symbols(path, "U") - symbols(path, "TDRB"), layer)


def main() -> int:
    objects = {layer: path for layer, _, path in (argument.partition("=") for argument in sys.argv[1:])}
    faults = [*wrong_includes(list(objects)), *wrong_calls(objects)]
    print("\n".join(faults) or f"{len(objects)} layers point one way")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
