"""A pod's resources, with their defaults, and the processes and memory that the engine may count on."""

from typing import NamedTuple

from kubereduce.base.sizes import GIB, MIB
from kubereduce.spec import JobSpec, Resources
from kubereduce.spec.base import Object
from kubereduce_operator.pods import PodRole, amount_of

MEMORY_PER_PROCESS = GIB
COORDINATOR_CPU, COORDINATOR_MEMORY_REQUEST = "100m", 256 * MIB


class PodSize(NamedTuple):
    processes: int
    memory: int  # The limit, in bytes.
    resources: Object


def size_of(spec: JobSpec, role: PodRole, least_memory: int = 0) -> PodSize:
    """Every pod has a memory limit: the engine sizes its buffers by it."""
    given: Resources = getattr(spec, role).resources
    requests, limits = ({name: str(amount) for name, amount in each.items()} for each in (given.requests, given.limits))
    is_worker = role != "coordinator"
    if "cpu" not in requests | limits:
        requests["cpu"] = "1" if is_worker else COORDINATOR_CPU
    processes = max(1, int(amount_of((requests | limits)["cpu"]))) if is_worker else 1

    request, limit = (int(amount_of(each.get("memory", "0"))) for each in (requests, limits))
    if not (request or limit or is_worker):
        request, limit = COORDINATOR_MEMORY_REQUEST, MEMORY_PER_PROCESS
    limit = limit or request or processes * MEMORY_PER_PROCESS
    memory = max(limit, least_memory)
    requests["memory"], limits["memory"] = _quantity((request or limit) * memory // limit), _quantity(memory)
    return PodSize(processes, memory, {"requests": requests, "limits": limits})


def _quantity(size: int) -> str:
    return str(size) if size % MIB else f"{size // MIB}Mi"
