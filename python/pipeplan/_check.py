"""Finding the faults in schedule files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeplan import _core
from pipeplan._files import Number, Path, path_bytes
from pipeplan._plan import Plan
from pipeplan._records import Figures, Finding, findings_from
from pipeplan._workload import Run, run_keywords

if TYPE_CHECKING:
    from typing import Unpack


@dataclass(frozen=True)
class CheckedFile:
    """What was found in one file, earliest first."""

    path: str
    format: str
    valid: bool
    """Whether it is free of errors."""
    findings: tuple[Finding, ...]
    figures: Figures | None
    """Set when its blocks are a valid schedule."""


class Report:
    """What `check` found. It is true when the command would exit with 0, and `print` gives the command's report."""

    def __init__(self, checked: _core.CheckedFiles, strict: bool) -> None:
        self._checked = checked
        self._strict = strict
        self.passed = checked.passes(strict)
        self.files = tuple(
            CheckedFile(os.fsdecode(path), form, valid, findings_from(found), Figures(**figures) if figures else None)
            for path, form, valid, found, figures in checked.files()
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Those of all the files."""
        return tuple(finding for file in self.files for finding in file.findings)

    def text(self, format: str = "text") -> str:
        """The report as "text", "json", "github", "gitlab", "sarif" or "junit"."""
        return self._checked.text(format, self._strict)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text().rstrip()

    __repr__ = __str__


def check(
    *subjects: Plan | Path,
    config: Path | None = None,
    target: str | None = None,
    max_bubble: Number | None = None,
    max_makespan: Number | None = None,
    strict: bool = False,
    gpus: int | None = None,
    **run: Unpack[Run],
) -> Report:
    """Checks plans, schedule files, workload files and directories. Faults are findings, not exceptions.

    Args:
        config: With nothing else to check, a `pipeplan.json` that lists the files; by default the nearest one.
        target: Also holds them to a runtime: "pytorch", "torchtitan", "nnscaler" or "megatron".
        max_bubble: Fails a schedule whose devices idle more than this fraction.
        max_makespan: Fails a schedule that takes longer.
        strict: Fails on warnings too.
        gpus: All the GPUs of the job, for Megatron's launch arguments.
        run: The keywords of `Run`, for the run that the files must suit.
    """
    items = [item._result.named("<plan>") if isinstance(item, Plan) else path_bytes(item) for item in subjects]
    checked = _core.check(
        items,
        None if config is None else path_bytes(config),
        target=target,
        max_bubble=max_bubble,
        max_makespan=max_makespan,
        gpus=gpus,
        **run_keywords(run),
    )
    return Report(checked, bool(strict))
