"""The pins of the image, and what the end-to-end suite does on a machine with no cluster."""

import os
import sys
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.e2e.harness.shell import ROOT, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}

    for needed in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]):
        if needed.name != "pip":  # It comes with Python.
            assert pins[canonicalize_name(needed.name)] in needed.specifier, needed


def test_the_chart_has_the_packages_version():
    assert yaml.safe_load((ROOT / "charts/kubereduce/Chart.yaml").read_text())["appVersion"] == PROJECT["version"]


@pytest.mark.parametrize(("ci", "exit_code", "verdict"), [("", 0, "1 skipped"), ("true", 1, "a skip is a failure")])
def test_without_a_cluster_the_suite_skips_and_says_why_except_in_ci(tmp_path, ci, exit_code, verdict):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"CI": ci, "KUBEREDUCE_E2E_PROVIDER": "namespaces", "KUBEREDUCE_CLUSTER_DIR": str(tmp_path)}
    test = "tests/e2e/test_examples.py::test_word_count_by_kubectl_apply"

    done = run(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", test, cwd=ROOT, env=environment, check=False)

    assert done.returncode == exit_code
    assert verdict in done.stdout
    assert "no cluster: install Docker and kind" in done.stdout
