"""The entry point of a job's pods: `python -m kubereduce.pod coordinator|worker|cleanup`."""

import gc
import os
import signal
import socket
import sys

from kubereduce.base.disk import name_spill_files
from kubereduce.launch.host.environment import ONE_THREAD


def main(kind: str) -> int:
    # As a container's first process we would ignore SIGTERM, and hold up our own deletion.
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    if kind == "cleanup":
        from kubereduce.launch.pod import cleanup

        return cleanup.serve()
    gc.disable()  # Collecting takes a tenth of the imports' time, and finds nothing.
    name_spill_files()
    from kubereduce.engine.protocol.control import CONTROL_PORT, INVITATION_PORT, TASK_PORT

    # Listen before the slow imports, so that early callers wait in the backlog instead of being refused.
    if kind == "worker":
        invitations = _listen(INVITATION_PORT)
        os.environ.update(ONE_THREAD | dict(os.environ))
        from kubereduce.launch.pod import worker

        return worker.serve(invitations)
    tasks, control = (_listen(port) for port in (TASK_PORT, CONTROL_PORT))
    from kubereduce.launch.pod import coordinator

    gc.freeze()
    gc.enable()
    return coordinator.serve(tasks, control)


def _listen(port: int) -> socket.socket:
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    return socket.create_server(("", port), family=family, backlog=socket.SOMAXCONN, dualstack_ipv6=both)


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))  # Threads that the program started must not keep the pod alive.
