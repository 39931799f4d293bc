"""What a job may say about its pods.

A template lists the pod fields that it allows. Those that the promises rest on (the restart policy, the API token, the
host's namespaces, the main container's command) are left out, so the API server refuses them by name.
"""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from kubereduce.spec.base import GROUP, MAIN_CONTAINER, Check, Count, Name, Object, Section, Size
from kubereduce.spec.sections import with_options

Quantity = (
    Annotated[float, Meta(ge=0)]
    | Annotated[int, Meta(ge=0)]
    | Annotated[str, Meta(pattern=r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$")]
)
Parallelism = Annotated[int, Meta(ge=1, le=1000)]
Labels = Annotated[dict[str, str], Meta(max_length=64)]


class Resources(Section, frozen=True):
    requests: dict[str, Quantity] = {}
    """What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`."""
    limits: dict[str, Quantity] = {}
    """What the container may not exceed. A memory request without a limit is the limit too."""


class Container(Section, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=63)] = MAIN_CONTAINER
    """`main` adds to kubereduce's own container. Any other name is a container of its own, which needs an image."""
    env: list[Object] = []
    """Environment variables, merged by name."""
    env_from: list[Object] = []
    """ConfigMaps and Secrets to take environment variables from."""
    volume_mounts: list[Object] = []
    """Mounts, merged by mountPath."""
    security_context: Object = {}
    """Merged over defaults that pass Pod Security `restricted`."""
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = None
    """As in a Pod."""
    lifecycle: Object = {}
    """As in a Pod."""
    image: str | None = None
    """As in a Pod. Not for `main`."""
    command: list[str] = []
    """As in a Pod. Not for `main`."""
    args: list[str] = []
    """As in a Pod. Not for `main`."""
    working_dir: str | None = None
    """As in a Pod. Not for `main`."""
    resources: Resources | None = None
    """As in a Pod. Not for `main`."""
    restart_policy: Literal["Always"] | None = None
    """Makes an init container a sidecar. Not for `main`."""
    ports: list[Object] = []
    """As in a Pod. Not for `main`."""
    startup_probe: Object = {}
    """As in a Pod. Not for `main`."""

    checks: ClassVar = (
        Check(
            "self.name == 'main' || has(self.image)",
            "give this container an image, or name it main to add to kubereduce's own container",
        ),
        Check(
            "self.name != 'main' || !(has(self.image) || has(self.resources))",
            "set the main container's image in spec.image, and its resources in spec.map, spec.reduce or "
            "spec.coordinator",
        ),
        Check(
            "self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir) || has(self.ports) "
            "|| has(self.restartPolicy) || has(self.startupProbe))",
            "remove command, args, workingDir, ports, restartPolicy and startupProbe from the main container: "
            "kubereduce starts and watches it",
        ),
    )


Containers = Annotated[list[Container], Meta(max_length=16)]


class PodSpec(Section, frozen=True):
    containers: Containers = []
    """Merged by name. A sidecar need not exit: the pod is deleted when its work is done."""
    init_containers: Containers = []
    """Merged by name."""
    volumes: list[Object] = []
    """Merged by name. One named `work` replaces the emptyDir at /tmp that holds spills."""
    node_selector: dict[str, str] = {}
    """As in a Pod."""
    affinity: Object = {}
    """As in a Pod. A map pod's locality rule is added to it."""
    tolerations: list[Object] = []
    """As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless you say otherwise."""
    topology_spread_constraints: list[Object] = []
    """As in a Pod."""
    priority_class_name: Name | None = None
    """As in a Pod."""
    scheduler_name: Name | None = None
    """As in a Pod."""
    scheduling_gates: list[Object] = []
    """As in a Pod. Time behind a gate does not count towards pendingTimeoutSeconds."""
    runtime_class_name: Name | None = None
    """As in a Pod."""
    image_pull_secrets: list[Object] = []
    """As in a Pod."""
    security_context: Object = {}
    """Merged over defaults that pass Pod Security `restricted`."""
    host_users: bool | None = None
    """As in a Pod."""
    host_aliases: list[Object] = []
    """As in a Pod."""
    dns_policy: Literal["ClusterFirst", "Default", "None"] | None = None
    """As in a Pod."""
    dns_config: Object = {}
    """As in a Pod."""
    termination_grace_period_seconds: Count | None = None
    """As in a Pod, but 5 by default."""


class TemplateMetadata(Section, frozen=True):
    labels: Labels = {}
    """Labels to add. Those under kubereduce.dev/ are reserved."""
    annotations: dict[str, str] = {}
    """Annotations to add."""

    checks: ClassVar = (
        Check(
            f"!has(self.labels) || self.labels.all(key, !key.startsWith('{GROUP}/'))",
            f"remove the labels that start with {GROUP}/: kubereduce sets them",
        ),
    )


class PodTemplate(Section, frozen=True):
    metadata: TemplateMetadata = TemplateMetadata()
    """Labels and annotations for the pods."""
    spec: PodSpec = PodSpec()
    """The fields of a Pod's spec that a job may set."""


class CoordinatorSpec(Section, frozen=True):
    resources: Resources = Resources()
    """By default it requests 100m CPU and 256Mi, with a limit of 1Gi. What `main` collects must fit."""
    template: PodTemplate = PodTemplate()
    """Merged over spec.template."""


class WorkerSpec(Section, frozen=True):
    parallelism: Parallelism = 4
    """The most pods at once. Fewer start when there are fewer tasks. It may change while the job runs."""
    resources: Resources = Resources()
    """A pod runs one process for each CPU, or for each GPU if it has any. By default it has 1 CPU, and 1Gi a CPU."""
    memory_ceiling: Size | None = None
    """After an out-of-memory kill, pods are replaced by ones with twice the memory, up to this much."""
    template: PodTemplate = PodTemplate()
    """Merged over spec.template."""


@with_options("reduce")
class ReduceSpec(WorkerSpec, frozen=True):
    pass
