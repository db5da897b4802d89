"""What `plan -o` writes goes through the manual's shell line, and Megatron's parser, checks and model builder."""

import argparse
import json
import os
import random
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gpu_stubs
import pytest
import torch
import torch.distributed as dist
from harness import command, documented, gradient_error, is_planned, on_ranks, planned
from megatron.core import parallel_state
from megatron.core.models.common.embeddings.yarn_rotary_pos_embedding import _yarn_get_concentration_factor
from megatron.core.pipeline_parallel import get_forward_backward_func
from megatron.core.process_groups_config import ProcessGroupCollection
from megatron.core.transformer.enums import LayerType
from megatron.core.transformer.pipeline_parallel_layer_layout import PipelineParallelLayerLayout
from megatron.training import arguments
from megatron.training.argument_utils import gpt_config_from_args
from megatron.training.models.gpt import GPTModelBuilder
from run_megatron import TOKENS, token_losses, weights
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers import Qwen3Config
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

gpu_stubs.megatron_arguments()
gpu_stubs.megatron_latent_attention()

PARSER = arguments.add_megatron_arguments(argparse.ArgumentParser(allow_abbrev=False))
MANUAL_LINE = documented("PLAN=$(grep", "sh")
ONE_GPU = f"--gpus 1 --global-batch 2 --seq-len {TOKENS}"
SMALL = {
    "num_hidden_layers": 6,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 64,
}
LATENT = {"q_lora_rank": 24, "kv_lora_rank": 16, "qk_nope_head_dim": 8, "qk_rope_head_dim": 4, "v_head_dim": 8}
SHARED = {"n_routed_experts": 8, "num_experts_per_tok": 4, "moe_intermediate_size": 16, "first_k_dense_replace": 2}
YARN = {"rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 16}}
FAMILIES: dict[str, dict[str, object]] = {
    "llama": {"attention_bias": True, "mlp_bias": True, "rope_scaling": {"rope_type": "llama3", "factor": 8.0}},
    "mistral": {"head_dim": 16, "sliding_window": 4},
    "mixtral": {},
    "qwen2": {"tie_word_embeddings": True, "use_sliding_window": True, "max_window_layers": 4},
    "qwen3": YARN,
    "qwen3_moe": {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 16, "decoder_sparse_step": 2},
    "deepseek_v2": LATENT | SHARED,
    "deepseek_v3": LATENT | SHARED | YARN | {"n_group": 4, "topk_group": 2},
    "kimi_k2": LATENT | SHARED | {"n_group": 1, "topk_group": 1},
    "glm4_moe": SHARED | {"attention_bias": True, "use_qk_norm": True},
    "gpt_oss": {"num_local_experts": 8, "head_dim": 8},
    "phi3": {},
    "gpt2": {"n_positions": 16, "n_inner": 48},
    "gpt_neox": {"use_parallel_residual": False},
}


def small(family: str) -> dict[str, object]:
    return {"model_type": family, **SMALL, **FAMILIES[family]}


def run_with_mock_torchrun(
    line: str, directory: Path, training: str, shell: str = "sh"
) -> subprocess.CompletedProcess[str]:
    """Each torchrun call prints CUDA_DEVICE_MAX_CONNECTIONS and its arguments, one per line."""
    torchrun = directory / "torchrun"
    torchrun.write_text('#!/bin/sh\nprintf "%s\\n" "$CUDA_DEVICE_MAX_CONNECTIONS" "$@"\n')
    torchrun.chmod(0o755)
    # TRAINING is a shell variable, because an environment variable holds at most 128 KiB.
    script = f"TRAINING={shlex.quote(training)}\n{line}"
    environment = {"PATH": f"{directory}:{os.environ['PATH']}"}
    return subprocess.run([shell], input=script, cwd=directory, env=environment, text=True, capture_output=True)


def run_launch_line(line: str, directory: Path, user_flags: str = "") -> tuple[list[str], str]:
    """Returns the script's arguments and CUDA_DEVICE_MAX_CONNECTIONS. TRAINING has the file's flags for a trial."""
    (trial,) = re.findall("--mock-data.*", (directory / "launch/megatron.args").read_text())
    result = run_with_mock_torchrun(line, directory, f"{trial} {user_flags}")
    assert result.returncode == 0, result.stderr
    connections, script, *words = result.stdout.splitlines()
    assert script == "pretrain_gpt.py"
    return words, connections


def launched_words(folder: Path, user_flags: str = "") -> list[str]:
    """What the manual's line hands to the script."""
    return run_launch_line(MANUAL_LINE, folder, user_flags)[0]


def make_config(words: list[str], gpus: int) -> Any:
    """Returns the TransformerConfig of a launch that Megatron validates unchanged, with its fusions on."""
    args = PARSER.parse_args(words)
    args.rank, args.world_size = 0, gpus
    with gpu_stubs.pretend_megatron_has_fused_kernels():
        return gpt_config_from_args(arguments.validate_args(args)).transformer


def validated(words: list[str], gpus: int, **changes: object) -> argparse.Namespace:
    """With the changes that let it build on a CPU."""
    args = PARSER.parse_args(words)
    vars(args).update(gpu_stubs.MEGATRON_ON_A_CPU, rank=0, world_size=gpus, **changes)
    return arguments.validate_args(args)


def build(args: argparse.Namespace) -> list[Any]:
    """This rank's chunks."""
    chunks = args.virtual_pipeline_model_parallel_size
    parallel_state.destroy_model_parallel()
    parallel_state.initialize_model_parallel(
        args.tensor_model_parallel_size, args.pipeline_model_parallel_size, chunks, create_gloo_process_groups=False
    )
    builder = GPTModelBuilder(gpt_config_from_args(args))
    groups = ProcessGroupCollection.use_mpu_process_groups()
    return [builder.build_model(groups, vp_stage=chunk) for chunk in (range(chunks) if chunks else [None])]


def parameter_count(words: list[str]) -> int:
    make_config(words, gpus=1)
    (model,) = build(validated(words, gpus=1))
    return sum(weight.numel() for weight in model.parameters())


def test_each_family_is_built_with_our_count_of_parameters(tmp_path: Path) -> None:
    ours, launches = {}, {}
    for family in FAMILIES:
        ours[family] = [planned(tmp_path, small(family), ONE_GPU)["parameters"]]
        launches[family] = launched_words(tmp_path)
    assert on_ranks(1, parameter_count, launches) == ours


@pytest.mark.parametrize(
    ("family", "flags"),
    [
        ("llama", "--tp 4 --pp 2 --chunks 2 --sequence-parallel yes --zero 1 --recompute 1 --precision fp8"),
        ("mistral", "--tp 2 --cp 4 --recompute selective"),
        ("gpt2", "--tp 2 --pp 4 --zero 0 --recompute full --attention plain"),
        ("deepseek_v3", "--tp 2 --pp 4 --ep 4 --sequence-parallel yes --mtp-layers 1"),
        ("gpt_oss", "--cp 2 --ep 8"),
    ],
)
def test_megatron_takes_the_settings(family: str, flags: str, tmp_path: Path) -> None:
    model = small(family) | {"hidden_size": 64, "intermediate_size": 64, "n_positions": 64}
    planned(tmp_path, model, f"--gpus 16 --global-batch 32 --seq-len 64 {flags}")
    command("check", tmp_path / "launch/megatron.args", "--target", "megatron", "--gpus", 16, "--strict")
    config = make_config(launched_words(tmp_path), gpus=16)
    given = dict(re.findall(r"--(\S+) (\S+)", flags))
    theirs = {
        "tp": config.tensor_model_parallel_size,
        "pp": config.pipeline_model_parallel_size,
        "cp": config.context_parallel_size,
        "ep": config.expert_model_parallel_size,
        "chunks": config.virtual_pipeline_model_parallel_size,
        "recompute": config.recompute_num_layers
        if config.recompute_method == "block"
        else config.recompute_granularity,
    }
    assert all(str(theirs[flag]) == given[flag] for flag in theirs.keys() & given.keys()), theirs


def test_mla_without_yarn_needs_rope_fusion_off(tmp_path: Path) -> None:
    planned(tmp_path, small("kimi_k2"), ONE_GPU)
    words = launched_words(tmp_path)
    assert not make_config(words, gpus=1).apply_rope_fusion
    words.remove("--no-rope-fusion")
    with pytest.raises(ValueError, match="apply_rope_fusion for MLA only works with YARN"):
        make_config(words, gpus=1)

    planned(tmp_path, small("deepseek_v3"), ONE_GPU)
    assert make_config(launched_words(tmp_path), gpus=1).apply_rope_fusion


def test_hyperparameters_are_the_configs_unless_the_user_gives_others(tmp_path: Path) -> None:
    def get_hyperparameters(user_flags: str) -> tuple[object, ...]:
        config = make_config(launched_words(tmp_path, user_flags), gpus=1)
        return config.moe_aux_loss_coeff, config.moe_input_jitter_eps, config.init_method_std, config.hidden_dropout

    keys = {"router_aux_loss_coef": 0.02, "router_jitter_noise": 0.01, "initializer_range": 0.006}
    planned(tmp_path, small("mixtral") | keys, ONE_GPU)
    assert get_hyperparameters("") == (0.02, 0.01, 0.006, 0)
    user_flags = "--moe-aux-loss-coeff 0.5 --moe-input-jitter-eps 0.2 --init-method-std 0.3 --hidden-dropout 0.1"
    assert get_hyperparameters(user_flags) == (0.5, 0.2, 0.3, 0.1)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"attention_factor": 1.0},
        {"attention_factor": 0.9},
        {"mscale": 0.707},
        {"mscale_all_dim": 0.707},
        {"mscale": 1.0, "mscale_all_dim": 0.707},
        {"attention_factor": 1.25, "mscale": 1.0, "mscale_all_dim": 0.707},
    ],
    ids=str,
)
def test_yarns_attention_factor_is_that_of_transformers(keys: dict[str, float], tmp_path: Path) -> None:
    scaling = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16} | keys
    planned(tmp_path, small("qwen3") | {"rope_scaling": scaling}, ONE_GPU)
    config = make_config(launched_words(tmp_path), gpus=1)
    actual = _yarn_get_concentration_factor(
        config.yarn_rotary_scaling_factor, config.yarn_mscale, config.yarn_mscale_all_dim
    )
    _, expected = ROPE_INIT_FUNCTIONS["yarn"](Qwen3Config(rope_scaling=scaling, max_position_embeddings=64), "cpu")
    assert actual == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("hardware", "architecture", "expected"), [("h100-80gb", 9, "1"), ("b200", 10, "")])
