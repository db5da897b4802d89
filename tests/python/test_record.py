"""Known costs come back from real runs on two ranks, by pipeplan.torch.record and by PyTorch's profiler."""

import gzip
import json

import pipeplan
import pipeplan.torch
import pytest
import torch
import torch.distributed as dist
from recorded_runs import LOSS, MICROBATCHES, PLACEMENTS, STEPS, milliseconds, record_run
from test_torch import LOOPBACK, on_ranks
from torch.distributed.pipelining import PipelineStage, Schedule1F1B

WITH_SPANS = [name for name, ranks in PLACEMENTS.items() if len(ranks[0]) > 1]
# For a busy machine, in ms. The waits that must not count are several times as long.
SLACK = 15


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    return directory, on_ranks(2, record_run, {name: (name, directory) for name in PLACEMENTS})


@pytest.fixture
def folder(recording):
    return recording[0]


def assert_known_costs(run, name):
    assert (run.devices, run.microbatches, run.steps, run.bottleneck) == (2, MICROBATCHES, STEPS, 1)
    assert [stage.devices for stage in run.replayed.stages] == [
        (rank,) for _, rank in sorted((s, rank) for rank, stages in enumerate(PLACEMENTS[name]) for s in stages)
    ]
    for op in run.workload.to_dict()["ops"]:
        forward, input_gradient, weight_gradient = milliseconds(op["stage"])
        forward += LOSS if op["stage"] == len(run.replayed.stages) - 1 else 0
        input_gradient *= op["stage"] > 0
        known = {"F": forward, "B": input_gradient + weight_gradient, "I": input_gradient, "W": weight_gradient}
        assert 0.7 * known[op["kind"]] <= op["duration"] <= known[op["kind"]] + SLACK, op
    assert "heavy-stage" in run.causes


def test_recording_changes_no_loss_or_gradient(recording):
    assert recording[1] == {name: [True, True] for name in PLACEMENTS}


@pytest.mark.parametrize("name", PLACEMENTS)
def test_a_timeline_has_the_known_costs(folder, name):
    run = pipeplan.calibrate(folder / f"{name}.csv")
    assert_known_costs(run, name)
    assert not any("left out" in note for note in run.notes)


@pytest.mark.parametrize("name", WITH_SPANS)
def test_traces_have_the_known_costs_whatever_their_clocks(folder, name):
    run = pipeplan.calibrate(folder.glob(f"{name}.?.json"))
    assert_known_costs(run, name)

    trace = json.loads((folder / f"{name}.1.json").read_text())
    for event in trace["traceEvents"]:
        event["ts"] = event.get("ts", 0) - 3_600_025_000
    with gzip.open(folder / "shifted.json.gz", "wt") as file:
        json.dump(trace, file)
    shifted = pipeplan.calibrate(folder / "shifted.json.gz", folder / f"{name}.0.json")
    assert abs(shifted.measured_makespan - run.measured_makespan) < 0.1
    assert abs(shifted.replayed_makespan - run.replayed_makespan) < 0.1


def test_overlapped_pairs_are_replayed_as_bundles(folder):
    assert "OVERLAP_F_B" in pipeplan.calibrate(folder.glob("ScheduleDualPipeV.?.json")).replayed.text("torch-csv")


def test_a_trace_without_spans_points_to_record(folder):
    with pytest.raises(pipeplan.Error, match=r"no spans such as PP:2F5.*pipeplan\.torch\.record"):
        pipeplan.calibrate(folder.glob("Schedule1F1B.?.json"))


def test_record_refuses_what_it_cannot_record(tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="not a Linear"), pipeplan.torch.record(torch.nn.Linear(1, 1)):
        pass
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", LOOPBACK)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        schedule = Schedule1F1B(PipelineStage(torch.nn.Linear(1, 1), 0, 1, torch.device("cpu")), 2)
        with pytest.raises(pipeplan.Error, match="no folder"), pipeplan.torch.record(schedule, tmp_path / "no/run.csv"):
            pass
        with pytest.raises(pipeplan.Error, match="no training step"), pipeplan.torch.record(schedule, tmp_path / "a"):
            pass
        with pytest.raises(KeyError), pipeplan.torch.record(schedule, tmp_path / "a"):
            raise KeyError
        assert "_step_microbatches" not in vars(schedule) and not any(tmp_path.iterdir())
    finally:
        dist.destroy_process_group()
