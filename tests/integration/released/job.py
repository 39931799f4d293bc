"""The cluster job whose stored state the samples hold, run by its real coordinator on MinIO."""

import time
from contextlib import contextmanager
from functools import partial

from kubereduce.base.sizes import GIB
from kubereduce.engine.protocol.messages import Setup
from kubereduce.engine.scheduling.dispatcher import Watchers
from kubereduce.engine.settings import Settings, Tuning
from kubereduce.io.commit import claim_job_folder, job_folder, run_of_job
from kubereduce.io.storage import Storage
from kubereduce.launch import manifest
from kubereduce.launch.local.inline import InlineWorker
from kubereduce.launch.pod.tenure import Tenure
from kubereduce.launch.usercode import bundle
from kubereduce.spec import scratch_path

BUCKET = "released"  # A journal holds whole URLs.
KEY = b"the key of the sample job"


def coordinator(job, storage_config, work_folder):
    arguments = manifest.run_arguments(job.spec)
    del arguments["storage"], arguments["package_index"]
    settings = Settings(**arguments, slots=2, tuning=Tuning(inline_bytes=0))  # So that scratch holds objects.
    storage, program, uid = Storage(storage_config), manifest.program_of(job.spec), job.metadata.uid
    folder = job_folder(scratch_path(job.spec), uid)
    worker = InlineWorker(Setup(storage_config, f"{folder}/data", program.bundle), KEY, GIB)

    @contextmanager
    def activated():
        bundle.unpack(program.bundle, work_folder)
        with bundle.activated(program.bundle, work_folder):
            yield program

    tenure = Tenure(
        name=job.metadata.name,
        run=run_of_job(uid),
        folder=folder,
        key=KEY,
        settings=settings,
        storage=storage,
        transport=worker,
        watchers=Watchers(),
        clock=time.monotonic,
        claim=partial(claim_job_folder, storage, folder, "team", job.metadata.name, uid, settings.output),
        program=activated,
    )
    worker.fetch = lambda blob: tenure.coordinator.blobs.data(blob)
    return tenure


def empty_bucket(bucket):
    """Points a test's bucket at the one that the samples name."""
    if BUCKET not in [each["Name"] for each in bucket.client.list_buckets()["Buckets"]]:
        bucket.client.create_bucket(Bucket=BUCKET)
    bucket.name, bucket.url = BUCKET, f"s3://{BUCKET}"
    for key in bucket.keys(""):
        bucket.client.delete_object(Bucket=BUCKET, Key=key)
    return bucket
