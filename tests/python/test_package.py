"""The Python package, held against the command: the same files, the same figures and the same messages."""

import doctest
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import pipeplan
import pytest

ROOT = Path(__file__).parents[2]
T5 = ROOT / "schedules/t5.workload.json"
LAYERS = {
    "layers": [
        {"name": "block", "forward": 1, "backward": 2, "repeat": 8},
        {"name": "head", "forward": 4, "backward": 8},
    ]
}
# No search proves this optimal within a test's time, so only its limit or an interruption ends one.
HARD = {
    "devices": 8,
    "microbatches": 48,
    "memory_limit": 9,
    "comm_delay": 3,
    "stages": [
        {"devices": [stage * 3 % 8], "forward": 7 + stage % 5, "backward_input": 9 + stage % 3, "backward_weight": 5}
        for stage in range(24)
    ],
}


def command(*words, **keywords):
    flags = [part for name, value in keywords.items() for part in ("--" + name.replace("_", "-"), value)]
    arguments = [os.environ["PIPEPLAN_COMMAND"], *map(str, [*words, *flags])]
    return subprocess.run(arguments, capture_output=True, text=True, check=False)


@pytest.fixture
def plan():
    return pipeplan.generate("1f1b", devices=4, microbatches=8)


@pytest.fixture
def deadlocked(tmp_path):
    path = tmp_path / "deadlock.csv"
    path.write_text("0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n")
    return path


def test_the_version_is_the_commands():
    assert command("--version").stdout == f"pipeplan {pipeplan.__version__}\n"


def test_importing_it_does_not_import_pytorch():
    subprocess.run([sys.executable, "-B", "-c", "import pipeplan, sys; assert 'torch' not in sys.modules"], check=True)


@pytest.mark.parametrize("kind", pipeplan.kinds())
def test_generate_gives_the_commands_file_and_figures(kind):
    run = {"devices": 4, "microbatches": 9, "forward": 18.522, "backward": "27.4", "comm_delay": Decimal("0.601")}
    plan = pipeplan.generate(kind, **run)
    assert plan.text() == command("generate", kind, **run).stdout
    figures = json.loads(command("generate", kind, "--json", **run).stdout, parse_float=Decimal)
    assert asdict(plan.figures) == {**figures, "peak_memory": tuple(figures["peak_memory"]), "microbatch_order": None}


def test_decimals_are_exact():
    plan = pipeplan.generate("gpipe", devices=1, microbatches=1, forward=0.1, backward=0.2)
    assert plan.blocks == (("0.F", 0, 0, Decimal("0.1")), ("0.B", 0, Decimal("0.1"), Decimal("0.3")))
    past_a_float = Decimal("123456789012.000001")
    workload = {"devices": 1, "microbatches": 1, "stages": [{"devices": [0], "forward": past_a_float}]}
    assert pipeplan.generate("inference", workload=workload).figures.makespan == past_a_float


def test_a_workload_is_a_path_a_dictionary_or_an_object(tmp_path):
    workload = pipeplan.Workload(T5)
    workload.save(tmp_path / "saved.json")
    forms = [T5, str(T5), json.loads(T5.read_text()), workload, workload.to_dict(), tmp_path / "saved.json"]
    texts = {pipeplan.generate("1f1b", workload=form, microbatches=6).text() for form in forms}
    assert texts == {command("generate", "1f1b", workload=T5, microbatches=6).stdout}


def test_stages_say_where_they_run():
    plan = pipeplan.generate("zb-v", devices=2, microbatches=4)
    assert [(stage.index, stage.devices) for stage in plan.stages] == [(0, (0,)), (1, (1,)), (2, (1,)), (3, (0,))]


@pytest.mark.parametrize("name", ["a.json", "a.sched.json", "a.csv", "a.comms.csv", "\udcff.json"])
def test_a_saved_plan_loads_again(plan, tmp_path, name):
    plan.save(tmp_path / name)
    assert pipeplan.load(tmp_path / name).figures == plan.figures
    assert pipeplan.check(tmp_path / name).files[0].path == str(tmp_path / name)


def test_load_extends_and_retimes(plan):
    assert pipeplan.load(plan, microbatches=20).figures.makespan == (20 + 3) * 3
    assert pipeplan.load(plan, retime=True, forward=2, backward=4).figures.makespan == 2 * plan.figures.makespan


def test_save_warns_of_what_the_runtime_cannot_do(tmp_path):
    with pytest.warns(UserWarning, match="no steady state"):
        pipeplan.generate("gpipe", devices=4, microbatches=4).save(tmp_path / "a.sched.json")


