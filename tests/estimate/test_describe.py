"""pipeplan.transformers.describe: what it reads off a model, and what it refuses."""

import json
import sys
from pathlib import Path

import jsonschema
import pipeplan
import pytest
import torch
from accelerate.utils.modeling import check_device_map
from pipeplan.transformers import describe
from pipeplan.transformers._defaults import review_defaults
from small_models import DENSE, OTHERS, TOWER, loader_for
from transformers import AutoConfig, LlamaForCausalLM

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/model.schema.json").read_text())
LLAMA = {"model_type": "llama", **DENSE}


def parts(layer, kind):
    return [part for part in layer["parts"] if part["part"] == kind]


def with_role(model, role):
    return [layer for layer in model["layers"] if layer["role"] == role]


def split(model, **keywords):
    return pipeplan.partition(model, devices=2, microbatches=4, seq_len=64, **keywords)


@pytest.mark.filterwarnings("ignore:The following device_map keys")  # Of buffers, which Accelerate then places.
@pytest.mark.parametrize("model_type", OTHERS)
def test_every_weight_counts_once_and_has_a_device(model_type):
    config = AutoConfig.for_model(model_type, **json.loads(json.dumps(OTHERS[model_type])))
    with torch.device("meta"):
        real = loader_for(config).from_config(config)
    model = describe(config)
    assert not any("does not run" in note for note in model["notes"])
    jsonschema.validate(model, SCHEMA)
    result = split(model, to="device-map")
    assert result.parameters == real.num_parameters()
    check_device_map(real, json.loads(result.text()))


def test_a_file_a_folder_a_dictionary_and_an_object_agree(tmp_path):
    config = AutoConfig.for_model(**LLAMA)
    config.save_pretrained(tmp_path)
    before = config.to_dict()
    model = describe(config, tmp_path / "model.json")
    assert model == describe(tmp_path) == describe(str(tmp_path / "config.json")) == describe(LLAMA)
    assert json.loads((tmp_path / "model.json").read_text()) == model
    assert split(tmp_path / "model.json").makespan == split(model).makespan
    assert config.to_dict() == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_is_read_as_it_was_saved(tmp_path, encoding):
    extras = {"limit": float("inf"), "quantization_config": {"quant_method": "fp8"}, "attn_implementation": "a/kernel"}
    (tmp_path / "config.json").write_text(json.dumps(LLAMA | extras), encoding=encoding)
    with torch.no_grad():
        assert describe(tmp_path) == describe(LLAMA)


def test_latent_attention_shards_after_its_compression():
    block = with_role(describe({"model_type": "deepseek_v32", **OTHERS["deepseek_v32"]}), "block")[-1]
    matrices = [(part["outputs"], part.get("shard")) for part in parts(block, "matrix")]
    assert matrices[:4] == [(32, None), (4 * 48, "columns"), (16 + 16, None), (4 * (32 + 48), "columns")]
    assert [(core["key_size"], core["value_size"], core["window"]) for core in parts(block, "attention")] == [
        (48, 48, 64)
    ]
    assert [(part["count"], part["per_token"], part["inner_width"]) for part in parts(block, "experts")] == [(8, 2, 48)]


def test_each_layer_has_its_own_reach():
    def reaches(model_type, **keys):
        blocks = with_role(describe({"model_type": model_type, **DENSE, **keys}), "block")
        return [(core.get("window"), core.get("chunked")) for block in blocks for core in parts(block, "attention")]

    assert reaches("cohere2", sliding_window=16, sliding_window_pattern=2) == [(16, None), (None, None)]
    assert reaches("starcoder2", sliding_window=16) == [(16, None)] * 2
    assert reaches("llama", sliding_window=16) == [(None, None)] * 2
    assert reaches("llama4_text", attention_chunk_size=16, no_rope_layers=[1, 0]) == [(16, True), (None, None)]


def test_chunks_cost_as_sequences_of_their_length():
    def step(length, **reach):
        core = {"part": "attention", "heads": 1, "key_size": 8, **reach}
        layers = [{"names": ["block"], "role": "block", "parts": [core]}]
        model = describe(LLAMA) | {"layers": layers}
        return pipeplan.partition(model, devices=1, microbatches=1, seq_len=length, tflops="0.000001").makespan

    assert step(250, window=100, chunked=True) == pytest.approx(2 * step(100) + step(50))


def test_capped_scores_need_version_2():
    model = describe({"model_type": "gemma2", **DENSE})
    (core,) = parts(with_role(model, "block")[0], "attention")
    assert (model["version"], core["capped"], describe(LLAMA)["version"]) == (2, True, 1)
    jsonschema.validate(model, SCHEMA)


def test_a_scan_is_named():
    notes = describe({"model_type": "nemotron_h", **OTHERS["nemotron_h"]})["notes"]
    assert len(notes) == 1 and notes[0].startswith("not costed exactly: NemotronHMamba2Mixer")


def test_a_tower_comes_first_with_tokens_of_its_own():
    config = {"model_type": "qwen2_5_vl", **OTHERS["qwen2_5_vl"]}
    model = describe(config, tower_tokens=256)
    assert [(layer["names"][0], layer.get("tokens")) for layer in model["layers"][:5]] == [
        ("model.visual.patch_embed", 256),
        ("model.visual.blocks.0", 256),
        ("model.visual.blocks.1", 256),
        ("model.visual.merger", 64),
        ("model.language_model.embed_tokens", None),
    ]
    assert model == describe(config, tower_tokens={"model.visual": 256}) and not model["notes"]
    with pytest.raises(pipeplan.Error, match=r"names 'audio', but the model's towers are: 'model\.visual'"):
        describe(config, tower_tokens={"audio": 1})


