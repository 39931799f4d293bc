"""The survey before `map_batches`, with its findings and pairs in real scratch storage."""

import json

import kubereduce as kr
from kubereduce.launch.local.runner import Tuning
from tests.support.cli import kubereduce

NO_POLARS = """
import sys

def main(job):
    pairs = job.read().map_batches(lambda frame: frame.select(key="a", value="b")).collect()
    return pairs, [name for name in ("polars", "numpy", "pyarrow") if name in sys.modules]
"""


def test_differing_files_and_computed_pairs_each_get_one_schema(place):
    place.put("in/a.csv", b"id,name\n1,ann\n")
    place.put("in/b.csv", b"id,city\n2,Oslo\n")

    def main(job):
        cities = job.read().map_batches(lambda frame: frame.select(key="id", value="city")).map(lambda *pair: [pair])
        cities.map_batches(lambda frame: frame.with_columns(frame["value"].str.to_uppercase())).write()

    kr.run(main, place.url("in"), place.url("out"), workers=2, split_size=14, tuning=Tuning(inline_bytes=0))
    rows = [json.loads(line) for part in place.read("out") for line in part.splitlines()]
    assert rows == [{"key": "1", "value": None}, {"key": "2", "value": "OSLO"}]


def test_the_coordinator_settles_a_schema_without_polars(tmp_path):
    (tmp_path / "program.py").write_text(NO_POLARS)
    (tmp_path / "a.jsonl").write_text('{"a":1}\n{"a":2,"b":"x"}\n')
    done = kubereduce("run", tmp_path / "program.py", "-q", "-i", tmp_path / "a.jsonl", "--split-size", "8")
    assert json.loads(done.stdout) == [[[1, None], [2, "x"]], []]
