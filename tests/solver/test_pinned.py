"""Hard searches, which must end no worse than they once did. A seed and an effort give one result on any machine."""

import json
import os
import subprocess
from pathlib import Path

import pytest

WORKLOADS = Path(__file__).with_name("pinned")
# The longest makespan and the lowest bound that pass. Tighten them when the search gains.
PINNED = {
    "chain": (9436, 9431),
    "inference": (2485, 2453),
    "looped": (4982, 4569),
    "pairs": (3693, 3693),
    "shared": (5067, 4864),
    "towers": (3599, 3599),
    "two-way": (1815, 1815),
    "unet": (2232, 2202),
    "v-long": (41087, 37963),
    "v-min": (8447, 8282),
}


def optimize(workload, *flags):
    words = [os.environ["PIPEPLAN_COMMAND"], "optimize", "--workload", workload, "--json", *flags]
    return json.loads(subprocess.check_output(words))


@pytest.mark.parametrize("name", sorted(path.stem for path in WORKLOADS.glob("*.json")))
def test_the_search_is_no_worse(name):
    figures = optimize(WORKLOADS / f"{name}.json", "--effort=2", "--seed=1")
    makespan, bound = PINNED[name]
    assert bound <= figures["lower_bound"] <= figures["makespan"] <= makespan


def test_more_effort_is_never_longer_where_edges_share_a_link(tmp_path):
    forwards = [92, 99, 99, 95, 103, 108, 98, 94, 90, 107, 91, 108]
    stages = [{"devices": [stage % 6], "forward": cost, "backward": 200} for stage, cost in enumerate(forwards)]
    links = [{"between": [2, 3], "transfer": 304, "delay": 10}]
    path = tmp_path / "looped.json"
    path.write_text(
        json.dumps({"devices": 6, "microbatches": 18, "memory_limit": 24, "links": links, "stages": stages})
    )
    makespans = [optimize(path, f"--effort={effort}")["makespan"] for effort in (1, 2, 3, 6)]
    assert makespans == sorted(makespans, reverse=True)
    assert makespans[-1] < makespans[0]
