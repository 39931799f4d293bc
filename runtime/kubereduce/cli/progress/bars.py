"""Rich's progress bars. Importing Rich takes as long as a small job, so this module is imported late."""

import os
from collections.abc import Iterable
from typing import TextIO

from rich.console import Console, OverflowMethod, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.segment import Segment, Segments
from rich.table import Column
from rich.text import Text

from kubereduce.base.meter import MeterReading
from kubereduce.cli.console import printable


class Bars(Progress):
    _status = ""

    def __init__(self, terminal: TextIO) -> None:
        overflow: OverflowMethod = "ellipsis" if terminal.encoding == "utf-8" else "crop"
        self._name = Column(no_wrap=True, overflow=overflow)
        self._bar = BarColumn()
        super().__init__(
            TextColumn("{task.description}", "bold", markup=False, table_column=self._name),
            self._bar,
            TaskProgressColumn(table_column=Column(min_width=4, no_wrap=True, overflow=overflow)),
            TextColumn("{task.fields[detail]}", markup=False, table_column=Column(no_wrap=True, overflow=overflow)),
            console=Console(file=terminal, force_terminal=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def draw(self, readings: list[MeterReading], status: str) -> None:
        columns, lines = os.get_terminal_size(self.console.file.fileno())
        self.console.size = (columns or 80, lines or 24)
        self._name.max_width, self._bar.bar_width = self.console.width * 2 // 5, min(30, self.console.width // 6)
        self._status = self._spelt(status)
        while len(self.task_ids) < len(readings):
            self.add_task("", total=1, detail="")
        for row in self.task_ids[len(readings) :]:
            self.remove_task(row)
        for row, reading in zip(self.task_ids, readings, strict=True):
            self.update(row, description=self._spelt(reading.label), completed=reading.fraction, detail=reading.detail)
        self.start()
        self.console.show_cursor()  # Or a job that is suspended or killed would leave the shell without one.
        self.refresh()

    def print_above(self, lines: str) -> None:
        self.console.print(Segments([Segment(lines)]), crop=False)  # As they are, with any colours of their own.

    def _spelt(self, text: str) -> str:
        return printable(text).encode(self.console.encoding, "replace").decode(self.console.encoding)

    def get_renderables(self) -> Iterable[RenderableType]:
        yield from super().get_renderables()
        yield Text(self._status, "dim")
