"""What a benchmark is: data, and the engines that run one job on it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks import outputs
from benchmarks.cache import Data, peer_python
from benchmarks.process import Measurement, measure

OURS = "kubereduce"
LIMIT = "functions alone"
KUBEREDUCE = Path(sys.executable).with_name("kubereduce")


class Skipped(Exception):
    """This machine lacks what a row needs. The message says what."""


@dataclass(frozen=True)
class Trial:
    """One run of one engine."""

    input: Path
    scratch: Path  # Empty at the start, and removed afterwards.
    scale: float
    cap: float | None

    @property
    def output(self) -> Path:
        """Not yet there. If the engine makes it, the row's `summarise` reads it."""
        return self.scratch / "output"


Engine = Callable[[Trial], Measurement]


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    data: Data | None
    engines: Mapping[str, Engine]  # OURS, then the others, the likely fastest peer first.
    rivals: Sequence[Sequence[str]]  # Our time is set beside the fastest engine of each of these groups.
    summarise: Callable[[Path], outputs.Summary] = outputs.lines
    agree: Callable[[outputs.Summary, outputs.Summary], bool] = outputs.same  # Given ours, then another engine's.
    group: str = "main"  # Selects several rows at once.
    setting: Callable[[], AbstractContextManager[object]] = nullcontext  # Where its engines work. May raise Skipped.
    enough: Mapping[str, float] = field(default_factory=dict)  # A race stops these peers at so many times our time.


def is_ours(engine: str) -> bool:
    """Variants of ours are named like "kubereduce, one file"."""
    return engine.startswith(OURS)


def kubereduce(*arguments: str | Path) -> Engine:
    """`kubereduce ARGUMENTS`, with the trial's paths in place of {input} and {output}."""
    return lambda trial: measure([KUBEREDUCE, *_filled(arguments, trial)], trial.scratch, trial.cap)


def python_script(*arguments: str | Path) -> Engine:
    """`python ARGUMENTS` in our own environment, with the trial's paths in place of {input} and {output}."""
    return lambda trial: measure([sys.executable, *_filled(arguments, trial)], trial.scratch, trial.cap)


def peer(script: Path, *arguments: str | Path, environment: str = "peers") -> Engine:
    """`python SCRIPT ARGUMENTS` in a peers' environment, with the trial's paths in place of {input} and {output}."""

    def run(trial: Trial) -> Measurement:
        python = peer_python(environment)
        command = [python, script, *_filled(arguments, trial)]
        return measure(command, trial.scratch, trial.cap, environment={"PYSPARK_PYTHON": str(python)})

    return run


def self_timed(engine: Engine) -> Engine:
    """For a job that times a part of itself, and prints those seconds last. It is never stopped at the cap."""

    def run(trial: Trial) -> Measurement:
        return Measurement(float(engine(replace(trial, cap=None)).printed.split()[-1]))

    return run


def _filled(arguments: Sequence[str | Path], trial: Trial) -> list[str]:
    return [str(word).replace("{input}", str(trial.input)).replace("{output}", str(trial.output)) for word in arguments]
