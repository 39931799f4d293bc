import gc
import inspect
import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["KUBEREDUCE_REUSE_KEY"] = "the key of the tests, not the user's own"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would search thousands of tests for cycles.


@pytest.fixture(scope="module", autouse=True)
def without_other_test_files(request):
    """A job searches its user's modules for state. With every test file among them, that was half of a small job."""
    used = {request.module, *map(inspect.getmodule, filter(_is_code, vars(request.module).values()))}
    others = {name: module for name, module in sys.modules.items() if _is_test_file(name) and module not in used}
    for name in others:
        del sys.modules[name]
    yield
    sys.modules.update(others)


def _is_code(value):
    return inspect.ismodule(value) or inspect.isfunction(value) or inspect.isclass(value)


def _is_test_file(name):
    return name.startswith("tests.") and name.rpartition(".")[2].startswith("test_")


@pytest.fixture(scope="session")
def shared_data():
    """Third-party reference data, which is kept outside the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("KUBEREDUCE_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}; set KUBEREDUCE_TEST_DATA")
    return folder
