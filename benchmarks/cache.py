"""What the benchmarks keep between runs, outside the repository: generated data, the peers and the results."""

import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(os.environ.get("KUBEREDUCE_BENCH_CACHE") or Path.home() / ".cache" / "kubereduce-bench").absolute()
ENVIRONMENTS = ("peers", "daft", "sail")  # Each has its requirements in NAME.txt, beside this file.


@dataclass(frozen=True)
class Data:
    """Seeded input. `write(folder, scale)` fills an empty folder; rename the data when you change what it writes."""

    name: str
    write: Callable[[Path, float], None]
    times: float = 1  # Of the size that `write` gives at the same scale.

    def at(self, scale: float) -> Path:
        """The folder that holds it, written on first use. An interrupted write is never taken for a whole one."""
        scale *= self.times
        folder = FOLDER / "data" / f"{self.name}-x{scale:g}"
        if not folder.exists():
            print(f"Generating {folder}", file=sys.stderr)
            partial = folder.with_name(f"{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            self.write(partial, scale)
            partial.rename(folder)
        return folder


def peer_python(environment: str = "peers") -> Path:
    """The interpreter of one of the peers' own virtual environments, installed on first use."""
    home, requirements = FOLDER / environment, Path(__file__).with_name(f"{environment}.txt")
    python, installed = home / "bin" / "python", home / "installed.txt"
    wanted = requirements.read_text()
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing the peers in {home}", file=sys.stderr)
        if not python.exists():
            venv.create(home, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", str(python)]
        subprocess.run([*pip, "install", "--quiet", "-r", str(requirements)], stdout=sys.stderr, check=True)
        installed.write_text(wanted)
    return python
