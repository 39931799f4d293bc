"""Classes that are built once in each worker, and what a model needs of its batches and its process."""

import asyncio
import gc
import json
import os
import time
from ast import literal_eval
from collections import Counter
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import kubereduce as kr
from kubereduce.launch.host.environment import VISIBLE_GPUS, gpus
from kubereduce.launch.local import processes
from tests.support import jobs


@pytest.mark.parametrize(("named", "expected"), [("", ["0", "1"]), ("GPU-a,GPU-b", ["GPU-a", "GPU-b"])])
def test_a_pod_numbers_its_gpus_unless_they_are_named(monkeypatch, named, expected):
    monkeypatch.setenv(VISIBLE_GPUS, named)
    assert gpus(2) == expected


def test_each_worker_has_its_own_gpu_and_leaves_it_to_its_replacement(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "json", SimpleNamespace(dumps=lambda host: json.dumps([*host, ["0", "1"]])))

    def device(task, _):
        own = os.environ["CUDA_VISIBLE_DEVICES"]
        if own == "1" and not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        (tmp_path / f"task-{task}").touch()
        while len(list(tmp_path.glob("task-*"))) < 2:  # So that the two run at once.
            time.sleep(0.01)
        yield own, None

    done = kr.run(lambda job: job.pairs([(0, 0), (1, 0)]).map(device).collect(), workers=2)
    assert sorted(done.result) == [("0", None), ("1", None)]
    assert (tmp_path / "crashed").exists()


class Model:
    def __init__(self, name="plain"):
        self.identity = name, os.getpid(), os.urandom(8)

    def __call__(self, key, value):
        yield self.identity, value


class FrameModel(Model):
    def __call__(self, frame):
        return frame.with_columns(key=pl.lit(repr(self.identity)))


def test_a_class_is_built_once_a_process_for_all_tasks_and_rounds():
    def main(job, data):
        class Local(Model):
            pass

        seen, held, other = set(), partial(Model, "b"), partial(Model, "c")
        for _ in range(3):
            for model in (Model, partial(Local, "a"), held, other, Local):
                seen |= {(model is Local, *key) for key, _ in data.map(model).collect()}
            seen |= {(None, *literal_eval(key)) for key, _ in data.map_batches(FrameModel).collect()}
        return Counter(each[:3] for each in seen)

    built = jobs.run_on([(n, n) for n in range(8)], main, **jobs.PROCESSES).result
    assert set(built.values()) == {1} and 6 <= len(built) <= 12


def test_a_class_is_built_anew_when_what_it_reads_has_changed_and_the_old_one_goes():
    def main(job):
        seen = []
        for size in (1, 1, 2):

            class Sized:
                def __init__(self, size=size):
                    self.size, self.rivals = size, sum(type(each).__name__ == "Sized" for each in gc.get_objects()) - 1

                def __call__(self, key, value):
                    yield self.size, self.rivals

            seen += job.pairs([(0, 0)]).map(Sized).collect()
        return seen

    assert kr.run(main, workers=0).result == [(1, 0), (1, 0), (2, 0)]


def test_an_async_class_is_built_on_the_loop_that_all_its_calls_use():
    class Client:
        def __init__(self):
            self.loop = asyncio.get_running_loop()

        async def __call__(self, key, value):
            return [(key, self.loop is asyncio.get_running_loop())]

    pairs = jobs.evaluate([(0, 0), (1, 0)], lambda data: data.map(Client, concurrency=2), split_size=jobs.LINE_BYTES)
    assert pairs == [(0, True), (1, True)]


def test_a_class_that_cannot_be_built_or_called_fails_the_job():
    class Broken(Model):
        def __init__(self):
            raise OSError("no weights")

    with pytest.raises(kr.JobFailed, match="no weights"):
        jobs.evaluate([(0, 0)], lambda data: data.map(Broken, max_errors=5))
    with pytest.raises(kr.ProgramError, match="the class SimpleNamespace needs a __call__ method"):
        jobs.evaluate([(0, 0)], lambda data: data.map_batches(SimpleNamespace))
    with pytest.raises(kr.ProgramError, match=r"batch_size must be a whole number from 1 to .*, not 0"):
        jobs.evaluate([(0, 0)], lambda data: data.map_batches(FrameModel, batch_size=0))


@pytest.mark.parametrize("size", [1, 3, 8, 50])
def test_batches_are_full_but_for_a_tasks_last(size):
    def sized(frame):
        return frame.with_columns(value=pl.lit(frame.height))

    pairs = [(n, {n}) for n in range(20)]
    found = jobs.evaluate(pairs, lambda data: data.map_batches(sized, batch_size=size), tuning=jobs.SQUEEZED)
    assert found == [(n, size if n < 20 - 20 % size else 20 % size) for n in range(20)]


VECTORS = np.arange(60, dtype=np.float32).reshape(10, 6)
IN_ARRAYS = {"key": pl.Int64, "value": pl.Array(pl.Float32, 6)}


def viewed(frame):
    return frame.with_columns(value=pl.Series(frame["value"].to_numpy(allow_copy=False) + 1))


@pytest.mark.parametrize("batch_size", [None, 4])
@pytest.mark.parametrize(
    ("source", "schema"),
    [
        (lambda job, folder: job.read(folder / "arrays.parquet"), None),
        (lambda job, folder: job.read(folder / "arrays.parquet").map_batches(lambda frame: frame), None),
        (lambda job, folder: job.read(folder / "lists.parquet"), IN_ARRAYS),
        (lambda job, folder: job.pairs(enumerate(VECTORS)), IN_ARRAYS),
        (lambda job, folder: job.pairs(enumerate([*VECTORS[:-1], VECTORS[-1].tolist()])), IN_ARRAYS),
    ],
)
def test_array_columns_reach_numpy_without_a_copy(tmp_path, source, schema, batch_size):
    table = pl.DataFrame({"key": range(10), "value": VECTORS})
    table.write_parquet(tmp_path / "arrays.parquet", row_group_size=3)
    table.cast({"value": pl.List(pl.Float32)}).write_parquet(tmp_path / "lists.parquet", row_group_size=3)
    done = kr.run(
        lambda job: source(job, tmp_path).map_batches(viewed, schema, batch_size=batch_size).collect(), workers=0
    )
    assert done.result == list(enumerate((VECTORS + 1).tolist()))


def test_images_become_one_array_and_a_misfit_is_named():
    def shapes(values, dtype):
        def shape(frame):
            return pl.DataFrame({"key": [str(frame["value"].to_numpy(allow_copy=False).shape)], "value": [0]})

        return kr.run(
            lambda job: job.pairs(enumerate(values)).map_batches(shape, {"value": dtype}).collect(), workers=0
        )

    assert shapes(np.ones((2, 4, 5, 3), np.int64), pl.Array(pl.UInt8, (4, 5, 3))).result == [("(2, 4, 5, 3)", 0)]
    for misfits in ([np.ones(3), np.ones(2)], [np.ones(2)], [np.array([1, 2, 300])], [np.array(1)]):
        with pytest.raises(kr.ProgramError, match="does not fit its type"):
            shapes(misfits, pl.Array(pl.UInt8, 3))
