"""pipeplan.torch, and the training example that uses it."""

import copy
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

sys.path += [str(Path(__file__).parents[2] / directory) for directory in ("tests/frameworks", "examples/training")]

import pipeplan
import pipeplan.torch
import pytest
import torch
import torch.distributed as dist
from example_gradients import measure_errors
from harness import on_ranks
from torch import nn
from torch.distributed._composable import checkpoint
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.pipelining import PipelineStage, schedules

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/training"
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
LOSS = nn.functional.mse_loss
torch.set_num_threads(1)  # A thread pool would not survive the fork of a rank.


def torchrun(folder, script, *arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    path = os.pathsep.join([str(EXAMPLE), str(Path(pipeplan.__file__).parents[1])])
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": LOOPBACK, "PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    command = [*launcher, "--nproc-per-node=2", script, *arguments]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as run:
        try:
            output, _ = run.communicate(timeout=300)
        finally:
            run.terminate()  # Unlike a kill, this lets torchrun end its ranks.
    assert run.returncode == 0
    return output


def test_the_example_gives_the_gradients_of_an_unpipelined_run():
    for errors in on_ranks(2, measure_errors, {"errors": None})["errors"]:
        assert errors == {"example": pytest.approx(0, abs=1e-12), "v": pytest.approx(0, abs=1e-12)}


def measure_eval_errors(kind):
    """The differences from an unpipelined run: of the gradients after each step, and of the output after each eval."""
    plan = pipeplan.generate(kind, devices=2, microbatches=4)
    torch.manual_seed(0)
    reference = nn.Sequential(*(nn.Linear(3, 3) for _ in plan.stages)).double()
    model = copy.deepcopy(reference)
    inputs, targets = torch.randn(2, 8, 3, dtype=torch.float64)
    LOSS(reference(inputs), targets).backward()
    indices = [index for index, stage in enumerate(plan.stages) if dist.get_rank() in stage.devices]
    stages = [PipelineStage(model[index], index, len(model), torch.device("cpu")) for index in indices]
    schedule = pipeplan.torch.schedule(plan, stages, LOSS)
    arguments, target = ([inputs], targets) if 0 in indices else ([], None)  # A V ends on the rank where it begins.
    errors = []
    for _ in range(2):
        output = schedule.eval(*arguments, target=target)
        if target is not None:
            errors.append(output - reference(inputs))
        model.zero_grad()
        schedule.step(*arguments, target=target)
        errors += [model[index].weight.grad - reference[index].weight.grad for index in indices]
    return [error.abs().max().item() for error in errors]


def test_eval_and_step_alternate_on_a_v():
    for errors in on_ranks(2, measure_eval_errors, {kind: kind for kind in ("zb-v", "dualpipe-v")}).values():
        assert errors == [pytest.approx([0] * 6, abs=1e-12), pytest.approx([0] * 4, abs=1e-12)]


def test_the_example_learns(tmp_path):
    output = torchrun(tmp_path, EXAMPLE / "train.py", "--vocabulary=128", "--width=32", "--blocks=2", "--tokens=32")
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert len(losses) == 10 and losses[-1] < losses[0] - 0.2
    assert re.search(r"(?s)makespan.* ms measured, .* ms replayed.*makespan.*step 0", output)


def test_feed_gives_the_micro_batches_in_the_order_of_the_plan(tmp_path):
    lengths = [8, 1, 4, 2]
    stages = [{"devices": [rank], "forward": lengths, "backward": [2 * n for n in lengths]} for rank in (0, 1)]
    plan = pipeplan.optimize(workload={"devices": 2, "stages": stages}, reorder=True, effort=1)
    planned = plan.workload.to_dict()["ops"][0]["duration"]
    assert planned != lengths

    batch = torch.tensor(lengths).repeat_interleave(2)
    assert pipeplan.torch.feed(plan, batch)[::2].tolist() == planned
    assert pipeplan.torch.feed(plan.figures.microbatch_order, batch.chunk(4))[::2].tolist() == planned
    plan.save(tmp_path / "plan.json")
    assert pipeplan.torch.feed(tmp_path / "plan.json", batch)[::2].tolist() == planned
    with pytest.raises(pipeplan.Error, match="one shape"):
        pipeplan.torch.feed(plan, batch[1:])
    with pytest.raises(pipeplan.Error, match="has 4 micro-batches, but the batch has 2"):
        pipeplan.torch.feed(plan, batch.chunk(2))
    with pytest.raises(pipeplan.Error, match="no feed order"):
        pipeplan.torch.feed(pipeplan.load(plan, drop_feed_order=True), batch)


class Clocked(nn.Module):
    """Moves a clock on by a given time in its forward, and by twice that in its backward."""

    def __init__(self, clock, seconds):
        super().__init__()
        self.clock, self.seconds = clock, seconds
        self.weight = nn.Parameter(torch.ones(1))

    def forward(self, value):
        self.clock.append(self.seconds)
        result = value * self.weight
        result.register_hook(lambda _: self.clock.append(2 * self.seconds))
        return result


def test_profile_gives_each_layer_its_own_time(monkeypatch):
    clock = []
    monkeypatch.setattr(time, "perf_counter", lambda: sum(clock))
    layers = {"light": Clocked(clock, 0.001), "heavy": Clocked(clock, 0.004)}
    profile = pipeplan.torch.profile(layers, torch.ones(2), loss_fn=lambda y, _: clock.append(0.5) or y.sum())
    times = [(layer["name"], layer["forward"], layer["backward"]) for layer in profile["layers"]]
    assert times == [("light", 1, 2), ("heavy", 504, 8)]


def test_profile_counts_saved_activations_and_static_memory():
    layers = nn.Sequential(nn.Linear(8, 32), nn.ReLU(inplace=True), nn.Flatten(0), nn.Linear(128, 1, bias=False))
    entries = pipeplan.torch.profile(layers, torch.ones(4, 8), repeats=1)["layers"]
    # A Linear saves its input, and a ReLU its output. Adam's two states and the gradient join each weight.
    assert [entry["memory"] for entry in entries] == [4 * 8 * 4, 4 * 32 * 4, 0, 128 * 4]
    assert [entry["static_memory"] for entry in entries] == [4 * (8 * 32 + 32) * 4, 0, 0, 4 * 128 * 4]


def test_profile_counts_gradients_messages_and_working_memory():
    frozen = nn.Linear(32, 32).requires_grad_(False)
    layers = [nn.Linear(8, 8), nn.Linear(8, 32, bias=False), frozen]
    entries = pipeplan.torch.profile(layers, torch.ones(4, 8), split_backward=True, repeats=1)["layers"]
    assert [entry["output_memory"] for entry in entries] == [4 * 8 * 4, 4 * 32 * 4, 4 * 32 * 4]
    assert [entry.get("trainable") for entry in entries] == [None, None, False]
    # W needs the layer's input and the gradient of its output.
    assert entries[1]["weight_memory"] == 4 * 8 * 4 + 4 * 32 * 4
    # The output, its gradient, the input's gradient, and the weight's gradient before it is accumulated.
    assert entries[1]["working_memory"] == 2 * 4 * 32 * 4 + 4 * 8 * 4 + 8 * 32 * 4


@pytest.mark.parametrize("split_backward", [False, True])
def test_a_profile_is_a_layers_file(tmp_path, split_backward):
    shared = nn.Tanh()
    frozen = nn.Embedding(4, 8).requires_grad_(False)
    layers = nn.Sequential(frozen, nn.Linear(8, 8), shared, nn.Linear(8, 8), shared, nn.Flatten())
    path = tmp_path / "layers.json"
    with torch.no_grad():
        profile = pipeplan.torch.profile(layers, torch.tensor([[1, 2]]), split_backward=split_backward, output=path)
    assert json.loads(path.read_text()) == profile
    key = "backward_weight" if split_backward else "backward"
    assert [key in layer for layer in profile["layers"]] == [False, True, True, True, True, True]
    split = pipeplan.partition(path, devices=2, microbatches=4)
    assert [name for stage in split.stages for name in stage.layers] == list("012345")


def test_profile_passes_tuples_as_arguments():
    layers = [nn.LSTMCell(4, 4), nn.Bilinear(4, 4, 2)]
    assert len(pipeplan.torch.profile(layers, torch.ones(1, 4), repeats=1)["layers"]) == 2


def test_profile_leaves_the_model_as_it_was():
    layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
    layers[0].weight.grad = torch.ones(4, 4)
    example = torch.randn(8, 4, requires_grad=True)
    state = {name: tensor.clone() for name, tensor in layers.state_dict().items()}
    random_state = torch.get_rng_state()
    pipeplan.torch.profile(layers, example, repeats=1)
    torch.testing.assert_close(dict(layers.state_dict()), state)
    assert layers[0].weight.grad.equal(torch.ones(4, 4)) and layers[0].bias.grad is None and example.grad is None
    assert torch.get_rng_state().equal(random_state)


class Keyed(nn.Module):
    def forward(self, value):
        return {"hidden": value}


@pytest.mark.parametrize(
    ("layers", "raised", "message"),
    [
        ([], pipeplan.Error, "no layers"),
        ({"first": nn.Linear(4, 8), "second": nn.Linear(4, 8)}, pipeplan.Error, "layer 'second' fails"),
        ([Keyed()], pipeplan.Error, "it returns a dict"),
        ([nn.Linear(4, 4, device="meta")], pipeplan.Error, "meta device"),
        ([nn.Linear(4, 4), torch.relu], TypeError, "layer '1' is no torch.nn.Module"),
        (nn.Linear(4, 4), TypeError, "not a Linear"),
    ],
)
def test_profile_refuses_what_it_cannot_run(layers, raised, message):
    with pytest.raises(raised, match=message):
        pipeplan.torch.profile(layers, torch.ones(4))


@pytest.fixture
def stages(monkeypatch):
    """Two stages on the only rank."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", LOOPBACK)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield [PipelineStage(nn.Linear(2, 2), index, 2, torch.device("cpu")) for index in (0, 1)]
    dist.destroy_process_group()


def one_rank_plan(kind="interleaved", chunks=2):
    return pipeplan.generate(kind, devices=1, chunks=chunks, microbatches=2)


def test_schedule_takes_a_file_and_pytorchs_options(stages, tmp_path):
    one_rank_plan().save(tmp_path / "plan.json")
    schedule = pipeplan.torch.schedule(tmp_path / "plan.json", stages, lambda y, _: y.sum(), scale_grads=False)
    schedule.step(torch.ones(6, 2), target=torch.ones(6, 2))
    assert stages[1].submod.bias.grad.tolist() == [6, 6]


@pytest.mark.parametrize(
    ("plan", "given", "message"),
    [
        (one_rank_plan(chunks=3), [0, 1], "the plan has 3 stages, but stage 0 was made with num_stages=2"),
        (pipeplan.generate("1f1b", devices=2, microbatches=2), [0], "the plan is for 2 ranks, but the process group"),
        (one_rank_plan(), [1], "the plan puts stages [0, 1] on rank 0, but it was given stages [1]"),
        (one_rank_plan(), [], "there are none"),
        (one_rank_plan("inference"), [0, 1], "cannot export to PyTorch"),
    ],
)
def test_schedule_refuses_a_plan_that_does_not_match(stages, plan, given, message):
    with pytest.raises(pipeplan.Error, match=re.escape(message)):
        pipeplan.torch.schedule(plan, [stages[index] for index in given], LOSS)


def switched(module):
    module.gradient_checkpointing = True
    return module


@pytest.mark.parametrize(
    ("wrap", "hazard"),
    [
        (nn.parallel.DistributedDataParallel, "DistributedDataParallel"),
        (torch.compile, "torch.compile"),
        (lambda module: module.compile() or module, "torch.compile"),
        (lambda module: nn.Sequential(checkpoint_wrapper(module)), "activation checkpointing"),
        (checkpoint, "activation checkpointing"),
        (switched, "activation checkpointing"),
        (lambda module: pipeplan.torch.recompute({"a": module}, ["a", "a"]) or module, "activation checkpointing"),
    ],
)
def test_schedule_refuses_split_backwards_where_they_are_unsafe(stages, wrap, hazard):
    stages[1].submod = wrap(stages[1].submod)
    with pytest.raises(pipeplan.Error, match=f"splits the backward of stage 1, which .*{hazard}"):
        pipeplan.torch.schedule(one_rank_plan("interleaved-zb"), stages, LOSS)
    pipeplan.torch.schedule(one_rank_plan("interleaved"), stages, LOSS)


def test_recompute_changes_nothing_if_a_name_is_unknown(stages):
    stages[1].submod = nn.Sequential(stages[1].submod)
    with pytest.raises(pipeplan.Error, match="cannot recompute '1', as no module has that name"):
        pipeplan.torch.recompute(stages[1].submod, ["0", "1"])
    pipeplan.torch.schedule(one_rank_plan("interleaved-zb"), stages, LOSS)


def test_schedule_refuses_a_split_backward_after_a_frozen_stage(stages):
    stages[0].submod.requires_grad_(False)
    with pytest.raises(pipeplan.Error, match=r"stage 1, .* all stages before it are frozen"):
        pipeplan.torch.schedule(one_rank_plan("interleaved-zb"), stages, LOSS)

    costs = [{"forward": 1}, {"forward": 1, "backward_input": 1, "backward_weight": 1}]
    workload = {"devices": 1, "stages": [{"devices": [0], **cost} for cost in costs]}
    plan = pipeplan.generate("interleaved-zb", workload=workload, microbatches=2)
    schedule = pipeplan.torch.schedule(plan, stages, lambda y, _: y.sum(), scale_grads=False)
    schedule.step(torch.ones(6, 2), target=torch.ones(6, 2))
    assert stages[1].submod.bias.grad.tolist() == [6, 6]


def test_schedule_says_which_pytorch_it_needs(stages, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.9.1+cpu")
    with pytest.raises(pipeplan.Error, match=re.escape("needs PyTorch 2.16 or later for this, not 2.9.1+cpu")):
        pipeplan.torch.schedule(one_rank_plan(), stages, LOSS)
    monkeypatch.setattr(torch, "__version__", "9.0.0")
    with pytest.warns(UserWarning, match="tested up to"):
        pipeplan.torch.schedule(one_rank_plan(), stages, LOSS)
    monkeypatch.delattr(schedules, "_PipelineScheduleRuntime")
    with pytest.raises(pipeplan.Error, match=r"9\.0\.0 has no .*_load_csv"):
        pipeplan.torch.schedule(one_rank_plan(), stages, LOSS)