def test_a_frozen_tower_leaves_its_projector_trained():
    model = describe({"model_type": "llava", **OTHERS["llava"]}, freeze_towers=True)
    tokens = (TOWER["image_size"] // TOWER["patch_size"]) ** 2 + 1
    assert [layer.get("frozen") for layer in with_role(model, "other")] == [True] * 4 + [None]
    assert model["notes"] == [
        f"model.vision_tower is costed for {tokens} patches or frames a sequence; tower_tokens sets that"
    ]


def test_a_device_map_charges_a_tied_table_to_a_tower_s_device():
    model = describe({"model_type": "gemma3", **OTHERS["gemma3"]})

    def held(size):
        devices = split(model, to="device-map", bytes_per_parameter=size).workload.to_dict()["devices"]
        return sum(device["static_memory"] for device in devices)

    assert held(2) - held(1) == split(model).parameters


def test_a_model_that_does_not_run_is_read_from_its_shapes(monkeypatch):
    traced = split(describe(LLAMA))
    monkeypatch.setattr(LlamaForCausalLM, "forward", lambda *_, **__: torch.ones(1).tolist())
    monkeypatch.setattr(LlamaForCausalLM, "get_decoder", lambda _: None)
    model = describe(LLAMA)
    assert model["notes"][0].startswith("the model does not run on the meta device")
    assert (split(model).makespan, split(model).peak_memory) == (traced.makespan, traced.peak_memory)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"model_type": "llama",\n}', r"config\.json:[12]:\d+: not JSON: "),
        ("[]", "not a JSON object; give the model's config.json"),
        ("{}", "the config has no 'model_type'; add it"),
        ('{"layers": []}', "this is no Hugging Face config; give a model file or a layers file to pipeplan.partition"),
        ('{"model_type": "llama9"}', "has no model type 'llama9'; upgrade Transformers, or measure the model with"),
        (
            '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}',
            "'own', and the config's remote code is never",
        ),
        ('{"model_type": "own", "architectures": ["LlamaForCausalLM"]}', "set 'model_type' to 'llama'"),
        ('{"model_type": "llama", "hidden_size": "wide"}', "cannot build this 'llama' .*hidden_size"),
        ('{"model_type": "llama", "num_layers": 2}', "rename 'num_layers' to 'num_hidden_layers'"),
        ('{"model_type": "falcon", "hiden_size": 142}', "rename 'hiden_size' to 'hidden_size'"),
        ('{"model_type": "qwen2", "kv_channels": 64}', "rename 'kv_channels' to 'head_dim'"),
        ('{"model_type": "llava", "text_config": {"n_layers": 2}}', "in 'text_config', .* rename 'n_layers' to 'num_h"),
        ('{"model_type": "llama", "num_hidden_layers": 0}', "LlamaForCausalLM has no list of blocks to split"),
        ('{"model_type": "qwen3", "num_hidden_layers": 1000000000}', "is 1000000000, which exceeds the limit of 4096"),
        (
            '{"model_type": "qwen2_vl", "vision_config": {"depth": 5000}}',
            "'vision_config.depth' is 5000, which exceeds",
        ),
    ],
)
def test_a_bad_config_is_refused_by_name(tmp_path, text, message):
    path, output = tmp_path / "config.json", tmp_path / "model.json"
    path.write_text(text)
    output.write_text("earlier")
    with pytest.raises(pipeplan.Error, match=message) as raised:
        describe(path, output)
    assert str(raised.value).startswith(str(path)) and output.read_text() == "earlier"


def test_defaulted_dimensions_are_named():
    config = {key: value for key, value in LLAMA.items() if key != "vocab_size"}
    assert describe(config | {"symbols": 99, "n_vocab": 32000})["notes"] == [
        "the config omits vocab_size (32000), so Transformers' defaults apply; keys such as 'symbols' set no dimension"
    ]


@pytest.mark.parametrize("model_type", ["qwen3_moe", "zamba2", "gemma4_text"])
def test_aliases_and_per_layer_keys_are_no_misspellings(model_type):
    config = AutoConfig.for_model(model_type)
    assert list(review_defaults(json.loads(config.to_json_string()), config, "config")) == []


def test_the_config_is_never_replaced(tmp_path):
    path = tmp_path / "config.json"
    path.write_text(json.dumps(LLAMA))
    for config in (path, tmp_path):
        with pytest.raises(pipeplan.Error, match="would replace the config that was given; choose another name"):
            describe(config, path)
    assert json.loads(path.read_text()) == LLAMA


def test_a_config_s_own_code_is_not_run(tmp_path):
    (tmp_path / "own.py").write_text("raise SystemExit")
    code = {"auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(LLAMA | code))
    assert describe(tmp_path) == describe(LLAMA)


def test_other_refusals(monkeypatch):
    with pytest.raises(pipeplan.MissingFile, match=r"someone/model: no such file; .* as nothing is downloaded"):
        describe("someone/model")
    with pytest.raises(TypeError, match="not a int"):
        describe(7)
    with pytest.raises(pipeplan.Error, match="tower_tokens must be a whole number from 1 to 1073741824, not 0"):
        describe(LLAMA, tower_tokens=0)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(pipeplan.Error, match=r"needs the package transformers; pip install 'pipeplan\[transformers\]'"):
        describe(LLAMA)
