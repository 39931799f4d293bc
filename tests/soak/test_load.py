"""Many jobs at once, in a cluster that holds many pods of other people's."""

import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.harness import wait_for
from tests.e2e.harness.kube import name_of
from tests.e2e.harness.watching import watch_until
from tests.e2e.harness.words import assert_counts, put_text

JOBS, UNRELATED_PODS = 200, 2000
QUOTA_PODS = 10  # The nodes share the cores of one machine, which hundreds of pods starting at once would swamp.
MOST_BYTES, MOST_STATUS_SECONDS = 200_000_000, 2
SAMPLE_SECONDS, PROBE_SECONDS, STALL_SECONDS = 2, 20, 240
METRICS_PORT = 8080

WORDCOUNT = """
    def mapper(path, line):
        for word in line.split():
            yield word, 1

    def reducer(word, counts):
        yield word, sum(counts)
"""
WORDCOUNT_IN_ONE_MAP_TASK = """
    from collections import Counter

    def main(job):
        job.read().map_partitions(lambda lines: Counter(" ".join(line for _, line in lines).split()).items()).write()
"""
PROGRAMS = [WORDCOUNT, *4 * [WORDCOUNT_IN_ONE_MAP_TASK]]  # Starting pods is most of the cost, and these need one less.


@pytest.fixture
def unrelated_pods(cluster, scaled):
    """They name a scheduler that does not exist, so they stay objects and never run."""
    spec = {"schedulerName": "nobody", "containers": [{"name": "idle", "image": "localhost/absent:1"}]}
    namespace = cluster.kube.create({"kind": "Namespace", "metadata": {"generateName": "unrelated-"}})
    kube = cluster.kube.within(name_of(namespace))
    pods = [{"kind": "Pod", "metadata": {"name": f"pod-{n}"}, "spec": spec} for n in range(scaled(UNRELATED_PODS))]
    with ThreadPoolExecutor(4) as pool:
        try:
            wait_for(lambda: kube.get("ServiceAccount", "default"), "the namespace's service account")
            yield list(pool.map(kube.create, pods))
        finally:
            list(pool.map(lambda pod: kube.delete("Pod", name_of(pod), force=True), pods))
            cluster.kube.delete("Namespace", kube.namespace)


class Gauges:
    """The operator's own metrics, and the most memory that they have shown."""

    def __init__(self, operator):
        self._operator, [self._pod] = operator, operator.pods()
        self.peak_bytes = self._ended_before = 0
        self._ended_before = self.jobs_ended()

    def jobs_ended(self):
        text = self._operator.kube.call_pod(name_of(self._pod), METRICS_PORT, "/metrics")
        values = {name: float(value) for name, value in re.findall(r"(?m)^([^#\s]+) (\S+)$", text)}
        self.peak_bytes = max(self.peak_bytes, values["process_resident_memory_bytes"])
        ended = sum(values[f'kubereduce_jobs{{phase="{phase}"}}'] for phase in ("Succeeded", "Failed"))
        return int(ended) - self._ended_before

    def has_restarted(self):
        def restarts(pod):
            return pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"]

        return list(map(restarts, self._operator.pods())) != [restarts(self._pod)]


@pytest.mark.timeout(3600)
def test_many_jobs_at_once_beside_many_unrelated_pods(cluster, sandbox, unrelated_pods, scaled):
    kube, gauges = sandbox.kube, Gauges(cluster.operator)
    expected = put_text(sandbox.bucket, files=1)
    kube.create({"kind": "ResourceQuota", "metadata": {"name": "pods"}, "spec": {"hard": {"pods": str(QUOTA_PODS)}}})
    wait_for(lambda: kube.get("ResourceQuota", "pods").get("status", {}).get("used"), "the quota to count")

    began = time.monotonic()
    jobs = [sandbox.submit(PROGRAMS[number % len(PROGRAMS)], f"job-{number:03}") for number in range(scaled(JOBS))]
    applied = time.monotonic()
    watch_until(kube, jobs[-1].get(), has_phase, "the last job's status")
    print(f"\nApplied {len(jobs)} jobs beside {len(unrelated_pods)} pods in {applied - began:.1f} s")
    print(f"The last had a status {time.monotonic() - applied:.1f} s later")

    delays = follow(sandbox, gauges, len(jobs))
    print(f"All ended after {time.monotonic() - began:.0f} s, with {len(sandbox.recorder.seen())} pods")
    print(f"Operator: at most {gauges.peak_bytes / 1e6:.0f} MB resident")
    print(f"Status of {len(delays)} new jobs: median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s")

    sandbox.refuse_failed_jobs()
    for job in jobs:
        assert_counts(job.output(), expected)
    wait_for(lambda: not kube.list("Pod"), "every pod to go")
    assert not gauges.has_restarted()
    assert gauges.peak_bytes < MOST_BYTES
    assert max(delays) < MOST_STATUS_SECONDS


def has_phase(job):
    return job.get("status", {}).get("phase")


def follow(sandbox, gauges, total):
    """Wait for the jobs to end. Returns how long a new job waited for its status, at regular times meanwhile."""
    delays, ended, progressed, probed = [], 0, time.monotonic(), time.monotonic()
    while ended < total:
        time.sleep(SAMPLE_SECONDS)
        if (now_ended := gauges.jobs_ended()) > ended:
            ended, progressed = now_ended, time.monotonic()
        assert time.monotonic() - progressed < STALL_SECONDS, f"stalled after {ended} jobs"
        if time.monotonic() - probed > PROBE_SECONDS or (ended >= total and not delays):
            probed = time.monotonic()
            probe = sandbox.kube.create(sandbox.manifest(WORDCOUNT, f"probe-{len(delays)}"))
            watch_until(sandbox.kube, probe, has_phase, "a new job's status")
            delays.append(time.monotonic() - probed)
            sandbox.kube.delete("MapReduceJob", name_of(probe))
            print(f"{ended} have ended; a new job's status took {delays[-1]:.2f} s; {gauges.peak_bytes / 1e6:.0f} MB")
    return delays
