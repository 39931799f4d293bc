"""What a job's pod tells autoscalers and service meshes. Other clusters ignore it, and a template overrides it.

A job's own ports go round a mesh's proxy. They carry mutual TLS already, to a pod's bare address, for which Istio adds
none of its own and so would refuse the call in STRICT mode. A proxy would also answer for a dead node.
"""

from kubereduce.engine.protocol.control import CONTROL_PORT, TASK_PORT
from kubereduce.spec import MAIN_CONTAINER
from kubereduce_operator.pods import PodRole

PORTS = {"tcp-polls": CONTROL_PORT, "tcp-tasks": TASK_PORT}  # Istio takes the protocol from the name.


def annotations_of(role: PodRole) -> dict[str, str]:
    common = {
        "kubectl.kubernetes.io/default-container": MAIN_CONTAINER,
        "proxy.istio.io/config": '{"holdApplicationUntilProxyStarts": true}',  # The store is reached through it.
    }
    if role == "coordinator":
        ports = ",".join(map(str, PORTS.values()))
        return common | {
            "karpenter.sh/do-not-disrupt": "true",
            "traffic.sidecar.istio.io/excludeInboundPorts": ports,
            "config.linkerd.io/skip-inbound-ports": ports,
        }
    return common | {
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",  # Or it never removes a node that has one.
        "traffic.sidecar.istio.io/excludeOutboundPorts": str(TASK_PORT),
        "config.linkerd.io/skip-outbound-ports": str(TASK_PORT),
    }
