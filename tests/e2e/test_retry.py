"""Programs that raise, crash, outgrow their memory, straggle or hang."""

import json
import time

from tests.e2e.harness import wait_for
from tests.support.stepped_job import SteppedJob, names, reasons


def test_a_task_that_always_raises_and_a_coordinator_that_always_crashes_fail_with_their_cause(sandbox):
    sandbox.bucket.put("in/numbers.txt", "1\n2\nthree\n")
    raising = sandbox.submit(
        """
        def mapper(path, line):
            print("reading", line)
            yield int(line), 1
        """,
        "raising",
        maxAttempts=2,
    )
    crashing = sandbox.submit(
        """
        import os, time

        def main(job):
            os.write(2, b"last words\\n")
            hold("main")
            os._exit(3)
        """,
        "crashing",
        maxAttempts=2,
    )
    sandbox.may_fail |= {raising.uid, crashing.uid}
    main = sandbox.gate("main").open()

    status = raising.wait_failed()
    assert (status["error"]["attempt"], status["map"]["failed"]) == (2, 2)
    assert "numbers.txt" in status["error"]["message"]
    assert "line 3" in status["error"]["message"] or "byte 4" in status["error"]["message"]
    assert "yield int(line), 1" in status["error"]["traceback"]
    assert "ValueError" in status["message"]
    raising.wait_no_pods()
    logs = sandbox.bucket.keys(f"_kubereduce/{raising.uid}/logs/")
    assert b"reading three" in b"".join(map(sandbox.bucket.get, logs))

    status = crashing.wait_failed()
    assert (status["error"]["reason"], len(main.arrivals())) == ("CoordinatorCrashed", 2)
    assert "exited with code 3" in status["message"]
    assert "last words" in status["error"]["traceback"]
    wait_for(lambda: names(crashing.pods()) == [status["error"]["worker"]], "only the crashed coordinator to remain")
    assert "last words" in sandbox.kube.logs(status["error"]["worker"])
    assert not sandbox.bucket.keys("out/")
    assert not (raising.scratch() | crashing.scratch()) & {"data", "journal"}


def test_out_of_memory_names_the_task_and_the_limit_and_a_ceiling_cures_it(sandbox):
    sandbox.bucket.put("in/hungry.txt", "word\n")
    program = """
        def mapper(path, line):
            yield line, len(b"x" * (400 << 20))
    """
    small = {"resources": {"limits": {"memory": "320Mi"}}}
    capped = sandbox.submit(program, "capped", maxAttempts=2, map=small)
    growing = sandbox.submit(program, "growing", map=small | {"memoryCeiling": "600Mi"})

    error = capped.wait_failed()["error"]
    assert error["reason"] == "OutOfMemory"
    assert "hungry.txt" in error["message"]
    assert "320 MiB" in error["message"]

    assert growing.wait_succeeded()["failures"][0]["reason"] == "OutOfMemory"
    assert growing.output() == [("word", 400 << 20)]
    limits = [pod["spec"]["containers"][0]["resources"]["limits"]["memory"] for pod in growing.pods_seen("map")]
    assert (limits[0], limits[-1]) == ("320Mi", "600Mi")
    assert "MemoryRaised" in reasons(growing)


def test_a_straggler_gets_a_copy_unless_that_is_off_and_then_it_times_out(sandbox):
    # The task for `slow` waits at a gate named after its pod, so that each attempt has its own.
    program = """
        import os

        def mapper(path, line):
            if line.startswith("slow"):
                hold("started", os.environ["KUBEREDUCE_POD"].split("-")[0])
                hold(os.environ["KUBEREDUCE_POD"])
            for word in line.split():
                yield word, 1

        def reducer(word, counts):
            yield word, sum(counts)
    """
    steps, started = SteppedJob(sandbox, ["quick", "slow"]), sandbox.gate("started").open()
    copied = steps.submit("copied", program, map={"parallelism": 2})
    alone = steps.submit("alone", program, speculation=False, taskTimeoutSeconds=15, maxAttempts=1)

    def attempts(job):
        return [arrival.pod for arrival in started.arrivals() if arrival.label == job.name]

    first, copy = wait_for(lambda: len(attempts(copied)) > 1 and attempts(copied), "a speculative copy")
    assert first != copy
    sandbox.gate(copy).open()
    assert steps.assert_right(copied)["map"]["failed"] == 0

    error = alone.wait_failed()["error"]
    assert (error["reason"], len(attempts(alone))) == ("Stalled", 1)
    assert "slow.txt" in error["message"]


def test_status_is_small_and_seldom_written_whatever_the_job_reports(sandbox):
    sandbox.bucket.put("in/lines.txt", "".join(f"{number:09}\n" for number in range(1000)))
    program = """
        import kubereduce as kr

        def count(path, line):
            kr.count("<&>" * 20 + line)
            yield line, 1

        def main(job):
            return [job.read().map(count).count(), "x" * 1_000_000]
    """
    began = time.monotonic()
    created = sandbox.kube.create(sandbox.manifest(program, input={"splitSize": 20}, output=None))
    job = sandbox.job("job")
    status = job.wait_succeeded()
    seconds = time.monotonic() - began

    assert (status["map"]["done"], status["omitted"]) == (500, ["counters", "result"])
    assert status["counters"]
    query = {"watch": "true", "resourceVersion": created["metadata"]["resourceVersion"], "timeoutSeconds": 2}
    writes = [json.loads(line) for line in sandbox.kube.open("GET", sandbox.kube.path("MapReduceJob"), **query)]
    assert 2 <= len(writes) <= seconds + 2
    assert max(len(json.dumps(write["object"]["status"])) for write in writes) < 32_000
