"""The schemas, the GitHub Action, the GitLab job and the pre-commit hook, tried as their hosts would use them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import referencing
import yaml

ROOT = Path(__file__).resolve().parents[2]
COMMAND = os.environ["PIPEPLAN_COMMAND"]


def validator(name):
    schemas = {path.name: json.loads(path.read_text()) for path in (ROOT / "schemas").glob("*.json")}
    registry = referencing.Registry().with_contents(schemas.items())
    schema = schemas[f"{name}.schema.json"]
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema, registry=registry)


@pytest.fixture
def project(tmp_path):
    """A user's repository with our ready schedules, one of them broken."""
    shutil.copytree(ROOT / "schedules", tmp_path / "schedules")
    plan = json.loads((ROOT / "schedules/1f1b.d4.m8.json").read_text())
    plan["blocks"][1]["start"] = 0
    (tmp_path / "schedules/broken plan.json").write_text(json.dumps(plan))
    (tmp_path / "pipeplan.json").write_text('{"checks": [{"files": ["schedules/*plan.json"], "devices": 4}]}')
    return tmp_path


def test_ready_files_match_their_schemas():
    paths = [path for path in (ROOT / "schedules").glob("*.json") if not path.name.endswith(".sched.json")]
    assert len(paths) >= 4
    for path in paths:
        document = json.loads(path.read_text())
        validator(document["format"].removeprefix("pipeplan-")).validate(document)


def test_files_of_version_2_match_their_schemas():
    path = ROOT / "tests/fuzz/lists-and-links.json"
    validator("workload").validate(json.loads(path.read_text()))
    schedule = json.loads(subprocess.check_output([COMMAND, "generate", "1f1b", "--workload", path]))
    assert schedule["version"] == 2
    validator("schedule").validate(schedule)


@pytest.mark.parametrize(
    ("change", "valid"),
    [
        ({}, True),
        ({"memory": "1.5GiB", "comment": "measured"}, True),
        ({"backward_input": 1, "backward_weight": 1}, True),
        ({"backward_input": 1}, False),
        ({"backwrd": 2}, False),
        ({"forward": 0}, False),
        ({"forward": [1, 2.5], "backward": 2, "memory": ["1GiB", 0]}, True),
        ({"forward": [1, 0]}, False),
        ({"forward": []}, False),
        ({"forward": [[1]]}, False),
        ({"devices": []}, False),
        ({"memory": "lots"}, False),
    ],
)
def test_the_schema_agrees_with_the_reader(change, valid):
    workload = {"devices": [{"name": "npu:0"}], "stages": [{"devices": ["npu:0"], "forward": 1, **change}]}
    checked = subprocess.run([COMMAND, "check", "-"], input=json.dumps(workload).encode(), capture_output=True)
    assert validator("workload").is_valid(workload) == valid == (checked.returncode == 0)


@pytest.mark.parametrize(
    ("change", "valid"),
    [
        ({}, True),
        ({"role": "block", "keep_with_next": False, "memory": "1GiB", "static_memory": 2}, True),
        ({"backward_input": 1}, False),
        ({"weight_memory": 1}, False),
        ({"role": "tail"}, False),
        ({"repeat": 0}, False),
        ({"memory": "lots"}, False),
        ({"layers": []}, False),
    ],
)
def test_the_layers_schema_agrees_with_the_reader(change, valid):
    layers = [{"name": "block", "forward": 1, "backward": 2, "repeat": 4, **change}]
    model = {"devices": [{"speed": 2}, {}], "microbatches": 4, "comm_delay": 0.1, "layers": layers}
    split = subprocess.run([COMMAND, "partition", "-"], input=json.dumps(model).encode(), capture_output=True)
    assert validator("layers").is_valid(model) == valid == (split.returncode == 0)


def test_the_model_schema_agrees_with_the_reader():
    """Each key of each object is left out, and given values of two types and past the ends of its range."""
    schema = validator("model")
    model = json.loads((ROOT / "examples/models/toy-model.json").read_text())
    command = [COMMAND, "partition", "-", "--devices", "1", "--microbatches", "1", "--seq-len", "8"]
    parts = {part["part"]: part for layer in model["layers"] for part in layer["parts"]}
    rules = schema.schema["$defs"] | {"model": schema.schema}
    assert len(parts) == len(rules["layer"]["properties"]["parts"]["items"]["oneOf"])
    model["layers"] = [model["layers"][0] | {"parts": list(parts.values())}]
    for name, entry in (parts | {"layer": model["layers"][0], "model": model}).items():
        original = dict(entry)
        for key in (*rules[name]["properties"].keys() - {"$schema", "comment", "format"}, "other"):
            for change in ({}, {key: 0}, {key: True}, {key: 2**51}):
                entry.pop(key, None)
                entry.update(change)
                split = subprocess.run(command, input=json.dumps(model).encode(), capture_output=True)
                assert split.returncode == (0 if schema.is_valid(model) else 2), (name, key, change, split.stderr)
            entry.pop(key)
            entry.update(original)


