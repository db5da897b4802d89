"""`pipeplan.plan`, the schema of its hardware files, and the script that fits them."""

import dataclasses
import itertools
import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import jsonschema
import pipeplan
import pytest
import referencing

ROOT = Path(__file__).resolve().parents[2]
COMMAND = os.environ["PIPEPLAN_COMMAND"]
CONFIG = {"model_type": "llama", "num_hidden_layers": 4}
JOB = {"gpus": 4, "global_batch": 8, "seq_len": 2048}
FLAGS = "--gpus 4 --global-batch 8 --seq-len 2048"


def command_report(flags):
    words = [COMMAND, "plan", "-", *flags.split(), "--json"]
    return json.loads(subprocess.check_output(words, input=json.dumps(CONFIG), text=True), parse_float=Decimal)


def test_it_gives_the_commands_plans_and_files(tmp_path):
    plans = pipeplan.plan(CONFIG, hardware="h100-80gb", pp=2, sequence_parallel=False, recompute=1, **JOB)
    wanted = command_report(f"--hardware h100-80gb {FLAGS} --pp 2 --sequence-parallel no --recompute 1")["plans"]
    assert [{**dataclasses.asdict(plan), "peak_memory": list(plan.peak_memory)} for plan in plans.plans] == wanted
    assert "pretrain_gpt.py" in plans.save(tmp_path / "launch")
    arguments = tmp_path / "launch/megatron.args"
    assert pipeplan.check(arguments, target="megatron", gpus=4, strict=True)
    assert pipeplan.plan(CONFIG, hardware={"base": "h100-80gb"}, from_=arguments, **JOB).given == plans.plans[0]
    assert "estimates" in str(plans)


def test_notes_reach_python_json_and_standard_error(tmp_path):
    config = {"model_type": "deepseek_v3", "num_hidden_layers": 2, "num_nextn_predict_layers": 1}
    plans = pipeplan.plan(config, hardware="b200", **JOB)
    (omitted,), (apex,) = plans.notes, plans.launch_notes
    assert omitted.startswith("the plan leaves out 1 multi-token prediction layer") and "Apex" in apex

    words = [COMMAND, "plan", "-", "--hardware", "b200", *FLAGS.split(), "--json", "-o", tmp_path / "launch"]
    result = subprocess.run(words, input=json.dumps(config), capture_output=True, text=True, check=True)
    report = json.loads(result.stdout)
    assert (report["notes"], report["launch_notes"]) == ([omitted], [apex])
    assert all(text in result.stderr for text in (omitted, apex, "pretrain_gpt.py"))


def describe_error(framework, hardware, precision, model_type):
    """Returns the last paragraph of a plan's text, on one line."""
    config = {"model_type": "qwen3_moe" if model_type == "MoE" else "qwen3", "num_hidden_layers": 2}
    plans = pipeplan.plan(config, hardware=hardware, for_=framework, precision=precision, tp=1, pp=1, cp=1, **JOB)
    return " ".join(str(plans).split("\n\n")[-1].split())


def format_error(count, mean, signed_range):
    if count == "0":
        return "not measured"
    return f"{signed_range.split()[0]} (1 run)" if count == "1" else f"{signed_range} ({count} runs, mean {mean})"


def test_the_stated_error_is_the_manuals_for_that_kind_of_run():
    rows = re.findall(r"(?m)^\| ((?:unseen|fitted) \|.*)\|$", (ROOT / "docs/figures.md").read_text())
    expected = {}
    for row in rows:
        label, *cells = (cell.strip() for cell in row.split("|"))
        line = f"{label}: step {format_error(*cells[4:7])}, memory {format_error(*cells[7:])}"
        expected.setdefault(tuple(cells[:4]), []).append(line)
    assert ("megatron", "h100-80gb", "bf16", "dense") in expected

    names = ["a100-40gb", "a100-80gb", "h100-80gb", "h200", "b200", "mi300x", "mi325x"]
    for kind in itertools.product(["megatron", "torchtitan"], names, ["bf16", "fp8"], ["dense", "MoE"]):
        if kind[1].startswith("a100") and kind[2] == "fp8":
            continue
        text, lines = describe_error(*kind), expected.get(kind, [])
        assert text.count("memory ") == len(lines) and " ".join(lines) in text, text
        assert (f"No error was measured for this kind of run ({', '.join(kind)})." in text) == (not lines), text


