"""Sets our run of a row beside the others': who was fastest, and whose output agrees."""

from collections.abc import Sequence

from benchmarks.model import OURS, Row
from benchmarks.results import Cell, Results


def fastest(row: Row, engines: Sequence[str], results: Results) -> tuple[str, Cell] | None:
    """A stopped run counts at the time that it was stopped, so it can only understate our lead."""
    timed = [(engine, cell) for engine in engines if (cell := results.cell(row.name, engine)) and not cell.failed]
    return min(timed, key=lambda each: each[1].seconds, default=None)


def agreement(row: Row, results: Results) -> dict[str, bool]:
    """Whether each engine that left an output agrees with ours."""
    summaries = {name: cell.summary for name in row.engines if (cell := results.cell(row.name, name)) and cell.summary}
    ours = summaries.pop(OURS, None)
    return {name: row.agree(ours, theirs) for name, theirs in summaries.items()} if ours else {}


def went_wrong(row: Row, results: Results) -> bool:
    """Whether a run failed or an output differs."""
    return any(cell.failed for cell in results.cells(row.name)) or False in agreement(row, results).values()
