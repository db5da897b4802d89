"""The files of this directory are as release 0.1.0 saved them, and are never edited. Each must still open whole."""

import json
import os
import subprocess
from pathlib import Path

DIRECTORY = Path(__file__).parent
ROOT = DIRECTORY.parents[1]


def run_command(*arguments):
    return subprocess.check_output([os.environ["PIPEPLAN_COMMAND"], *map(str, arguments)], text=True)


def test_a_schedule_of_version_2_is_written_back_unchanged():
    path = DIRECTORY / "schedule.v2.json"
    assert run_command("convert", path) == path.read_text()


def test_a_workload_of_version_1_keeps_its_ops():
    path = DIRECTORY / "workload.v1.json"
    saved = json.loads(path.read_text())
    forwards = [
        op
        for op in json.loads(run_command("generate", "gpipe", "--workload", path))["workload"]["ops"]
        if op["kind"] == "F"
    ]
    assert [(op["duration"], op["layers"]) for op in forwards] == [
        (stage["forward"], stage["layers"]) for stage in saved["stages"]
    ]


def test_a_layers_file_of_version_2_keeps_its_roles():
    assert run_command("partition", DIRECTORY / "layers.v2.json", "--to", "megatron").strip() == "Ett|tL"


def test_a_model_file_of_version_1_keeps_its_parameters():
    flags = ["--devices", 2, "--microbatches", 4, "--seq-len", 64, "--json"]
    assert json.loads(run_command("partition", DIRECTORY / "model.v1.json", *flags))["parameters"] == 110790656


def test_a_hardware_file_of_version_1_keeps_every_value():
    path = DIRECTORY / "hardware.v1.json"
    flags = ["--gpus", 8, "--global-batch", 8, "--seq-len", 1024, "--tp", 8, "--json"]
    actual = json.loads(run_command("plan", ROOT / "examples/models/llama3-8b.json", "--hardware", path, *flags))
    assert json.loads(path.read_text()).items() <= actual["hardware"].items()
