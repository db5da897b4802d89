"""A workload's `max_outstanding_sends` and `max_microbatches`: partition writes them, and the commands enforce them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

TRAINED_LAYER = {"forward": 1, "backward": 2, "memory": 0, "output_memory": 1}
FROZEN_LAYER = {"forward": 3, "output_memory": 1}
TRAINED_LAYERS = [TRAINED_LAYER] * 4
FROZEN_LAYERS = [FROZEN_LAYER] + [TRAINED_LAYER] * 3
EXCESS_SENDS = (
    "rank 1 has up to 9 pending sends, but the workload's memory assumes at most 8 ('max_outstanding_sends'), which "
    "{} exceeds; use the compute-only form (--to torch-csv), and load it with max_outstanding_sends=8"
)
EXCESS_MICROBATCHES = (
    "the workload's static memory holds for at most 8 micro-batches ('max_microbatches'), not 9; run "
    "`pipeplan partition` again with --microbatches 9"
)


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_pipeplan(arguments, expected_status=0):
    """Returns standard output and standard error, on one line."""
    command = [os.environ["PIPEPLAN_COMMAND"], *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == expected_status, result.stdout + result.stderr
    return " ".join((result.stdout + result.stderr).split())


def run_partition(layers, flags, expected_status=0):
    Path("layers.json").write_text(json.dumps({"devices": 4, "layers": layers}))
    return run_pipeplan(f"partition layers.json {flags} -o w.json", expected_status)


def read_json(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize(
    ("layers", "flags", "expected"),
    [
        (TRAINED_LAYERS, "", (3, 8, None)),
        (FROZEN_LAYERS, "", (3, 8, 12)),
        (TRAINED_LAYERS, "--kind inference", (3, 8, 12)),
        ([{"forward": 1}] + [{"forward": 1, "backward": 2}] * 3, "", (1, None, None)),
    ],
)
def test_workloads_and_schedules_state_their_assumptions(layers, flags, expected):
    run_partition(layers, f"--microbatches 12 {flags}")
    run_pipeplan(f"generate {'inference' if flags else '1f1b'} --workload w.json -o plan.json")
    schedule = read_json("plan.json")
    for workload in (read_json("w.json"), schedule["workload"] | {"version": schedule["version"]}):
        assert tuple(map(workload.get, ("version", "max_outstanding_sends", "max_microbatches"))) == expected


@pytest.mark.parametrize("key", ["max_outstanding_sends", "max_microbatches"])
def test_an_assumption_must_be_positive(key):
    Path("w.json").write_text(json.dumps({"devices": 1, key: 0, "stages": [{"devices": [0], "forward": 1}]}))
    assert f"'{key}' must be" in run_pipeplan("check w.json", 1)


def test_the_comms_export_is_refused_above_the_send_limit():
    run_partition(TRAINED_LAYERS, "--microbatches 9")
    run_pipeplan("generate 1f1b --workload w.json -o plan.json")
    for command in ("generate 1f1b --workload w.json", "convert plan.json"):
        assert EXCESS_SENDS.format("1SEND_F8") in run_pipeplan(f"{command} -o plan.comms.csv", 2)
        assert not Path("plan.comms.csv").exists()
    for arguments in ("1f1b --microbatches 8", "gpipe --microbatches 9"):
        run_pipeplan(f"generate {arguments} --workload w.json -o plan.comms.csv")
        flags = arguments.partition(" ")[2]
        assert ": ok" in run_pipeplan(f"check plan.comms.csv --workload w.json {flags} --target pytorch --strict")


def test_check_reports_pending_sends_and_convert_repairs_them():
    run_partition(TRAINED_LAYERS, "--microbatches 9")
    run_pipeplan("generate 1f1b --devices 4 --microbatches 9 -o plan.comms.csv")
    assert ": ok" in run_pipeplan("check plan.comms.csv")
    report = run_pipeplan("check plan.comms.csv --workload w.json", 1)
    assert EXCESS_SENDS.format("1SEND_F8") in report and report.count("[memory]") == 3
    run_pipeplan("convert plan.comms.csv --workload w.json -o plan.csv")
    assert ": ok" in run_pipeplan("check plan.csv --workload w.json --target pytorch --strict")


def test_check_accepts_an_earlier_wait():
    run_partition(TRAINED_LAYERS, "--microbatches 9")
    run_pipeplan("generate 1f1b --devices 4 --microbatches 9 -o plan.comms.csv")
    rows = [line.split(",") for line in Path("plan.comms.csv").read_text().splitlines()]
    for rank in (1, 2, 3):
        rows[rank].remove(f"{rank}WAIT_SEND_B0")
        rows[rank].insert(rows[rank].index(f"{rank}B4"), f"{rank}WAIT_SEND_B0")
    Path("plan.comms.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    assert ": ok" in run_pipeplan("check plan.comms.csv --workload w.json --target pytorch --strict")


@pytest.mark.parametrize(("layers", "kind"), [(FROZEN_LAYERS, "1f1b"), (TRAINED_LAYERS, "inference")])
def test_every_command_refuses_more_than_max_microbatches(layers, kind):
    run_partition(layers, f"--microbatches 8 --kind {kind}")
    run_pipeplan(f"generate {kind} --workload w.json --microbatches 7 -o plan.json")
    run_pipeplan("convert plan.json --microbatches 8 -o plan.json")
    for command in (
        f"generate {kind} --workload w.json",
        "optimize --workload w.json",
        "optimize --from plan.json",
        "compare --workload w.json",
        "convert plan.json",
        "convert plan.json --retime",
        "check plan.json --workload w.json",
    ):
        assert EXCESS_MICROBATCHES in run_pipeplan(f"{command} --microbatches 9", 2), command


def test_files_of_more_than_max_microbatches_are_invalid():
    run_partition(FROZEN_LAYERS, "--microbatches 9")
    run_pipeplan("generate 1f1b --workload w.json -o plan.json")
    run_pipeplan("convert plan.json -o plan.csv")
    schedule = read_json("plan.json")
    schedule["workload"]["max_microbatches"] = 8
    Path("edited.json").write_text(json.dumps(schedule))
    Path("w.json").write_text(json.dumps(read_json("w.json") | {"max_microbatches": 8}))
    Path("no-count.json").write_text(json.dumps(schedule["workload"]))
    for command in ("check edited.json", "check w.json", "check plan.json --workload no-count.json"):
        assert EXCESS_MICROBATCHES in run_pipeplan(command, 1), command
    for command in ("check", "convert"):
        assert EXCESS_MICROBATCHES in run_pipeplan(f"{command} plan.csv --workload no-count.json", 1), command


def test_inference_refuses_the_buffers_of_a_training_workload():
    run_partition(TRAINED_LAYERS, "--microbatches 8")
    assert run_pipeplan("generate inference --workload w.json", 2) == (
        "pipeplan: error: the workload's memory is for training, where each backward frees a micro-batch's message "
        "buffers; run `pipeplan partition` again with --kind inference"
    )
    assert "1f1b" in run_pipeplan("compare --workload w.json")


def test_a_schedule_extends_under_a_workload_for_more_microbatches():
    run_partition(FROZEN_LAYERS, "--microbatches 8")
    run_pipeplan("generate 1f1b --workload w.json -o plan.json")
    run_partition(FROZEN_LAYERS, "--microbatches 16")
    for flags in ("", "--retime"):
        run_pipeplan(f"convert plan.json --workload w.json {flags} -o longer.json")
        assert read_json("longer.json")["microbatches"] == 16


@pytest.mark.parametrize(
    ("layers", "flags", "expected"),
    [
        (TRAINED_LAYERS, "--microbatches 64 --kind inference", " or fewer --microbatches"),
        (FROZEN_LAYERS, "--microbatches 64", ", fewer --microbatches or --kind best"),
        (TRAINED_LAYERS, "--microbatches 64 --kind gpipe", ", fewer --microbatches or --kind best"),
        (TRAINED_LAYERS, "--microbatches 64", " or --kind best"),
        (FROZEN_LAYERS, "--microbatches 1", " or --kind best"),
    ],
)
def test_fewer_microbatches_are_suggested_where_they_save_memory(layers, flags, expected):
    message = run_partition(layers, f"{flags} --memory-limit 17", 1)
    assert message.endswith(f"; try more devices, a higher limit{expected}")
