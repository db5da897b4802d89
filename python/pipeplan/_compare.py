"""Schedules side by side."""

from __future__ import annotations

import os
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from pipeplan import _core
from pipeplan._errors import InvalidSchedule
from pipeplan._files import Path, parse_json
from pipeplan._plan import Plan, schedule_input
from pipeplan._records import findings_from
from pipeplan._workload import Run, run_keywords

if TYPE_CHECKING:
    from typing import Unpack


@dataclass(frozen=True)
class ExceededLimit:
    """The device that is furthest above its memory limit."""

    device: int
    device_name: str
    """Empty if the device has none."""
    peak_memory: Decimal
    memory_limit: Decimal
    device_count: int
    """All devices that exceed their limits, this one included."""


def _read_exceeded_limit(row: dict[str, Any]) -> ExceededLimit | None:
    if (fields := row.get("exceeded_limit")) is None:
        return None
    return ExceededLimit(**fields | {key: Decimal(fields[key]) for key in ("peak_memory", "memory_limit")})


@dataclass(frozen=True)
class ComparisonRow:
    """One of the schedules compared. `name` is a kind's, "optimize", or a file's path."""

    name: str
    plan: Plan
    fits: bool
    """Whether it keeps the memory limits. If not, `plan` is without them."""
    exceeded_limit: ExceededLimit | None = None
    """Set when it does not fit."""


class Comparison:
    """Schedules by makespan, as `compare` returns them. `print` gives the table."""

    def __init__(self, result: _core.Comparison) -> None:
        self._result = result
        limits = map(_read_exceeded_limit, parse_json(result.json())["rows"])
        rows = [
            (ComparisonRow(os.fsdecode(name), Plan(plan), fits, limit), best)
            for (name, plan, fits, best), limit in zip(result.rows(), limits, strict=True)
        ]
        self.rows = tuple(row for row, _ in rows)
        self.recommended = next((row for row, best in rows if best), None)
        """The shortest that fits. None when none does, or the schedules differ in their total work."""
        self.notes = (*result.warnings, *result.notes)

    def html(self) -> str:
        """A page with the timelines on one axis, and makespan plotted against memory."""
        return self._result.html()

    def __str__(self) -> str:
        warnings = "".join(f"warning: {warning}\n" for warning in self._result.warnings)
        return (self._result.terminal_text() + warnings).rstrip()

    __repr__ = __str__


def compare(*schedules: Plan | Path, effort: int | None = None, seed: int = 0, **run: Unpack[Run]) -> Comparison:
    """Compares the given schedules or, with none, `optimize` and every training kind that suits the run.

    Without schedules or a `workload`, costs and memory are those of a device's whole share, which a kind's chunks
    divide among them. `effort` and `seed` are for `optimize`. Raises InvalidSchedule.
    """
    files = [schedule_input(schedule, f"<plan {index}>") for index, schedule in enumerate(schedules)]
    result, raised = _core.compare(files, effort=effort, seed=seed, **run_keywords(run))
    if raised is not None:
        raise raised
    if faults := findings_from(result.findings()):
        raise InvalidSchedule("only valid schedules can be compared", faults)
    return Comparison(result)
