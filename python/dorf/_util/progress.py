"""The progress bar of long jobs."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from dorf._util.terminal import as_text


@contextmanager
def progress_bar(
    description: str, total: int, *, done: int = 0, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Show a bar on standard error, and give the function that advances it by a number of steps."""
    if not shown:
        yield lambda steps: None
        return

    from rich import progress
    from rich.console import Console

    class _TimeLeft(progress.ProgressColumn):
        def render(self, task: progress.Task) -> str:
            seconds = task.time_remaining
            return f"({timedelta(seconds=seconds)} left)" if seconds else ""

    columns = (
        progress.BarColumn(bar_width=20),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.MofNCompleteColumn(),
        _TimeLeft(),
    )
    bar = progress.Progress(
        *columns,
        console=Console(stderr=True),
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=math.inf,  # A fold can take longer than the default period.
    )
    with bar:
        task = bar.add_task(as_text(description), total=total, completed=done)
        bar.advance(task, 0)  # The speed is measured from the first advance.
        yield lambda steps: bar.advance(task, steps)
