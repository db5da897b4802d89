"""Trains on PyTorch's own runtime from exported files, and compares the gradients with an unpipelined run."""

import json
import re

import pytest
from exports import EXACT, RUNNABLE_KINDS, WRONG, export_both_forms, get_error_rules, run_pipeplan


@pytest.fixture(scope="module", params=[2, 4], ids=lambda ranks: f"{ranks} ranks")
def ranks(request):
    return request.param


def assert_exact_gradients(pool, paths, **options):
    for path in paths:
        assert pool.run_schedule(path, **options).get_max_error() < EXACT, path.name


def uneven_workload(directory, ranks):
    """Uneven costs in no regular placement, with enough stages on a rank that lowering has to reshard."""
    devices = [*range(ranks), *(stage * stage % 7 % ranks for stage in range(ranks, 5 * ranks))]
    stages = [
        {"devices": [device], "forward": 1 + stage % 3, "backward_input": 1 + stage % 2, "backward_weight": 2}
        for stage, device in enumerate(devices)
    ]
    path = directory / "workload.json"
    path.write_text(json.dumps({"devices": ranks, "comm_delay": 1, "microbatches": 5, "stages": stages}))
    return path


def frozen_workload(directory, name, devices, frozen):
    backwards = {"backward_input": 2, "backward_weight": 1}
    stages = [
        {"devices": [device], "forward": 2, **({} if stage in frozen else backwards)}
        for stage, device in enumerate(devices)
    ]
    path = directory / f"{name}.workload.json"
    path.write_text(json.dumps({"devices": max(devices) + 1, "microbatches": 6, "stages": stages}))
    return path


def frozen_commands(directory, ranks):
    """Chains that begin with frozen stages, and ones that have them in the middle or at the end."""
    line = [*range(ranks)]
    placements = {"1f1b": line, "zb-h1": line, "interleaved-zb": line * 2, "optimize": line * 2}
    placements |= dict.fromkeys(["zb-v", "v-min", "dualpipe-v"], line + line[::-1])
    cases = [(kind, [0]) for kind in placements] + [(kind, [0, 1]) for kind in ("zb-v", "optimize")]
    cases += [("1f1b", [ranks - 1]), ("interleaved-zb", [0, 2]), ("zb-v", [1, 2])]
    for kind, frozen in cases:
        name = f"{kind}.frozen-{'-'.join(map(str, frozen))}"
        command = ["optimize", "--effort", 1] if kind == "optimize" else ["generate", kind]
        yield name, [*command, "--workload", frozen_workload(directory, name, placements[kind], frozen)]


def passing_workload(directory, ranks):
    """The two long backwards overlap only if micro-batch 1 goes back first."""
    backwards = [[1, 40], *[1] * (ranks - 2), [40, 1]]
    stages = [{"devices": [rank], "forward": 1, "backward": backward} for rank, backward in enumerate(backwards)]
    path = directory / "passing.workload.json"
    path.write_text(json.dumps({"devices": ranks, "stages": stages}))
    return path


def export_reordered(directory, name, ranks, backwards):
    """Micro-batches of very different lengths, in little memory and across a narrow link."""
    lengths = [40, 3, 25, 2, 31, 9, 1, 17, 36, 5]
    costs = dict.fromkeys(["forward", "memory", *backwards], lengths)
    stages = [{"devices": [rank], **costs} for rank in range(ranks)]
    links = [{"between": [0, 1], "transfer": 6}]
    workload = directory / f"{name}.workload.json"
    workload.write_text(json.dumps({"devices": ranks, "memory_limit": 25 * ranks, "links": links, "stages": stages}))
    plan = directory / f"{name}.plan.json"
    figures = run_pipeplan("optimize", "--workload", workload, "--reorder", "--effort", 1, "-o", plan, "--json")
    (directory / f"{name}.figures.json").write_text(figures)
    return export_both_forms(directory, name, "convert", plan, "--drop-feed-order")


@pytest.mark.parametrize("kind", RUNNABLE_KINDS)
def test_both_forms_of_a_kind_give_exact_gradients(pool, ranks, kind, tmp_path):
    for count in (1, 3, 2 * ranks + 1):
        flags = ["--devices", ranks, "--microbatches", count]
        assert_exact_gradients(pool, export_both_forms(tmp_path, f"m{count}", "generate", kind, *flags))


@pytest.mark.parametrize("command", [["generate", "1f1b"], ["optimize", "--effort", 1]], ids=lambda words: words[0])
def test_an_irregular_placement_gives_exact_gradients_under_fsdp(pool, ranks, command, tmp_path):
    paths = export_both_forms(tmp_path, "plan", *command, "--workload", uneven_workload(tmp_path, ranks))
    assert_exact_gradients(pool, paths, fsdp=True)


def test_frozen_stages_give_exact_gradients(pool, ranks, tmp_path):
    for name, command in frozen_commands(tmp_path, ranks):
        assert_exact_gradients(pool, export_both_forms(tmp_path, name, *command))


@pytest.mark.parametrize("backwards", [["backward"], ["backward_input", "backward_weight"]], ids=["full", "split"])
def test_a_reordered_plan_gives_exact_gradients(pool, ranks, backwards, tmp_path):
    paths = export_reordered(tmp_path, "reordered", ranks, backwards)
    order = json.loads((tmp_path / "reordered.figures.json").read_text())["microbatch_order"]
    assert order != sorted(order)
    assert_exact_gradients(pool, paths)


def test_a_plan_in_which_one_micro_batch_passes_another_gives_exact_gradients(pool, ranks, tmp_path):
    paths = export_both_forms(tmp_path, "passing", "optimize", "--workload", passing_workload(tmp_path, ranks))
    assert re.findall(r"\b0B(\d+)", paths[0].read_text()) == ["1", "0"]
    assert_exact_gradients(pool, paths)


def test_a_split_backward_after_a_frozen_stage_loses_its_gradients(pool, tmp_path):
    run = ["--workload", frozen_workload(tmp_path, "chain", [0, 1], frozen=[0])]
    unaware, aware = tmp_path / "unaware.frozen-0.csv", tmp_path / "aware.frozen-0.csv"
    run_pipeplan("generate", "zb-h1", "--devices", 2, "--microbatches", 6, "-o", unaware)
    assert get_error_rules(unaware, *run) == ["split-backward"]
    assert pool.run_schedule(unaware).get_max_error() > WRONG

    run_pipeplan("generate", "zb-h1", *run, "-o", aware)
    assert_exact_gradients(pool, [aware])