def test_the_printed_line_has_the_environment_that_megatron_requires(
    hardware: str, architecture: int, expected: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    Path("config.json").write_text(json.dumps(small("llama")))
    flags = f"--hardware {hardware} --gpus 2 --tp 2 --global-batch 2 --seq-len {TOKENS} -o launch"
    (line,) = re.findall(r"PLAN=.*", command("plan", "config.json", *flags.split()).stdout)
    words, connections = run_launch_line(line, tmp_path, "--init-method-std 0.3")
    assert (connections, line == MANUAL_LINE.strip()) == (expected, bool(expected))
    monkeypatch.setattr(arguments, "get_device_arch_version", lambda: architecture)
    monkeypatch.setenv("CUDA_DEVICE_MAX_CONNECTIONS", connections)
    assert make_config(words, gpus=2).init_method_std == 0.3


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    "training",
    [
        pytest.param("--wandb-exp-name bob's-run --save ckpt", id="unmatched quote"),
        pytest.param("--data-path " + " ".join(f"/data/{index:060}" for index in range(2500)), id="over 128 KiB"),
        pytest.param("--wandb-exp-name $(id);a|b\\c", id="shell syntax"),
    ],
)
def test_the_launch_line_runs_torchrun_once_with_all_arguments(training: str, shell: str, tmp_path: Path) -> None:
    planned(tmp_path, small("qwen3_moe"), f"--gpus 2 --pp 2 --global-batch 2 --seq-len {TOKENS}")
    file = tmp_path / "launch/megatron.args"
    file.write_text(file.read_text() + """--wandb-project "ann's $HOME; *" --wandb-entity ''\n""")
    expected = ["1", "pretrain_gpt.py", *shlex.split(file.read_text(), comments=True), *training.split()]
    result = run_with_mock_torchrun(MANUAL_LINE, tmp_path, training, shell)
    assert (result.returncode, result.stderr, result.stdout.splitlines()) == (0, "", expected)


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "launch/megatron.args"), ("# --bf16\n", "PLAN"), ("--bf16\n--save bob's\n--lr 1\n", "quote")],
)
def test_the_launch_line_starts_nothing_with_an_unusable_file(
    content: str | None, message: str, shell: str, tmp_path: Path
) -> None:
    (tmp_path / "launch").mkdir()
    if content is not None:
        (tmp_path / "launch/megatron.args").write_text(content)
    result = run_with_mock_torchrun(MANUAL_LINE, tmp_path, "--mock-data", shell)
    assert result.returncode != 0 and result.stdout == "" and message in result.stderr


