"""Holds a list of parts to the model. torchtitan does not: it keeps what a part names, and drops the rest."""

import difflib
import itertools
from collections.abc import Iterator, Sequence

from pipeplan.torchtitan._job import HEAD, Model

_MOST_NAMED = 4


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def is_list_of_parts(parts: object) -> bool:
    """A string in place of a part would pass for a list of its letters."""
    return isinstance(parts, list | tuple) and all(
        isinstance(part, list | tuple) and all(isinstance(name, str) for name in part) for part in parts
    )


def part_faults(parts: Sequence[Sequence[str]], model: Model) -> Iterator[str]:
    """Each module with weights must be in exactly one part, in the order that the model runs them."""
    places: dict[str, list[int]] = {}
    for index, part in enumerate(parts):
        for name in dict.fromkeys(part):
            places.setdefault(name, []).append(index)

    missing = [name for name in model.weighted if name not in places]
    # Saved parts.json files list "output" beside the head, and torchtitan ignores it.
    unknown = [name for name in places if name not in model.modules and (name != "output" or HEAD in missing)]
    if unknown:
        near = difflib.get_close_matches(unknown[0], missing, n=1)
        hint = f"did you mean {near[0]}?" if near else f"it has {len(model.blocks)} blocks, named as layers.0 is"
        yield f"the model has no {_listed(unknown)}; {hint}"
    if missing:
        yield f"no part lists {_listed(missing)}, which torchtitan would silently leave out of the model"
    if repeated := [name for name in model.weighted if len(places.get(name, ())) > 1]:
        one, other = places[repeated[0]][:2]
        yield f"more than one part lists {_listed(repeated)}: parts {one} and {other} would each train a {repeated[0]}"
    if unknown or missing or repeated:
        return

    for index, part in enumerate(parts):
        if not set(part) & set(model.weighted):
            yield f"part {index} has no weights, and torchtitan cannot make its optimiser; move a block into it"
    for names, index, end in ((model.first, 0, "first"), (model.last, len(parts) - 1, "last")):
        for name in names:
            if name in places and index not in places[name]:
                yield f"{name} is in part {places[name][0]}, but only the {end} part can run it"
    chain = [name for name in (*model.blocks, "norm") if name in places]
    for earlier, later in itertools.pairwise(chain):
        if places[earlier] > places[later]:
            yield (
                f"{later} is in part {places[later][0]} and {earlier} in part {places[earlier][0]}, so they would run "
                "in the wrong order; list the parts in the model's order, not by rank"
            )
            break
