"""Runs the pipeplan command to write and check PyTorch's CSV files."""

import json
import os
import subprocess

# Bounds on the largest difference from an unpipelined run in float64.
EXACT = 1e-12
WRONG = 1e-3

RUNNABLE_KINDS = ["gpipe", "1f1b", "interleaved", "looped-bfs", "zb-h1", "zb-h2", "interleaved-zb"]
RUNNABLE_KINDS += ["zb-v", "v-half", "v-min", "dualpipe-v"]


def run_pipeplan(*args, statuses=(0,)):
    command = [os.environ["PIPEPLAN_COMMAND"], *map(str, args)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode in statuses, process.stderr
    return process.stdout


def get_findings(path, *flags):
    report = run_pipeplan("check", path, *flags, "--target", "pytorch", "--format", "json", statuses=(0, 1))
    return json.loads(report)["files"][0]["findings"]


def get_error_rules(path, *flags):
    return [finding["rule"] for finding in get_findings(path, *flags) if finding["severity"] == "error"]


def export_both_forms(directory, name, *command):
    """Returns the paths of the command's schedule in the compute-only form and in the comms form."""
    plan, computes, comms = (directory / (name + suffix) for suffix in (".json", ".csv", ".comms.csv"))
    run_pipeplan(*command, "-o", plan)
    for path in (computes, comms):
        run_pipeplan("convert", plan, "-o", path)
    return computes, comms


def read_rows(path):
    return [line.split(",") for line in path.read_text().splitlines()]


def write_rows(path, rows):
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    return path
