import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would search thousands of tests for cycles.


@pytest.fixture(scope="session")
def shared_data():
    """Third-party reference data, which is kept outside the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("KUBEREDUCE_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}; set KUBEREDUCE_TEST_DATA")
    return folder
