#!/usr/bin/env python3
"""Times generating and checking a million blocks in each form, beside Python's json.load of the same file."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    seconds: float
    megabytes: float


def cost(*command: object) -> Cost:
    """The least CPU time and the peak memory of three runs."""
    usages = []
    for _ in range(3):
        child = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            sys.exit(f"failed: {command}")
        usages.append(usage)
    return Cost(min(u.ru_utime + u.ru_stime for u in usages), max(u.ru_maxrss for u in usages) / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="?", type=Path, default=Path(__file__).parents[2] / "build/pipeplan")
    command = parser.parse_args().command.resolve()

    def generate(microbatches: int, name: str) -> Cost:
        shape = ["--devices", 64, "--chunks", 4, "--microbatches", microbatches]
        return cost(command, "generate", "interleaved", *shape, "-o", name, "--json")

    def parse(name: str) -> Cost:
        return cost(sys.executable, "-c", f"import json; json.load(open({name!r}))")

    def row(what: str, ours: Cost, base: Cost, base_name: str = "json.load") -> None:
        print(f"{what:34}{ours.seconds:6.2f} s{ours.megabytes:6.0f} MB{ours.seconds / base.seconds:7.2f} x {base_name}")

    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        saving = generate(2048, "ours.json")
        parsing = parse("ours.json")
        checking = cost(command, "check", "ours.json")
        row("generate and save", saving, parsing)
        row("check, as written", checking, parsing)
        respell = "import json; json.dump(json.load(open('ours.json')), open('other.json', 'w'), separators=',:')"
        subprocess.run([sys.executable, "-c", respell], check=True)
        row("check, respelled by another tool", cost(command, "check", "other.json"), parse("other.json"))
        generate(2048, "plan.sched.json")
        row("check, Tessel", cost(command, "check", "plan.sched.json"), parse("plan.sched.json"))
        generate(2048, "plan.csv")
        row("check, CSV", cost(command, "check", "plan.csv"), parsing, "json.load of ours")
        generate(20480, "ours.json")
        row("check, ten times the blocks", cost(command, "check", "ours.json"), checking, "a million")


if __name__ == "__main__":
    main()
