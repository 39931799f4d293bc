"""The Kubernetes Job that clears up after a deleted job: a coordinator's pod, with its credentials and another task.

It has the operator's image, since the job's own may be too old to know that task.
"""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from kubereduce.engine.protocol import control
from kubereduce.spec import JOB_LABEL, ROLE_LABEL, UID_LABEL, JobSpec, JobStatus, MapReduceJob, Metadata, Resources
from kubereduce.spec.base import Object
from kubereduce.spec.job import ProgramSpec
from kubereduce.spec.pods import CoordinatorSpec, PodTemplate
from kubereduce_operator.bounds import Allowance
from kubereduce_operator.builders.fitting import fitted
from kubereduce_operator.builders.names import stem
from kubereduce_operator.builders.pod import NewPod, build_pod
from kubereduce_operator.builders.secret import job_for_pods
from kubereduce_operator.config import JobDefaults

DEADLINE_SECONDS = 6 * 3600  # It may have to wait for room in a quota.
KEPT_SECONDS = 3600  # For its log, and for an alert if it has failed.
NO_PROGRAM = ProgramSpec(module="none")
# A mesh's proxy that is an ordinary container would keep the Job from ending.
NATIVE_PROXY = {"sidecar.istio.io/nativeSidecar": "true", "config.alpha.linkerd.io/proxy-enable-native-sidecar": "true"}


def remains_of(job: MapReduceJob) -> MapReduceJob:
    """As much of a job as says where it writes, and with what credentials."""
    spec, metadata = job.spec, job.metadata
    assert job.status.resolved
    places = (job.status.resolved.storage.scratch_path, spec.output and spec.output.path)
    slim = JobSpec(
        program=NO_PROGRAM,
        output=spec.output,
        storage=spec.storage,
        buckets=[it for it in spec.buckets if any(f"{url}/".startswith(f"s3://{it.name}/") for url in places)],
        service_account_name=spec.service_account_name,
        template=spec.template,
        coordinator=replace(spec.coordinator, resources=Resources()),
    )
    identity = Metadata(metadata.name, namespace=metadata.namespace, uid=metadata.uid)
    return MapReduceJob(slim, identity, status=JobStatus(resolved=job.status.resolved))


def build_cleanup(remains: MapReduceJob, defaults: JobDefaults, bounds: Sequence[Allowance]) -> Object:
    assert remains.status.resolved
    resolved = replace(remains.status.resolved, image=defaults.image)
    job = replace(remains, spec=fitted(remains.spec, defaults, bounds))
    pod = build_pod(job, resolved, NewPod("coordinator", 1, 1), defaults.template)
    spec, labels = pod["spec"], pod["metadata"]["labels"] | {ROLE_LABEL: "cleanup"}
    del labels[UID_LABEL]  # It is no pod of that job's.
    annotations = NATIVE_PROXY | pod["metadata"]["annotations"]

    main, *sidecars = spec["containers"]
    told = job_for_pods(remains, resolved, defaults)
    told = replace(told, spec=replace(told.spec, template=PodTemplate(), coordinator=CoordinatorSpec()))
    main["env"].append(
        {"name": control.ENV_DELETED_JOB, "value": msgspec.json.encode(told).decode().replace("$", "$$")}
    )
    main["command"] = [*main["command"][:-1], "cleanup"]
    gone = next(mount for mount in main["volumeMounts"] if mount["mountPath"] == control.JOB_DIR)
    main["volumeMounts"].remove(gone)
    spec["volumes"] = [volume for volume in spec["volumes"] if volume["name"] != gone["name"]]
    spec["containers"] = [main]
    if sidecars:  # As these, they do not keep the Job from ending.
        spec["initContainers"] = spec.get("initContainers", []) + [it | {"restartPolicy": "Always"} for it in sidecars]
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": f"{stem(job)}-cleanup", "labels": {key: labels[key] for key in (JOB_LABEL, ROLE_LABEL)}},
        "spec": {
            "activeDeadlineSeconds": DEADLINE_SECONDS,
            "ttlSecondsAfterFinished": KEPT_SECONDS,
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec},
        },
    }
