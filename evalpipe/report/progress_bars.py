"""Progress on standard error, gone when the work is done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from evalpipe.calls.muting import muted_stderr
from evalpipe.progress import Advance


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Advance]:
    counters = (MofNCompleteColumn(), TimeRemainingColumn()) if total else (TimeElapsedColumn(),)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), *counters)
    descriptor = muted_stderr()
    file = None if descriptor is None else os.fdopen(descriptor, "w", encoding="utf-8", closefd=False)
    console = Console(file=file, stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=not file) as bar:
        task = bar.add_task(label, total=total)
        yield lambda count: bar.advance(task, count)