@pytest.mark.parametrize(
    ("change", "valid"),
    [
        ({}, True),
        ({"target": "pytorch", "strict": True, "memory_limit": 4, "max_bubble": 0.1, "comment": "small"}, True),
        ({"target": "megatron", "gpus": 8}, True),
        ({"gpus": 8}, False),
        ({"target": "jax"}, False),
        ({"max_bubble": 30}, False),
        ({"devices": 0}, False),
        ({"files": []}, False),
        ({"files": "a.csv"}, False),
        ({"format": "json"}, False),
    ],
)
def test_the_config_schema_agrees_with_the_reader(project, change, valid):
    config = {"checks": [{"files": ["schedules/*.csv"], **change}]}
    (project / "pipeplan.json").write_text(json.dumps(config))
    checked = subprocess.run([COMMAND, "check"], cwd=project, capture_output=True)
    assert validator("config").is_valid(config) == valid == (checked.returncode in (0, 1))


def test_the_config_schema_has_each_flag_that_describes_a_run():
    usage = subprocess.run([COMMAND, "check", "--help"], capture_output=True, text=True, check=True).stdout
    flags = {flag.replace("-", "_") for flag in re.findall(r"(?:^  |,)--([a-z-]+)", usage, re.MULTILINE)}
    properties = validator("config").schema["$defs"]["check"]["properties"]
    keys = properties.keys()
    assert f"one of: {', '.join(properties['target']['enum'])}\n" in usage
    assert flags - {"help", "config", "format", "explain", "skip_other_files"} == keys - {"$schema", "comment", "files"}


def test_our_own_config_and_layers_files_are_valid():
    validator("config").validate(json.loads((ROOT / "pipeplan.json").read_text()))
    assert subprocess.run([COMMAND, "check"], cwd=ROOT, capture_output=True).returncode == 0
    models = [json.loads(path.read_text()) for path in (ROOT / "examples/models").glob("*.json")]
    ours = [(model.get("format", "pipeplan-layers"), model) for model in models if "layers" in model]
    assert [validator(name.removeprefix("pipeplan-")).is_valid(model) for name, model in ours] == [True] * 3


def test_the_workflow_passes_actionlint(tmp_path):
    actionlint = shutil.which(
        "actionlint", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    if not actionlint and "PIPEPLAN_REQUIRE_ALL" not in os.environ:
        pytest.skip("actionlint is not installed")
    # With the action in the same repository, actionlint also checks the inputs against action.yml.
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    workflow = (ROOT / "examples/ci/github-workflow.yml").read_text()
    (tmp_path / ".github/workflows/remote.yml").write_text(workflow)
    (tmp_path / ".github/workflows/local.yml").write_text(workflow.replace("OWNER/pipeplan@main", "./"))
    linted = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


@pytest.mark.parametrize(
    ("config", "paths", "arguments"),
    [
        ("", "", "--strict"),
        ("other.json", "", ""),
        ("", "schedules/broken plan.json\nschedules/1f1b.d4.m8.json\n", "--strict --max-bubble 0.35"),
        ("", "", "--max-bubble 1"),
    ],
)
def test_the_action_annotates_and_fails(project, config, paths, arguments):
    if arguments != "--strict":
        (project / "pipeplan.json").rename(project / "other.json")
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    inputs = {
        "PIPEPLAN_FOLDER": str(Path(COMMAND).parent),
        "PIPEPLAN_CONFIG": config,
        "PIPEPLAN_PATHS": paths,
        "PIPEPLAN_ARGUMENTS": arguments,
        "PIPEPLAN_SARIF": "found.sarif",
    }
    assert inputs.keys() == step["env"].keys()
    environment = {**os.environ, **inputs, "GITHUB_ACTION_PATH": str(ROOT)}
    ran = subprocess.run(["bash", "-c", step["run"]], cwd=project, env=environment, capture_output=True, text=True)
    assert ran.returncode == 1
    assert ran.stdout.startswith("::error file=schedules/broken plan.json,line=1,")
    assert json.loads((project / "found.sarif").read_text())["runs"][0]["results"][0]["ruleId"] == "collision"


def test_the_gitlab_job_leaves_a_report_and_fails(project):
    job = yaml.safe_load((ROOT / "examples/ci/gitlab-ci.yml").read_text())["schedules"]
    script = "\n".join(job["script"]).replace("/opt/pipeplan/scripts/pipeplan", shlex.quote(COMMAND))
    assert subprocess.run(["bash", "-ec", script], cwd=project, capture_output=True).returncode == 1
    reports = {kind: (project / name).read_text() for kind, name in job["artifacts"]["reports"].items()}
    assert '<failure type="collision"' in reports["junit"]
    assert json.loads(reports["codequality"])[0]["location"]["path"] == "schedules/broken plan.json"
