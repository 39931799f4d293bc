"""Running the command-line tools."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
STATE = Path(os.environ.get("KUBEREDUCE_CLUSTER_DIR", "/var/tmp/kubereduce-cluster"))


def find_tool(name):
    """The copy that install.sh made, whose version is known, else the user's own."""
    return shutil.which(name, path=STATE / "bin") or shutil.which(name)


def run(*command, check=True, **options):
    """Run to the end, capturing text. A failure carries the command's own words."""
    __tracebackhide__ = True
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if check and done.returncode:
        raise RuntimeError(f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def fingerprint(*paths, extra=""):
    """A short digest of files and folders, which tells whether a build is current."""
    digest = hashlib.sha256(extra.encode())
    for path in paths:
        for file in sorted([ROOT / path, *(ROOT / path).rglob("*")]):
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(bytes(file.relative_to(ROOT / path)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:12]
