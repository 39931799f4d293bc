"""Classes that are built once in each worker, and what a model needs of its batches and its process."""

import json
import os
import time
from types import SimpleNamespace

import pytest

import kubereduce as kr
from kubereduce.launch.host.environment import VISIBLE_GPUS, gpus
from kubereduce.launch.local import processes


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
