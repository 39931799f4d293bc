"""The CPU time that a job is charged for."""

import resource


def cpu_seconds() -> float:
    """Of this process so far, with the children that it has waited for."""
    uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(use.ru_utime + use.ru_stime for use in uses)
