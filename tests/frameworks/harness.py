"""Runs the command, and runs a framework with one process a rank, on gloo and loopback."""

import gc
import json
import multiprocessing
import multiprocessing.connection
import os
import re
import subprocess
import tempfile
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

ROOT = Path(__file__).resolve().parents[2]
# Only a hang takes this long.
SECONDS_PER_CASE = 300


def command(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs pipeplan, which must succeed."""
    words = [os.environ["PIPEPLAN_COMMAND"], *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def planned(folder: Path, model: Mapping[str, object], flags: str) -> Any:
    """Has `plan` write its files for a config into `folder`/launch, and gives its JSON."""
    (folder / "config.json").write_text(json.dumps(model))
    hardware = [] if "--hardware" in flags else ["--hardware", "h100-80gb"]
    words = [folder / "config.json", *hardware, *flags.split(), "-o", folder / "launch", "--json"]
    return json.loads(command("plan", *words).stdout)


def is_planned(model: Mapping[str, object], flags: str) -> bool:
    """Whether `plan` takes these settings for a config."""
    words = [os.environ["PIPEPLAN_COMMAND"], "plan", "-", "--hardware", "h100-80gb", *flags.split()]
    done = subprocess.run(words, input=json.dumps(model), capture_output=True, text=True, check=False)
    assert done.returncode in (0, 2), done.stderr
    return done.returncode == 0


def documented(marker: str, language: str) -> str:
    """The manual's one code block that has `marker`."""
    pages = "".join(page.read_text() for page in sorted((ROOT / "docs").rglob("*.md")))
    (block,) = (block for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", pages) if marker in block)
    return block


def gradient_error(ours: torch.Tensor | None, reference: torch.Tensor) -> float:
    """Relative to the reference, so a lost gradient is off by 1."""
    if ours is None:
        return 1.0
    return ((ours - reference).norm() / reference.norm()).nan_to_num(1.0).item()


def _serve(
    work: Callable[[Any], Any],
    cases: Mapping[str, Any],
    rank: int,
    ranks: int,
    folder: str,
    parent: multiprocessing.connection.Connection,
) -> None:
    os.chdir(folder)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks), GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    dist.init_process_group("gloo", store=dist.FileStore("store", ranks), rank=rank, world_size=ranks)
    for case in cases.values():
        try:
            parent.send((work(case), None))
        except Exception:
            parent.send((None, traceback.format_exc()))
            return
        dist.barrier()


def _collect(name: str, pipes: list[multiprocessing.connection.Connection]) -> list[Any]:
    """One rank's failure leaves the others waiting, so this listens to them all at once."""
    results: dict[int, Any] = {}
    while waiting := [pipe for rank, pipe in enumerate(pipes) if rank not in results]:
        ready = multiprocessing.connection.wait(waiting, SECONDS_PER_CASE)
        if not ready:
            raise RuntimeError(f"{name}: ranks {[*map(pipes.index, waiting)]} hang")
        rank = pipes.index(ready[0])
        try:
            results[rank], failure = pipes[rank].recv()
        except EOFError:
            failure = "its process died"
        if failure:
            raise RuntimeError(f"{name}: rank {rank} fails: {failure}")
    return [results[rank] for rank in range(len(pipes))]


def on_ranks[Case, Result](
    ranks: int, work: Callable[[Case], Result], cases: Mapping[str, Case]
) -> dict[str, list[Result]]:
    """Has every rank call `work` with each case in turn, and gives each case's results by rank.

    The ranks are forks of this process, as importing a framework takes longer than the work. PyTorch's threads do
    not survive a fork, so leave all computing to the ranks.
    """
    context = multiprocessing.get_context("fork")
    gc.freeze()  # Or else each rank's collector walks the framework's objects, and so copies their pages.
    workers, pipes = [], []
    with tempfile.TemporaryDirectory() as folder:
        try:
            for rank in range(ranks):
                ours, theirs = context.Pipe(duplex=False)
                worker = context.Process(target=_serve, args=(work, cases, rank, ranks, folder, theirs))
                worker.start()
                theirs.close()
                workers.append(worker)
                pipes.append(ours)
            return {name: _collect(name, pipes) for name in cases}
        finally:
            gc.unfreeze()
            for worker in workers:
                worker.kill()
                worker.join()
