"""Times a training step of the example's model, as predicted and as measured. Start it with bench/training/run."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pipeplan
import pipeplan.torch
import torch
import torch.distributed as dist
from torch.distributed.pipelining import Schedule1F1B
from train import from_rank_0, make_plan, measure, my_stages, run_step

from model import Sizes, loss_fn, make_batch, make_layers

WARM_UP_STEPS = 2


@dataclass
class Contender:
    name: str
    predicted: Decimal
    stages: tuple[pipeplan.Stage, ...]
    plan: pipeplan.Plan | None = None  # None for PyTorch's own Schedule1F1B.
    times: list[float] = field(default_factory=list)

    def predict(self, profile: dict[str, Any]) -> float:
        """The same stages and order, timed with another profile's costs."""
        layers = {layer["name"]: layer for layer in profile["layers"]}
        stages = [
            {"devices": stage.devices}
            | {cost: sum(layers[name][cost] for name in stage.layers) for cost in ("forward", "backward")}
            for stage in self.stages
        ]
        workload = {key: profile[key] for key in ("devices", "microbatches", "comm_delay")} | {"stages": stages}
        order = self.plan or pipeplan.generate("1f1b", workload=workload)
        return float(pipeplan.load(order, retime=True, workload=workload).figures.makespan)


def even_split(names: list[str]) -> tuple[pipeplan.Stage, ...]:
    half = len(names) // 2
    return pipeplan.Stage(0, (0,), tuple(names[:half])), pipeplan.Stage(1, (1,), tuple(names[half:]))


def plan_contenders(profile: dict[str, Any]) -> list[Contender]:
    """The middle one shows how much of the gain comes from the split alone."""
    split = pipeplan.partition(profile, kind="1f1b")
    plan = make_plan(profile)
    names = [layer["name"] for layer in profile["layers"]]
    return [
        Contender("Schedule1F1B, even split", split.even_split_makespan, even_split(names)),
        Contender("Schedule1F1B, pipeplan's split", split.makespan, split.stages),
        Contender("pipeplan's split and schedule", plan.figures.makespan, plan.stages, plan),
    ]


def step_timer(contender: Contender, sizes: Sizes) -> Callable[[], float]:
    """A step lasts until every rank has its gradients. The optimiser's update is no part of the schedule."""
    stages = my_stages(make_layers(sizes), contender.stages)
    if contender.plan is None:
        schedule = Schedule1F1B(stages[0], sizes.microbatches, loss_fn)
    else:
        schedule = pipeplan.torch.schedule(contender.plan, stages, loss_fn)
    batch = make_batch(sizes, step=0)

    def milliseconds() -> float:
        for stage in stages:
            stage.submod.zero_grad()
        dist.barrier()
        began = time.perf_counter()
        run_step(schedule, stages, *batch)
        dist.barrier()
        return (time.perf_counter() - began) * 1000

    return milliseconds


def median_ratio(dividends: list[float], divisors: list[float]) -> float:
    return statistics.median(dividend / divisor for dividend, divisor in zip(dividends, divisors, strict=True))


def print_table(contenders: list[Contender], profiles: list[dict[str, Any]]) -> None:
    """`error` is that of the one profile made in advance; `by round` compares each step with its round's profile."""
    headings = ("predicted", "median", "fastest", "slowest", "error", "by round", "speed-up")
    print(f"{'step time in ms':32}" + "".join(f"{heading:>10}" for heading in headings))
    for contender in contenders:
        times, predicted = contender.times, float(contender.predicted)
        median = statistics.median(times)
        by_round = median_ratio([contender.predict(profile) for profile in profiles], times)
        print(
            f"{contender.name:32}{predicted:10.0f}{median:10.0f}{min(times):10.0f}{max(times):10.0f}"
            f"{predicted / median - 1:+10.1%}{by_round - 1:+10.1%}{median_ratio(contenders[0].times, times):9.2f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="timed steps of each contender, taken in turn")
    parser.add_argument("--microbatches", type=int, default=Sizes.microbatches)
    arguments = parser.parse_args()
    sizes = Sizes(microbatches=arguments.microbatches)
    load = os.getloadavg()[0]

    dist.init_process_group("gloo")
    layers = make_layers(sizes)
    profile = measure(layers, sizes)
    contenders = from_rank_0(plan_contenders(profile) if dist.get_rank() == 0 else None)
    timers = [step_timer(contender, sizes) for contender in contenders]
    # A shared machine's speed drifts. A short profile in each round tells the model's error from the machine's.
    profiles = []
    for index in range(WARM_UP_STEPS + arguments.rounds):
        if index >= WARM_UP_STEPS:
            profiles.append(measure(layers, sizes, repeats=4))
        for contender, timer in zip(contenders, timers, strict=True):
            elapsed = timer()
            if index >= WARM_UP_STEPS:
                contender.times.append(elapsed)

    if dist.get_rank() == 0:
        print_table(contenders, profiles)
        print(
            f"\n{arguments.rounds} rounds, PyTorch {torch.__version__}, gloo, {os.cpu_count()} cores. "
            f"Load at the start: {load:.1f}; the figures need two idle cores."
        )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
