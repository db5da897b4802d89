"""Workloads, and the keywords that describe a run."""

from collections.abc import Mapping
from typing import Any, TypedDict

from pipeplan import _core
from pipeplan._files import Number, Path, json_source, parse_json, path_bytes


class Workload:
    """The graph of ops that one micro-batch needs, and the devices that run it. Valid and immutable."""

    def __init__(self, file: Path | Mapping[str, Any]) -> None:
        """Reads a workload file, or a dictionary with such a file's keys. Raises Error for the first fault."""
        with json_source(file, "workload") as source:
            self._spec = _core.Workload(source)

    @classmethod
    def _of(cls, spec: _core.Workload) -> Workload:
        workload = cls.__new__(cls)
        workload._spec = spec
        return workload

    def to_dict(self) -> dict[str, Any]:
        """The file's content in the `ops` form, to inspect, or to edit and pass as a workload."""
        return parse_json(self._spec.text())

    def save(self, path: Path) -> None:
        """Writes a workload file, whole or not at all."""
        _core.write_file(path_bytes(path), self._spec.text())

    def __getstate__(self) -> dict[str, str]:
        return {"_text": self._spec.text()}

    def __setstate__(self, state: dict[str, str]) -> None:
        self._spec = _core.Workload(_core.Source("workload", state["_text"]))

    def __eq__(self, other: object) -> bool:
        return self._spec.text() == other._spec.text() if isinstance(other, Workload) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._spec.text())

    def __repr__(self) -> str:
        return f"<Workload of {self._spec.op_count()} ops>"


class Run(TypedDict, total=False):
    """The keywords that describe a run: a `workload`, or a chain of equal stages on `devices`.

    Beside a schedule, the schedule supplies what they leave out. None is the same as leaving one out.
    """

    workload: Workload | Path | Mapping[str, Any] | None
    devices: int | None
    chunks: int | None
    """Stages per device."""
    vpp: int | None
    """Another spelling of `chunks`."""
    forward: Number | None
    """One stage's duration, like the three below."""
    backward: Number | None
    backward_input: Number | None
    backward_weight: Number | None
    microbatches: int | None
    """This and the two below go with either form, and beat what a file says."""
    comm_delay: Number | None
    memory_limit: Number | None
    """Per device: a number, or a size such as "80GiB"."""


def resolve_alias(**spellings: object) -> object:
    """The value of a keyword that has two spellings. Raises TypeError when both are given."""
    values = [value for value in spellings.values() if value is not None]
    if len(values) > 1:
        raise TypeError(f"{' and '.join(spellings)} are spellings of one keyword; give only one")
    return values[0] if values else None


def run_keywords(run: Run) -> dict[str, object]:
    keywords: dict[str, object] = {**run, "chunks": resolve_alias(chunks=run.get("chunks"), vpp=run.get("vpp"))}
    keywords.pop("vpp", None)
    workload = run.get("workload")
    if workload is None:
        return keywords
    valid = workload if isinstance(workload, Workload) else Workload(workload)
    return {**keywords, "workload": valid._spec}
