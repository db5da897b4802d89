"""PyTorch's lowering of exported orders under our `max_outstanding_sends`, against partition's buffer counts."""

import collections
import contextlib
import itertools
import random

import pipeplan
import pipeplan.torch
import pytest
import torch
import torch.distributed as dist
from torch.distributed.pipelining import PipelineStage, schedules
from torch.testing._internal.distributed.fake_pg import FakeStore

LOOPED_KINDS = ["interleaved", "looped-bfs", "interleaved-zb"]
KINDS = ["gpipe", "1f1b", "zb-h1", "zb-h2", "zb-v", "v-half", "v-min", "dualpipe-v", *LOOPED_KINDS]


def make_partition(kind, rng, frozen_count=0, **options):
    """The layers keep nothing and send tensors of size 1, so a peak is a number of message buffers."""
    layers = [{"forward": 9, "output_memory": 1}] * frozen_count
    for _ in range(18):
        times = {key: rng.randint(2, 9) for key in ("forward", "backward_input", "backward_weight")}
        layers.append(times | {"memory": 0, "output_memory": 1})
    chunks = rng.randint(2, 3) if kind in LOOPED_KINDS else None
    run = {"devices": rng.randint(2, 6), "chunks": chunks, "microbatches": 12, "comm_delay": rng.randint(0, 4)}
    return pipeplan.partition({"layers": layers}, kind=kind, **run | options)


@contextlib.contextmanager
def make_stages(plan):
    """Those of rank 0, in a process group that sends nothing. Every rank lowers the whole schedule."""
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=plan.figures.devices)
    try:
        indices = [stage.index for stage in plan.stages if stage.devices == (0,)]
        yield [PipelineStage(torch.nn.Linear(1, 1), index, len(plan.stages), torch.device("cpu")) for index in indices]
    finally:
        dist.destroy_process_group()


def load_runtime(plan, **options):
    with make_stages(plan) as stages:
        return pipeplan.torch.schedule(plan, stages, torch.nn.functional.mse_loss, **options)


def count_peak_buffers(row, stage_count):
    """By the lifetimes in PyTorch's stage.py. A tensor lives while the stage or a pending send holds it."""
    holders = collections.defaultdict(set)
    peak = 0
    for action in itertools.chain.from_iterable(cell.sub_actions or [cell] for cell in row):
        stage, microbatch, kind = action.stage_index, action.microbatch_index, action.computation_type.value
        input_value, output_value = ("value", stage - 1, microbatch), ("value", stage, microbatch)
        input_gradient, output_gradient = ("gradient", stage - 1, microbatch), ("gradient", stage, microbatch)
        acquired = {
            "RECV_F": [input_value],
            "F": [input_value, output_value],
            "RECV_B": [output_gradient],
            "B": [input_gradient, output_gradient],
            "I": [input_gradient, output_gradient],
        }
        for tensor in acquired.get(kind, []):
            if tensor[1] >= 0 and tensor[:2] != ("gradient", stage_count - 1):
                holders[tensor].add(stage)
        if kind in ("B", "I") and stage > 0:
            holders[input_gradient].add(stage - 1)  # The previous stage, or else the send.
        peak = max(peak, len(holders))

        released = [(tensor, stage) for tensor in (input_value, output_value, input_gradient, output_gradient)]
        if kind == "WAIT_SEND_B":
            released = [(input_gradient, stage - 1)]
        elif (kind == "WAIT_SEND_F" and stage not in holders.get(input_gradient, ())) or (
            kind == "I" and stage == stage_count - 1
        ):
            released = [(output_value, stage)]
        elif kind not in ("B", "W"):
            released = []
        for tensor, holder in released:
            holders[tensor].discard(holder)
            if not holders[tensor]:
                del holders[tensor]
    return peak


