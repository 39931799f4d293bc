"""Draws progress bars as text. Importing Rich takes as long as a small job, so this module is imported late."""

import sys

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from kubereduce.base.wording import format_duration
from kubereduce.cli.console import printable
from kubereduce.cli.progress.meter import Reading


def render(readings: list[Reading], status: str, seconds: float, width: int) -> str:
    """Lines narrower than `width`: one that wrapped could not be erased."""
    console = Console(file=sys.stderr, force_terminal=True, width=max(1, width - 1))
    table = Table.grid(padding=(0, 1))
    for _ in range(4):
        table.add_column(no_wrap=True)
    for reading in readings:
        bar = ProgressBar(total=1, completed=reading.fraction, width=min(30, width // 5))
        table.add_row(Text(reading.label, "bold"), bar, Text(f"{reading.fraction:4.0%}"), Text(reading.detail))
    with console.capture() as capture:
        if readings:
            console.print(table)
        console.print(Text(f"{format_duration(seconds)}  {printable(status)}", "dim"))
    return capture.get()
