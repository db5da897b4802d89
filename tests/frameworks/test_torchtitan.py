"""torchtitan's trainer runs what `pipeplan.torchtitan.apply` sets, and `check` finds what it would get wrong."""

import copy
import importlib
import itertools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pipeplan
import pytest
import torch
import torch.distributed as dist
import torchtitan
from harness import ROOT, documented, on_ranks
from pipeplan.torchtitan import apply, check
from pipeplan.torchtitan._job import Job
from pipeplan.torchtitan._parts import part_faults
from run_torchtitan import (
    LLAMA,
    TOKENS,
    Launch,
    Outcome,
    allow_split_backwards,
    small_config,
    split,
    train,
    weights,
    whole_model,
)
from torch.distributed.pipelining import PipelineStage
from torch.distributed.pipelining.schedules import get_schedule_class
from torchtitan.distributed.activation_remat import DefaultActivationRematConfig, FullActivationRematConfig

PARTS = "pipeline_parallel_module_fqns_per_model_part"
BLOCKS = [f"layers.{index}" for index in range(6)]
FIRST, SECOND = ["tok_embeddings", *BLOCKS[:3]], [*BLOCKS[3:], "norm", "lm_head"]
RIGHT = 1e-4


def plan(*shape: Any, **options: Any) -> pipeplan.Plan:
    return split(*shape, **options).plan


# Training


