"""The local runner's host. Its arguments arrive as JSON on standard input, since they include the job's key."""

import gc
import json
import os
import socket
import sys
from functools import partial
from pathlib import Path

from kubereduce.engine.protocol.door import knock
from kubereduce.engine.protocol.messages import Enlist

if __name__ == "__main__":
    gc.disable()  # Collecting takes a tenth of the imports' time, and finds nothing.
    from kubereduce.launch.host.host import WorkerHost

    given = json.loads(sys.stdin.read() or sys.exit())  # With no arguments, the command ended before it had a job.
    door = socket.socket(fileno=given["door"])
    door.set_inheritable(False)  # Not for the commands that a task starts.
    connect = partial(knock, door)
    key, folder = bytes.fromhex(given["key"]), Path(given["folder"])
    host = WorkerHost(
        Enlist("local", None), connect, key, folder, given["processes"], given["memory"], given["police_memory"]
    )
    os._exit(host.serve())  # The user is waiting, and there is nothing to finalise.
