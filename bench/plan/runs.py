"""A table of measured runs, and what `pipeplan plan` makes of each."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SETTINGS = ("tp", "pp", "cp", "ep", "zero", "microbatch_size", "kind", "chunks", "layout", "recompute")
Values = Mapping[str, float]


@dataclass(frozen=True)
class Run:
    source: str
    seconds: float
    config: str
    flags: dict[str, str]
    hardware: dict[str, Any]
    """Every key of its hardware, as the command has it."""


def flags_of(plan: Mapping[str, Any]) -> dict[str, str]:
    flags = {f"--{key.replace('_', '-')}": str(plan[key]) for key in SETTINGS}
    return {**flags, "--sequence-parallel": "yes" if plan["sequence_parallel"] else "no"}


def parse_flags(row: Mapping[str, str]) -> dict[str, str]:
    words = row["flags"].split()
    return dict(zip(words[::2], words[1::2], strict=True))


def run_plan(command: str, config: str, flags: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    words = [word for flag in flags.items() for word in flag]
    return subprocess.run([command, "plan", "-", *words, "--json"], input=config, capture_output=True, text=True)


def _plan(command: str, config: str, flags: Mapping[str, str]) -> dict[str, Any]:
    done = run_plan(command, config, flags)
    if not done.stdout:
        sys.exit(f"no estimate for {' '.join(done.args)}: {done.stderr.strip()}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def _settled(command: str, row: Mapping[str, str]) -> Run:
    """What a row leaves out is searched once, and then stays as it is."""
    flags = parse_flags(row)
    report = _plan(command, row["config"], {**flags, "--top": "1"})
    flags |= {**flags_of(report["plans"][0]), "--memory-limit": "1024GiB"}
    return Run(row["source"], float(row["step_seconds"]), row["config"], flags, report["hardware"])


def read_rows(tables: Sequence[Path]) -> list[dict[str, str]]:
    """The rows that have a step time."""
    rows: list[dict[str, str]] = []
    for table in tables:
        rows += csv.DictReader(table.read_text("utf-8-sig").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    return [row for row in rows if row["step_seconds"] != "-"]


def read_runs(command: str, tables: Sequence[Path]) -> list[Run]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda row: _settled(command, row), read_rows(tables)))


def estimate(command: str, runs: Sequence[Run], changes: Sequence[Values]) -> list[float]:
    """Each run's step in seconds, with its own changes to its hardware."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:

        def step(index: int) -> float:
            run, file = runs[index], Path(folder, f"{index}.json")
            file.write_text(json.dumps({**run.hardware, **changes[index]}))
            return float(_plan(command, run.config, {**run.flags, "--hardware": str(file)})["plans"][0]["step_seconds"])

        return list(pool.map(step, range(len(runs))))
