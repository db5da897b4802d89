"""torchtitan's trainer runs the directory that `plan --for torchtitan -o` writes."""

import copy
import json
import random
from pathlib import Path
from typing import Any

import pipeplan
import pytest
import torch
from harness import is_planned, on_ranks, planned
from pipeplan.torchtitan import apply
from pipeplan.torchtitan._job import Job
from run_torchtitan import LLAMA, TOKENS, Outcome, allow_split_backwards, small_config, step, weights, whole_model
from torchtitan.components.optim import EMA, AdamW, DistMuon, OptimizersContainer
from torchtitan.config import Configurable

PLAIN = {"tp": 1, "pp": 1, "cp": 1, "zero": 3, "microbatch_size": 1, "recompute": "none", "seq_len": TOKENS}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def launch(gpus: int, model: dict[str, Any] = LLAMA, **settings: object) -> Path:
    flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in (PLAIN | settings).items())
    planned(Path.cwd(), model, f"--for torchtitan --gpus {gpus} --global-batch 6 {flags}")
    return Path.cwd() / "launch"


def train(directory: Path) -> Outcome:
    run = json.loads((directory / "torchtitan.json").read_text())
    config = small_config()
    apply(config, directory)
    return step(config, run["dp"], run["microbatches"], run["tp"])


@pytest.mark.parametrize(
    ("gpus", "settings"),
    [
        pytest.param(4, {"pp": 2, "chunks": 2}, id="a pipeline under FSDP"),
        pytest.param(2, {"zero": 2, "recompute": "full"}, id="accumulated and recomputed"),
        pytest.param(2, {"tp": 2, "sequence_parallel": "yes"}, id="tensor parallelism"),
    ],
)
def test_a_plan_gives_the_gradients_of_a_plain_run(gpus: int, settings: dict[str, Any]) -> None:
    (by_rank,) = on_ranks(gpus, train, {"torchtitan": launch(gpus, **settings)}).values()
    with torch.device("meta"):
        assert {name for outcome in by_rank for name in outcome.errors} == weights(whole_model()).keys()
    assert max(error for outcome in by_rank for error in outcome.errors.values()) < 1e-4
    assert len(by_rank[0].recomputed) == (6 if settings.get("recompute") == "full" else 0)


def test_the_batch_and_the_sharding_are_set() -> None:
    config = small_config()
    config.parallelism.fsdp_defer_gradient_reduction = True
    config.parallelism.pp_max_unsharded_active_stages = 1
    apply(config, launch(2, pp=2, microbatch_size=2, zero=2))
    training, parallelism = config.training, config.parallelism
    sizes = training.num_tokens_per_microbatch_per_dp_rank / TOKENS, training.num_tokens_per_train_step / TOKENS
    assert (*sizes, parallelism.fsdp_reshard_after_forward) == (2, 6, "never")
    assert (parallelism.fsdp_defer_gradient_reduction, parallelism.pp_max_unsharded_active_stages) == (False, None)

    apply(config, launch(2))
    assert (parallelism.pipeline_parallel_degree, parallelism.pipeline_parallel_schedule_csv) == (1, "")


def get_mismatches(config: Any, directory: Path) -> list[str]:
    before = copy.deepcopy(config)
    with pytest.raises(pipeplan.InvalidSchedule, match="were estimated for another config") as raised:
        apply(config, directory)
    assert (config.parallelism, config.training) == (before.parallelism, before.training)
    return [str(finding).removesuffix(" [launch]") for finding in raised.value.findings]


def test_another_model_is_refused() -> None:
    assert get_mismatches(small_config(), launch(2, LLAMA | {"intermediate_size": 1024})) == [
        "model: error: the estimate assumes 6 blocks and 7,343,360 parameters, but the config has 6 and 6,163,712"
    ]


def test_an_fp8_plan_needs_a_quantized_model() -> None:
    assert get_mismatches(small_config(), launch(2, precision="fp8", hardware="b200")) == [
        "model: error: the estimate assumes fp8 GEMMs, but the config has bf16; "
        "give build_model_config MXFP8LinearConverter"
    ]


