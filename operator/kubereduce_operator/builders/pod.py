"""A job's pod, in layers: safe defaults, the users' templates, and last what the engine relies on."""

from functools import reduce

import msgspec
from msgspec import Struct

from kubereduce.engine.protocol import control
from kubereduce.spec import MAIN_CONTAINER, ROLE_LABEL, JobSpec, MapReduceJob, PodTemplate
from kubereduce.spec.base import Object
from kubereduce.spec.status import Resolved
from kubereduce_operator.builders.annotations import annotations_of, ports_of
from kubereduce_operator.builders.locality import place
from kubereduce_operator.builders.merging import MERGED_BY_NAME, merge
from kubereduce_operator.builders.names import child_metadata, stem
from kubereduce_operator.builders.sizing import PodSize, helpers, size_of
from kubereduce_operator.pods import INCARNATION_LABEL, RULE_LABEL, PodRole

GRACE_SECONDS = 5
LOST_NODE_SECONDS = 30
LOST_NODE_TAINTS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")
RESTRICTED_POD = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
RESTRICTED_CONTAINER = {"securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}


class NewPod(Struct, frozen=True):
    role: PodRole
    incarnation: int  # Of the coordinator that it is, or whose address it is given. 0 if there is none yet.
    number: int
    coordinator_ip: str = ""
    rule: int | None = None
    memory: int = 0  # If an out-of-memory kill has raised it above the spec's.
    avoid: tuple[str, ...] = ()  # Nodes that have fallen silent.
    resumed: bool = False  # An earlier coordinator has reported progress.
    verdict: str = ""  # Makes it a last coordinator, which only ends the job for this reason.


def build_pod(job: MapReduceJob, resolved: Resolved, new: NewPod, chart_template: PodTemplate) -> Object:
    templates = (chart_template, job.spec.template, getattr(job.spec, new.role).template)
    controlled = _controlled(job, resolved, new)
    # It goes first as well, so that `main` is the first container and a template's variables can refer to ours.
    pod = reduce(merge, [controlled, _defaults(resolved, new), *map(_layer, templates), controlled])

    spec = pod["spec"]
    for field in spec.keys() & MERGED_BY_NAME:
        spec[field] = [merge(RESTRICTED_CONTAINER, container) for container in spec[field]]
    spec["tolerations"] = _with_lost_nodes(spec.get("tolerations", []))
    if affinity := place(spec.get("affinity", {}), job.spec.locality, new.rule, new.avoid):
        spec["affinity"] = affinity
    return pod


def _layer(template: PodTemplate) -> Object:
    layer: Object = msgspec.to_builtins(template)
    spec = layer.get("spec", {})
    for field in spec.keys() & MERGED_BY_NAME:
        spec[field] = [{"name": MAIN_CONTAINER} | container for container in spec[field]]
    return layer


def _defaults(resolved: Resolved, new: NewPod) -> Object:
    main: Object = {
        "name": MAIN_CONTAINER,
        "securityContext": {"readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": "work", "mountPath": control.WORK_DIR}],
    }
    if secret := resolved.storage.secret_name:
        main["envFrom"] = [{"secretRef": {"name": secret}}]
        # A Secret with a misspelt key must fail, and not fall back on the node's own role.
        main["env"] = [{"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}]
    main["ports"] = [{"name": name, "containerPort": port} for name, port in ports_of(new.role).items()]
    return {
        "metadata": {"annotations": annotations_of(new.role)},
        "spec": {
            "containers": [main],
            "volumes": [{"name": "work", "emptyDir": {}}],
            "securityContext": RESTRICTED_POD,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
        },
    }


def _controlled(job: MapReduceJob, resolved: Resolved, new: NewPod) -> Object:
    name = f"{stem(job)}-{new.role}-{new.number}"
    labels = {ROLE_LABEL: new.role, INCARNATION_LABEL: str(new.incarnation)}
    if new.rule is not None:
        labels[RULE_LABEL] = str(new.rule)
    size, volumes = size_of(job.spec, new.role, new.memory), _volumes(job, new)
    main = {
        "name": MAIN_CONTAINER,
        "image": resolved.image,
        "command": ["python", "-m", "kubereduce.pod", "coordinator" if new.role == "coordinator" else "worker"],
        "env": _variables(job.spec, resolved, name, new, size),
        "resources": size.resources,
        "volumeMounts": [{"name": each["name"], "mountPath": path, "readOnly": True} for path, each in volumes.items()],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = {
        "containers": [main],
        "volumes": list(volumes.values()),
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
    }
    if job.spec.service_account_name:
        spec["serviceAccountName"] = job.spec.service_account_name
    return {"apiVersion": "v1", "kind": "Pod", "metadata": child_metadata(job, name, labels), "spec": spec}


def _variables(spec: JobSpec, resolved: Resolved, pod_name: str, new: NewPod, size: PodSize) -> list[Object]:
    """One that does not apply is set empty, so that no template can supply it."""
    workers = size_of(spec, "map"), size_of(spec, "reduce")
    values = {
        control.ENV_POD: pod_name,
        control.ENV_ROLE: new.role,
        control.ENV_RULE: "" if new.rule is None else new.rule,
        control.ENV_COORDINATOR: new.coordinator_ip,
        control.ENV_INCARNATION: new.incarnation,
        control.ENV_PROCESSES: size.processes,
        control.ENV_HAS_GPUS: "1" if size.has_gpus else "",
        control.ENV_MEMORY: size.memory,
        control.ENV_REDUCE_SLOTS: spec.reduce.parallelism * size_of(spec, "reduce").processes,
        control.ENV_MAP_SLOTS: spec.map.parallelism * size_of(spec, "map").processes,
        control.ENV_WORKER_MEMORY: min(each.memory // each.processes for each in workers),
        control.ENV_HELPERS: " ".join(helpers(spec)),
        control.ENV_RESUMED: "1" if new.resumed else "",
        control.ENV_PROTOCOL: resolved.protocol,
        control.ENV_VERDICT: new.verdict.replace("$", "$$"),
        "PYTHONHASHSEED": 0,  # A replayed `main` must walk its sets in the same order.
    }
    node = {"name": control.ENV_NODE, "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    return [node, *({"name": name, "value": str(value)} for name, value in values.items())]


def _volumes(job: MapReduceJob, new: NewPod) -> dict[str, Object]:
    """By mount path. Workers get the program and its files from the coordinator, so all see one version."""
    volumes: dict[str, Object] = {control.JOB_DIR: {"name": "kubereduce-job", "secret": {"secretName": stem(job)}}}
    for number, name in enumerate(sorted({bucket.secret_name for bucket in job.spec.buckets if bucket.secret_name})):
        secret = {"secretName": name, "optional": bool(new.verdict)}  # The job may be ending for want of it.
        volumes[f"{control.BUCKETS_DIR}/{name}"] = {"name": f"kubereduce-bucket-{number}", "secret": secret}
    if new.role != "coordinator":
        return volumes
    volumes[control.CLUSTER_DIR] = {"name": "kubereduce-cluster", "configMap": {"name": "kube-root-ca.crt"}}
    if new.verdict:
        return volumes
    if program := job.spec.program.config_map:
        source = {"name": program.name, "items": [{"key": program.key, "path": "program.py"}]}
        volumes[control.PROGRAM_DIR] = {"name": "kubereduce-program", "configMap": source}
    if job.spec.files:
        volumes[control.FILES_DIR] = {"name": "kubereduce-files", "configMap": {"name": job.spec.files}}
    return volumes


def _with_lost_nodes(tolerations: list[Object]) -> list[Object]:
    """Kubernetes would leave a pod on a lost node for five minutes."""
    covered = [each.get("key") for each in tolerations if each.get("effect") in (None, "", "NoExecute")]
    return tolerations + [
        {"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": LOST_NODE_SECONDS}
        for taint in LOST_NODE_TAINTS
        if taint not in covered
    ]
