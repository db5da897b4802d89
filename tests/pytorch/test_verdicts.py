"""Compares the verdict of `check --target pytorch` with what PyTorch does with the same file."""

import collections
import random
import re

import pytest
from exports import EXACT, WRONG, export_both_forms, get_error_rules, get_findings, read_rows, run_pipeplan, write_rows

# Only a file that `check` rejects gets this timeout, so a slow machine cannot fail a test.
HANG_TIMEOUT_SECONDS = 0.25

FIRST_ROW = "0F0,0SEND_F0,0F1,0SEND_F1,0RECV_B0,0B0,0RECV_B1,0B1,0REDUCE_GRAD,0WAIT_REDUCE_GRAD"
LAST_ROW = "1RECV_F0,1RECV_F1,1F0,1B0,1SEND_B0,1F1,1B1,1SEND_B1,1REDUCE_GRAD,1WAIT_REDUCE_GRAD"
VALID_TEXT = f"{FIRST_ROW},0WAIT_SEND_F0,0WAIT_SEND_F1\n{LAST_ROW},1WAIT_SEND_B0,1WAIT_SEND_B1\n"


def run_rejected_file(pool, path, **options):
    outcome = pool.run_schedule(path, timeout_seconds=HANG_TIMEOUT_SECONDS, **options)
    pool.reset_process_group()
    return outcome


def assert_convert_repairs(pool, path):
    repaired = path.with_name("repaired.comms.csv")
    run_pipeplan("convert", path, "-o", repaired)
    assert pool.run_schedule(repaired).get_max_error() < EXACT


def mutate_rows(rows, rng):
    """Deletes or repeats a cell that is no compute, moves any cell, or makes sends block."""
    row = rng.choice(rows)
    mutation = rng.choice(["delete", "repeat", "move", "move", "move", "block", "block"])
    if mutation == "move":
        index = rng.randrange(len(row))
        row.insert(max(0, index + rng.choice([-3, -2, -1, 1, 2, 3])), row.pop(index))
    elif mutation == "block":
        for row in rows:
            block_sends(row)
        delay_receive(rng.choice(rows), rng)
    else:
        index = rng.choice([index for index, cell in enumerate(row) if re.match(r"\d+[A-Z]{2}", cell)])
        row[index : index + 1] = [] if mutation == "delete" else [row[index]] * 2


def block_sends(row):
    """Moves each send's wait to directly after the send."""
    for wait in [cell for cell in row if "WAIT_SEND" in cell]:
        row.remove(wait)
        row.insert(row.index(wait.replace("WAIT_", "")) + 1, wait)


def delay_receive(row, rng):
    index = rng.choice([index for index, cell in enumerate(row) if "RECV" in cell])
    row.insert(index + rng.randint(1, 3), row.pop(index))


def test_mutated_files_train_exactly_if_and_only_if_check_passes_them(pool, tmp_path):
    rng = random.Random(0)
    counts = collections.Counter()
    for kind, ranks, microbatches in [("1f1b", 2, 3), ("zb-h1", 3, 2), ("interleaved", 2, 2), ("dualpipe-v", 2, 4)]:
        command = ["generate", kind, "--devices", ranks, "--microbatches", microbatches]
        _, original = export_both_forms(tmp_path, kind, *command)
        for _ in range(15):
            rows = read_rows(original)
            mutate_rows(rows, rng)
            path = write_rows(tmp_path / "mutated.comms.csv", rows)
            rules = get_error_rules(path)
            counts.update(set(rules) or {"valid"})
            # The second step shows what the first leaves behind, such as an extra receive.
            options = {"fsdp": True, "calls": ["step", "step"]}
            outcome = run_rejected_file(pool, path, **options) if rules else pool.run_schedule(path, **options)
            trains_exactly = not outcome.exceptions and outcome.get_max_error() < EXACT
            assert trains_exactly == (not rules), (rules, outcome, path.read_text())
    assert {"unmatched-message", "message-order", "dependency", "deadlock", "grad-reduction", "sharding"} <= {*counts}
    assert counts["valid"] >= 10


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        ("message-order", "0SEND_F0,0F1,0SEND_F1", "0F1,0SEND_F1,0SEND_F0"),
        ("grad-reduction", "0RECV_B1,0B1,0REDUCE_GRAD", "0REDUCE_GRAD,0RECV_B1,0B1"),
    ],
)
def test_a_rejected_file_trains_wrongly_until_converted(pool, rule, old, new, tmp_path):
    path = tmp_path / "faulty.comms.csv"
    path.write_text(VALID_TEXT.replace(old, new))
    assert get_error_rules(path) == [rule]
    assert pool.run_schedule(path).get_max_error() > WRONG
    assert_convert_repairs(pool, path)


def test_waits_in_a_cycle_hang_until_converted(pool, tmp_path):
    rows = [line.split(",") for line in VALID_TEXT.replace("1RECV_F1,", "").replace("1F1", "1RECV_F1,1F1").split()]
    path = write_rows(tmp_path / "faulty.comms.csv", rows)
    assert get_error_rules(path) == []
    assert pool.run_schedule(path).get_max_error() < EXACT

    for row in rows:
        block_sends(row)
    assert get_error_rules(write_rows(path, rows)) == ["deadlock"]
    assert any("Timed out" in exception for exception in run_rejected_file(pool, path).exceptions)
    assert_convert_repairs(pool, path)


def test_a_file_without_waits_is_refused_until_converted(pool, tmp_path):
    path = tmp_path / "old.comms.csv"
    path.write_text(re.sub(r",\dWAIT_\w+", "", VALID_TEXT))
    assert get_error_rules(path) == ["portability"]
    assert "REDUCE_GRAD without WAIT_REDUCE_GRAD" in pool.run_schedule(path).exceptions[0]
    assert_convert_repairs(pool, path)


def test_a_bundle_of_four_stages_loads_only_in_the_comms_form(pool, tmp_path):
    path = tmp_path / "bundle.csv"
    path.write_text("0F0,1F0,2F0,3F0,3I0,2I0,1I0,0I0,(0W0;1W0;2W0;3W0)OVERLAP_F_B\n")
    assert get_error_rules(path) == ["portability"]
    assert "exceeding max_active_stages=3" in pool.run_schedule(path).exceptions[0]
    assert_convert_repairs(pool, path)


def test_a_missing_last_reshard_crashes_only_after_eval(pool, tmp_path):
    path = tmp_path / "unsharded.comms.csv"
    path.write_text("0UNSHARD,0F0,0B0,0REDUCE_GRAD,0WAIT_REDUCE_GRAD\n")
    assert [(finding["rule"], finding["severity"]) for finding in get_findings(path)] == [("sharding", "warning")]
    assert pool.run_schedule(path, fsdp=True, calls=["step", "step", "eval"]).get_max_error() < EXACT
    assert "Already unsharded" in pool.run_schedule(path, fsdp=True, calls=["eval", "step"]).exceptions[0]