def test_a_refused_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(pipeplan.Error, match="cannot export to PyTorch"):
        pipeplan.generate("1f1b", workload=T5, microbatches=4).save(path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_pickled_plan_keeps_its_proof(protocol):
    plan = pipeplan.optimize(workload=T5, microbatches=3, memory_limit=2, comm_delay=1)
    copy = pickle.loads(pickle.dumps(plan, protocol))
    assert plan.figures.optimal
    assert (copy, copy.figures, copy.workload) == (plan, plan.figures, plan.workload)
    with pytest.raises(TypeError, match="only a Plan"):
        pickle.dumps(pipeplan.check(plan), protocol)


def test_optimize_gives_the_commands_file():
    options = {"devices": 4, "chunks": 2, "microbatches": 6, "backward_weight": 1, "memory_limit": 5, "effort": 1}
    assert pipeplan.optimize(seed=3, **options).text() == command("optimize", seed=3, **options).stdout


def test_optimize_improves_on_a_plan():
    start = pipeplan.generate("1f1b", devices=4, microbatches=8, comm_delay=1)
    assert pipeplan.optimize(from_=start, effort=1).figures.makespan < start.figures.makespan


def test_ctrl_c_from_another_thread_ends_a_search_and_keeps_the_best():
    """The other thread gets to send it only because the search has released the GIL."""
    searching = threading.Event()
    sender = threading.Thread(target=lambda: searching.wait(60) and os.kill(os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores the signal.
    sender.start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            pipeplan.optimize(workload=HARD, time_limit=60, threads=1, progress=lambda _: searching.set())
    finally:
        sender.join()
        signal.signal(signal.SIGINT, previous)
    assert "interrupted" in caught.value.plan.notes[0]
    assert pipeplan.check(caught.value.plan)


def test_a_signal_handler_runs_during_a_search_with_no_callback():
    def give_up(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, give_up)
    began = time.monotonic()
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            pipeplan.optimize(workload=HARD, time_limit=120, threads=1)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - began < 120


def test_an_exception_from_progress_is_passed_on():
    def stop(progress):
        raise LookupError(progress)

    with pytest.raises(LookupError) as caught:
        pipeplan.optimize(workload=HARD, time_limit=60, threads=1, progress=stop)
    progress = caught.value.args[0]
    assert progress.lower_bound < progress.makespan and 0 <= progress.done < 1


def test_python_exits_cleanly_while_another_thread_searches():
    script = f"""import pipeplan, threading, time
threading.Thread(target=lambda: pipeplan.optimize(workload={HARD}, time_limit=60, threads=1), daemon=True).start()
time.sleep(0.3)"""
    subprocess.run([sys.executable, "-B", "-c", script], check=True)


def test_check_reports_faults_as_data(plan, deadlocked):
    report = pipeplan.check(plan, deadlocked)
    assert not report
    assert [file.figures for file in report.files] == [plan.figures, None]
    assert [(finding.rule, finding.severity) for finding in report.findings] == [("deadlock", "error")]
    for form in ("text", "json", "github", "gitlab", "sarif", "junit"):
        assert pipeplan.check(deadlocked).text(form) == command("check", deadlocked, format=form).stdout


def test_check_takes_directories_budgets_targets_and_the_run(plan, tmp_path):
    assert len(pipeplan.check(ROOT / "schedules", strict=True).files) > 1
    assert pipeplan.check(plan, max_makespan=33, target="pytorch")
    assert [finding.rule for finding in pipeplan.check(plan, max_bubble=0.1).findings] == ["budget"]
    assert [finding.rule for finding in pipeplan.check(plan, devices=8).findings] == ["workload-mismatch"]
    path = tmp_path / "marked.csv"
    path.write_text("0F0,0B0\n", encoding="utf-8-sig")
    assert pipeplan.check(path) and not pipeplan.check(path, strict=True)


def test_check_takes_launch_arguments_and_a_configuration(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run.args").write_text("--num-layers 8 --pipeline-model-parallel-size 2 --micro-batch-size 1")
    assert "--target megatron" in str(pipeplan.check("run.args"))
    assert pipeplan.check("run.args", target="megatron", gpus=2)
    Path("pipeplan.json").write_text(json.dumps({"checks": [{"files": ["*.args"], "target": "megatron", "gpus": 3}]}))
    for report in (pipeplan.check(), pipeplan.check(config=tmp_path / "pipeplan.json")):
        assert [(file.path, file.findings[0].rule) for file in report.files] == [("run.args", "launch")]
    with pytest.raises(pipeplan.Error, match="--gpus needs a path"):
        pipeplan.check(gpus=2)
    with pytest.raises(pipeplan.Error, match="leave out either"):
        pipeplan.check("run.args", config="pipeplan.json")


def test_loading_an_invalid_file_raises_with_its_findings(deadlocked):
    with pytest.raises(pipeplan.InvalidSchedule) as caught:
        pipeplan.load(deadlocked)
    error = pickle.loads(pickle.dumps(caught.value))
    assert [finding.rule for finding in error.findings] == ["deadlock"]
    assert all(line in command("convert", deadlocked).stderr for line in str(error).splitlines())
    with pytest.raises(pipeplan.InvalidSchedule):
        pipeplan.compare(deadlocked)


@pytest.mark.parametrize("ending", [".svg", ".html", ".trace.json"])
def test_pictures_are_the_commands(deadlocked, tmp_path, ending):
    ours, theirs = (tmp_path / (name + ending) for name in ("ours", "theirs"))
    for path in (ROOT / "schedules/1f1b.d4.m8.json", deadlocked):
        pipeplan.show(path, window=(0, 9.5), title="<b>").save(ours, width=600, critical_path=True)
        command("show", path, "--critical-path", window="0:9.5", title="<b>", width=600, output=theirs)
        assert ours.read_text() == theirs.read_text()


def test_a_notebook_gets_a_chart(plan):
    for shown in (plan, pipeplan.show(plan)):
        assert ElementTree.fromstring(shown._repr_svg_()).tag.endswith("svg")
    assert pipeplan.show(plan).explanation()["critical_path"]["compute"] == 33
    no_schedule = pipeplan.show(__file__)
    assert no_schedule._repr_svg_() is None and "[syntax]" in str(no_schedule)


def test_compare_recommends_the_shortest_that_fits():
    run = {"devices": 2, "microbatches": 4, "memory_limit": 2, "effort": 1}
    comparison = pipeplan.compare(**run)
    theirs = json.loads(command("compare", "--json", **run).stdout)
    assert [(row.name, row.fits) for row in comparison.rows] == [(row["name"], row["fits"]) for row in theirs["rows"]]
    assert comparison.recommended.name == theirs["recommended"]
    limits = {row.name: row.exceeded_limit for row in comparison.rows}
    assert limits["1f1b"] is None
    assert limits["gpipe"] == pipeplan.ExceededLimit(0, "", peak_memory=4, memory_limit=2, device_count=2)


def test_a_printed_comparison_has_its_warnings(tmp_path):
    path = tmp_path / "blank.csv"
    path.write_text("0F0,0B0\n\n1F0,1B0\n")
    assert f"warning: {path}, line 2, column 1: " in str(pipeplan.compare(path))


def test_partition_feeds_the_planners(tmp_path):
    split = pipeplan.partition(LAYERS, devices=["npu:0", "npu:1"], microbatches=8)
    assert [len(stage.layers) for stage in split.stages] == [6, 3]
    plan = pipeplan.generate(split.kind, workload=split.workload)
    assert plan.stages == split.stages
    assert plan.figures.makespan == split.makespan < split.even_split_makespan

    (tmp_path / "layers.json").write_text(json.dumps(LAYERS))
    split.save(tmp_path / "map.json", to="device-map")
    theirs = command("partition", tmp_path / "layers.json", devices="npu:0,npu:1", microbatches=8, to="device-map")
    assert (tmp_path / "map.json").read_text() == theirs.stdout


def test_partition_gives_the_commands_notes(tmp_path):
    (tmp_path / "layers.json").write_text(json.dumps(LAYERS))
    options = {"kind": "interleaved", "devices": 2, "microbatches": 5}
    theirs = command("partition", tmp_path / "layers.json", to="megatron", **options)
    assert "--microbatch-group-size-per-virtual-pipeline-stage 3" in theirs.stderr
    notes = pipeplan.partition(LAYERS, to="megatron", **options).notes
    assert "".join(f"pipeplan: note: {note}\n" for note in notes) == theirs.stderr
    with pytest.warns(UserWarning) as caught:
        assert pipeplan.partition(LAYERS, **options).text("megatron") == theirs.stdout
    assert tuple(str(warning.message) for warning in caught) == notes


def test_partition_estimates_from_a_config():
    options = {"devices": 2, "microbatches": 4, "seq_len": 512, "memory_limit": "8GiB", "microbatch_size": "max"}
    split = pipeplan.partition({"model_type": "gpt2"}, **options)
    assert split.parameters == 124_439_808
    assert (
        1
        < split.microbatch_size
        < pipeplan.partition({"model_type": "gpt2"}, recompute=True, **options).microbatch_size
    )
    with pytest.raises(pipeplan.NothingFits, match="short by"):
        pipeplan.partition({"model_type": "gpt2"}, **{**options, "memory_limit": "1MiB"})


@pytest.mark.parametrize(
    ("kind", "changes", "raised"),
    [
        ("1f1c", {}, pipeplan.Error),
        ("1f1b", {"devices": -1}, pipeplan.Error),
        ("1f1b", {"devices": 2.5}, pipeplan.Error),
        ("1f1b", {"devices": 2**40}, pipeplan.Error),
        ("1f1b", {"devices": 10**30}, pipeplan.Error),
        ("1f1b", {"microbatches": 10**9}, pipeplan.Error),
        ("1f1b", {"forward": 0}, pipeplan.Error),
        ("1f1b", {"forward": float("nan")}, pipeplan.Error),
        ("1f1b", {"forward": 1e18}, pipeplan.Error),
        ("1f1b", {"memory_limit": "80 lb"}, pipeplan.Error),
        ("1f1b", {"workload": T5}, pipeplan.Error),
        ("1f1b", {"workload": __file__}, pipeplan.Error),
        ("1f1b", {"workload": "absent.json"}, FileNotFoundError),
        ("gpipe", {"memory_limit": 2}, pipeplan.NothingFits),
    ],
)
def test_bad_input_raises_the_commands_message(kind, changes, raised):
    run = {"devices": 4, "microbatches": 8, **changes}
    with pytest.raises(raised) as caught:
        pipeplan.generate(kind, **run)
    assert isinstance(caught.value, pipeplan.Error)
    assert command("generate", kind, **run).stderr == f"pipeplan: error: {caught.value}\n"


@pytest.mark.parametrize(
    ("stage", "raised", "message"),
    [
        ({"forwrd": 1}, pipeplan.Error, "workload['stages'][1]['forwrd']: unknown key 'forwrd'; did you mean"),
        ({"forward": -1}, pipeplan.Error, "workload['stages'][1]['forward']: 'forward' must be positive"),
        ({"forward": float("inf")}, pipeplan.Error, "workload['stages'][1]['forward']: inf is not a decimal number"),
        ({"forward": {1}}, TypeError, "workload['stages'][1]['forward']: a set has no place"),
    ],
)
def test_a_fault_in_a_dictionary_is_named_by_its_keys(stage, raised, message):
    with pytest.raises(raised, match=re.escape(message)):
        pipeplan.Workload({"devices": 2, "stages": [{"devices": [0], "forward": 1}, {"devices": [1], **stage}]})


def test_mistakes_that_only_python_allows(plan):
    with pytest.raises(TypeError, match="unknown keyword 'device'; did you mean 'devices'"):
        pipeplan.generate("1f1b", device=4)
    with pytest.raises(TypeError, match="not int"):
        pipeplan.load(4)
    with pytest.raises(TypeError, match="a list of names"):
        pipeplan.partition(LAYERS, devices="cuda:0,cuda:1")
    with pytest.raises(pipeplan.Error, match="null character"):
        plan.save("a\0.json")


def test_the_manuals_examples_give_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sessions = re.findall(r"```pycon\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    examples = doctest.DocTestParser().get_doctest("\n".join(sessions), {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner().run(examples)
    assert tried > 0 and failed == 0


def test_a_reordered_plan_keeps_its_order_when_pickled():
    stages = [{"devices": [rank], "forward": [8, 1, 4, 2.5], "backward": [16, 2, 8, 5]} for rank in (0, 1)]
    kept = pipeplan.optimize(workload={"devices": 2, "stages": stages}, effort=1)
    plan = pipeplan.optimize(workload=kept.workload, effort=1, reorder=True)
    assert kept.figures.microbatch_order is None
    assert plan.figures.makespan < kept.figures.makespan
    durations = [block.end - block.start for block in plan.blocks if block.op == "1.F"]
    assert durations == [stages[1]["forward"][microbatch] for microbatch in plan.figures.microbatch_order]
    assert pickle.loads(pickle.dumps(plan)).figures == plan.figures


def test_a_pickle_with_the_feed_order_beside_its_file_still_loads():
    stages = [{"devices": [0], "forward": [3, 1], "backward": [6, 2]}]
    file = pipeplan.generate("1f1b", workload={"devices": 1, "stages": stages}).text()

    class Version2Pickle:
        def __reduce__(self):
            return pipeplan._core.Plan, (file, "12", [], [1, 0])

    plan = pipeplan.Plan(pickle.loads(pickle.dumps(Version2Pickle())))
    assert plan.figures.microbatch_order == (1, 0)
    assert json.loads(plan.text())["microbatch_order"] == [1, 0]
