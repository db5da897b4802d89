"""pre-commit runs the hooks on commits to a scratch repository, from a local clone of the working tree."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ["PIPEPLAN_COMMAND"])
GOOD = "0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n"
LACKS_A_BACKWARD = "0F0,0F1,0B0\n1F0,1B0,1F1,1B1\n"

each_hook = pytest.mark.parametrize("hook", ["pipeplan-check", "pipeplan-check-installed"])


@dataclass(frozen=True)
class Repository:
    folder: Path
    environment: dict[str, str]

    @classmethod
    def create(cls, folder: Path, environment: dict[str, str]) -> Repository:
        repository = cls(folder, environment)
        repository.must("git", "init", "--quiet")
        return repository

    def run(self, *words: str) -> subprocess.CompletedProcess[str]:
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(words, cwd=self.folder, env=self.environment, check=False, **output)

    def must(self, *words: str) -> str:
        done = self.run(*words)
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def commit(self, files: dict[str, str]) -> subprocess.CompletedProcess[str]:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.must("git", "add", "--all")
        return self.run("git", "commit", "--message", "Change")


@pytest.fixture(scope="module")
def hooks(tmp_path_factory: pytest.TempPathFactory) -> Repository:
    """The repository that a user's configuration names. Its environment has no setting of the caller's git."""
    home, folder = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("pipeplan")
    (home / "bin").mkdir()
    (home / "bin/pipeplan").symlink_to(COMMAND)
    (home / "gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PRE_COMMIT"))}
    environment |= {
        "GIT_CONFIG_GLOBAL": str(home / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "PRE_COMMIT_HOME": str(home / "store"),
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    for name in (".pre-commit-hooks.yaml", "CMakeLists.txt", "cmake", "include", "scripts", "src"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    repository = Repository.create(folder, environment)
    assert repository.commit({}).returncode == 0
    return repository


def project_with(hooks: Repository, folder: Path, **hook: object) -> Repository:
    """A user's repository, with one of the hooks installed."""
    project = Repository.create(folder, hooks.environment)
    source = {"repo": str(hooks.folder), "rev": hooks.must("git", "rev-parse", "HEAD"), "hooks": [hook]}
    (folder / ".pre-commit-config.yaml").write_text(json.dumps({"repos": [source]}))
    project.must(sys.executable, "-m", "pre_commit", "install", "--install-hooks")

    # A build that is newer than the sources spares the hook from compiling them again.
    (clone,) = Path(hooks.environment["PRE_COMMIT_HOME"]).glob("repo*")
    (clone / "build").mkdir(exist_ok=True)
    shutil.copy(COMMAND, clone / "build/pipeplan")
    return project


@each_hook
def test_a_broken_schedule_stops_the_commit_until_it_is_mended(hooks: Repository, tmp_path: Path, hook: str) -> None:
    project = project_with(hooks, tmp_path, id=hook)
    refused = project.commit({"schedules/good.csv": GOOD, "schedules/my plan.csv": LACKS_A_BACKWARD})
    assert refused.returncode == 1
    assert "schedules/my plan.csv:" in refused.stdout
    assert "[missing-block]" in refused.stdout

    accepted = project.commit({"schedules/my plan.csv": GOOD})
    assert accepted.returncode == 0
    assert "Passed" in accepted.stdout


@each_hook
def test_other_json_and_csv_files_pass(hooks: Repository, tmp_path: Path, hook: str) -> None:
    project = project_with(hooks, tmp_path, id=hook)
    done = project.commit({"package.json": '{"name": "other"}', "results.csv": "step,loss\n1,2.5\n"})
    assert done.returncode == 0
    assert "Passed" in done.stdout


@each_hook
def test_args_hold_a_schedule_to_its_run(hooks: Repository, tmp_path: Path, hook: str) -> None:
    project = project_with(hooks, tmp_path, id=hook, args=["--strict", "--devices", "4"])
    done = project.commit({"plan.csv": GOOD})
    assert done.returncode == 1
    assert "[workload-mismatch]" in done.stdout


@pytest.mark.parametrize("hook", ["pipeplan", "pipeplan-installed"])
def test_a_listed_schedule_cannot_be_emptied_or_deleted(hooks: Repository, tmp_path: Path, hook: str) -> None:
    project = project_with(hooks, tmp_path, id=hook)
    config = json.dumps({"checks": [{"files": ["plan.csv"], "devices": 2, "microbatches": 2}]})
    assert project.commit({"pipeplan.json": config, "plan.csv": GOOD, "other.csv": LACKS_A_BACKWARD}).returncode == 0
    assert project.commit({"plan.csv": ""}).returncode == 1

    (tmp_path / "plan.csv").unlink()
    refused = project.commit({})
    assert refused.returncode == 1
    assert "[missing-file]" in refused.stdout
