"""Runs `pipeplan optimize` on each workload in a folder and prints a Markdown table of what it reaches.

The anchors are a tab-separated table with a row per workload and the columns case (the file's name without .json),
peer, peer_makespan, peer_cpu_s and best_known; "-" stands for no figure. They are recorded figures: no peer is run.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Run:
    makespan: float
    bound: float
    seconds: float
    cpu_seconds: float
    megabytes: float


def optimize(command: str, workload: Path, flags: list[str]) -> Run:
    began = time.monotonic()
    words = [command, "optimize", "--workload", str(workload), "--json", *flags]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        text = child.stdout.read()
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode != 0:
        sys.exit(f"optimize failed on {workload}")
    figures = json.loads(text)
    seconds, cpu_seconds = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    return Run(figures["makespan"], figures["lower_bound"], seconds, cpu_seconds, usage.ru_maxrss / 1024)


def read_anchors(path: Path) -> dict[str, dict[str, str]]:
    with path.open(newline="") as file:
        return {row["case"]: row for row in csv.DictReader(file, delimiter="\t")}


def change(makespan: float, anchor: str) -> str:
    if anchor == "-":
        return "-"
    return "same" if makespan == float(anchor) else f"{makespan / float(anchor) - 1:+.2%}"


def own_cells(run: Run) -> dict[str, str]:
    return {
        "Makespan": str(run.makespan),
        "Bound": str(run.bound),
        "Gap": "optimal" if run.makespan == run.bound else f"{run.makespan / run.bound - 1:.2%}",
        "Seconds": f"{run.seconds:.2f}",
        "CPU s": f"{run.cpu_seconds:.2f}",
        "MB": f"{run.megabytes:.0f}",
    }


def peer_cells(run: Run, anchor: dict[str, str]) -> dict[str, str]:
    return {
        "Peer": anchor.get("peer", "-"),
        "Its CPU s": anchor.get("peer_cpu_s", "-"),
        "To peer": change(run.makespan, anchor.get("peer_makespan", "-")),
        "To best known": change(run.makespan, anchor.get("best_known", "-")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags, such as --effort, go to optimize.")
    parser.add_argument("folder", type=Path, help="of workload files, each with its micro-batches")
    parser.add_argument("anchors", type=Path, nargs="?", help="a table of what peers reach")
    parser.add_argument("--command", default="build/pipeplan", help="the program to run (%(default)s)")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases with this in their names")
    arguments, flags = parser.parse_known_args()
    workloads = [path for path in sorted(arguments.folder.glob("*.json")) if arguments.only in path.stem]
    if not workloads:
        parser.error(f"no workload to run in {arguments.folder}")
    anchors = read_anchors(arguments.anchors) if arguments.anchors else {}

    runs: list[Run] = []
    for workload in workloads:
        run = optimize(arguments.command, workload, flags)
        cells = {"Case": workload.stem} | own_cells(run)
        if anchors:
            cells |= peer_cells(run, anchors.get(workload.stem, {}))
        if not runs:
            print(f"| {' | '.join(cells)} |\n|{'---|' * len(cells)}")
        print(f"| {' | '.join(cells.values())} |", flush=True)
        runs.append(run)
    proved = sum(run.makespan == run.bound for run in runs)
    print(f"\n{proved} of {len(runs)} proved optimal, in {sum(run.cpu_seconds for run in runs):.1f} CPU seconds.")


if __name__ == "__main__":
    main()
