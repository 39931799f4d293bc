"""A pod's resources, with their defaults, and the processes and memory that the engine may count on."""

from decimal import Decimal
from typing import NamedTuple, get_args

from kubereduce.base.progress import Role
from kubereduce.base.sizes import GIB, MIB
from kubereduce.spec import JobSpec, Resources
from kubereduce.spec.base import Object
from kubereduce_operator.pods import PodRole, amount_of

MEMORY_PER_PROCESS = GIB
COORDINATOR_CPU, COORDINATOR_MEMORY_REQUEST = "100m", 256 * MIB
GPU_RESOURCES = ("nvidia.com/gpu", "amd.com/gpu")


class PodSize(NamedTuple):
    processes: int
    memory: int  # The limit, in bytes.
    resources: Object
    has_gpus: bool  # Then each process has one.


def size_of(spec: JobSpec, role: PodRole, least_memory: int = 0) -> PodSize:
    """Every pod has a memory limit: the engine sizes its buffers by it."""
    given: Resources = getattr(spec, role).resources
    requests, limits = ({name: str(amount) for name, amount in each.items()} for each in (given.requests, given.limits))
    is_worker = role != "coordinator"
    if "cpu" not in requests | limits:
        requests["cpu"] = "1" if is_worker else COORDINATOR_CPU
    asked = requests | limits if is_worker else {}
    cpus = max(1, int(amount_of(asked.get("cpu", "1"))))
    gpus = sum(int(amount_of(asked.get(name, "0"))) for name in GPU_RESOURCES)

    request, limit = (int(amount_of(each.get("memory", "0"))) for each in (requests, limits))
    if not (request or limit or is_worker):
        request, limit = COORDINATOR_MEMORY_REQUEST, MEMORY_PER_PROCESS
    limit = limit or request or max(cpus, gpus) * MEMORY_PER_PROCESS
    memory = max(limit, least_memory)
    requests["memory"], limits["memory"] = _quantity((request or limit) * memory // limit), _quantity(memory)
    return PodSize(gpus or cpus, memory, {"requests": requests, "limits": limits}, gpus > 0)


def helpers(spec: JobSpec) -> list[Role]:
    """The roles whose pods offer a task all that the other role's would: the same template, and no less of anything."""
    if spec.map.template != spec.reduce.template:
        return []
    shares: dict[Role, dict[str, Decimal]] = {role: _share_of_a_process(size_of(spec, role)) for role in get_args(Role)}
    if shares["map"].keys() != shares["reduce"].keys():
        return []
    most = {name: max(amount, shares["reduce"][name]) for name, amount in shares["map"].items()}
    return [role for role, share in shares.items() if share == most]


def _share_of_a_process(size: PodSize) -> dict[str, Decimal]:
    return {
        f"{kind}.{name}": amount_of(amount) / size.processes
        for kind, amounts in size.resources.items()
        for name, amount in amounts.items()
    }


def _quantity(size: int) -> str:
    return str(size) if size % MIB else f"{size // MIB}Mi"
