"""Shows progress on stderr once work has taken two seconds: a bar on a terminal, and plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cohortveil.runtime.progress import listening

_PATIENCE = 2.0
_REFRESH = 0.1
_TIME_TO_JUDGE = 5.0


class _Display(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.latest = ("Starting", 0, 0)
        self.since = time.monotonic()
        self.finished = threading.Event()

    def hear(self, stage: str, done: int, total: int) -> None:
        if stage != self.latest[0]:
            self.since = time.monotonic()
        self.latest = (stage, done, total)

    def _left(self, done: int, total: int) -> str:
        """An estimate, once the stage has run long enough to judge by."""
        spent = time.monotonic() - self.since
        if not 0 < done < total or spent < _TIME_TO_JUDGE:
            return ""
        seconds = spent * (total - done) / done
        return (
            f"about {seconds / 60:.0f} min left" if seconds > 90 else f"about {max(round(seconds, -1), 10):.0f} s left"
        )

    def run(self) -> None:
        if not self.finished.wait(_PATIENCE):
            self._bar() if sys.stderr.isatty() else self._lines()

    def _lines(self) -> None:
        shown = ""
        while not self.finished.wait(_REFRESH):
            stage, done, total = self.latest
            line = f"{stage}: {10 * done // total * 10}%" if total else f"{stage}..."
            if line != shown:
                print(", ".join(filter(None, [shown := line, self._left(done, total)])), file=sys.stderr)

    def _bar(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), "{task.fields[left]}")
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task, shown = bar.add_task("", total=None, left=""), ("", 0)
            while not self.finished.wait(_REFRESH):
                stage, done, total = self.latest
                if (stage, total) != shown:
                    bar.remove_task(task)
                    task, shown = bar.add_task(stage, total=total or None, left=""), (stage, total)
                bar.update(task, completed=done, left=self._left(done, total))


@contextmanager
def progress_bar() -> Iterator[None]:
    display = _Display()
    display.start()
    try:
        with listening(display.hear):
            yield
    finally:
        display.finished.set()
        display.join()
