"""Judges results. A stopped run is only a lower bound, and no target is met on a missing peer or a wrong output."""

from dataclasses import dataclass
from typing import Literal

from benchmarks.model import OURS, Row, Target
from benchmarks.results import Results


@dataclass(frozen=True)
class Verdict:
    engine: str  # The fastest of the target's engines.
    seconds: float  # Its time, less any start-up.
    figure: float  # To hold against the target's bound.
    stopped: bool  # The engine did not finish, so it would have taken longer than `seconds`.
    outcome: Literal["met", "missed", "open"]


def judge(row: Row, target: Target, results: Results) -> Verdict | None:
    """None until ours has finished and one of the target's engines has a time."""
    ours = results.cell(row.name, OURS)
    timed = []
    for engine in target.engines:
        cell = results.cell(target.row or row.name, engine)
        start_up = results.cell(target.start_up, engine) if target.start_up else None
        if cell and not cell.failed and (not target.start_up or (start_up and start_up.finished)):
            timed.append((cell.seconds - (start_up.seconds if start_up else 0), cell.stopped, engine))
    if not ours or not ours.finished or not timed:
        return None
    seconds, stopped, engine = min(timed)
    if target.kind == "faster":
        figure = seconds / ours.seconds
        reached = figure >= target.bound
    else:
        figure = ours.seconds / seconds if target.kind == "times" else ours.seconds - seconds
        reached = figure <= target.bound
    if False in agreement(row, results).values() or not (reached or stopped):
        return Verdict(engine, seconds, figure, stopped, "missed")
    return Verdict(engine, seconds, figure, stopped, "met" if reached and len(timed) == len(target.engines) else "open")


def agreement(row: Row, results: Results) -> dict[str, bool]:
    """Whether each engine that left an output agrees with ours."""
    summaries = {name: cell.summary for name in row.engines if (cell := results.cell(row.name, name)) and cell.summary}
    ours = summaries.pop(OURS, None)
    return {name: row.agree(ours, theirs) for name, theirs in summaries.items()} if ours else {}
