"""What a user sees of recomputation, working memory and empty stages."""

import json
import os
import subprocess
import warnings
from pathlib import Path

import pipeplan
import pytest

LLAMA = Path(__file__).parents[2] / "examples/models/llama3-8b.json"
RUN = {"devices": 4, "microbatches": 16, "seq_len": 8192}
SMALL = {"model_type": "llama", "num_hidden_layers": 5}


def split(model=LLAMA, **options):
    return pipeplan.partition(model, **RUN | {"memory_limit": "64GiB"} | options)


def command(*words):
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in RUN.items()]
    words = [os.environ["PIPEPLAN_COMMAND"], "partition", *words, *flags]
    return subprocess.run(words, capture_output=True, text=True, check=False)


def test_auto_recomputes_less_than_all_and_generate_agrees():
    some, every = split(recompute="auto"), split(recompute=True)
    assert set() < set(some.recomputed) < set(every.recomputed)
    assert some.makespan < every.makespan and some.optimal
    figures = pipeplan.generate("1f1b", workload=some.workload).figures
    assert (figures.makespan, figures.peak_memory) == (some.makespan, some.peak_memory)
    assert "give their names to pipeplan.torch.recompute" in some.notes[0]
    assert f"\nrecomputed: {some.recomputed[0]}" in str(some)


def test_the_flag_never_takes_the_model():
    assert len(json.loads(command("--recompute", LLAMA, "--json").stdout)["recomputed"]) == 32
    assert json.loads(command("--recompute=auto", LLAMA, "--json").stdout)["recomputed"] == []
    refused = command("--recompute=some", LLAMA)
    assert refused.returncode == 2 and "expected --recompute alone or --recompute=auto, not 'some'" in refused.stderr
    with pytest.raises(pipeplan.Error, match="recompute is True, False or 'auto', not 'some'"):
        split(recompute="some")


def test_best_splits_backwards_only_where_nothing_is_recomputed():
    roomy = split(kind="best", chunks=1, recompute="auto", memory_limit=None)
    assert roomy.kind.startswith("zb-") and not roomy.recomputed
    tight = split(kind="best", chunks=1, recompute="auto")
    assert not tight.kind.startswith("zb-") and tight.recomputed


def test_the_largest_microbatch_may_recompute():
    options = {"seq_len": 1024, "microbatch_size": "max"}
    sizes = [split(recompute=policy, **options).microbatch_size for policy in (False, True, "auto")]
    assert sizes[0] < sizes[1] <= sizes[2]
    with pytest.raises(pipeplan.NothingFits, match=r"activations .*, working memory .* and message buffers "):
        split(recompute="auto", seq_len=1024, microbatch_size=sizes[2] + 1)


def test_megatron_gets_one_number_for_all_stages():
    result = split(recompute="auto", to="megatron")
    flags, _, number = result.notes[0].rpartition(" ")
    assert flags == "give Megatron-LM --recompute-granularity full --recompute-method block --recompute-num-layers"
    blocks = [[name for name in stage.layers if ".layers." in name] for stage in result.stages]
    assert list(result.recomputed) == [name for names in blocks for name in names[: int(number)]]
    with pytest.raises(pipeplan.Error, match="recomputes the same number of blocks at the start of every stage"):
        split(recompute="auto").text("megatron")


def test_only_megatron_takes_empty_stages():
    result = split(SMALL, kind="interleaved", to="megatron", memory_limit=None)
    stages = result.text().strip().split("|")
    assert len(stages) == 8 and "" in stages and stages[0][0] == "E" and stages[-1][-1] == "L"
    assert "(empty)" in str(result)
    with pytest.raises(pipeplan.Error, match=r"cannot export to torchtitan: stage \d is empty"):
        result.text("torchtitan")
    with pytest.raises(pipeplan.Error, match="make 8 stages, more than the model's layers"):
        split(SMALL, kind="interleaved")


def test_lower_peaks_in_another_runtime_need_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert split(memory_limit=None, bytes_per_parameter=18).text("megatron").startswith("E")


def test_inference_holds_the_weights_and_the_layer_in_hand():
    def peak(**options):
        result = split(kind="inference", devices=1, seq_len=16, **options)
        return result.peak_memory[0] / result.parameters

    assert 2 < peak() < 2.01 and 1 < peak(bytes_per_parameter=1) < 1.01
    assert split(kind="inference", microbatches=4, microbatch_size="max").microbatch_size > 1


def test_deepspeed_refuses_a_model_with_too_few_trainable_layers():
    layers = [{"name": "body", "forward": 1, "backward": 2, "static_memory": 1}, {"forward": 1, "backward": 2}]
    with pytest.raises(pipeplan.Error, match="in each of the 2 stages, but the model has only 1 layer with any"):
        pipeplan.partition({"layers": layers}, devices=2, microbatches=2, to="deepspeed")