MUON = DistMuon.Config(pattern=".*", compute_sharding_by_fqn={}, bucket_configs=[])


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("training.dtype", "bfloat16", ": error: the estimate assumes 'float32', but the config has 'bfloat16'"),
        ("training.mixed_precision_param", "float32", "assumes 'bfloat16', but the config has 'float32'"),
        ("training.mixed_precision_reduce", "bfloat16", "assumes 'float32', but the config has 'bfloat16'"),
        ("training.enable_cpu_offload", True, "assumes False, but the config has True"),
        ("dist_moe_runtime", Configurable.Config(), "assumes None, but the config has Configurable.Config"),
        ("optim.ema", EMA.Config(decays=[0.99]), "assumes None, but the config has EMA.Config"),
        (
            "optim.optimizer",
            OptimizersContainer.Config(optimizers=[AdamW.Config(pattern=".*", moment_dtype="bfloat16")]),
            ".optimizers[0].moment_dtype: error: the estimate assumes 'parameter', but the config has 'bfloat16'",
        ),
        ("optim.optimizer.optimizers", [MUON], "assumes Adam or AdamW, but the config has DistMuon.Config"),
        ("loss", small_config().loss.loss_fn, "set this to ChunkedLossWrapper.Config(loss_fn=config.loss)"),
        ("loss.num_chunks", 2, "assumes at least 8, but the config has 2"),
    ],
)
def test_a_field_that_was_not_estimated_is_named(field: str, value: object, message: str) -> None:
    config = small_config()
    config.debug.distinct_seed_mesh_axes.append("dp_shard")  # CPU offload requires this.
    Job(config)[field] = value
    (mismatch,) = get_mismatches(config, launch(2))
    assert mismatch.startswith(field) and mismatch.endswith(message)


def test_split_backwards_are_estimated_and_applied_with_the_plain_loss() -> None:
    def get_last_rank_peak(kind: str) -> int:
        flags = f"--for torchtitan --gpus 2 --global-batch 1 --seq-len 4096 --pp 2 --layout even --kind {kind}"
        return planned(Path.cwd(), LLAMA | {"vocab_size": 2**17}, f"{flags} --recompute none")["plans"][0][
            "peak_memory"
        ][1]

    extra_bytes_per_logit = (get_last_rank_peak("zb-h1") - get_last_rank_peak("1f1b")) / (4096 * 2**17)
    assert 12 <= extra_bytes_per_logit < 15  # 14 in place of 2, and a gradient that waits for its W.

    config = small_config()
    allow_split_backwards(config)
    apply(config, launch(2, pp=2, kind="zb-h1"))
    assert "W" in Path(config.parallelism.pipeline_parallel_schedule_csv).read_text()


def test_a_saved_launch_of_version_1_opens() -> None:
    """Its parts.json lists the head under two names."""
    first, second = ["tok_embeddings", "layers.0", "layers.1", "layers.2"], ["layers.3", "layers.4", "layers.5", "norm"]
    Path("parts.json").write_text(json.dumps([first, [*second, "lm_head", "output"]]))
    Path("schedule.csv").write_text("0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n")
    Path("torchtitan.json").write_text(
        """{"format": "pipeplan-torchtitan", "version": 1, "model_type": "llama", "parameters": 6163712, "blocks": 6,
        "mtp_layers": 0, "tp": 1, "pp": 2, "cp": 1, "ep": 1, "dp": 3, "zero": 3, "sequence_parallel": false,
        "seq_len": 16, "microbatch_size": 1, "microbatches": 2, "recompute": "full", "precision": "bf16"}"""
    )
    config = small_config()
    apply(config, Path.cwd())
    assert config.parallelism.pipeline_parallel_module_fqns_per_model_part[0] == first
    assert (config.parallelism.data_parallel_shard_degree, config.training.num_tokens_per_train_step) == (3, 96)
    assert type(config.activation_remat).__name__ == "FullActivationRematConfig"


