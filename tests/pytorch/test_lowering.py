"""Compares the comms form that pipeplan writes with PyTorch's own dump of the same compute-only file."""

import json
import random

import pytest
from exports import RUNNABLE_KINDS, export_both_forms, get_findings, read_rows, run_pipeplan, write_rows

MAX_BUNDLE_STAGES = 3


def dump_with_pytorch(pool, compute_path, **options):
    dump_path = compute_path.with_suffix(".pytorch.comms.csv")
    assert pool.call(1, "dump_comms_form", compute_path, dump_path, **options).exceptions == []
    return dump_path


def assert_lowers_as_pytorch(pool, compute_path, comms_path):
    dump_path = dump_with_pytorch(pool, compute_path)
    assert read_rows(comms_path) == read_rows(dump_path), compute_path.read_text()
    assert get_findings(dump_path) == []


def draw_placement(rng):
    """The rank of each stage. Every rank has one, and most have enough for lowering to reshard."""
    rank_count = rng.randint(1, 4)
    placement = [*range(rank_count), *rng.choices(range(rank_count), k=rng.randint(0, 4 * rank_count))]
    rng.shuffle(placement)
    return placement


def draw_order(rng):
    """The rows of a random valid order, with full and split backwards and with bundles."""
    placement, microbatches = draw_placement(rng), rng.randint(1, 5)
    last_stage = len(placement) - 1
    rows = [[] for _ in set(placement)]
    ready = [(0, "F", microbatch) for microbatch in range(microbatches)]
    loss_count = 0
    while ready:
        allowed = [(s, kind, m) for s, kind, m in ready if (s, kind) != (last_stage, "F") or m == loss_count]
        rank = placement[rng.choice(allowed)[0]]
        local = [action for action in allowed if placement[action[0]] == rank]
        members = rng.sample(local, min(len(local), rng.choice([1, 1, 1, 2, MAX_BUNDLE_STAGES])))
        for stage, kind, microbatch in members:
            ready.remove((stage, kind, microbatch))
            if kind == "F" and stage < last_stage:
                ready.append((stage + 1, "F", microbatch))
            elif kind == "F":
                loss_count += 1
                ready.append((stage, rng.choice("BI"), microbatch))
            elif kind != "W" and stage > 0:
                ready.append((stage - 1, rng.choice("BI"), microbatch))
            if kind == "I":
                ready.append((stage, "W", microbatch))
        cell = ";".join("".join(map(str, member)) for member in members)
        rows[rank].append(cell if len(members) == 1 else f"({cell})OVERLAP_F_B")
    return rows


@pytest.mark.parametrize("kind", RUNNABLE_KINDS)
def test_a_built_in_kind_lowers_as_in_pytorch(pool, kind, tmp_path):
    rng = random.Random(kind)
    for index in range(4):
        flags = ["--devices", rng.randint(1, 6), "--microbatches", rng.randint(1, 14)]
        if kind in ("gpipe", "1f1b", "interleaved", "looped-bfs", "interleaved-zb"):
            flags += ["--chunks", rng.randint(2, 5)]
        assert_lowers_as_pytorch(pool, *export_both_forms(tmp_path, str(index), "generate", kind, *flags))


@pytest.mark.parametrize("seed", range(4))
def test_an_optimized_order_lowers_as_in_pytorch(pool, seed, tmp_path):
    rng = random.Random(seed)
    placement = draw_placement(rng)
    costs = ("forward", "backward_input", "backward_weight")
    stages = [{"devices": [rank], **{cost: rng.randint(1, 9) for cost in costs}} for rank in placement]
    workload = tmp_path / "workload.json"
    workload.write_text(json.dumps({"devices": max(placement) + 1, "comm_delay": 1, "stages": stages}))
    command = ["optimize", "--workload", workload, "--microbatches", rng.randint(2, 6), "--effort", 1]
    assert_lowers_as_pytorch(pool, *export_both_forms(tmp_path, "plan", *command))


def test_random_orders_lower_as_in_pytorch(pool, tmp_path):
    rng = random.Random(0)
    comms_path = tmp_path / "order.comms.csv"
    for _ in range(100):
        compute_path = write_rows(tmp_path / "order.csv", draw_order(rng))
        run_pipeplan("convert", compute_path, "-o", comms_path)
        assert_lowers_as_pytorch(pool, compute_path, comms_path)


@pytest.mark.parametrize(
    "options",
    [{"max_outstanding_sends": 2}, {"defer_reduce_grad_wait": True}, {"unshard_lookahead": "auto"}],
    ids=lambda options: next(iter(options)),
)
def test_a_dump_with_options_passes_and_converts_to_the_default(pool, options, tmp_path):
    flags = ["--devices", 3, "--chunks", 4, "--microbatches", 6]
    compute_path, comms_path = export_both_forms(tmp_path, "plan", "generate", "interleaved", *flags)
    dump_path = dump_with_pytorch(pool, compute_path, **options)
    assert read_rows(dump_path) != read_rows(comms_path)
    assert get_findings(dump_path) == []
    assert run_pipeplan("convert", dump_path, "--to", "torch-comms-csv") == comms_path.read_text()