def train(words: list[str]) -> tuple[dict[int, int], float]:
    """The blocks of each of the rank's stages, and its worst gradient's error against an unpipelined run."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    args = validated(words, ranks, bf16=False)
    batch = torch.randint(args.vocab_size, (args.global_batch_size, 1, TOKENS + 1))
    (whole,) = build(
        validated(words, 1, bf16=False, pipeline_model_parallel_size=1, pipeline_model_parallel_layout=None)
    )
    token_losses(whole, batch.flatten(0, 1)).mean().backward()
    reference = weights(whole)

    chunks = build(args)
    mine = {name: weight for model in chunks for name, weight in weights(model).items()}
    for name, weight in mine.items():
        weight.data.copy_(reference[name])

    def forward(data: Iterator[torch.Tensor], model: Any) -> tuple[torch.Tensor, Any]:
        return token_losses(model, next(data)), lambda losses: (losses.mean(), {})

    get_forward_backward_func()(
        forward_step_func=forward,
        data_iterator=[iter(batch) for _ in chunks],
        model=chunks,
        num_microbatches=len(batch),
        seq_length=args.seq_length,
        micro_batch_size=args.micro_batch_size,
    )
    blocks = {rank + ranks * chunk: len(model.decoder.layers) for chunk, model in enumerate(chunks)}
    return blocks, max(gradient_error(weight.grad, reference[name].grad) for name, weight in mine.items())


def test_a_plan_trains_a_step_with_its_layout(tmp_path: Path) -> None:
    """Five micro-batches on two ranks need the flag for the group size."""
    flags = f"--gpus 2 --global-batch 5 --seq-len {TOKENS} --pp 2 --chunks 2 --microbatch-size 1 --recompute none"
    layout = planned(tmp_path, small("qwen3"), flags)["plans"][0]["layout"]
    (outcomes,) = on_ranks(2, train, {"qwen3": launched_words(tmp_path)}).values()
    stages = PipelineParallelLayerLayout.parse_str_to_list(layout)
    built = {stage: count for blocks, _ in outcomes for stage, count in blocks.items()}
    assert [built[stage] for stage in range(4)] == [stage.count(LayerType.decoder) for stage in stages]
    assert max(error for _, error in outcomes) < 1e-4


def is_built(words: list[str]) -> bool:
    """On the first of some ranks that do not exist. Without Transformer Engine, no layer takes context parallelism."""
    asked = PARSER.parse_args(words)
    dist.destroy_process_group()
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=asked.tensor_model_parallel_size)
    try:
        validated(words, asked.tensor_model_parallel_size * asked.context_parallel_size)
        build(validated(words, asked.tensor_model_parallel_size, context_parallel_size=1))
    except AssertionError, ValueError:
        return False
    return True


def test_the_degrees_that_are_planned_are_those_that_megatron_builds(tmp_path: Path) -> None:
    draw = random.Random(1)
    ours, launches = {}, {}
    for _ in range(40):
        model = small("mistral") | {"num_hidden_layers": 1, "num_attention_heads": 12, "vocab_size": 96}
        model |= {
            "num_key_value_heads": draw.choice([1, 2, 3, 4, 6]),
            "intermediate_size": draw.choice([24, 24, 20, 18]),
        }
        tp, cp, job = (
            draw.choice([2, 3, 4, 6, 8]),
            draw.randint(1, 3),
            f"--global-batch 1 --seq-len {draw.choice([6, 8, 12])}",
        )
        planned(tmp_path, model, f"--gpus 1 {job}")
        name = f"--gpus {tp * cp} {job} --tp {tp} --cp {cp} --sequence-parallel no"
        ours[f"{model} {name}"] = [is_planned(model, name)]
        degrees = f"--tensor-model-parallel-size {tp} --context-parallel-size {cp}"
        launches[f"{model} {name}"] = launched_words(tmp_path, degrees)
    assert on_ranks(1, is_built, launches) == ours
    assert 10 <= [*ours.values()].count([True]) <= 30
