"""A program's helpers and dependencies reach the pods, and a pod's death does not change its answer."""

import base64
import io
import zipfile

from tests.e2e.harness.kube import name_of
from tests.e2e.harness.words import GATED_WORDCOUNT, KEPT_APART, assert_counts, put_text


def test_a_map_pod_and_then_a_reduce_pod_are_force_deleted_mid_task(sandbox):
    expected = put_text(sandbox.bucket, files=1)
    job = sandbox.submit(
        GATED_WORDCOUNT, speculation=False, map={"parallelism": 1}, reduce={"parallelism": 1} | KEPT_APART
    )

    for role in ("map", "reduce"):
        gate = sandbox.gate(role)
        victim = gate.wait()
        assert victim.pod in map(name_of, job.pods(role))
        sandbox.kube.delete("Pod", victim.pod, force=True)
        assert gate.wait(2).pod != victim.pod
        gate.open()

    job.wait_succeeded()
    assert_counts(job.output(), expected)
    assert len(sandbox.gate("map").arrivals()) == 2, "the finished map task was run again"


def test_a_short_list_of_slow_records_gets_more_pods_and_so_does_its_reduce(sandbox):
    sandbox.bucket.put("in/a.txt", "".join(f"{number}\n" for number in range(4000)).encode())
    program = """
        import time

        def work(role, number):
            if number < 10:  # Enough for the task to judge the rest by.
                time.sleep(0.05)
            if number in (1000, 3999):
                hold(role)
            return [(number, 1)]

        def main(job):
            job.read().map_reduce(lambda _, line: work("map", int(line)), lambda key, _: work("reduce", key)).write()
    """
    # A copy of a waiting task would reach the gate from another pod, too.
    job = sandbox.submit(program, map={"parallelism": 2}, reduce={"parallelism": 2}, speculation=False)

    for gate in map(sandbox.gate, ("map", "reduce")):
        gate.wait(2)
        assert len({arrival.pod for arrival in gate.arrivals()}) == 2
        gate.open()

    job.wait_succeeded()
    assert job.output() == [(number, 1) for number in range(4000)]
    assert len(sandbox.bucket.keys("out/job/part-")) == 1


def test_a_broken_law_fails_the_job_unless_the_spec_relaxes_it(sandbox):
    sandbox.bucket.put("in/a.txt", b"1\n2\n3\n")
    program = """
        def main(job):
            job.read().map(lambda path, line: [(0, int(line))]).reduce_by_key(lambda a, b: a - b).write()
    """
    error = sandbox.submit(program, name="strict").wait_failed()["error"]
    assert (error["reason"], sandbox.bucket.keys("out/strict/_SUCCESS")) == ("BrokenLaw", [])
    assert "on 1, 2 and 3" in error["message"]

    (warning,) = sandbox.submit(program, name="relaxed", laws="warn").wait_succeeded()["warnings"]
    assert "not associative" in warning


def test_a_streaming_pipeline_with_no_reduce_tasks(sandbox):
    sandbox.bucket.put("in/a.txt", b"b\na\n")
    commands = {"mapper": "cat; echo x | grep y | sort", "reducer": "wc -l"}
    sandbox.submit({"streaming": commands}, reduce={"partitions": 0}).wait_succeeded()
    assert sandbox.bucket.lines("out/job") == ["b", "a"]


def test_a_module_with_helper_code_and_data_files(sandbox):
    sandbox.bucket.put("in/a.txt", b"The cats and the dogs\nand a cat\n")
    program = """
        from operator import add
        from stemming import stem

        def terms(path, line):
            with open("stop.txt") as file:
                stop = file.read().split()
            return [(stem(word), 1) for word in line.lower().split() if word not in stop]

        def main(job, weight: int):
            job.read().map(terms).reduce_by_key(add).map(lambda term, n: [(term, n * weight)]).write()
    """
    stemming = "def stem(word):\n    return word.removesuffix('s')\n"
    sandbox.config_map("code", {"terms.py": sandbox.source(program), "stemming.py": stemming, "stop.txt": "the and a"})

    job = sandbox.submit({"module": "terms"}, files="code", params={"weight": 10})

    job.wait_succeeded()
    assert sorted(job.output()) == [("cat", 20), ("dog", 10)]


def test_declared_dependencies_are_installed_under_a_uid_that_the_image_does_not_know(sandbox):
    wheel = "shouting-1.0-py3-none-any.whl"
    index = {
        "kind": "ConfigMap",
        "metadata": {"name": "index"},
        "data": {"index.html": f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>'},
        "binaryData": {wheel: base64.b64encode(shouting_wheel()).decode()},
    }
    sandbox.kube.create(index)
    sandbox.bucket.put("in/a.txt", b"hello\n")
    program = """
        # /// script
        # dependencies = ["shouting"]
        # ///
        from shouting import shout

        def mapper(path, line):
            yield shout(line), 1
    """
    pod = {
        "securityContext": {"runAsUser": 1_000_620_000},
        "volumes": [{"name": "index", "configMap": {"name": "index"}}],
        "containers": [{"name": "main", "volumeMounts": [{"name": "index", "mountPath": "/index/shouting"}]}],
    }

    job = sandbox.submit(program, packageIndex="file:///index", template={"spec": pod})

    job.wait_succeeded()
    assert job.output() == [("HELLO", 1)]


def shouting_wheel():
    files = {
        "shouting.py": "shout = str.upper\n",
        "shouting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: shouting\nVersion: 1.0\n",
        "shouting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "shouting-1.0.dist-info/RECORD": "",
    }
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return wheel.getvalue()


def test_tasks_in_pods_see_the_state_that_main_set(sandbox):
    program = """
        import decimal, multiprocessing, random
        from concurrent.futures import ThreadPoolExecutor

        decimal.getcontext().rounding = decimal.ROUND_HALF_UP
        MISSING, dice = object(), random.Random(7)

        class Settings:
            factor = 1

        def scaled(number):
            return number * Settings.factor

        def describe(key, text):
            with multiprocessing.Pool(1) as pool:
                total = sum(pool.map(scaled, [1, 2]))
            yield key, (str(round(decimal.Decimal(text), 2)), total, hash(text), MISSING, dice.random())

        def main(job):
            Settings.factor = 5
            data = job.pairs(enumerate(["2.665"] * 2)).map(describe).sort_by_key()
            with ThreadPoolExecutor(2) as pool:
                rows = [row for pairs in pool.map(lambda _: data.collect(), range(2)) for _, row in pairs]
            job.pairs([]).write()
            return [row[:4] == ("2.67", 15, hash("2.665"), MISSING) for row in rows], len({row[4] for row in rows})
    """
    assert sandbox.submit(program).wait_succeeded()["result"] == [[True] * 4, 4]
