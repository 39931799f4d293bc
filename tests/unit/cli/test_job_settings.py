"""A setting means the same as a flag of `run`, as a flag of `submit` and in a manifest."""

import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from kubereduce.engine.settings import Tuning

SMALLEST = Tuning().vectorize_bytes


def test_flags_and_a_manifest_give_the_same_parameters(cli):
    Path("job.yaml").write_text("""
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
spec:
  params: {day: 2024-02-02, since: 20240202, codes: [US], rate: 0.1}
  program:
    inline: |
      from datetime import date, datetime
      from decimal import Decimal
      def main(job, since: datetime, day=date.min, codes=("DE", "FR"), rate=Decimal(1)):
          return repr((since, day, codes, rate))
""")
    flags = ["-p", "day=2024-02-02", "-p", "since=20240202", "-p", 'codes=["US"]', "-p", "rate=0.1"]
    for extra in ([], flags):
        done = cli("run", "-q", "--workers", "0", "-f", "job.yaml", *extra)
        assert repr((datetime(2024, 2, 2), date(2024, 2, 2), ("US",), Decimal("0.1"))) in done.out


@pytest.mark.parametrize(
    ("flags", "status", "said"), [([], 1, True), (["--laws", "warn"], 0, True), (["--laws", "off"], 0, False)]
)
def test_the_laws_are_set_by_a_flag_or_by_the_manifest_that_submit_writes(cli, flags, status, said):
    Path("job.py").write_text("def main(job): return job.pairs(enumerate([1, 2, 3])).reduce(lambda a, b: a - b)")
    Path("job.yaml").write_text(cli("submit", "job.py", "--dry-run", *flags).out)
    for program in (["job.py", *flags], ["-f", "job.yaml"]):
        done = cli("run", "-q", "--workers", "0", *program)
        assert (done.status, "not associative" in done.err, "--debug" in done.err) == (status, said, False)


@pytest.mark.parametrize(
    ("field", "flags", "smallest"),
    [
        ("", [], SMALLEST),
        ("vectorize: on", [], SMALLEST),
        ("vectorize: off", [], None),
        ("vectorize: 'off'", [], None),
        ("vectorize: off", ["--vectorize", "on"], SMALLEST),
        ("", ["--vectorize", "off"], None),
        ("vectorize: on", ["--debug"], None),
    ],
)
def test_vectorize_reaches_the_workers_however_it_is_spelled(cli, field, flags, smallest):
    Path("job.py").write_text(
        "from kubereduce.base import context\n"
        "def ask(key, value): yield key, context.current().worker.vectorize_bytes\n"
        "def main(job): return job.pairs([(0, 0)]).map(ask).collect()"
    )
    Path("job.yaml").write_text(f"{cli('submit', 'job.py', '--dry-run').out}  {field}\n")
    assert json.loads(cli("run", "-q", "--workers", "0", "-f", "job.yaml", *flags).out) == [[0, smallest]]


def test_a_bare_off_in_a_manifest_gets_advice(cli):
    Path("job.yaml").write_text(cli("submit", "sort", "--dry-run", "--laws", "off").out.replace("'off'", "off"))
    assert "in quotes" in cli("run", "-f", "job.yaml").err


@pytest.mark.parametrize("flags", [["--reducer", "NONE"], ["--reducer", "cat", "--partitions", "0"]])
def test_a_streaming_job_is_made_map_only_by_a_flag_or_by_its_manifest(cli, flags):
    Path("in.txt").write_text("b\na\n")
    Path("job.yaml").write_text(cli("submit", "--mapper", "cat", *flags, "--dry-run").out)
    for program in (["--mapper", "cat", *flags], ["-f", "job.yaml"]):
        assert cli("run", "-q", "--workers", "0", *program, "-i", "in.txt").out == "b\na\n"
