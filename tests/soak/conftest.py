"""The soak tests take the better part of an hour, so they run only when named. docs/reliability.md describes them."""

import os
from pathlib import Path

import pytest

from tests.e2e.conftest import cluster, nodes, operator, pytest_runtest_call, sandbox  # noqa: F401


def pytest_ignore_collect(collection_path, config):
    named = [(config.invocation_params.dir / argument.partition("::")[0]).resolve() for argument in config.args]
    return None if any(path.is_relative_to(Path(__file__).parent) for path in named) else True


@pytest.fixture
def scaled():
    """A count, times KUBEREDUCE_SOAK_SCALE."""
    return lambda count: max(1, round(count * float(os.environ.get("KUBEREDUCE_SOAK_SCALE", "1"))))
