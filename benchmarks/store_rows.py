"""The benchmarks whose input, shuffle and output are in MinIO, behind a proxy that delays each request."""

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks import data, outputs
from benchmarks.local_rows import JOBS
from benchmarks.model import OURS, Row, Skipped, Trial
from benchmarks.process import Measurement, measure
from tests.support import minio
from tests.support.s3_proxy import Proxy

AT_ONCE = f"{OURS}, no delay"
DELAY_SECONDS = 0.03


@contextmanager
def store() -> Iterator[None]:
    try:
        minio.minio_endpoint()
    except pytest.skip.Exception as reason:
        raise Skipped(str(reason)) from None
    yield


@functools.cache
def uploaded(folder: Path) -> minio.Bucket:
    bucket = minio.Bucket(minio.minio_endpoint())
    for path in folder.iterdir():
        bucket.put(f"in/{path.name}", path.read_bytes())
    return bucket


def timed(job: str, delay: float, trial: Trial) -> Measurement:
    bucket = uploaded(trial.input)
    folders = [f"{bucket.url}/{name}" for name in ("in", "out", "scratch")]
    command = [sys.executable, str(JOBS / "from_python.py"), job, *folders]
    with Proxy(bucket.endpoint, latency=delay) as proxy:
        settings = {"AWS_ENDPOINT_URL": proxy.endpoint}
        settings |= {"AWS_ACCESS_KEY_ID": minio.ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": minio.SECRET_KEY}
        measured = measure(command, trial.scratch, environment=settings, isolated=False)
    trial.output.mkdir()
    for key in bucket.keys("out/"):
        (trial.output / Path(key).name).write_bytes(bucket.get(key))
        bucket.client.delete_object(Bucket=bucket.name, Key=key)
    return measured


def engines(job: str) -> dict[str, functools.partial[Measurement]]:
    return {OURS: functools.partial(timed, job, DELAY_SECONDS), AT_ONCE: functools.partial(timed, job, 0)}


row = functools.partial(Row, rivals=[[AT_ONCE]], group="store", setting=store)

ROWS = [
    row("store-wordcount", "S3 at 30 ms a request: word count, 1 GB", data.resized(data.TEXT, 5), engines("wordcount")),
    row(
        "store-sort",
        "S3 at 30 ms a request: sort, 1 GB",
        data.resized(data.RECORDS, 2.5),
        engines("sort"),
        summarise=outputs.sorted_lines,
    ),
]
