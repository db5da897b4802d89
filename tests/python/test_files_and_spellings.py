"""What the package may replace, how much it reads, the feed order in files, and the other spellings of keywords."""

import json
import pickle

import pipeplan
import pytest

CONFIG = {"model_type": "llama", "num_hidden_layers": 4}
JOB = {"hardware": "h100", "gpus": 4, "seq_len": 2048, "tp": 1, "cp": 1, "pp": 2, "top": 1}
LAYERS = {"layers": [{"name": "block", "forward": 1, "backward": 2, "repeat": 8}]}


def test_save_never_replaces_a_file_of_another_kind(tmp_path):
    plan = pipeplan.generate("1f1b", devices=2, microbatches=2)
    split = pipeplan.partition(LAYERS, devices=2, microbatches=2)
    path = tmp_path / "config.trace.json"
    path.write_text(json.dumps(CONFIG))
    for result in (plan.workload, split, pipeplan.show(plan)):
        with pytest.raises(pipeplan.Error, match="is a model's config, and would be replaced with"):
            result.save(path)
    with pytest.raises(pipeplan.Error, match="is a model's config, and would be replaced with a schedule"):
        plan.save(path, "json")
    assert json.loads(path.read_text()) == CONFIG

    plan.workload.save(tmp_path / "workload.json")
    split.save(tmp_path / "workload.json")
    assert pipeplan.Workload(tmp_path / "workload.json") == split.workload


def test_an_edited_launch_is_replaced_only_with_force(tmp_path):
    plans = pipeplan.plan(CONFIG, global_batch=8, **JOB)
    plans.save(tmp_path)
    arguments = tmp_path / "megatron.args"
    original = arguments.read_text()
    arguments.write_text(original + "--lr 1\n")
    with pytest.raises(pipeplan.Error, match=r"megatron.args \(edited since"):
        plans.save(tmp_path)
    plans.save(tmp_path, force=True)
    assert arguments.read_text() == original


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (pipeplan.load, "does not begin like a schedule"),
        (pipeplan.Workload, "does not begin like a workload"),
        (pipeplan.partition, "does not begin like a config, model or layers file"),
        (pipeplan.calibrate, "not the record of a run"),
        (lambda path: pipeplan.plan(CONFIG, global_batch=8, from_=path, **JOB), "16 MiB for a launch file"),
    ],
)
def test_endless_input_is_refused(read, message):
    with pytest.raises(pipeplan.Error, match=message):
        read("/dev/zero")


def test_the_feed_order_survives_files_and_pickles(tmp_path):
    stages = [{"devices": [rank], "forward": [8, 1, 4, 2], "backward": [16, 2, 8, 4]} for rank in (0, 1)]
    workload = {"devices": 2, "stages": stages}
    plan = pipeplan.optimize(workload=workload, effort=1, reorder=True)
    order = plan.figures.microbatch_order
    assert list(order) != sorted(order)
    plan.save(tmp_path / "plan.json")
    loaded = pipeplan.load(tmp_path / "plan.json", workload=workload)
    assert loaded.figures.microbatch_order == order
    assert pickle.loads(pickle.dumps(loaded)).figures.microbatch_order == order
    assert pipeplan.optimize(from_=loaded, effort=1).figures.microbatch_order == order
    with pytest.raises(pipeplan.Error, match="only pipeplan's JSON holds the feed order"):
        loaded.save(tmp_path / "plan.csv")
    assert pipeplan.load(loaded, drop_feed_order=True).text("torch-csv").startswith("0F0,")


def test_keywords_and_kinds_have_other_spellings():
    run = {"devices": 2, "microbatches": 4}
    assert pipeplan.generate("ScheduleInterleaved1F1B", vpp=3, **run) == pipeplan.generate(
        "interleaved", chunks=3, **run
    )
    split = pipeplan.partition(CONFIG, kind="Interleaved1F1B", vpp=2, micro_batch_size=3, seq_len=128, **run)
    assert (split.kind, split.chunks, split.microbatch_size) == ("interleaved", 2, 3)
    [best] = pipeplan.plan(CONFIG, global_batch_size=16, micro_batch_size=2, vpp=2, **JOB).plans
    assert (best.microbatches, best.microbatch_size, best.chunks) == (4, 2, 2)
    with pytest.raises(TypeError, match="chunks and vpp are spellings of one keyword"):
        pipeplan.generate("interleaved", chunks=2, vpp=2, **run)
