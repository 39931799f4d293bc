"""What a job's pod tells autoscalers and service meshes. Other clusters ignore it, and a template overrides it.

A job's own ports go round a mesh's proxy. The job's key guards them already. Calls go to a pod's bare address, for
which Istio adds no TLS of its own and so would refuse them in STRICT mode. A proxy would also answer for a dead node.
"""

from kubereduce.engine.protocol.control import CONTROL_PORT, INVITATION_PORT, TASK_PORT
from kubereduce.spec import MAIN_CONTAINER
from kubereduce_operator.pods import PodRole


def ports_of(role: PodRole) -> dict[str, int]:
    """Where it listens. Istio takes the protocol from the name."""
    if role == "coordinator":
        return {"tcp-polls": CONTROL_PORT, "tcp-tasks": TASK_PORT}
    return {"tcp-invitations": INVITATION_PORT}


def annotations_of(role: PodRole) -> dict[str, str]:
    inbound = ",".join(map(str, ports_of(role).values()))
    outbound = str(INVITATION_PORT if role == "coordinator" else TASK_PORT)
    common = {
        "kubectl.kubernetes.io/default-container": MAIN_CONTAINER,
        "proxy.istio.io/config": '{"holdApplicationUntilProxyStarts": true}',  # The store is reached through it.
        "traffic.sidecar.istio.io/excludeInboundPorts": inbound,
        "traffic.sidecar.istio.io/excludeOutboundPorts": outbound,
        "config.linkerd.io/skip-inbound-ports": inbound,
        "config.linkerd.io/skip-outbound-ports": outbound,
    }
    if role == "coordinator":
        return common | {"karpenter.sh/do-not-disrupt": "true"}
    # Or the autoscaler never removes a node that has a worker.
    return common | {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
