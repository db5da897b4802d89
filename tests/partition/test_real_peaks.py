"""A small Llama as a pipeline of two ranks, against its partition. `python FILE` prints the peaks as a table."""

import collections
import sys
from dataclasses import dataclass
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("estimate", "frameworks")]

import eager
import pipeplan
import pipeplan.torch
import pytest
import torch
import torch.distributed as dist
from harness import on_ranks
from torch.distributed.pipelining import PipelineStage

CONFIG = {"model_type": "llama"} | eager.CONFIGS["llama"] | {"num_hidden_layers": 6, "vocab_size": 512}
TOKENS, MICROBATCHES = 128, 4
CASES = ["none", "auto", "all", "gpipe", "zb-h1", "zb-v", "longer", "optimized", "profiled", "profiled zb-h1"]


def split_with(**options):
    """A parameter is a weight and a gradient in bf16, as no optimiser runs here."""
    run = {"devices": 2, "microbatches": MICROBATCHES, "seq_len": TOKENS, "bytes_per_parameter": 4}
    return pipeplan.partition(CONFIG, **run, **options)


def profile_model(_):
    model = eager.build(CONFIG)
    tokens = torch.ones(1, TOKENS, dtype=torch.long)
    profile = pipeplan.torch.profile(model, tokens, split_backward=True, repeats=1)
    for layer in profile["layers"]:
        # Equal times make the split reproducible.
        layer.update(forward=1, backward_input=1, backward_weight=1, static_memory=layer["static_memory"] // 4)
    return profile


def make_plans():
    """Each case's plan, and the blocks that it recomputes."""
    plain, lean = split_with(), split_with(recompute=True)
    some = split_with(recompute="auto", memory_limit=(max(plain.peak_memory) + max(lean.peak_memory)) // 2)
    splits = {"none": plain, "auto": some, "all": lean}
    splits |= {kind: split_with(kind=kind) for kind in ("gpipe", "zb-h1", "zb-v")}
    (profile,) = on_ranks(1, profile_model, {"profile": None})["profile"]
    for name, kind in (("profiled", "1f1b"), ("profiled zb-h1", "zb-h1")):
        splits[name] = pipeplan.partition(profile, kind=kind, devices=2, microbatches=MICROBATCHES)
    memory_limit = max(splits["zb-h1"].peak_memory) * 3 // 2
    optimized = pipeplan.optimize(
        workload=splits["zb-h1"].workload, microbatches=6, memory_limit=memory_limit, effort=1
    )
    return {name: (split.plan, split.recomputed) for name, split in splits.items()} | {
        "longer": (pipeplan.generate("1f1b", workload=lean.workload, microbatches=24), lean.recomputed),
        "optimized": (optimized, ()),
    }


class Stage(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.layers = torch.nn.ModuleList(map(model.get_submodule, names))
        self.positions = model.model.rotary_emb(torch.empty(0, dtype=model.dtype), torch.arange(TOKENS)[None])

    def forward(self, value):
        for layer in self.layers:
            value = layer(value, position_embeddings=self.positions) if hasattr(layer, "mlp") else layer(value)
        return value


def make_stage(model, planned, stage_count):
    """With the shapes given, the first step runs no extra forward to infer them."""
    hidden = torch.empty(1, TOKENS, CONFIG["hidden_size"], dtype=model.dtype, requires_grad=True)
    logits = torch.empty(1, TOKENS, CONFIG["vocab_size"], dtype=model.dtype, requires_grad=True)
    shapes = {
        "input_args": hidden if planned.index > 0 else torch.empty(1, TOKENS, dtype=torch.long),
        "output_args": hidden if planned.index + 1 < stage_count else logits,
    }
    return PipelineStage(Stage(model, planned.layers), planned.index, stage_count, torch.device("cpu"), **shapes)


def loss(logits, targets):
    return torch.nn.functional.cross_entropy(logits.float().flatten(0, 1), targets.flatten())


@dataclass
class Outcome:
    peak: int
    forwards: dict[str, int]
    gradients: dict[str, bytes]


def train(case):
    plan, recomputed = case
    model = eager.build(CONFIG)
    tokens = torch.randint(CONFIG["vocab_size"], (plan.figures.microbatches, TOKENS))
    pipeplan.torch.recompute(model, recomputed)
    planned = [stage for stage in plan.stages if dist.get_rank() in stage.devices]
    forwards = collections.Counter()
    for name in (name for stage in planned for name in stage.layers if ".layers." in name):
        model.get_submodule(name).mlp.register_forward_pre_hook(lambda *_, name=name: forwards.update([name]))
    stages = [make_stage(model, stage, len(plan.stages)) for stage in planned]
    weights = [weight for stage in stages for weight in stage.submod.parameters()]
    for weight in weights:
        weight.grad = torch.zeros_like(weight)

    schedule = pipeplan.torch.schedule(plan, stages, loss)
    with eager.LiveBytes() as live:
        inputs = [tokens] if stages[0].is_first else []
        schedule.step(*inputs, target=tokens if stages[-1].is_last else None, return_outputs=False)
    gradients = {
        name: weight.grad.view(torch.int16).numpy().tobytes()
        for name, weight in model.named_parameters()
        if weight.grad is not None
    }
    return Outcome(live.peak + 2 * eager.bytes_of(weights), dict(forwards), gradients)


def run_all():
    plans = make_plans()
    outcomes = on_ranks(2, train, plans)
    return {name: (*plans[name], outcomes[name]) for name in CASES}


@pytest.fixture(scope="module")
def runs():
    return run_all()


@pytest.mark.parametrize("name", CASES)
def test_each_ranks_peak_is_within_the_estimate(runs, name):
    plan, _, outcomes = runs[name]
    for estimate, outcome in zip(plan.figures.peak_memory, outcomes, strict=True):
        assert 1 <= float(estimate) / outcome.peak < 1.35


@pytest.mark.parametrize("name", ["auto", "all"])
def test_just_the_named_blocks_run_twice_and_the_gradients_stay(runs, name):
    _, recomputed, outcomes = runs[name]
    assert 0 < len(runs["auto"][1]) < len(runs["all"][1]) == 6
    blocks = [f"model.layers.{index}" for index in range(6)]
    assert outcomes[0].forwards | outcomes[1].forwards == {
        block: MICROBATCHES * (2 if block in recomputed else 1) for block in blocks
    }
    plain = runs["none"][2]
    assert outcomes[0].gradients | outcomes[1].gradients == plain[0].gradients | plain[1].gradients


if __name__ == "__main__":
    for name, (plan, recomputed, outcomes) in run_all().items():
        pairs = zip(plan.figures.peak_memory, outcomes, strict=True)
        errors = [f"{done.peak:9} bytes, estimate {float(peak) / done.peak - 1:+6.1%}" for peak, done in pairs]
        print(f"{name:14} {len(recomputed)} recomputed", *errors, sep="  ")
