"""Rules about the source as a whole. The import contracts in pyproject.toml order the packages."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import grimp

import kubereduce as kr
import kubereduce_operator


def test_no_modules_import_each_other_even_lazily_or_for_types():
    graph = grimp.build_graph("kubereduce", "kubereduce_operator", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # Its error names a cycle.
    assert order.index("kubereduce.io.formats.writers.columns") < order.index("kubereduce.io.formats.writers.jsonl")


def test_no_two_classes_have_one_name():
    paths = [path for package in (kr, kubereduce_operator) for path in Path(package.__file__).parent.rglob("*.py")]
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert names["Dataset"] == names["ObjectCache"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_dir_lists_the_api_and_nothing_else():
    errors = ["InputError", "JobFailed", "KubereduceError", "OutputError", "ProgramError", "StorageError", "UsageError"]
    others = ["Broadcast", "Dataset", "Job", "RunResult", "StorageConfig", "Streaming", "count", "run"]
    on_a_cluster = ["SubmittedJob", "submit"]
    others += ["BucketConfig", "Session", "session"]
    assert dir(kr) == sorted(errors + others + on_a_cluster)
    assert [getattr(kr, name).__name__ for name in dir(kr)] == dir(kr)
