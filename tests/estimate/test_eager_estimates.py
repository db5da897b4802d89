"""The estimates, against small models of each family that really run. `python FILE` prints the errors as a table."""

import json
import os
import subprocess

import eager
import pytest

TOKENS = 192


def estimate(config, *flags):
    """The figures of a single stage, with a million operations to the millisecond and a byte to the parameter."""
    command = [os.environ["PIPEPLAN_COMMAND"], "partition", "-", "--devices", "1", "--microbatches", "1", "--json"]
    command += ["--seq-len", str(TOKENS), "--tflops", "0.001", "--bytes-per-parameter", "1", *flags]
    done = subprocess.run(command, input=json.dumps(config), text=True, capture_output=True, check=True)
    figures = json.loads(done.stdout)
    return figures["stages"][0] | {"peak": figures["peak_memory"][0] - figures["parameters"]}


def ratios(family):
    """Of each estimate to what was measured."""
    config = {"model_type": family} | eager.CONFIGS[family]
    model, stage = eager.build(config), estimate(config)
    split_stage = estimate(config, "--kind", "zb-h1")
    logits_bytes = 2 * TOKENS * config["vocab_size"]  # The runtime holds them until B or I, and autograd does not.
    saved_bytes = stage["memory"] - logits_bytes
    forward, backward = eager.operations(config, TOKENS)
    return {
        "forward": stage["forward"] * 1e6 / forward,
        "backward": stage["backward"] * 1e6 / backward,
        "kept": saved_bytes / eager.saved_bytes(model, TOKENS),
        "peak": stage["peak"] / eager.peak_bytes(model, TOKENS),
        "gradients": (split_stage["weight_memory"] - saved_bytes) / eager.gradient_bytes(model, TOKENS),
    }


@pytest.mark.parametrize("family", eager.CONFIGS)
def test_estimates_are_near_a_real_run(family):
    for name, ratio in ratios(family).items():
        assert ratio == pytest.approx(
            1, abs=0.02 if name in ("forward", "backward") else 0.1 if name == "gradients" else 0.04
        ), name


if __name__ == "__main__":
    for family in eager.CONFIGS:
        print(f"{family:12}", *(f"{name} {ratio - 1:+6.1%}" for name, ratio in ratios(family).items()), sep="  ")