def test_changed_hardware_has_no_measured_error():
    assert describe_error("megatron", {"base": "b200", "tflops": 2000}, "bf16", "dense") == (
        "All figures are estimates. No error was measured for this kind of run (megatron, custom, bf16, dense). "
        "Over the unseen runs of all kinds, the step's error was -38% to +136% and memory's -50% to +71%."
    )


def test_the_error_script_groups_runs_by_kind(tmp_path):
    flags = f"--hardware h200 {FLAGS} --tp 2 --pp 1 --cp 1"
    plan = command_report(flags)["plans"][0]
    step, peak_gib = plan["step_seconds"], max(plan["peak_memory"]) / 2**30
    rows = [
        ("source", "step_seconds", "peak_gib", "flags", "config"),
        ("slower", 2 * step, "-", flags, json.dumps(CONFIG)),
        ("faster", step * 5 / 6, peak_gib / 2, f"{flags} --unknown-setting yes", json.dumps(CONFIG)),
        ("refused", 1, "-", f"{flags} --precision fp4", json.dumps(CONFIG)),
    ]
    (tmp_path / "runs.tsv").write_text("\n".join("\t".join(map(str, row)) for row in rows))
    words = [sys.executable, ROOT / "bench/plan/errors.py", COMMAND, tmp_path / "runs.tsv"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    assert result.stdout == "| megatron | h200 | bf16 | dense | 2 | 35% | -50% to +20% | 1 | 100% | +100% to +100% |\n"
    assert result.stderr.startswith("skipped a run of refused: ")


def test_errors_name_the_argument():
    with pytest.raises(pipeplan.Error, match=r"^hardware\['tflop'\]: unknown key 'tflop'; did you mean 'tflops'"):
        pipeplan.plan(CONFIG, hardware={"base": "b200", "tflop": 1}, **JOB)
    with pytest.raises(pipeplan.Error, match=r"^model\['hidden_size'\]"):
        pipeplan.plan({**CONFIG, "hidden_size": -1}, hardware={"base": "b200"}, **JOB)
    with pytest.raises(pipeplan.NothingFits, match="the fewest GPUs"):
        pipeplan.plan(CONFIG, hardware="b200", memory_limit="4GiB", **JOB)
    with pytest.raises(TypeError, match="sequence_parallel"):
        pipeplan.plan(CONFIG, hardware="b200", sequence_parallel="no", **JOB)


def test_the_hardware_schema_has_the_readers_keys_and_names():
    schemas = {path.name: json.loads(path.read_text()) for path in (ROOT / "schemas").glob("*.json")}
    schema = schemas["hardware.schema.json"]
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry().with_contents(schemas.items()))
    names = schema["properties"]["base"]["examples"]
    with pytest.raises(pipeplan.Error, match=", ".join(names) + "$"):
        pipeplan.plan(CONFIG, hardware="unheard-of", **JOB)
    for name in names:
        hardware = json.loads(json.dumps(command_report(f"--hardware {name} {FLAGS}")["hardware"], default=float))
        validator.validate(hardware)
        assert hardware.keys() == schema["properties"].keys() - {"$schema", "comment", "base"}
    assert not validator.is_valid({"tflops": 100})


def test_the_fit_predicts_a_run_that_it_has_not_seen(tmp_path):
    cluster = tmp_path / "cluster.json"
    cluster.write_text(json.dumps({"base": "a100-80gb", "matmul_efficiency": 0.55, "node_efficiency": 0.25}))
    rows = ["source\tstep_seconds\tflags\tconfig"]
    for tp, size in [(1, 1), (2, 2), (4, 1), (4, 4)]:
        flags = f"{FLAGS} --tp {tp} --pp 1 --cp 1 --microbatch-size {size}"
        step = command_report(f"--hardware {cluster} {flags}")["plans"][0]["step_seconds"]
        rows.append(f"ours\t{step}\t--hardware a100-80gb {flags}\t{json.dumps(CONFIG)}")
    (tmp_path / "runs.tsv").write_text("\n".join(rows))
    printed = subprocess.check_output([sys.executable, ROOT / "bench/plan/fit.py", COMMAND, tmp_path / "runs.tsv"])
    (tmp_path / "fitted.json").write_bytes(printed.splitlines()[-1].removeprefix(b"a100-80gb: "))
    real, before, after = (
        float(command_report(f"--hardware {hardware} {FLAGS} --tp 2 --pp 2 --top 1")["plans"][0]["step_seconds"])
        for hardware in (cluster, "a100-80gb", tmp_path / "fitted.json")
    )
    assert before < 0.8 * real
    assert after == pytest.approx(real, rel=0.05)
