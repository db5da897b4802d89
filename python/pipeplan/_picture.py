"""A schedule as people see it."""

from typing import Any

from pipeplan import _core
from pipeplan._files import Path, parse_json, path_bytes
from pipeplan._records import Finding, findings_from


class Picture:
    """A schedule, valid or not, ready to draw. `print` gives the timeline and the explanation; a notebook, the chart.

    `width` is the most pixels that a chart is wide. `critical_path` fades the blocks that are off that path.
    """

    def __init__(self, view: _core.View) -> None:
        self._view = view

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What `check` finds in the file. The pictures mark the errors."""
        return findings_from(self._view.findings())

    def explanation(self) -> dict[str, Any]:
        """What `pipeplan show --json` prints: the bottleneck, idle time, memory peaks and the critical path."""
        return parse_json(self._view.json())

    def svg(self, *, width: int | None = None, critical_path: bool = False) -> str:
        """The chart, with memory beneath it."""
        return self._view.svg(width=width, critical_path=critical_path)

    def html(self, *, critical_path: bool = False) -> str:
        """An interactive page that needs no other file."""
        return self._view.html(critical_path=critical_path)

    def save(self, path: Path, *, width: int | None = None, critical_path: bool = False) -> None:
        """Writes the picture that the path's ending stands for: .svg, .html or .trace.json."""
        self._view.save(path_bytes(path), width=width, critical_path=critical_path)

    def __str__(self) -> str:
        faults = "".join(finding.text for finding in self.findings if finding.severity != "note")
        return (self._view.terminal_text() + faults).rstrip()

    __repr__ = __str__

    def _repr_svg_(self) -> str | None:
        return self.svg() if self._view.drawable() else None