def run_launch(world: int, launch: Launch) -> list[Outcome]:
    """Each launch has ranks of its own, as PyTorch remembers a trainer's meshes."""
    (outcomes,) = on_ranks(world, train, {"torchtitan": launch}).values()
    rows = launch.get_schedule().text("torch-csv").splitlines()
    assert [",".join(outcome.cells) for outcome in outcomes[:: world // len(rows)]] == rows
    return outcomes


def find_wrong_gradients(outcomes: list[Outcome]) -> list[str]:
    with torch.device("meta"):
        names = weights(whole_model())
    return [name for name in names if max(each.errors[name] for each in outcomes if name in each.errors) > RIGHT]


def searched() -> pipeplan.Plan:
    return pipeplan.optimize(workload=split("interleaved", microbatches=3).workload, effort=1)


@pytest.mark.parametrize(
    ("world", "launch"),
    [
        pytest.param(2, Launch(plan("interleaved", microbatches=5, chunks=3)), id="three chunks"),
        pytest.param(2, Launch(searched()), id="a search's"),
        pytest.param(4, Launch(plan("dualpipe-v"), splits=True), id="dualpipe-v under FSDP"),
        pytest.param(4, Launch(plan(devices=4, microbatches=3)), id="1f1b on four ranks"),
    ],
)
def test_a_plan_gives_the_gradients_of_an_unpipelined_run(world: int, launch: Launch) -> None:
    assert find_wrong_gradients(run_launch(world, launch)) == []


def make_partly_recomputed_split() -> pipeplan.Partition:
    """Activations fill its memory, and the limit is near the peak with full recomputation."""
    limit = int(max(split(recompute=True, bytes_per_parameter=0.01).peak_memory)) * 5 // 4
    return split(recompute="auto", bytes_per_parameter=0.01, memory_limit=limit)


def test_the_trainer_recomputes_exactly_the_blocks_of_a_partition() -> None:
    chosen = make_partly_recomputed_split()
    expected = {name.removeprefix("model.") for name in chosen.recomputed}
    assert set() < expected < set(BLOCKS)
    outcomes = run_launch(2, Launch(chosen))
    assert set().union(*(outcome.recomputed for outcome in outcomes)) == expected
    assert find_wrong_gradients(outcomes) == []


def test_split_backwards_lose_a_gradient_under_the_chunked_loss() -> None:
    launch = Launch(plan("zb-v", microbatches=2), splits=True, restored="loss")
    assert find_wrong_gradients(run_launch(2, launch)) == ["norm.weight"]


def test_split_backwards_crash_under_selective_recomputation() -> None:
    launch = Launch(plan("zb-v", microbatches=2), splits=True, restored="activation_remat")
    with pytest.raises(RuntimeError, match=r"backward an extra time|No saved input"):
        run_launch(2, launch)


# Configs


@pytest.fixture
def config(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Any:
    """A sound one, as a user would write it: 1F1B with four micro-batches on two ranks."""
    monkeypatch.chdir(tmp_path)
    config = small_config()
    set_pipeline(config, degree=2, schedule="1F1B", count=4)
    return config


def set_pipeline(config: Any, **fields: Any) -> None:
    for name, value in fields.items():
        field = {"count": "num_pp_microbatches", "parts": PARTS}.get(name, f"pipeline_parallel_{name}")
        setattr(config.parallelism, field, value)


def refusal(function: Callable[..., None], *arguments: Any) -> list[str]:
    with pytest.raises(pipeplan.InvalidSchedule) as raised:
        function(*arguments)
    return [str(found) for found in raised.value.findings if found.severity == "error"]


def csv(kind: str, ending: str = "csv", **run: Any) -> str:
    pipeplan.generate(kind, **{"devices": 2, "microbatches": 4, **run}).save(f"{kind}.{ending}")
    return f"{kind}.{ending}"


def test_apply_sets_the_split_that_the_command_exports(config: Any) -> None:
    chosen = split("interleaved", microbatches=7, chunks=3)
    set_pipeline(config, layers_per_stage=4)
    apply(config, chosen)
    assert getattr(config.parallelism, PARTS) == json.loads(chosen.text())
    assert config.parallelism.pipeline_parallel_max_outstanding_sends == 8
    file = config.parallelism.pipeline_parallel_schedule_csv
    assert pipeplan.load(file, workload=chosen.workload).figures.makespan == chosen.makespan
    check(config)


def test_apply_keeps_the_split_if_the_plan_names_no_layers(config: Any) -> None:
    set_pipeline(config, parts=[FIRST, SECOND])
    apply(config, csv("gpipe", "json", microbatches=3))
    assert getattr(config.parallelism, PARTS) == [FIRST, SECOND]
    (fault,) = refusal(apply, config, csv("interleaved"))
    assert "2 stages, but the schedule has 4" in fault


def test_a_refused_plan_leaves_no_trace(config: Any) -> None:
    before = copy.deepcopy((config.parallelism, config.training))
    other_model = pipeplan.partition(ROOT / "examples/models/llama3-8b.json", devices=4, microbatches=8, seq_len=16)
    (fault,) = refusal(apply, config, other_model)
    assert "the model has no layers.6, layers.7, layers.8, layers.9 and 22 more; it has 6 blocks" in fault
    assert (config.parallelism, config.training) == before
    assert os.listdir() == []


def test_apply_refuses_what_is_no_pipeline_or_no_config(config: Any) -> None:
    with pytest.raises(pipeplan.Error, match="for one device"):
        apply(config, plan(devices=1))
    with pytest.raises(TypeError, match="config must be"):
        apply(small_config, plan())
    stages = [{"devices": [device], "forward": 1, "backward": 2} for device in (0, 0, 1, 1)]
    blocked = pipeplan.generate("gpipe", workload={"devices": 2, "microbatches": 4, "stages": stages})
    assert any("[placement]" in fault for fault in refusal(apply, config, blocked))


@pytest.mark.parametrize("version", ["0.3.0", "0.5.0", "0.40.1"])
def test_another_release_is_refused(config: Any, monkeypatch: pytest.MonkeyPatch, version: str) -> None:
    monkeypatch.setattr(torchtitan, "__version__", version)
    message = f"supports torchtitan 0.4, but {version} is installed; install torchtitan==0.4"
    with pytest.raises(pipeplan.Error, match=message):
        check(config)
    with pytest.raises(pipeplan.Error, match=message):
        apply(config, plan())


def test_apply_sets_a_partitions_recomputation(config: Any) -> None:
    config.parallelism.fsdp_defer_gradient_reduction = True
    apply(config, split(recompute=True))
    assert config.activation_remat == FullActivationRematConfig()
    assert config.parallelism.fsdp_defer_gradient_reduction is False
    apply(config, split())
    assert config.activation_remat is None


def test_a_saved_schedule_keeps_its_partitions_recomputation(config: Any) -> None:
    apply(config, plan())
    assert config.activation_remat == DefaultActivationRematConfig()
    for chosen in (split(recompute=True), make_partly_recomputed_split()):
        chosen.save("workload.json", "workload")
        pipeplan.generate("1f1b", workload="workload.json").save("plan.json")
        assert {json.loads(Path(name).read_text())["version"] for name in ("workload.json", "plan.json")} == {3}
        apply(config, "plan.json")
        expected = small_config()
        apply(expected, chosen)
        assert config.activation_remat == expected.activation_remat
    assert config.to_dict()["activation_remat"]["blocks"] == [name.removeprefix("model.") for name in chosen.recomputed]


def test_apply_refuses_to_recompute_what_is_no_block(config: Any) -> None:
    stage = {"forward": 1, "backward": 2}
    stages = [stage | {"devices": [0], "recomputed": ["layers.0", "layers.9"]}, stage | {"devices": [1]}]
    workload = {"devices": 2, "microbatches": 4, "stages": stages}
    with pytest.raises(pipeplan.Error, match=r"the plan recomputes 'layers.9', which is none of the model's 6 blocks"):
        apply(config, pipeplan.generate("1f1b", workload=workload))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("training.num_tokens_per_microbatch_per_dp_rank", 32, "assumes 16, but the config has 32"),
        ("training.mixed_precision_param", "float32", "assumes 'bfloat16', but the config has 'float32'"),
        (
            "training.dtype",
            "bfloat16",
            "assumes 'float32', but the config has 'bfloat16'; to keep it, give partition its bytes_per_parameter",
        ),
    ],
)
def test_apply_refuses_a_config_that_the_partition_was_not_estimated_for(
    config: Any, field: str, value: object, message: str
) -> None:
    Job(config)[field] = value
    assert refusal(apply, config, split()) == [f"{field}: error: the estimate {message} [launch]"]
    assert os.listdir() == []


@pytest.mark.parametrize("to", ["megatron", "workload"])
def test_apply_refuses_a_partition_that_fits_only_another_framework(config: Any, to: str) -> None:
    options: dict[str, Any] = {"devices": 2, "microbatches": 4, "seq_len": TOKENS, "to": to}
    unlimited = pipeplan.partition(LLAMA, **options)
    limited = pipeplan.partition(LLAMA, memory_limit=max(unlimited.peak_memory), **options)
    with pytest.raises(pipeplan.Error, match=r"cannot export to torchtitan: there .* needs memory .* its limit is"):
        apply(config, limited)
    assert os.listdir() == []
    apply(config, unlimited)
    assert getattr(config.parallelism, PARTS) == json.loads(split().text())


def test_a_megatron_partition_runs_in_the_order_that_the_export_checked(config: Any) -> None:
    chosen = pipeplan.partition(LLAMA, kind="interleaved", devices=2, microbatches=5, seq_len=TOKENS, to="megatron")
    apply(config, chosen)
    expected = pipeplan.generate("interleaved", workload=chosen.workload).text("torch-csv")
    assert Path(config.parallelism.pipeline_parallel_schedule_csv).read_text() == expected


def test_a_partition_counts_the_parameter_state_of_a_plan() -> None:
    """With 16 tokens, parameter state is most of the peak."""
    settings: dict[str, Any] = {"pp": 2, "kind": "1f1b", "recompute": "none", "layout": "Etttt|ttL"}
    job: dict[str, Any] = {"hardware": "h100", "gpus": 2, "global_batch": 4, "seq_len": TOKENS}
    chosen = split()
    assert [len(stage.layers) for stage in chosen.stages] == [5, 4]
    (expected,) = pipeplan.plan(LLAMA, for_="torchtitan", microbatch_size=1, top=1, **settings, **job).plans
    assert [*map(float, chosen.peak_memory)] == pytest.approx([*map(float, expected.peak_memory)], rel=0.05)


@pytest.mark.parametrize("is_file", [False, True])
def test_apply_checks_the_assumptions_of_a_schedule_with_layers_and_bytes(config: Any, is_file: bool) -> None:
    plan().save("plan.json")
    schedule = "plan.json" if is_file else plan()
    config.parallelism.fsdp_defer_gradient_reduction = True
    apply(config, schedule)
    assert config.parallelism.fsdp_defer_gradient_reduction is False

    config.training.mixed_precision_param, config.training.dtype = "float32", "bfloat16"
    config.optim.optimizer.optimizers[0].moment_dtype = "bfloat16"
    config.loss.num_chunks = 2
    assert refusal(apply, config, schedule) == [
        f"{field}: error: the estimate assumes {expected}, but the config has {actual} [launch]"
        for field, expected, actual in [
            ("training.mixed_precision_param", "'bfloat16'", "'float32'"),
            ("training.dtype", "'float32'", "'bfloat16'"),
            ("optim.optimizer.optimizers[0].moment_dtype", "'parameter'", "'bfloat16'"),
            ("loss.num_chunks", "at least 8", 2),
        ]
    ]


@pytest.mark.parametrize(("has_layers", "memory"), [(True, 1), (False, "1GiB")])
def test_a_schedule_without_layers_or_bytes_has_no_assumptions(config: Any, has_layers: bool, memory: object) -> None:
    stages = [
        {"devices": [device], "forward": 1, "backward": 2, "memory": memory} | ({"layers": part} if has_layers else {})
        for device, part in enumerate([FIRST, SECOND])
    ]
    config.training.mixed_precision_param = "float32"
    apply(config, pipeplan.generate("1f1b", workload={"devices": 2, "microbatches": 3, "stages": stages}))
    assert (config.parallelism.num_pp_microbatches, config.training.mixed_precision_param) == (3, "float32")


def test_apply_refuses_a_partition_for_another_sequence_length(config: Any) -> None:
    halved = pipeplan.partition(LLAMA, devices=2, microbatches=4, seq_len=TOKENS // 2, microbatch_size=2)
    assert refusal(apply, config, halved) == [
        "training.max_context_length: error: the estimate assumes 8, but the config has 16 [launch]"
    ]


def test_a_partition_with_its_own_bytes_per_parameter_keeps_the_dtype(config: Any) -> None:
    config.training.dtype = "bfloat16"
    apply(config, split(bytes_per_parameter=8))
    assert config.training.dtype == "bfloat16"


def test_apply_refuses_a_count_that_does_not_suit_a_fixed_batch(config: Any) -> None:
    config.training.num_tokens_per_train_step = 8 * TOKENS
    apply(config, plan(microbatches=4))
    (fault,) = refusal(apply, config, plan(microbatches=3))
    assert fault.startswith("training.num_tokens_per_train_step: error: 128 is no multiple of the 48 tokens ")


def test_the_loss_chunks_must_divide_the_tokens(config: Any) -> None:
    config.loss.num_chunks = 5
    assert refusal(check, config) == [
        "loss.num_chunks: error: 5 does not divide a rank's 16 tokens in a micro-batch [launch]"
    ]


@pytest.mark.parametrize("built_in", [False, True])
def test_split_backwards_are_refused_with_the_recipes_defaults(config: Any, built_in: bool) -> None:
    set_pipeline(config, schedule="ZBVZeroBubble", schedule_csv="" if built_in else csv("zb-v"))
    config.model.local_compile_regions = ["rope"]
    fields = [fault.split(":")[0] for fault in refusal(check, config)]
    assert fields == ["loss", "activation_remat", "model.local_compile_regions"]


def test_split_backwards_are_refused_with_flex_attention(config: Any) -> None:
    from torchtitan.models.common.config_utils import get_attention_config

    allow_split_backwards(config)
    config.model.layers[0].attention.inner_attention = get_attention_config("flex")
    (fault,) = refusal(apply, config, plan("zb-h1"))
    assert "FlexAttention" in fault


def test_split_backwards_are_slow_under_full_recomputation(config: Any) -> None:
    allow_split_backwards(config)
    config.activation_remat = FullActivationRematConfig()
    with pytest.warns(UserWarning, match="recompute the forward for each weight"):
        apply(config, plan("zb-h1"))


def test_tied_weights_are_refused(config: Any) -> None:
    config.model.enable_weight_tying = True
    (fault,) = refusal(check, config)
    assert "ties its head" in fault


def test_apply_places_what_a_model_keeps_beside_its_embedding(config: Any) -> None:
    from torchtitan.models.kimi_k2_7 import build_model_config

    config.model = build_model_config("debugmodel", seq_len=TOKENS, parallelism=config.parallelism)
    names = ["tok_embeddings", *(f"layers.{index}" for index in range(len(config.model.layers))), "norm", "lm_head"]
    layers = [{"name": name, "forward": 1, "backward": 2} for name in names]
    apply(config, pipeplan.partition({"layers": layers}, devices=2, microbatches=4))
    parts = getattr(config.parallelism, PARTS)
    assert parts[0][:2] == ["vision_encoder", "tok_embeddings"]
    parts[1].append(parts[0].pop(0))
    (fault,) = refusal(check, config)
    assert "vision_encoder is in part 1, but only the first part can run it" in fault


def test_torchtitan_validates_the_fields_that_were_set_later(config: Any) -> None:
    set_pipeline(config, parts=[FIRST, SECOND], layers_per_stage=4)
    (fault,) = refusal(check, config)
    assert "torchtitan says" in fault and "set only one" in fault


SOUND = [
    {},
    {"degree": 1},
    {"schedule": "interleaved1f1b", "layers_per_stage": 2},
    {"parts": [FIRST, [*SECOND, "output"]]},
    {"schedule_csv": lambda: csv("interleaved"), "schedule": "Interleaved1F1B"},
    {"schedule_csv": lambda: csv("interleaved"), "parts": [FIRST[:2], FIRST[2:], SECOND[:1], SECOND[1:]]},
]
FAULTY = [
    ({"degree": 0}, "0 is not a positive whole number"),
    ({"schedule": "ZBV"}, "'ZBV' is none of 1F1B, GPipe"),
    ({"schedule": "PipelineScheduleMulti"}, "has no order of its own"),
    ({"degree": 1, "parts": [FIRST, SECOND]}, "there is no pipeline"),
    ({"parts": FIRST}, "a list of module names for each stage"),
    ({"parts": [FIRST, SECOND[1:]]}, "no part lists layers.3"),
    ({"parts": [FIRST, ["layers.2", *SECOND]]}, "parts 0 and 1 would each train a layers.2"),
    ({"parts": [FIRST, [*SECOND, "layers.6"]]}, "the model has no layers.6"),
    ({"parts": [FIRST + SECOND, []]}, "part 1 has no weights"),
    ({"parts": [["tok_embedding", *FIRST[1:]], SECOND]}, "did you mean tok_embeddings?"),
    ({"parts": [FIRST, [*SECOND[:-1], "output"]]}, "the model has no output"),
    ({"parts": [[*FIRST, "layers.4"], ["layers.3", *SECOND[2:]]]}, "layers.4 is in part 0 and layers.3 in part 1"),
    ({"parts": [FIRST[1:], [*SECOND, "tok_embeddings"]]}, "only the first part can run it"),
    ({"parts": [FIRST, SECOND[:1], SECOND[1:]]}, "3 stages for 2 ranks"),
    ({"layers_per_stage": 2}, "1F1B runs one on each rank"),
    ({"layers_per_stage": 4, "schedule": "LoopedBFS"}, "needs two or more on each rank"),
    ({"parts": [FIRST, SECOND], "schedule": "DualPipeV"}, "places two on each rank"),
    ({"degree": 9, "count": 9}, "too many for torchtitan to fill"),
    ({"schedule_csv": "nowhere.csv"}, "[missing-file]"),
    ({"schedule_csv": lambda: csv("1f1b", "json")}, "loads only the compute-only CSV"),
    ({"schedule_csv": lambda: csv("1f1b", "comms.csv")}, "1f1b.comms.csv"),
    ({"schedule_csv": __file__}, "[syntax]"),
    ({"schedule_csv": lambda: csv("1f1b", microbatches=8)}, "4 micro-batches, but the schedule has 8"),
    ({"schedule_csv": lambda: csv("1f1b", devices=4)}, "2 ranks, but the schedule has 4"),
    (
        {"schedule_csv": lambda: csv("interleaved", chunks=3), "schedule": "LoopedBFS"},
        "4 stages, but the schedule has 6",
    ),
    ({"schedule_csv": lambda: csv("zb-v"), "schedule": "Interleaved1F1B"}, 'name "ZBVZeroBubble"'),
    ({"schedule_csv": lambda: csv("interleaved"), "schedule": "ZBVZeroBubble"}, 'name "Interleaved1F1B"'),
]


@pytest.mark.parametrize(("fields", "message"), [*((fields, None) for fields in SOUND), *FAULTY])
def test_check(config: Any, fields: dict[str, Any], message: str | None) -> None:
    allow_split_backwards(config)
    set_pipeline(config, **{name: value() if callable(value) else value for name, value in fields.items()})
    if message is None:
        assert check(config) is None
    else:
        assert message in refusal(check, config)[0]


def takes_count(case: tuple[str, int]) -> bool:
    name, count = case
    chunks, rank = 1 if name in ("1F1B", "GPipe") else 2, dist.get_rank()
    indices = [rank, 3 - rank] if name in ("ZBVZeroBubble", "DualPipeV") else range(rank, 2 * chunks, 2)
    stages = [PipelineStage(torch.nn.Identity(), index, 2 * chunks, torch.device("cpu")) for index in indices]
    try:
        get_schedule_class(name)(stages if chunks > 1 else stages[0], count, loss_fn=torch.sub)
    except ValueError:
        return False
    return True


def test_check_takes_the_counts_that_pytorchs_schedules_take(config: Any) -> None:
    names = ["1F1B", "GPipe", "Interleaved1F1B", "LoopedBFS", "InterleavedZeroBubble", "ZBVZeroBubble", "DualPipeV"]
    cases = {str(case): case for case in itertools.product(names, range(1, 8))}
    allow_split_backwards(config)
    for label, (taken, _) in on_ranks(2, takes_count, cases).items():
        set_pipeline(config, schedule=cases[label][0], count=cases[label][1])
        assert check(config) is None if taken else refusal(check, config), label


def test_the_manuals_recipe_runs(config: Any) -> None:
    os.symlink(ROOT / "examples/models/llama3-8b.json", "llama3-8b.json")
    names: dict[str, Any] = {}
    exec(documented("def llama3_8b_planned", "python"), names)
    planned = names["llama3_8b_planned"]()
    assert planned.parallelism.pipeline_parallel_degree == 4
    check(planned)


@pytest.mark.parametrize(
    ("family", "folder", "flavor"),
    [
        ("qwen3_moe", "qwen3", "debugmodel_moe"),
        ("deepseek_v3", "deepseek_v3", "debugmodel"),
        ("gpt_oss", "gpt_oss", "debugmodel"),
        ("kimi_k25", "kimi_k2_7", "debugmodel"),
        ("muse_glimmer", "muse_glimmer", "debugmodel_mm"),
    ],
)
def test_parts_name_every_module_of_the_models_that_it_ships(
    config: Any, family: str, folder: str, flavor: str
) -> None:
    flavors = importlib.import_module(f"torchtitan.models.{folder}.flavors")
    config.model = flavors.build_model_config(flavor, parallelism=config.parallelism, seq_len=TOKENS)
    model = Job(config).model
    has_tower = "vision_encoder" in model.modules
    text = "model.language_model" if has_tower else "model"
    roles = ({"model.visual": "other"} if has_tower else {}) | {f"{text}.embed_tokens": "embedding"}
    roles |= {f"{text}.{name}": "block" for name in model.blocks} | {"lm_head": "head"}
    parts = [{"part": "matrix", "inputs": 64, "outputs": 64}]
    layers = [{"names": [name], "role": role, "parts": parts} for name, role in roles.items()]
    layers[-1]["names"] = [f"{text}.norm", "lm_head"]
    described = {"format": "pipeplan-model", "model_type": family, "hidden_size": 64, "layers": layers}
    result = pipeplan.partition(described, devices=2, microbatches=4, seq_len=TOKENS, to="torchtitan")

    apply(config, result.plan)
    assert not list(part_faults(json.loads(result.text()), model))
