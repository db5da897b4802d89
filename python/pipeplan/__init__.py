"""Plans pipeline-parallel training offline, and validates schedule files.

>>> plan = pipeplan.generate("1f1b", devices=4, microbatches=8)
>>> plan.figures.makespan
Decimal('33')

Each function is a command of `pipeplan`, and its keywords are that command's flags. `pipeplan.torch`, which is
imported apart, profiles a model and runs a plan on PyTorch. `pipeplan.transformers` describes any Hugging Face model.
"""

from pipeplan import _core
from pipeplan._calibrate import Calibration, calibrate
from pipeplan._check import CheckedFile, Report, check
from pipeplan._compare import Comparison, ComparisonRow, ExceededLimit, compare
from pipeplan._errors import Error, InvalidSchedule, MissingFile, NothingFits
from pipeplan._partition import Partition, partition
from pipeplan._picture import Picture
from pipeplan._plan import Plan
from pipeplan._planning import Interrupted, generate, kinds, load, optimize, show
from pipeplan._records import Block, Figures, Finding, Progress, Stage
from pipeplan._run_plan import RunPlan, RunPlans, plan
from pipeplan._workload import Run, Workload

__version__: str = _core.version

__all__ = [
    "Block",
    "Calibration",
    "CheckedFile",
    "Comparison",
    "ComparisonRow",
    "Error",
    "ExceededLimit",
    "Figures",
    "Finding",
    "Interrupted",
    "InvalidSchedule",
    "MissingFile",
    "NothingFits",
    "Partition",
    "Picture",
    "Plan",
    "Progress",
    "Report",
    "Run",
    "RunPlan",
    "RunPlans",
    "Stage",
    "Workload",
    "calibrate",
    "check",
    "compare",
    "generate",
    "kinds",
    "load",
    "optimize",
    "partition",
    "plan",
    "show",
]

# A traceback should name them as a caller would catch them.
for _exception in (Error, Interrupted, InvalidSchedule, MissingFile, NothingFits):
    _exception.__module__ = __name__
