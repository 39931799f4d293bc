"""Fixtures of the end-to-end tests. docs/testing.md describes them."""

import os
from contextlib import ExitStack

import pytest

from tests.e2e.harness import Sandbox, Unavailable, open_cluster
from tests.e2e.harness.cluster import SHARED_ACCESS
from tests.e2e.harness.diagnostics import describe
from tests.e2e.harness.nodes import Nodes
from tests.e2e.harness.shell import ROOT

TEST_SECONDS = 900


@pytest.fixture(scope="session")
def cluster():
    if "PYTEST_XDIST_WORKER" in os.environ and SHARED_ACCESS not in os.environ:
        pytest.skip("the end-to-end tests share one cluster: run them with `python -m tests.e2e`, or without -n")
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(open_cluster())
        except Unavailable as reason:
            pytest.skip(str(reason))
        yield opened


@pytest.fixture
def sandbox(cluster):
    with cluster.sandbox() as opened:
        yield opened


@pytest.fixture
def operator(cluster, sandbox):
    return cluster.operator


@pytest.fixture
def nodes(cluster, sandbox):
    changed = Nodes(cluster)
    yield changed
    changed.restore()


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: uses the operator or nodes fixture, so no other test may run meanwhile")


def pytest_collection_modifyitems(items):
    def is_ours(item):
        return item.path.is_relative_to(ROOT / "tests/e2e")

    # Last, because the namespace cluster takes this process into its own network until the session ends.
    # The chart's test is the very last, which spares putting the default release back.
    items.sort(key=lambda item: (is_ours(item), item.path.name == "test_chart.py"))
    for item in filter(is_ours, items):
        if {"operator", "nodes"} & set(item.fixturenames):
            item.add_marker("alone")
        item.add_marker(pytest.mark.timeout(TEST_SECONDS, func_only=True))  # A first image build may take longer.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"With CI set, a skip is a failure. {report.longrepr[2]}"
    elif report.failed and call.when == "call":
        for value in item.funcargs.values():
            if isinstance(value, Sandbox):
                report.sections.append((f"namespace {value.namespace}", describe_or_explain(value)))
    return report


def describe_or_explain(sandbox):
    try:
        return describe(sandbox)
    except Exception as error:  # An exception in a report hook would end the whole run.
        return f"no diagnostics: {error!r}"
