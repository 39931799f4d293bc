"""A map or reduce pod."""

import os
import socket
from pathlib import Path

from kubereduce.engine.protocol import control
from kubereduce.engine.protocol.messages import Enlist
from kubereduce.engine.protocol.tls import Dialler
from kubereduce.launch.host.environment import gpus
from kubereduce.launch.host.host import WorkerHost
from kubereduce.launch.pod.identity import identities
from kubereduce.launch.pod.invitations import Allegiance
from kubereduce.launch.pod.logs import Tee

_PATIENCE_SECONDS = 120  # For a coordinator. Its pod may have to wait for its image.


def serve(invitations: socket.socket) -> int:
    _warm_up()
    environment = os.environ
    rule = environment.get(control.ENV_RULE)
    processes = int(environment[control.ENV_PROCESSES])
    key = Path(control.JOB_DIR, control.KEY_FILE).read_bytes()
    (identity,) = identities(key, "tasks")
    tee = Tee()
    line = Dialler((environment[control.ENV_COORDINATOR], control.TASK_PORT), identity, _PATIENCE_SECONDS)
    incarnation = int(environment.get(control.ENV_INCARNATION) or 0)
    Allegiance(key, incarnation, lambda address: line.redirect((address, control.TASK_PORT))).listen(invitations)
    host = WorkerHost(
        Enlist(
            environment[control.ENV_POD],
            "reduce" if environment[control.ENV_ROLE] == "reduce" else "map",
            int(rule) if rule else None,
            environment[control.ENV_NODE],
        ),
        line,
        key,
        Path(control.WORK_DIR, "kubereduce-files"),
        processes,
        int(environment[control.ENV_MEMORY]) // processes,
        in_pod=True,
        new_output=tee.take,
        line=line,
        gpus=gpus(processes) if environment.get(control.ENV_HAS_GPUS) else [],
    )
    try:
        return host.serve()
    finally:
        tee.take()  # The last lines must reach the container's log.


def _warm_up() -> None:
    """Once here, while the coordinator starts, rather than in each process's first task."""
    import kubereduce.api.job  # For `job: kr.Job` in a program.
    import kubereduce.io.storage.s3
    import kubereduce.io.storage.s3_access

    kubereduce.io.storage.s3_access.load_models()
