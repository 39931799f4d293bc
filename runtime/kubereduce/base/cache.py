"""The folders of this user's cache."""

import os
from pathlib import Path


def packages_folder() -> Path:
    return cache_folder() / "packages"


def cache_folder() -> Path:
    """Where kubereduce keeps what it can do without: installed packages and the history of recent runs."""
    if folder := os.environ.get("KUBEREDUCE_CACHE"):
        return Path(folder).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "kubereduce").absolute()
