#!/usr/bin/env python3
"""Prints the errors of `pipeplan plan` on measured runs, by framework, hardware, precision and model type.

A table has the columns that fit.py reads, and `peak_gib`; a measurement of `-` is missing. Flags that `plan` lacks are
dropped, and rows that it refuses are skipped. A hardware file counts as its `base`.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from runs import parse_flags, read_rows, run_plan


def format_errors(errors: Sequence[float]) -> str:
    """Returns three cells: the count, the mean absolute error and the signed range."""
    if not errors:
        return "0 | |"
    low, high = (round(100 * error) for error in (min(errors), max(errors)))
    return f"{len(errors)} | {mean(map(abs, errors)):.0%} | {low:+}% to {high:+}%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the pipeplan executable")
    parser.add_argument("tables", nargs="+", type=Path)
    arguments = parser.parse_args()
    known_flags = re.findall(r"--[\w-]+", subprocess.check_output([arguments.command, "plan", "--help"], text=True))
    step_errors: dict[str, list[float]] = defaultdict(list)
    memory_errors: dict[str, list[float]] = defaultdict(list)
    for row in read_rows(arguments.tables):
        flags = {flag: value for flag, value in parse_flags(row).items() if flag in known_flags}
        result = run_plan(arguments.command, row["config"], flags)
        if not result.stdout:
            print(f"skipped a run of {row['source']}: {result.stderr.strip()}", file=sys.stderr)
            continue
        plan = json.loads(result.stdout)["plans"][0]
        hardware = flags["--hardware"]
        if hardware.endswith(".json"):
            hardware = json.loads(Path(hardware).read_text()).get("base", hardware)
        model_type = "MoE" if "expert" in row["config"] else "dense"
        kind = " | ".join([flags.get("--for", "megatron"), hardware, flags.get("--precision", "bf16"), model_type])
        step_errors[kind].append(plan["step_seconds"] / float(row["step_seconds"]) - 1)
        if row["peak_gib"] != "-":
            memory_errors[kind].append(max(plan["peak_memory"]) / 2**30 / float(row["peak_gib"]) - 1)
    for kind in sorted(step_errors):
        print(f"| {kind} | {format_errors(step_errors[kind])} | {format_errors(memory_errors[kind])} |")


if __name__ == "__main__":
    main()
