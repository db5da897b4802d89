"""Follows the advice for an inference schedule, which PyTorch's loader refuses."""

import json

import pytest
from exports import EXACT, export_both_forms, get_findings, run_pipeplan


def get_advice(directory, placement):
    """The remedy for a forward-only schedule with stage s on rank `placement[s]`."""
    workload = write_workload(directory, placement, forward=1)
    run_pipeplan("generate", "inference", "--workload", workload, "-o", directory / "inference.json")
    [finding] = get_findings(directory / "inference.json")
    return finding["message"].partition("; ")[2]


def write_workload(directory, placement, **costs):
    stages = [{"devices": [rank], **costs} for rank in placement]
    path = directory / "workload.json"
    path.write_text(json.dumps({"devices": max(placement) + 1, "microbatches": 3, "stages": stages}))
    return path


def export_training_schedule(directory, placement):
    workload = write_workload(directory, placement, forward=1, backward=2)
    return export_both_forms(directory, "training", "generate", "gpipe", "--workload", workload)


@pytest.mark.parametrize("placement", [[0], [0, 1], [0, 1, 0, 1]], ids=str)
def test_eval_is_advised_where_it_works(pool, placement, tmp_path):
    assert get_advice(tmp_path, placement) == "to run inference, load a `gpipe` schedule and call its eval()"
    for path in export_training_schedule(tmp_path, placement):
        assert pool.run_schedule(path, calls=["eval"]).get_max_error() < EXACT


@pytest.mark.parametrize(("placement", "merged_placement"), [([0, 1, 1, 0], [0, 1, 0]), ([0, 0], [0])], ids=str)
def test_eval_crashes_until_adjacent_stages_are_merged(pool, placement, merged_placement, tmp_path):
    assert "or merge such stages into one" in get_advice(tmp_path, placement)
    path, _ = export_training_schedule(tmp_path, placement)
    exceptions = pool.run_schedule(path, calls=["eval"]).exceptions
    assert any("doesn't have backward" in exception for exception in exceptions)

    path, _ = export_training_schedule(tmp_path, merged_placement)
    assert pool.run_schedule(path, calls=["eval"]).get_max_error() < EXACT
