"""A map or reduce pod."""

import os
from pathlib import Path

from kubereduce.errors import KubereduceError
from kubereduce.manifest import storage_config
from kubereduce.output import job_folder
from kubereduce.pod.logs import Tee
from kubereduce.pod.mounted import job_and_key
from kubereduce.pod.rendezvous import await_address
from kubereduce.protocol import control
from kubereduce.protocol.messages import Join
from kubereduce.scratch import Scratch
from kubereduce.spec import scratch_path
from kubereduce.storage import Storage
from kubereduce.worker.host import Host

_PATIENCE_SECONDS = 60


def serve() -> int:
    import kubereduce.storage.s3  # noqa: F401  Once here, rather than in each process after the fork.

    environment = os.environ
    rule = environment.get(control.ENV_RULE)
    processes = int(environment[control.ENV_PROCESSES])
    job, key = job_and_key()
    folder = job_folder(scratch_path(job.spec), job.metadata.uid)
    scratch = Scratch.of_job(Storage(storage_config(job.spec)), folder, key)
    try:
        address = environment[control.ENV_COORDINATOR] or await_address(scratch)
    except KubereduceError as error:
        # The coordinator reports a store's faults, and the pod that replaces this one is given its address.
        print(f"kubereduce: cannot learn the coordinator's address: {error}", flush=True)
        return 0
    tee = Tee()
    host = Host(
        Join(
            environment[control.ENV_POD],
            "reduce" if environment[control.ENV_ROLE] == "reduce" else "map",
            int(rule) if rule else None,
            environment[control.ENV_NODE],
        ),
        (address, control.TASK_PORT),
        key,
        Path(control.WORK_DIR, "kubereduce-files"),
        processes,
        int(environment[control.ENV_MEMORY]) // processes,
        in_pod=True,
        new_output=tee.take,
    )
    try:
        return host.serve(_PATIENCE_SECONDS)
    finally:
        tee.take()  # The last lines must reach the container's log.