def test_files_that_do_not_belong_together_leave_the_config_as_it_was() -> None:
    directory = launch(2, pp=2)
    pipeplan.generate("1f1b", devices=2, microbatches=4).save(directory / "schedule.csv")
    config = small_config()
    before = copy.deepcopy((config.parallelism, config.training))
    with pytest.raises(pipeplan.InvalidSchedule, match="this gives 6 micro-batches, but the schedule has 4"):
        apply(config, directory)
    assert (config.parallelism, config.training) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tp": 2.0}, "'tp' must be a whole number from 1, not 2.0"),
        ({"recompute": "selective"}, "'recompute' must be 'none' or 'full', not 'selective'"),
        ({"version": 2}, "this pipeplan reads version 1, not 2"),
    ],
)
def test_a_bad_setting_is_named(change: dict[str, object], message: str) -> None:
    file = launch(2) / "torchtitan.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(pipeplan.Error, match=f"torchtitan.json: {message}"):
        apply(small_config(), file.parent)


def test_a_model_that_was_built_for_another_run_is_refused() -> None:
    with pytest.raises(pipeplan.Error, match="give the recipe or build_model_config seq_len=32"):
        apply(small_config(), launch(2, seq_len=32))
    config = small_config()
    config.parallelism.enable_sequence_parallel = False
    with pytest.raises(pipeplan.Error, match=r"ParallelismConfig\(enable_sequence_parallel=True\)"):
        apply(config, launch(2, tp=2, sequence_parallel="yes"))
    with pytest.raises(pipeplan.Error, match=r"ParallelismConfig\(enable_sequence_parallel=False\)"):
        apply(small_config(), launch(2, tp=2, sequence_parallel="no"))


@pytest.mark.parametrize(("backend", "kernel"), [("varlen", "UlyssesVarlen"), ("flex", "AllGatherKVFlex")])
def test_context_parallelism_gets_its_kernels(backend: str, kernel: str) -> None:
    from torchtitan_recipes.tests.models.llama3 import llama3_debugmodel

    config = llama3_debugmodel(256, attn_backend=backend)
    apply(config, launch(2, cp=2, seq_len=256))
    kinds = {type(layer.attention.inner_attention).__qualname__ for layer in config.model.layers}
    assert kinds == {f"{kernel}InnerAttention.Config"}
    if backend == "varlen":
        with pytest.raises(
            pipeplan.Error, match='at cp 32 only in FlexAttention; give build_model_config attn_backend="flex"'
        ):
            apply(llama3_debugmodel(256), launch(32, cp=32, seq_len=256))


def test_the_degrees_that_are_planned_are_those_that_torchtitan_takes() -> None:
    from torchtitan.config.parallelism import ParallelismConfig
    from torchtitan.models.qwen3 import build_model_config

    draw = random.Random(1)
    verdicts = []
    for _ in range(40):
        flavor, tp, pp = draw.choice(["0.6B", "32B", "30B-A3B"]), 2 ** draw.randint(0, 4), draw.randint(1, 2)
        ep = 2 ** draw.randint(0, 4) if flavor == "30B-A3B" else 1
        config = small_config()
        config.training.disable_cuda_graphs = True
        config.parallelism = ParallelismConfig(
            tensor_parallel_degree=tp, pipeline_parallel_degree=pp, expert_parallel_degree=ep
        )
        config.model = theirs = build_model_config(flavor, seq_len=TOKENS, parallelism=config.parallelism)
        try:
            config.__post_init__()
            verdicts.append(True)
        except ValueError, NotImplementedError:
            verdicts.append(False)
        model = {
            "model_type": "qwen3_moe" if flavor == "30B-A3B" else "qwen3",
            "num_hidden_layers": 2,
            "num_attention_heads": theirs.layers[0].attention.n_heads,
            "num_key_value_heads": theirs.layers[0].attention.n_kv_heads,
            "tie_word_embeddings": theirs.enable_weight_tying,
        }
        job = f"--for torchtitan --gpus {16 * pp} --global-batch 16 --seq-len {TOKENS}"
        assert is_planned(model, f"{job} --tp {tp} --pp {pp} --cp 1 --ep {ep}") == verdicts[-1], (flavor, tp, pp, ep)
    assert 10 <= sum(verdicts) <= 30
