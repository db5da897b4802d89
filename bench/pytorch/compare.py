"""Times pipeplan beside the installed PyTorch: generate, check, lower and time one interleaved 1F1B schedule.

Both sides are measured in CPU seconds, in one run, and must yield the same cells. PyTorch is not charged for its
start-up; pipeplan is charged for starting its process and for writing the file.
"""

import argparse
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch.distributed.pipelining import schedules

Rows = list[list[str]]


def run_pytorch(ranks: int, chunks: int, microbatches: int) -> tuple[float, Rows]:
    stages: list[Any] = [
        SimpleNamespace(stage_index=chunk * ranks, num_stages=chunks * ranks, group_size=ranks, group_rank=0)
        for chunk in range(chunks)
    ]
    start = time.process_time()
    schedule = schedules.ScheduleInterleaved1F1B(stages, microbatches)  # Generates, validates and lowers.
    seconds = time.process_time() - start

    lowered = schedule.pipeline_order_with_comms
    # Its simulator refuses UNSHARD, RESHARD, REDUCE_GRAD and its wait.
    timed = {rank: [action for action in row if action.microbatch_index is not None] for rank, row in lowered.items()}
    start = time.process_time()
    schedules._simulate_comms_compute(timed, lambda stage: stage % ranks, chunks * ranks)
    seconds += time.process_time() - start
    return seconds, [[str(action) for action in lowered[rank]] for rank in range(ranks)]


def run_command(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeplan", type=Path, help="the command to measure")
    parser.add_argument("--ranks", type=int, default=32)
    parser.add_argument("--chunks", type=int, default=4)
    parser.add_argument("--microbatches", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=5, help="the median of so many runs counts")
    args = parser.parse_args()

    shape = ["--devices", args.ranks, "--chunks", args.chunks, "--microbatches", args.microbatches]
    theirs, generating, checking = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "schedule.comms.csv"
        for _ in range(args.repeats):
            seconds, their_rows = run_pytorch(args.ranks, args.chunks, args.microbatches)
            theirs.append(seconds)
            generating.append(run_command(args.pipeplan, "generate", "interleaved", *shape, "-o", path, "--json"))
            checking.append(run_command(args.pipeplan, "check", path, "--target", "pytorch"))
            our_rows = [line.split(",") for line in path.read_text().splitlines()]
            if our_rows != their_rows:
                raise SystemExit("The two schedules differ, so the times cannot be compared.")

    reference = statistics.median(theirs)
    print(f"{args.ranks} ranks, {args.chunks} chunks, {args.microbatches} micro-batches; CPU seconds")
    print(f"{'PyTorch ' + torch.__version__:44}{reference:7.3f}")
    both = [first + second for first, second in zip(generating, checking, strict=True)]
    for label, runs in [("pipeplan generate", generating), ("pipeplan generate, then check of the file", both)]:
        median = statistics.median(runs)
        print(f"{label:44}{median:7.3f}{reference / median:6.0f} times faster")


if __name__ == "__main__":
    main()