def assert_buffers_fit(plan, **options):
    rows = load_runtime(plan, **options).pipeline_order_with_comms
    actual = [count_peak_buffers(rows[rank], len(plan.stages)) for rank in range(plan.figures.devices)]
    assert all(count <= estimate for count, estimate in zip(actual, plan.figures.peak_memory, strict=True)), (
        f"{actual} buffers exceed {plan.figures.peak_memory}"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_buffers_fit_for_another_microbatch_count(kind):
    rng = random.Random(kind)
    for _ in range(2):
        workload = make_partition(kind, rng).workload
        assert_buffers_fit(pipeplan.generate(kind, workload=workload, microbatches=rng.randint(24, 40)))


@pytest.mark.parametrize("kind", ["1f1b", "interleaved", "zb-h1", "interleaved-zb", "zb-v"])
def test_buffers_fit_in_optimized_orders(kind):
    rng = random.Random(kind)
    for seed in range(2):
        split = make_partition(kind, rng)
        memory_limit = max(split.peak_memory) + rng.randint(0, 20)
        run = {"workload": split.workload, "microbatches": 24, "memory_limit": memory_limit}
        assert_buffers_fit(pipeplan.optimize(**run, effort=1, seed=seed, threads=1))


def test_buffers_fit_after_frozen_stages():
    split = make_partition("1f1b", random.Random(1), frozen_count=24, devices=4, microbatches=48)
    assert [op["kind"] for op in split.workload.to_dict()["ops"] if op["stage"] == 0] == ["F"]
    assert_buffers_fit(split.plan)


def test_the_runtime_gets_the_limit_of_the_workload():
    workload = make_partition("1f1b", random.Random(1)).workload.to_dict() | {"max_outstanding_sends": 3}
    assert load_runtime(pipeplan.generate("1f1b", workload=workload))._max_outstanding_sends == 3


@pytest.mark.parametrize(("kind", "microbatches"), [("1f1b", 8), ("zb-h1", 8), ("gpipe", 48), ("looped-bfs", 48)])
def test_buffers_fit_without_a_limit_where_the_comms_form_is_exported(kind, microbatches):
    plan = make_partition(kind, random.Random(kind), devices=4, microbatches=microbatches).plan
    assert "1WAIT_SEND_B0" in plan.text("torch-comms-csv")
    assert_buffers_fit(plan, max_outstanding_sends=None)


def test_the_limit_bounds_the_sent_gradients():
    plan = pipeplan.generate("1f1b", devices=3, microbatches=32)
    for options, expected in (({}, 13), ({"max_outstanding_sends": None}, 36)):
        assert count_peak_buffers(load_runtime(plan, **options).pipeline_order_with_comms[1], 3) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_pytorch_satisfies_the_limit_by_itself(kind, tmp_path):
    plan = make_partition(kind, random.Random(kind), devices=3).plan
    plan.save(tmp_path / "plan.csv")
    runtime = load_runtime(plan)
    is_limited = runtime._max_outstanding_sends == 8
    assert is_limited == (kind not in ("gpipe", "looped-bfs"))
    runtime._load_csv(tmp_path / "plan.csv")
    for row in runtime.pipeline_order_with_comms.values():
        changes = [("SEND" in str(action)) * (-1 if "WAIT" in str(action) else 1) for action in row]
        assert max(itertools.accumulate(changes)) <= runtime._max_outstanding_sends and sum(changes) == 0


def test_pytorch_has_no_wait_left_to_move(monkeypatch):
    """It searches the whole schedule for each one."""
    apply_limit = schedules._add_wait_send_budget
    unchanged = []

    def record_change(rows, *arguments):
        result = apply_limit(rows, *arguments)
        unchanged.append(result == rows)
        return result

    monkeypatch.setattr(schedules, "_add_wait_send_budget", record_change)
    load_runtime(pipeplan.generate("dualpipe-v", devices=4, microbatches=32))
    assert unchanged == [True] and schedules._add_wait_send_budget is record_change
