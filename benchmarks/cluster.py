"""Engines that run on the test cluster of docs/testing.md.

A time runs from the request that creates a job until a watch shows its Complete condition. Each run starts in a
namespace with no pods, with the image already on the nodes.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.model import KUBEREDUCE, Skipped, Trial
from benchmarks.process import CORES, Measurement, RunFailed, measure
from tests.e2e.harness import Sandbox, Unavailable, open_cluster, wait_for
from tests.e2e.harness.gates import hold_source
from tests.e2e.harness.kube import condition_of, name_of
from tests.e2e.harness.watching import watch_until, watching_pods

Resource = dict[str, Any]

PROGRAM = Path(__file__).with_name("jobs") / "rounds.py"
ROLLUP = PROGRAM.with_name("rollup.py")
ONE_POD_A_CORE = {"map": {"parallelism": CORES}, "reduce": {"parallelism": CORES}}
MANY = 200
GATED = {"schedulingGates": [{"name": "example.com/never"}]}  # Two nodes could not run so many pods.


class Testbed:
    """Its engines work inside `opened()`."""

    _sandbox: Sandbox

    def __init__(self) -> None:
        self._names = (f"run-{number}" for number in itertools.count())

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                cluster = stack.enter_context(open_cluster())
            except Unavailable as reason:
                raise Skipped(reason) from None
            self._sandbox = stack.enter_context(cluster.sandbox())
            yield

    def job(self, trial: Trial, program: Path = PROGRAM, **params: int) -> Measurement:
        name, source = next(self._names), {"paths": [self._uploaded(trial.input)]}
        spec = {"input": source, "output": {"format": "text"}, "params": params, **ONE_POD_A_CORE}
        with self._alone():
            seconds, _ = self._complete(self._sandbox.manifest(program.read_text(), name, **spec))
        self._download(name, trial)
        return Measurement(seconds)

    def local_job(self, trial: Trial, program: Path = PROGRAM) -> Measurement:
        """The local runner, reading from and writing to the cluster's MinIO."""
        name, sandbox = next(self._names), self._sandbox
        command = [KUBEREDUCE, "run", program, "--input", self._uploaded(trial.input), "--output-format", "text"]
        command += ["--output", sandbox.bucket.url(f"out/{name}/")]
        access = {key: value for key, value in sandbox.cluster.environment().items() if key.startswith("AWS_")}
        measured = measure(command, trial.scratch, environment=access, isolated=False)
        self._download(name, trial)
        return measured

    def empty_round(self, trial: Trial) -> Measurement:
        """The median of 20, as `main` times them."""
        scratch = {"scratchPath": self._sandbox.bucket.url("scratch/")}
        spec = {"input": None, "output": None, "storage": scratch, "params": {"rounds": 20, "empty": True}}
        with self._alone():
            _, job = self._complete(self._sandbox.manifest(PROGRAM.read_text(), next(self._names), **spec))
        return Measurement(job["status"]["result"])

    def empty_kubernetes_jobs(self, trial: Trial, count: int = 1) -> Measurement:
        with self._alone():
            return Measurement(sum(self._complete(self._kubernetes_job("true"))[0] for _ in range(count)))

    def task_restart(self, trial: Trial) -> Measurement:
        """The job has one task, so no other worker stands ready: the time includes the start of a new pod."""
        name, sandbox = next(self._names), self._sandbox
        sandbox.bucket.put("in/line.txt", b"one line\n")
        return self._restart(sandbox.manifest(f"def mapper(path, line):\n    hold({name!r})\n", name), name)

    def kubernetes_job_restart(self, trial: Trial) -> Measurement:
        gate, sandbox = next(self._names), self._sandbox
        program = f"{hold_source(sandbox.storage['endpoint'], sandbox.bucket)}\nhold({gate!r})"
        job = self._kubernetes_job("python", "-c", program)
        own_name = {"name": "KUBEREDUCE_POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
        job["spec"]["template"]["spec"]["containers"][0]["env"] = [own_name]
        return self._restart(job, gate)

    def many_pods(self, trial: Trial, leaving: bool = False) -> Measurement:
        sandbox = self._sandbox
        sandbox.bucket.put("many/lines.txt", b"line\n" * MANY)
        source = {"paths": [sandbox.bucket.url("many/")], "splitSize": 5}
        spec = {"input": source, "map": {"parallelism": 1, "template": {"spec": GATED}}}
        manifest = sandbox.manifest("def mapper(path, line): pass", next(self._names), **spec)
        return self._scale(
            manifest, lambda job: job.get("status", {}).get("map"), lambda pods: {"map": {"parallelism": pods}}, leaving
        )

    def many_kubernetes_job_pods(self, trial: Trial, leaving: bool = False) -> Measurement:
        manifest = self._kubernetes_job("true")
        manifest["spec"] |= {"completions": MANY, "parallelism": 1}
        manifest["spec"]["template"]["spec"] |= GATED
        return self._scale(
            manifest, lambda job: job.get("status", {}).get("active"), lambda pods: {"parallelism": pods}, leaving
        )

    def _scale(
        self,
        manifest: Resource,
        has_begun: Callable[[Resource], object],
        spec_for: Callable[[int], Resource],
        leaving: bool,
    ) -> Measurement:
        """From raising a job's parallelism until its pods exist, or from lowering it again until they have gone."""
        kube = self._sandbox.kube
        with self._alone():
            job = watch_until(kube, kube.create(manifest), has_begun, "the job to begin")
            wait_for(lambda: any(pod["spec"].get("schedulingGates") for pod in kube.list("Pod")), "its first pod")
            for pods, change in [(MANY, "ADDED"), (1, "DELETED")][: 1 + leaving]:
                with watching_pods(kube) as changes:
                    started = time.perf_counter()
                    kube.patch(job["kind"], name_of(job), {"spec": spec_for(pods)})
                    if sum(1 for _ in itertools.islice(filter(change.__eq__, changes), MANY - 1)) < MANY - 1:
                        raise RunFailed(f"the job did not come to {pods} pods")
                    seconds = time.perf_counter() - started
        return Measurement(seconds)

    def _restart(self, manifest: Resource, gate_name: str) -> Measurement:
        """From the forced deletion of a pod that is at the gate until its work is there again."""
        kube, gate = self._sandbox.kube, self._sandbox.gate(gate_name)
        with self._alone():
            job = kube.create(manifest)
            pod = gate.wait().pod
            wait_for(lambda: kube.get("Pod", pod)["status"]["phase"] == "Running", f"{pod} to show as running")
            deleted = time.time()
            kube.delete("Pod", pod, force=True)
            seconds = gate.wait(2).time - deleted
            gate.open()
            self._finished(job)
        return Measurement(seconds)

    def _complete(self, manifest: Resource) -> tuple[float, Resource]:
        started = time.perf_counter()
        job = self._finished(self._sandbox.kube.create(manifest))
        return time.perf_counter() - started, job

    def _finished(self, job: Resource) -> Resource:
        def has_ended(state: Resource) -> object:
            return condition_of(state, "Complete") or condition_of(state, "Failed")

        job = watch_until(self._sandbox.kube, job, has_ended, f"{name_of(job)} to end")
        if failure := condition_of(job, "Failed"):
            raise RunFailed(failure["message"])
        return job

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Leaves no pod to slow the next run."""
        kube = self._sandbox.kube
        try:
            yield
        except (TimeoutError, AssertionError) as error:
            raise RunFailed(str(error)) from None
        finally:
            for kind in ("Job", "MapReduceJob"):
                for job in kube.list(kind):
                    kube.delete(kind, name_of(job))
            wait_for(lambda: not kube.list("Pod"), "the run's pods to go")

    def _kubernetes_job(self, *command: str) -> Resource:
        container = {
            "name": "main",
            "image": self._sandbox.cluster.access.image,
            "command": command,
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        pod = {
            "containers": [container],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        }
        return {"kind": "Job", "metadata": {"name": next(self._names)}, "spec": {"template": {"spec": pod}}}

    def _uploaded(self, folder: Path) -> str:
        bucket, prefix = self._sandbox.bucket, f"{folder.name}/"
        if not bucket.keys(prefix):
            for path in folder.iterdir():
                bucket.put(prefix + path.name, path.read_bytes())
        return bucket.url(prefix)

    def _download(self, name: str, trial: Trial) -> None:
        trial.output.mkdir()
        for key in self._sandbox.bucket.keys(f"out/{name}/part-"):
            (trial.output / Path(key).name).write_bytes(self._sandbox.bucket.get(key))
