"""The local runner's host. Its arguments come through the door on standard input, since they include the job's key."""

import gc

if __name__ == "__main__":
    gc.disable()  # Collecting takes a tenth of the imports' time, and finds nothing.
    import json
    import os
    import socket
    import sys
    from functools import partial
    from pathlib import Path

    from kubereduce.engine.protocol.door import knock
    from kubereduce.engine.protocol.messages import Enlist
    from kubereduce.launch.host.host import WorkerHost

    # With no arguments, the command ended before it had a job.
    key, folder, *limits = json.loads(sys.stdin.readline() or sys.exit())
    door = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as nothing:  # The door is not for the commands that a task starts.
        os.dup2(nothing.fileno(), 0)
    host = WorkerHost(Enlist("local", None), partial(knock, door), bytes.fromhex(key), Path(folder), *limits)
    os._exit(host.serve())  # The user is waiting, and there is nothing to finalise.
