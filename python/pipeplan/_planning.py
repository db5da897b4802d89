"""The commands that make, read and draw one schedule."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pipeplan import _core
from pipeplan._files import Number, Path
from pipeplan._picture import Picture
from pipeplan._plan import Plan, schedule_input
from pipeplan._records import Progress
from pipeplan._workload import Run, run_keywords

if TYPE_CHECKING:
    from typing import Unpack


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `optimize`. `plan` is the best schedule that it had found."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.plan = plan


def kinds() -> dict[str, str]:
    """The names that `generate` takes, each with a line about it."""
    return _core.kinds()


def generate(kind: str, **run: Unpack[Run]) -> Plan:
    """A schedule of a named kind, such as "1f1b" or "zb-v", for the run that the keywords of `Run` describe.

    `kind` may be in any letter case, or the name of PyTorch's class, such as "Interleaved1F1B".

    Raises NothingFits when the kind cannot keep the memory limits, and Error when it does not suit the workload.
    """
    return Plan(_core.generate(kind, **run_keywords(run)))


def optimize(
    *,
    effort: int | None = None,
    time_limit: Number | None = None,
    seed: int = 0,
    threads: int | None = None,
    from_: Plan | Path | None = None,
    progress: Callable[[Progress], object] | None = None,
    reorder: bool = False,
    **run: Unpack[Run],
) -> Plan:
    """The shortest schedule that a search finds within the memory limits, for the keywords of `Run`.

    Other Python threads run meanwhile. Ctrl-C raises Interrupted, which holds the best plan so far.

    Args:
        effort: A budget of work. With the same effort and seed, the plan is the same on any machine.
        time_limit: Seconds to search for, in place of `effort`. A proof of the optimum ends the search sooner.
        seed: Varies the search.
        threads: Changes the speed, not the result. All cores by default.
        from_: A schedule to start from. The result is never longer.
        progress: Called many times a second. An exception from it ends the search and is passed on.
        reorder: Also chooses the order in which unequal micro-batches are fed: `figures.microbatch_order`.

    Raises:
        NothingFits: No schedule keeps the memory limits.
    """
    result, raised = _core.optimize(
        None if from_ is None else schedule_input(from_),
        None if progress is None else lambda *state: progress(Progress(*state)),
        effort=effort,
        time_limit=time_limit,
        seed=seed,
        threads=threads,
        reorder=reorder,
        **run_keywords(run),
    )
    if isinstance(raised, KeyboardInterrupt):
        raise Interrupted(Plan(result)) from None
    if raised is not None:
        raise raised
    return Plan(result)


def load(schedule: Plan | Path, *, retime: bool = False, drop_feed_order: bool = False, **run: Unpack[Run]) -> Plan:
    """The schedule in a file of any format, as `pipeplan convert` reads it. Raises InvalidSchedule.

    More `microbatches` than it has extend it along its repetend. `retime` keeps only its order, and times that with
    the costs that the keywords of `Run` give. `drop_feed_order` removes `figures.microbatch_order`, so that a CSV can
    hold the plan; the data loader must then keep that order.
    """
    return Plan(
        _core.convert(schedule_input(schedule), retime=retime, drop_feed_order=drop_feed_order, **run_keywords(run))
    )


def show(
    schedule: Plan | Path,
    *,
    window: tuple[Number | None, Number | None] = (None, None),
    title: str | None = None,
    **run: Unpack[Run],
) -> Picture:
    """Draws and explains a schedule. An invalid one is drawn as far as it goes, with its faults marked.

    `window` is the stretch of time to draw, with None for an open end.
    """
    start, end = window
    if isinstance(schedule, Plan) and start is None and end is None and not run:
        view = schedule._result.view()  # Keeps the bound that a search proved, which no file holds.
    else:
        view = _core.show(schedule_input(schedule), start=start, end=end, **run_keywords(run))
    if title is not None or isinstance(schedule, Plan):
        view.title = title or ""
    return Picture(view)
