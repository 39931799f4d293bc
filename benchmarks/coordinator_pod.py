"""The coordinator pod's own code as a process of this machine: `python -m benchmarks.coordinator_pod FOLDER FD FD`."""

import os
import socket
import sys
from pathlib import Path

from kubereduce.engine.protocol import control
from kubereduce.launch.pod import coordinator

if __name__ == "__main__":
    folder, *listeners = sys.argv[1:]
    control.JOB_DIR = control.WORK_DIR = folder
    coordinator._TERMINATION_LOG = Path(folder, "termination-log")
    os._exit(coordinator.serve(*(socket.socket(fileno=int(number)) for number in listeners)))
