"""What every pod of a job finds in the job's Secret."""

from pathlib import Path

import msgspec

from kubereduce.protocol import control
from kubereduce.spec import MapReduceJob


def job_and_key() -> tuple[MapReduceJob, bytes]:
    job = msgspec.json.decode(Path(control.JOB_DIR, control.JOB_FILE).read_bytes(), type=MapReduceJob)
    return job, Path(control.JOB_DIR, control.KEY_FILE).read_bytes()
